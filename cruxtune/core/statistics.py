"""pass@k, and the 95% interval of every score and difference. Scores are in percent.

The items of one function are not independent, so they form a cluster and count together. Sums are
exact, so the order of the items cannot change a figure. docs/statistics.md has the coverage.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from math import comb, erfc, fsum, hypot, sqrt
from statistics import NormalDist

import numpy as np

LEVEL = 0.05
"""A p-value is below this exactly when its interval excludes 0."""
Z = NormalDist().inv_cdf(1 - LEVEL / 2)

_POISSON_LOWS = (0.0, 0.0513, 0.3554, 0.8177)
"""The means at which a Poisson count reaches 0, 1, 2 and 3 with a chance of 5%."""
_FEW_CHANGES = 50
"""Up to this many clusters that differ, the normal approximation can claim too much."""
_GRID = 2520
"""Changes are counted in this many parts of the largest. 1 to 10 all divide it, so ties survive."""
_SMALLEST_P = 0.0001
"""The normal approximation says little about a tail beyond this."""
_ROUNDING_NOISE = 1e-12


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


@dataclass(frozen=True, slots=True)
class _Cluster:
    weight: float
    """Its share of the items."""
    mean: float
    """On a scale where 100% is 1."""


def pass_at_k(n: int, c: int, k: int) -> float:
    """The chance that `k` answers, drawn from `n` of which `c` pass, hold one that passes."""
    if not (0 <= c <= n and 1 <= k <= n):
        raise ValueError(f"pass@{k} is not defined for {c} passes in {n} answers")
    draws = comb(n, k)
    return (draws - comb(n - c, k)) / draws


def estimate_mean(values: Iterable[float], clusters: Sequence[Hashable]) -> Estimate:
    """The mean of `values`, with Wilson's interval at their effective sample size."""
    scores = list(map(float, values))
    groups = _group(scores, clusters)
    value = fsum(scores) / len(scores)
    share, count = value / 100, _effective_count(groups)
    # The number of coin tosses whose mean would vary as much. The ones make each cluster a single
    # toss where the scores show too little spread to judge.
    trials = count * (count * share * (1 - share) + 1) / (count**2 * _variance(groups, share) + 1)
    low, high = 100 * _wilson_low(share, trials), 100 - 100 * _wilson_low(1 - share, trials)
    return Estimate(value, min(low, value), max(high, value), len(scores))


def estimate_difference(
    a: Iterable[float], b: Iterable[float], clusters: Sequence[Hashable]
) -> Difference:
    """The mean of `a` minus that of `b`, where both score the same items in the same order.

    The interval is Bonett and Price's, with clusters in place of items.
    """
    differences = [float(x - y) for x, y in zip(a, b, strict=True)]
    groups = _group(differences, clusters)
    mean = fsum(differences) / len(differences)
    changes = [g.weight * g.mean for g in groups if abs(g.mean) > _ROUNDING_NOISE]
    centre, error = _centre_and_error(groups, changes, mean / 100)
    low, high = (100 * max(-1.0, min(centre + side * Z * error, 1.0)) for side in (-1, 1))
    p_value = max(erfc(abs(centre) / error / sqrt(2)), _SMALLEST_P)
    if len(changes) <= _FEW_CHANGES:
        p_value = max(p_value, _sign_flip_p_value(changes))
    if p_value >= LEVEL:
        low, high = min(low, 0.0), max(high, 0.0)
    return Difference(mean, low, high, p_value, len(differences))


def no_difference(n: int) -> Difference:
    """A file against itself. Unlike two that score alike, it could not differ on other items."""
    return Difference(0.0, 0.0, 0.0, 1.0, n)


def estimate_gain(
    before: Iterable[float], after: Iterable[float], clusters: Sequence[Hashable]
) -> Estimate:
    """`estimate_difference` of `after` and `before`, in the form that tables and charts take."""
    found = estimate_difference(after, before, clusters)
    return Estimate(found.difference, found.low, found.high, found.n)


