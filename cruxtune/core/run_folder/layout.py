"""Where each file of a run folder lies."""

from dataclasses import dataclass
from pathlib import Path

from cruxtune.core.types import Split

DATA_RESULTS = ("samples.jsonl", "summary.json")
"""What every source of data leaves in its folder."""


@dataclass(frozen=True)
class EvalFolder:
    """The results of one task on one set of items, in a run or on their own."""

    root: Path

    @property
    def replies(self) -> Path:
        return self.root / "replies.jsonl"

    @property
    def generations(self) -> Path:
        return self.root / "generations.json"

    @property
    def scored(self) -> Path:
        return self.root / "scored.json"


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
    def planted(self) -> Path:
        """The copies of benchmark items that were added before decontamination, if any were."""
        return self.decontam / "planted.jsonl"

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
    def stop_flag(self) -> Path:
        """While this file exists, training saves and pauses. Whoever made it removes it."""
        return self.train / "stop-requested"

    @property
    def eval(self) -> Path:
        return self.root / "eval"

    def evaluation(self, step: int, split: Split, task: str) -> Path:
        return self.eval / f"step-{step}" / f"{split}-{task}"

    def code_benchmark(self, name: str) -> Path:
        """The run's copy of a code-writing benchmark, and which of its tasks are available."""
        return self.eval / f"code-{name}"

    def code_evaluation(self, step: int, name: str) -> Path:
        return self.eval / f"step-{step}" / f"code-{name}"

    @property
    def metrics(self) -> Path:
        return self.root / "metrics.jsonl"

    @property
    def analysis(self) -> Path:
        return self.root / "analysis.json"

    @property
    def report(self) -> Path:
        return self.root / "report.html"


@dataclass(frozen=True)
class StudyFolder:
    root: Path

    @property
    def index(self) -> Path:
        """Each run's name, and its values of the grid's keys."""
        return self.root / "study.json"

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.root / "runs" / name)

    def shared(self, name: str) -> Path:
        """A stage that the runs' folders link to."""
        return self.root / "shared" / name

    @property
    def report(self) -> Path:
        return self.root / "report.html"
