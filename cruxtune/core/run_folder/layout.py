"""The name and place of each file in a run's folder, and in the folder of a stage on its own."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

# Any stage's folder.
SETTINGS = "settings.json"
DONE = "done.json"
CHECKSUMS = "checksums.json"
LOCK = ".lock"
SUMMARY = "summary.json"

# Those of the data and decontam stages.
SAMPLES = "samples.jsonl"
KEPT = "kept.jsonl"
REMOVED = "removed.jsonl"
REJECTED = "rejected.jsonl"
MATCHES = "matches.jsonl"
KEPT_CORPUS = "kept"
"""A folder with what is kept of a corpus, in the corpus's own files and formats."""
SCAN = "matches"
PARTS = "parts"
"""A folder with each shard's share of the results, until they are joined."""
TRAIN = "train.jsonl"
HELDOUT = "heldout.jsonl"
SPLIT = "split.json"
TEXTS = "texts.jsonl"
REPLAY = "replay.jsonl"

# That of the teacher stage.
TEACHER_REPLIES = "replies"

# That of an evaluation.
SCORED = "scored.json"
TRACES = "traces.json"
AVAILABILITY = "availability.json"

# That of a run, a study or an analysis.
ANALYSIS = "analysis.json"
REPORT = "report.html"
EXPORTS = "report-exports.json"
"""Lists what was written beside the page, so that a redraw touches no file but its own."""

# That of a model.
CONTAMINATION = "contamination.json"