def estimate_gap(a: Estimate, b: Estimate) -> Estimate:
    """`a` minus `b`, where the two were measured on different functions, by Newcombe's method."""
    value = a.value - b.value
    low = value - hypot(a.value - a.low, b.high - b.value)
    high = value + hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, low, high, a.n + b.n)


def estimate_ratio(totals: Sequence[float], counts: Sequence[int]) -> Estimate | None:
    """The sum of `totals` over that of `counts`, such as a loss per token, in their own unit.

    Each pair is one cluster's. The interval is Student's, by the delta method, and takes two.
    """
    if (clusters := len(counts)) < 2:
        return None
    value = fsum(totals) / sum(counts)
    squares = fsum((t - value * c) ** 2 for t, c in zip(totals, counts, strict=True))
    reach = student(clusters - 1) * sqrt(squares * clusters / (clusters - 1)) / sum(counts)
    return Estimate(value, value - reach, value + reach, clusters)


def student(freedom: float) -> float:
    """What takes the place of `Z` when a variance has so many degrees of freedom."""
    from scipy.special import stdtrit  # Slow to import, and most intervals do without it.

    return float(stdtrit(freedom, 1 - LEVEL / 2))


def _group(values: Sequence[float], clusters: Sequence[Hashable]) -> list[_Cluster]:
    if not values:
        raise ValueError("there are no scores to estimate from")
    members = defaultdict(list)
    for value, cluster in zip(values, clusters, strict=True):
        members[cluster].append(value)
    return [_Cluster(len(m) / len(values), fsum(m) / len(m) / 100) for m in members.values()]


def _effective_count(groups: Sequence[_Cluster]) -> float:
    """Kish's: the number of clusters if they are of one size, and fewer if some outweigh others."""
    return 1 / fsum(group.weight**2 for group in groups)


def _variance(groups: Sequence[_Cluster], centre: float) -> float:
    """Of the mean over all items."""
    return fsum((group.weight * (group.mean - centre)) ** 2 for group in groups)


def _wilson_low(share: float, trials: float) -> float:
    passes = share * trials
    low = (passes + Z**2 / 2 - Z * sqrt(passes * (1 - share) + Z**2 / 4)) / (trials + Z**2)
    # Brown, Cai and DasGupta's repair. Without it, a rare pass is covered as little as 84% of
    # the time.
    if round(passes) < len(_POISSON_LOWS):
        low = min(low, float(np.interp(passes, range(len(_POISSON_LOWS)), _POISSON_LOWS)) / trials)
    return max(low, 0.0)


def _centre_and_error(
    groups: Sequence[_Cluster], changes: Sequence[float], mean: float
) -> tuple[float, float]:
    """As if one more cluster had gained and one had lost, each by a typical change."""
    weight = 1 / _effective_count(groups)
    total = 1 + 2 * weight
    centre = mean / total
    typical_square = fsum(c**4 for c in changes) / fsum(c**2 for c in changes) if changes else 0
    # At least as if those two had changed outright: to see little change is no proof of none.
    spread = max(_variance(groups, centre) + 2 * typical_square, 2 * weight**2)
    return centre, sqrt(spread + 2 * (weight * centre) ** 2) / total


def _sign_flip_p_value(changes: Sequence[float]) -> float:
    """The exact chance of a sum as far from 0 when a coin decides the sign of each change."""
    largest = max(map(abs, changes), default=1.0)
    steps = [round(_GRID * change / largest) for change in changes]
    smaller_side = min(sum(s for s in steps if s > 0), -sum(s for s in steps if s < 0))
    # For each total up to that, the number of ways to choose changes that add up to it.
    ways = np.zeros(smaller_side + 1, np.int64)
    ways[0] = 1
    for size in map(abs, steps):
        if size <= smaller_side:
            ways[size:] += ways[: len(ways) - size]
    return min(1.0, 2 * int(ways.sum()) / (1 << len(steps)))
