"""Simulate a run item by item from a known curve, to check what the analysis says of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

import numpy as np

from cruxtune.analysis.plateau.history import Floats, History

# The shares of an item's variance in ability: fixed, changing slowly with training, and new at
# each checkpoint. Then about a tenth of the items change between solved and not at each step.
_FIXED, _SLOW, _FRESH = 0.8, 0.18, 0.02
_SLOW_KEPT = 0.8
_OWN_FUNCTION = 0.6
"""The share of each that the items of a function have in common."""
_SAMPLING = 0.2
"""The spread among one item's answers, which is small at a low temperature."""


@dataclass(frozen=True)
class Design:
    functions: int
    items_per_function: int = 1
    answers: int = 10
    wobble: float = 0.3
    """The standard deviation in points of a checkpoint's accuracy about the curve."""
    persistence: float = 0.0
    """The correlation between neighbouring checkpoints' wobbles."""


def simulate(
    steps: Sequence[int], curve: Sequence[float], design: Design, random: np.random.Generator
) -> History:
    """Scores on fresh items, whose mean over all items and wobbles would be `curve`."""
    count = len(steps)
    wobbles = design.wobble * _wandering(1, count, design.persistence, random)[0]
    wobbles[0] = 0  # The base model is no checkpoint.
    shares = np.clip((np.array(curve) + wobbles) / 100, 1e-6, 1 - 1e-6)
    thresholds = sqrt(1 + _SAMPLING**2) * np.array([NormalDist().inv_cdf(s) for s in shares])

    owners = np.repeat(np.arange(design.functions), design.items_per_function)
    shared = sqrt(_OWN_FUNCTION) * _difficulties(design.functions, count, random)[owners]
    difficulties = shared + sqrt(1 - _OWN_FUNCTION) * _difficulties(len(owners), count, random)
    # The same luck at every step, as a run samples with one seed.
    luck = _SAMPLING * random.standard_normal((design.answers, len(owners), 1))
    scores = 100 * (difficulties + luck < thresholds).mean(axis=0)
    items = tuple(f"item_{index}" for index in range(len(owners)))
    return History(tuple(steps), items, tuple(map(str, owners.tolist())), scores)


def _difficulties(rows: int, steps: int, random: np.random.Generator) -> Floats:
    return (
        sqrt(_FIXED) * random.standard_normal((rows, 1))
        + sqrt(_SLOW) * _wandering(rows, steps, _SLOW_KEPT, random)
        + sqrt(_FRESH) * random.standard_normal((rows, steps))
    )


def _wandering(rows: int, steps: int, kept: float, random: np.random.Generator) -> Floats:
    """Standard normal series in which each value has the correlation `kept` with the last."""
    values = random.standard_normal((rows, steps))
    for step in range(1, steps):
        values[:, step] = kept * values[:, step - 1] + sqrt(1 - kept**2) * values[:, step]
    return values