DATA_RESULTS = (SAMPLES, SUMMARY)
"""What every source of data leaves in its folder."""
DECONTAM_RESULTS = (TRAIN, HELDOUT, SPLIT, REMOVED, SUMMARY)
"""What training and the report read of a run's decontam stage."""
TEACHER_RESULTS = (SAMPLES, SUMMARY)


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
        return self.root / SCORED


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

    def named_benchmark(self, name: str) -> Path:
        """The run's copy of one of `eval.benchmarks`."""
        return self.root / "benchmarks" / f"{name}.jsonl"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def samples(self) -> Path:
        return self.data / SAMPLES

    @property
    def texts(self) -> Path:
        """The rows of a mixture's `text` sources."""
        return self.data / TEXTS

    @property
    def data_summary(self) -> Path:
        return self.data / SUMMARY

    @property
    def decontam(self) -> Path:
        return self.root / "decontam"

    @property
    def kept(self) -> Path:
        return self.decontam / KEPT

    @property
    def removed(self) -> Path:
        return self.decontam / REMOVED

    @property
    def decontam_summary(self) -> Path:
        return self.decontam / SUMMARY

    @property
    def candidates(self) -> Path:
        """The samples and the planted ones together, while they are decontaminated."""
        return self.decontam / "candidates.jsonl"

    @property
    def planted(self) -> Path:
        """The copies of benchmark items that were added before decontamination, if any were."""
        return self.decontam / "planted.jsonl"

    @property
    def train_samples(self) -> Path:
        return self.decontam / TRAIN

    @property
    def heldout_samples(self) -> Path:
        return self.decontam / HELDOUT

    @property
    def text_decontam(self) -> Path:
        """The scan of a mixture's texts for the benchmarks' functions."""
        return self.decontam / "text"

    @property
    def text_near_heldout(self) -> Path:
        """The scan of those that it kept for the heldout functions."""
        return self.decontam / "text-near-heldout"

    @property
    def replay(self) -> Path:
        """The texts that both scans kept."""
        return self.decontam / REPLAY

    @property
    def split_summary(self) -> Path:
        return self.decontam / SPLIT

    @property
    def teacher(self) -> Path:
        """Only a run with a teacher has this stage."""
        return self.root / "teacher"

    @property
    def teacher_replies(self) -> Path:
        return self.teacher / TEACHER_REPLIES

    @property
    def taught_samples(self) -> Path:
        """The training samples for which the teacher gave a reply to keep, each with it."""
        return self.teacher / SAMPLES

    @property
    def teacher_summary(self) -> Path:
        return self.teacher / SUMMARY

    @property
    def train(self) -> Path:
        return self.root / "train"

    @property
    def initial_model(self) -> Path:
        """A lab model's tokenizer and random weights."""
        return self.train / "initial-model"

    @property
    def examples(self) -> Path:
        return self.train / "examples.arrow"

    @property
    def seen_samples(self) -> Path:
        """The `train` split of evaluation."""
        return self.train / "seen.jsonl"

    @property
    def train_summary(self) -> Path:
        return self.train / SUMMARY

    @property
    def time_spent(self) -> Path:
        return self.train / "time.json"

    @property
    def checkpoints(self) -> Path:
        return self.train / "checkpoints"

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / _step_name(step)

    def checkpoint_folders(self) -> dict[int, Path]:
        """By step, oldest first, whole or not."""
        return _by_step(self.checkpoints)

    @classmethod
    def of_checkpoint(cls, checkpoint: Path) -> Self:
        return cls(checkpoint.resolve().parent.parent.parent)

    @property
    def stop_flag(self) -> Path:
        """While this file exists, training saves and pauses. Whoever made it removes it."""
        return self.train / "stop-requested"

    @property
    def eval(self) -> Path:
        return self.root / "eval"

    def eval_step(self, step: int) -> Path:
        return self.eval / _step_name(step)

    def eval_steps(self) -> dict[int, Path]:
        """The steps whose evaluation has begun, oldest first."""
        return _by_step(self.eval)

    def evaluated_weights(self, step: int) -> Path:
        """A fingerprint of the weights that gave the step's answers."""
        return self.eval_step(step) / "weights.json"

    def heldout_loss(self, step: int) -> Path:
        return self.eval_step(step) / "heldout-loss.json"

    def evaluation(self, step: int, split: str, task: str) -> Path:
        return self.eval_step(step) / evaluation_name(split, task)

    def scored(self, step: int, split: str, task: str) -> Path:
        return self.evaluation(step, split, task) / SCORED

    @classmethod
    def of_evaluation(cls, folder: Path, task: str) -> tuple[Self, int, str] | None:
        """The run, step and split of `folder`, if it lies where a run keeps an evaluation."""
        run = cls(folder.parent.parent.parent)
        if (step := _step_number(folder.parent.name)) is None:
            return None
        split = folder.name.removesuffix(evaluation_name("", task))
        return (run, step, split) if run.evaluation(step, split, task) == folder else None

    def code_benchmark(self, name: str) -> Path:
        """The run's copy of a code-writing benchmark, and which of its tasks are available."""
        return self.eval / f"code-{name}"

    def code_problems(self, name: str) -> Path:
        return self.code_benchmark(name) / f"{name}.jsonl"

    def code_evaluation(self, step: int, name: str) -> Path:
        return self.eval_step(step) / f"code-{name}"

    @property
    def metrics(self) -> Path:
        return self.root / "metrics.jsonl"

    def shorter(self, step: int) -> "RunFolder":
        """The run as it was when it ended at `step`, before it was made longer."""
        return RunFolder(self.root / "shorter" / _step_name(step))

    def shorter_runs(self) -> list["RunFolder"]:
        return [RunFolder(path) for path in _by_step(self.root / "shorter").values()]

    @property
    def failure(self) -> Path:
        """The traceback of an unexpected error, for a run of a study."""
        return self.root / "error.log"

    @property
    def wandb(self) -> Path:
        return self.root / "wandb"

    @property
    def wandb_id(self) -> Path:
        return self.wandb / "id.json"

    @property
    def analysis(self) -> Path:
        return self.root / ANALYSIS

    @property
    def report(self) -> Path:
        return self.root / REPORT


@dataclass(frozen=True)
class StudyFolder:
    root: Path

    @property
    def index(self) -> Path:
        """Each run's name, and its values of the grid's keys."""
        return self.root / "study.json"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.runs / name)

    def shared(self, name: str) -> Path:
        """A stage that the runs' folders link to."""
        return self.root / "shared" / name

    @property
    def report(self) -> Path:
        return self.root / REPORT


def source_folder(data: Path, name: str) -> Path:
    """That of one source of a mixture, within the data stage's."""
    return data / "sources" / name


def evaluation_name(split: str, task: str) -> str:
    """That of its folder within a step's."""
    return f"{split}-{task}"


def _step_name(step: int) -> str:
    return f"step-{step}"


def _step_number(name: str) -> int | None:
    return int(found[1]) if (found := re.fullmatch(r"step-([0-9]+)", name)) else None


def _by_step(folder: Path) -> dict[int, Path]:
    found = ((_step_number(path.name), path) for path in folder.glob("step-*"))
    return dict(sorted((step, path) for step, path in found if step is not None))
