"""pass@k, and bootstrap intervals that resample functions rather than items."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product
from math import comb, fsum

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 10_000
_SEED = 0
_ROUNDING_NOISE = 1e-9
_FEW_CHANGES = 50
"""Up to this many clusters that differ, a bootstrap's p-value is far too small."""


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean over `n` items, with its 95% interval."""

    value: float
    low: float
    high: float
    n: int


@dataclass(frozen=True, slots=True)
class Difference:
    """A mean difference over `n` paired items, with its 95% interval and two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float
    n: int


def pass_at_k(n: int, c: int, k: int) -> float:
    """The chance that `k` answers, drawn from `n` of which `c` pass, hold one that passes."""
    if not (0 <= c <= n and 1 <= k <= n):
        raise ValueError(f"pass@{k} is not defined for {c} passes in {n} answers")
    draws = comb(n, k)
    return (draws - comb(n - c, k)) / draws


def estimate_mean(values: Sequence[float], clusters: Sequence[Hashable]) -> Estimate:
    """The mean of `values`. Items of one cluster are not independent, and are drawn together."""
    low, high = _interval(_resampled_means(values, clusters))
    return Estimate(fsum(values) / len(values), low, high, len(values))


def estimate_difference(
    a: Sequence[float], b: Sequence[float], clusters: Sequence[Hashable]
) -> Difference:
    """The mean of `a` minus that of `b`, where both score the same items in the same order."""
    differences = [x - y for x, y in zip(a, b, strict=True)]
    mean = fsum(differences) / len(differences)
    # Resampling in one fixed direction makes B against A the exact mirror of A against B.
    sign = -1 if mean < 0 else 1
    means = sign * _resampled_means([sign * value for value in differences], clusters)
    tail = min(int((means <= _ROUNDING_NOISE).sum()), int((means >= -_ROUNDING_NOISE).sum()))
    # Counting the observed sample keeps the p-value above 0, which no resampling can show.
    p_value = min(1.0, 2 * (tail + 1) / (RESAMPLES + 1))
    totals = map(fsum, _by_cluster(differences, clusters))
    changes = [total for total in totals if abs(total) > _ROUNDING_NOISE]
    if len(changes) <= _FEW_CHANGES:
        p_value = max(p_value, _sign_flip_p_value(changes))
    return Difference(mean, *_interval(means), p_value, len(differences))


def _sign_flip_p_value(changes: Sequence[float]) -> float:
    """How often the sum is as far from 0 when a coin decides the sign of each change."""
    if 2 ** len(changes) <= RESAMPLES:
        signs = np.array(list(product((-1, 1), repeat=len(changes))))
    else:
        signs = np.random.default_rng(_SEED).choice((-1, 1), (RESAMPLES, len(changes)))
    sums = np.abs(signs @ np.sort(np.abs(changes)))
    return float((sums >= abs(fsum(changes)) - _ROUNDING_NOISE).mean())


def _by_cluster(values: Sequence[float], clusters: Sequence[Hashable]) -> list[list[float]]:
    members = defaultdict(list)
    for value, cluster in zip(values, clusters, strict=True):
        members[cluster].append(value)
    return list(members.values())


def _resampled_means(values: Sequence[float], clusters: Sequence[Hashable]) -> NDArray[np.float64]:
    members = _by_cluster(values, clusters)
    if not members:
        raise ValueError("there is nothing to resample")
    # Clusters of one total and size are interchangeable, so a resample is a multinomial draw
    # over a few kinds of cluster. That is quick, and the order of the items cannot matter.
    kinds = Counter((fsum(group), len(group)) for group in members)
    totals, sizes, counts = np.array([(*kind, kinds[kind]) for kind in sorted(kinds)]).T
    draws = np.random.default_rng(_SEED).multinomial(len(members), counts / len(members), RESAMPLES)
    means: NDArray[np.float64] = (draws * totals).sum(axis=1) / (draws * sizes).sum(axis=1)
    return means


def _interval(means: NDArray[np.float64]) -> tuple[float, float]:
    ordered = np.sort(means)
    outside = RESAMPLES // 40
    return float(ordered[outside]), float(ordered[-1 - outside])
