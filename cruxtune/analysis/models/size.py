"""How many items a benchmark needs: its noise at each size, and which models it tells apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from cruxtune.analysis.models.lineup import Entry, Lineup
from cruxtune.analysis.models.standings import ranked_pairs
from cruxtune.core.statistics import LEVEL, Z
from cruxtune.core.types import PredictionTask

SIZES = (200, 400, 800, 1600)
RESAMPLES = 10_000

_SEED = 0
_BATCH = 250
_ROUNDING_NOISE = 1e-9

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Noise:
    """Standard deviations of a model's pass@1 on `size` items, in points."""

    task: PredictionTask
    model: str
    size: int
    total: float
    from_items: float | None
    from_sampling: float | None
    """Neither part is known where each item has one sampled answer."""


@dataclass(frozen=True)
class Separation:
    """The lead of `model` over `other` on benchmarks of `size` items drawn from these."""

    task: PredictionTask
    model: str
    other: str
    size: int
    difference: float
    low: float
    high: float
    told_apart: bool
    """Whether the middle 95% of those benchmarks all show a lead."""
    power: float
    """The share of them on which a paired test at the 5% level would find it."""


@dataclass(frozen=True)
class SizeStudy:
    noise: list[Noise]
    pairs: list[Separation]


def size_study(lineup: Lineup) -> SizeStudy:
    noise, pairs = [], []
    for size in SIZES:
        keys = [(entry.label, entry.task) for entry in lineup.entries]
        scores = dict(zip(keys, _resampled_scores(lineup, size), strict=True))
        noise += [_noise(e, size, scores[e.label, e.task]) for e in lineup.entries]
        pairs += [
            _separation(a, b, size, scores[a.label, task] - scores[b.label, task])
            for task in lineup.tasks
            for a, b in ranked_pairs(lineup, task)
        ]
    return SizeStudy(noise, pairs)


def _resampled_scores(lineup: Lineup, size: int) -> Floats:
    """Each entry's pass@1 on the same benchmarks, of as many functions as make `size` items."""
    # In the order of the ids, so that the order of the files cannot change a figure.
    order = np.argsort(lineup.items)
    number: dict[str, int] = {}
    function_of = [number.setdefault(lineup.functions[i], len(number)) for i in order]
    columns = [np.ones(len(order)), *(np.array(entry.scores)[order] for entry in lineup.entries)]
    totals = np.array([np.bincount(function_of, column) for column in columns])
    functions = len(number)
    drawn = max(1, round(size * functions / len(order)))
    rng, batches = np.random.default_rng(_SEED), []
    offsets = functions * np.arange(_BATCH)[:, None]
    for _ in range(RESAMPLES // _BATCH):
        draws = rng.integers(functions, size=(_BATCH, drawn)) + offsets
        counts = np.bincount(draws.ravel(), minlength=_BATCH * functions).reshape(_BATCH, -1)
        sums = totals @ counts.T.astype(float)
        batches.append(sums[1:] / sums[0])
    return np.hstack(batches)


def _noise(entry: Entry, size: int, scores: Floats) -> Noise:
    total = float(scores.std())
    variance = 0.0 if entry.source.temperature == 0 else _sampling_variance(entry.counted)
    if variance is None:
        return Noise(entry.task, entry.label, size, total, None, None)
    # The items' scores are themselves sampled, so the bootstrap's spread holds both parts.
    sampling = 100 * sqrt(variance / size)
    items = sqrt(max(0.0, total**2 - sampling**2))
    return Noise(entry.task, entry.label, size, total, items, sampling)


def _sampling_variance(counted: Sequence[Sequence[bool]]) -> float | None:
    """The mean variance of an item's share of passes, by the unbiased p(1 - p) / (n - 1)."""
    shares = [(sum(found) / len(found), len(found)) for found in counted if len(found) > 1]
    return fmean(p * (1 - p) / (n - 1) for p, n in shares) if shares else None


def _separation(a: Entry, b: Entry, size: int, leads: Floats) -> Separation:
    low, high = map(float, np.quantile(leads, (LEVEL / 2, 1 - LEVEL / 2)))
    power = float((leads > Z * leads.std() + _ROUNDING_NOISE).mean())
    difference = a.pass_at_1 - b.pass_at_1
    told_apart = low > _ROUNDING_NOISE
    return Separation(a.task, a.label, b.label, size, difference, low, high, told_apart, power)
