"""Simulate studies of known accuracy, and count how often their intervals hold the truth.

python benchmarks/seed_calibration.py
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from math import sqrt
from statistics import NormalDist, fmean

import numpy as np

from cruxtune.analysis.plateau.gaps import split_gap
from cruxtune.analysis.plateau.history import History
from cruxtune.analysis.plateau.pooling import pool, score_at
from cruxtune.analysis.plateau.verdict import find_plateau
from cruxtune.analysis.studies.differences import history_difference
from cruxtune.core.statistics import estimate_mean

SEED_SPREADS = (0, 1.5, 6)
"""The standard deviation of a seed's true accuracy, in points."""
ACCURACY, LEAD, MEMORISED = 25, 5, 15
_NORMAL = NormalDist()
# The shares of the variance in an item's difficulty: its own, the arm's, and the run's.
_ITEM, _ARM, _RUN = 0.72, 0.04, 0.24


def simulate_arm(curve, items, shifts, spread, random):
    """One greedy answer for each function. Over all seeds and functions, accuracy is `curve`."""
    scale = spread / 100 / _NORMAL.pdf(_NORMAL.inv_cdf(ACCURACY / 100))
    limits = sqrt(1 + scale**2) * np.array([_NORMAL.inv_cdf(max(p, 1e-9) / 100) for p in curve])
    shared = sqrt(_ITEM) * items + sqrt(_ARM) * random.standard_normal(len(items))
    names, steps, runs = tuple(map(str, range(len(items)))), tuple(range(len(curve))), {}
    for seed, shift in enumerate(shifts):
        own = sqrt(_RUN * 0.8) * random.standard_normal((len(items), 1))
        own = own + sqrt(_RUN * 0.2) * random.standard_normal((len(items), len(curve)))
        solved = shared[:, None] + own + scale * shift < limits
        runs[seed] = History(steps, names, names, 100.0 * solved)
    return pool(runs)


def study(spread, seeds, functions, random):
    """By kind of figure, its estimate and the truth."""

    def arm(accuracy, items, shifts):
        return simulate_arm((0, accuracy), items, shifts, spread, random)

    items, train_items = random.standard_normal((2, functions))
    shifts, others = random.standard_normal((2, seeds))
    base, rival = arm(ACCURACY, items, shifts), arm(ACCURACY + LEAD, items, others)
    sibling = arm(ACCURACY + LEAD, items, 0.8 * shifts + 0.6 * others)
    gaps = split_gap({"train": arm(ACCURACY + MEMORISED, train_items, shifts), "heldout": base})
    return {
        "score, functions only": (estimate_mean(base.at(1), base.functions), ACCURACY),
        "score": (score_at(base, 1), ACCURACY),
        "difference, functions only": (
            history_difference(replace(rival, seeds={}), replace(base, seeds={}), pair_seeds=False),
            LEAD,
        ),
        "difference": (history_difference(rival, base, pair_seeds=False), LEAD),
        "difference, seeds paired": (history_difference(sibling, base, pair_seeds=True), LEAD),
        "memorisation": (gaps.memorisation, MEMORISED),
    }


def coverage(spread, *, studies, seeds=3, functions=400):
    """By kind of figure, the percentage of intervals that hold the truth, and their mean width."""
    random, found = np.random.default_rng(0), defaultdict(list)
    for _ in range(studies):
        for kind, (estimate, truth) in study(spread, seeds, functions, random).items():
            found[kind].append((100 * _holds(estimate, truth), estimate.high - estimate.low))
    return {kind: np.mean(rows, axis=0) for kind, rows in found.items()}


def ceilings(spread, *, studies, seeds=3, functions=400):
    """The ceilings of those studies in which a curve that levels off early is seen to."""
    random, curve, found = np.random.default_rng(0), -ACCURACY * np.expm1(-np.arange(11)), []
    for _ in range(studies):
        items, shifts = random.standard_normal(functions), random.standard_normal(seeds)
        found.append(find_plateau(simulate_arm(curve, items, shifts, spread, random)).ceiling)
    return [ceiling for ceiling in found if ceiling]


def _holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="a tenth as many for ceilings")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for spread in SEED_SPREADS:
        print(f"Seeds vary by {spread:g} points:")
        found = coverage(spread, studies=options.studies, seeds=options.seeds)
        for kind, (held, width) in found.items():
            print(f"  {kind}: {held:.1f}% held, {width:.1f} points wide")
        if seen := ceilings(spread, studies=options.studies // 10, seeds=options.seeds):
            held = sum(_holds(ceiling, ACCURACY) for ceiling in seen)
            width = fmean(ceiling.high - ceiling.low for ceiling in seen)
            print(f"  ceiling: {held} of {len(seen)} held, {width:.1f} points wide")


if __name__ == "__main__":
    main()
