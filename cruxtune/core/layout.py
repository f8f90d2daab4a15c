"""Where each file of a run folder lies."""

from dataclasses import dataclass
from pathlib import Path

from cruxtune.core.types import Split, Task


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def config(self) -> Path:
        return self.root / "config.yaml"

    @property
    def provenance(self) -> Path:
        return self.root / "provenance.json"

    @property
    def benchmark(self) -> Path:
        """The run's own copy of the benchmark, so that later stages need no network."""
        return self.root / "benchmark.jsonl"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def samples(self) -> Path:
        return self.data / "samples.jsonl"

    @property
    def decontam(self) -> Path:
        return self.root / "decontam"

    @property
    def kept(self) -> Path:
        return self.decontam / "kept.jsonl"

    @property
    def train_samples(self) -> Path:
        return self.decontam / "train.jsonl"

    @property
    def heldout_samples(self) -> Path:
        return self.decontam / "heldout.jsonl"

    @property
    def split_summary(self) -> Path:
        return self.decontam / "split.json"

    @property
    def train(self) -> Path:
        return self.root / "train"

    @property
    def eval(self) -> Path:
        return self.root / "eval"

    def evaluation(self, step: int, split: Split, task: Task) -> Path:
        return self.eval / f"step-{step}" / f"{split}-{task}"

    @property
    def metrics(self) -> Path:
        return self.root / "metrics.jsonl"

    @property
    def report(self) -> Path:
        return self.root / "report.html"
