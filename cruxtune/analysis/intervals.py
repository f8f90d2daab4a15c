"""Work out the intervals of a run's metrics afresh from its scored files.

The bounds that the first release stored are a bootstrap's, and no row says which kind it has. A run
that was resumed after an upgrade holds both.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from math import isclose

from cruxtune.core.run_folder.layout import TRACES, EvalFolder, RunFolder
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.core.statistics import Estimate
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.eval_hooks.tasks.replies_file import read_replies
from cruxtune.formats.trace.metrics import LABELS, recompute_trace_metrics


def with_intervals(folder: RunFolder, metrics: Iterable[Metric]) -> list[Metric]:
    """`metrics` with new bounds, or with none where the files do not give the stored value."""
    scores, traces = cache(_scores), cache(trace_figures)

    def figures(row: Metric) -> Mapping[str, Estimate]:
        if row.task is None:
            return {}
        if row.split == "transfer":
            return scores(EvalFolder(folder.code_evaluation(row.step, row.transfer_benchmark)))
        read = traces if row.metric in LABELS else scores
        return read(EvalFolder(folder.evaluation(row.step, row.split, row.task)))

    return [_bounded(row, figures(row).get(row.metric)) for row in metrics]


def bounds(points: Sequence[Metric]) -> tuple[list[float], list[float]]:
    """The edges of a curve's band, which closes at a point that has no interval."""
    lows = [point.value if point.low is None else point.low for point in points]
    return lows, [point.value if point.high is None else point.high for point in points]


def _bounded(row: Metric, found: Estimate | None) -> Metric:
    if found and isclose(found.value, row.value):
        return replace(row, low=found.low, high=found.high)
    return replace(row, low=None, high=None)


def _scores(place: EvalFolder) -> dict[str, Estimate]:
    return read_scored(place.scored).estimates() if place.scored.exists() else {}


def trace_figures(place: EvalFolder) -> dict[str, Estimate]:
    """Empty if the replies there are not traces."""
    if not all(file.exists() for file in (place.scored, place.replies, place.root / TRACES)):
        return {}
    functions, replies = read_scored(place.scored).functions, read_replies(place.replies)
    if not functions.keys() <= replies.keys():  # The file was cut short.
        return {}
    return recompute_trace_metrics(place.root, replies, functions)
