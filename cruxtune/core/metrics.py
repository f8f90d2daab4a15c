"""`metrics.jsonl`: every number that a run measures, one to a line."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.core.types import Split, Task


@dataclass(frozen=True, slots=True)
class Metric:
    step: int
    split: Split
    task: Task | None
    """None for what is measured on both tasks at once, such as the loss."""
    metric: str
    """`pass@1`, `pass@5`, `echo_floor` (all in percent), `loss`, ..."""
    value: float
    low: float | None = None
    high: float | None = None
    """With `low`, a 95% interval bootstrapped over functions."""
    n: int | None = None
    benchmark: str | None = None

    @property
    def key(self) -> tuple[int, str, str, str]:
        return self.step, self.split, self.task or "", self.metric


def read_metrics(path: Path) -> list[Metric]:
    if not path.exists():
        return []
    names = [field.name for field in fields(Metric)]
    return [Metric(**{n: row[n] for n in names if n in row}) for row in read_jsonl(path)]


def record_metrics(path: Path, metrics: Iterable[Metric]) -> None:
    """Add `metrics`. One measured again after a restart replaces its earlier value."""
    merged = {metric.key: metric for metric in (*read_metrics(path), *metrics)}
    write_jsonl(path, (asdict(merged[key]) for key in sorted(merged)))
