"""`metrics.jsonl`: every number that a run measures, one to a line.

The trainer and `cruxtune watch` may write it at once, from two machines. Both only append, under a
lock; the file is rewritten only to replace rows or to take them back.
"""

import fcntl
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.core.files import make_folder, write_jsonl
from cruxtune.core.label import Label, read_label


@dataclass(frozen=True, slots=True)
class Metric:
    step: int
    split: str
    """One of `SPLITS`, a name in `eval.benchmarks`, or `transfer`.

    `transfer` goes with the task `code`, and has rows for each code-writing benchmark.
    """
    task: str | None
    """None for what is measured on both tasks at once, such as the loss."""
    metric: str
    """`pass@1`, `pass@5`, `echo_floor` (all in percent), `loss`, ..."""
    value: float
    low: float | None = None
    high: float | None = None
    """With `low`, a 95% interval over functions."""
    n: int | None = None
    label: Label | None = None
    """What was scored, on every split but `train` and `heldout`."""
    benchmark: str | None = field(init=False)
    """The label's text."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "benchmark", self.label and str(self.label))

    @property
    def is_of_training(self) -> bool:
        """Whether the trainer logged it. An evaluation measures all others."""
        return self.split == "train" and self.task is None

    @property
    def transfer_benchmark(self) -> str:
        """Tells apart the curves of the `transfer` split. The other splits have one benchmark."""
        return self.label.name if self.label and self.split == "transfer" else ""

    @property
    def key(self) -> tuple[int, str, str, str, str]:
        return self.step, self.split, self.task or "", self.metric, self.transfer_benchmark

    def to_row(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in _FIELDS}
        return row | (self.label.to_json() if self.label else {"benchmark": None})


_FIELDS = [own.name for own in fields(Metric) if own.name not in ("label", "benchmark")]


def read_metrics(path: Path) -> list[Metric]:
    """The rows in order of step, leaving out a last line that is still being written."""
    if not path.exists():
        return []
    lines = path.read_bytes().split(b"\n")
    metrics = []
    for number, line in enumerate(lines, start=1):
        try:
            row = json.loads(line)
            known = {name: row[name] for name in _FIELDS if name in row}
            label = None if row.get("benchmark") is None else read_label(row)
            metrics.append(Metric(**known, label=label))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            if line.strip() and number < len(lines):
                raise InputError(
                    f"{path}, line {number} is damaged ({error}). Mend or delete that line."
                ) from None
    return sorted(metrics, key=lambda metric: metric.key)


def record_metrics(path: Path, metrics: Iterable[Metric]) -> None:
    """Add `metrics`. One measured again replaces its earlier value."""
    new = {metric.key: metric for metric in metrics}
    with _locked(path):
        old = read_metrics(path)
        kept = [metric for metric in old if metric.key not in new]
        if len(kept) < len(old):
            _rewrite(path, [*kept, *new.values()])
        else:
            _append(path, new.values())


def append_metrics(path: Path, metrics: Iterable[Metric]) -> None:
    """Add `metrics` that the file cannot hold yet, at a cost that does not grow with it."""
    with _locked(path):
        _append(path, metrics)


def rewind_metrics(path: Path, step: int) -> None:
    """Take back what was measured after `step`, when training resumes from there."""
    with _locked(path):
        metrics = read_metrics(path)
        if metrics and metrics[-1].step > step:
            _rewrite(path, [metric for metric in metrics if metric.step <= step])


def _append(path: Path, metrics: Iterable[Metric]) -> None:
    if _ends_mid_line(path):
        _rewrite(path, read_metrics(path))
    with path.open("ab") as file:
        file.write("".join(json.dumps(metric.to_row()) + "\n" for metric in metrics).encode())


def _ends_mid_line(path: Path) -> bool:
    """A full disk or a power cut can leave half a row."""
    if not path.exists() or not (size := path.stat().st_size):
        return False
    with path.open("rb") as file:
        file.seek(size - 1)
        return file.read(1) != b"\n"


def _rewrite(path: Path, metrics: list[Metric]) -> None:
    write_jsonl(path, map(Metric.to_row, sorted(metrics, key=lambda metric: metric.key)))


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with (make_folder(path.parent) / f".{path.name}.lock").open("w") as lock:
        # Some cluster file systems have no locks.
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
