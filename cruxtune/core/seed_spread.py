"""Widen an interval over functions so that it also covers the training seed.

Seeds and functions are crossed random effects. The functions' share of the variance is known well,
and the seeds' share from a few runs only. So each share keeps its own critical value, and they are
added in quadrature (Banerjee's method). One Satterthwaite t for their sum covers too seldom with
three seeds. docs/statistics.md has the coverage.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import fsum, hypot, sqrt
from statistics import fmean, variance

import numpy as np

from cruxtune.core.statistics import Estimate, Z, student

SCORE = (0.0, 100.0)
DIFFERENCE = (-100.0, 100.0)
GAP = (-200.0, 200.0)
"""The values that a score, a difference of scores and a difference of gains can take."""


@dataclass(frozen=True, slots=True)
class Spread:
    """How one figure varies from seed to seed."""

    means: tuple[float, ...]
    """Each seed's figure."""
    noise: float
    """The variance that they would have if seeds differed only in their luck on each function."""

    def minus(self, other: "Spread") -> "Spread":
        """For a figure of the same runs on other functions."""
        means = tuple(a - b for a, b in zip(self.means, other.means, strict=True))
        return Spread(means, self.noise + other.noise)


def measure_spread(runs: Iterable[tuple[Iterable[float], Sequence[Hashable]]]) -> Spread:
    """From each seed's values and their clusters. The seeds need not have the same items."""
    columns: dict[Hashable, int] = {}
    seeds = [
        (np.fromiter(values, float), [columns.setdefault(name, len(columns)) for name in clusters])
        for values, clusters in runs
    ]
    means = tuple(fmean(values) for values, _ in seeds)
    if len(seeds) < 2:
        return Spread(means, 0.0)
    # What each cluster adds to the error of each seed's mean.
    errors = [
        np.bincount(owners, values - mean, len(columns)) / len(values)
        for (values, owners), mean in zip(seeds, means, strict=True)
    ]
    return Spread(means, float(np.var(errors, axis=0, ddof=1).sum()))


def cover_seeds(
    estimate: Estimate, spreads: Sequence[Spread], limits: tuple[float, float]
) -> Estimate:
    """Widen `estimate`, a mean over seeds or a difference of such means from independent runs.

    There is a spread for each mean. One that has a single seed is taken to vary as the others do,
    and if all have a single seed, nothing changes.
    """
    known = [spread for spread in spreads if len(spread.means) > 1]
    variances, freedoms, noise = [], [], 0.0
    for spread in known:
        weight = 1 / len(spread.means) + (len(spreads) - len(known)) / len(known)
        variances.append(weight * variance(spread.means))
        freedoms.append(len(spread.means) - 1)
        noise += weight * spread.noise
    if not (total := fsum(variances)):
        return estimate
    welch = 1 / fsum((own / total) ** 2 / n for own, n in zip(variances, freedoms, strict=True))
    # The interval over functions already allows for the noise.
    if (missing := student(welch) ** 2 * total - Z**2 * noise) <= 0:
        return estimate
    value, reach = estimate.value, sqrt(missing)
    low = max(value - hypot(value - estimate.low, reach), limits[0])
    high = min(value + hypot(estimate.high - value, reach), limits[1])
    return replace(estimate, low=low, high=high)
