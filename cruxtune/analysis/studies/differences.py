"""One arm minus another, with an interval over both functions and seeds."""

from collections.abc import Callable, Sequence

import numpy as np

from cruxtune.analysis.plateau.history import Floats, History, Part
from cruxtune.analysis.plateau.pooling import score_spread
from cruxtune.analysis.studies.arms import CLEANING, Arm, families
from cruxtune.core.seed_spread import DIFFERENCE, cover_seeds, measure_spread
from cruxtune.core.statistics import Estimate, estimate_gain, estimate_gap, estimate_mean

_SAME_START = (*CLEANING, "reward.", "eval.", "train.max_steps", "train.max_tokens")
"""Runs with one seed and the same samples that differ only in these keys see the same batches."""


def last_difference(
    arm: Arm, other: Arm, part: Part, items: Callable[[str], bool] = lambda item: True
) -> Estimate | None:
    """`arm` minus `other` at their last steps, on those of `items` that all runs were asked."""
    ours, theirs = arm.histories[part], other.histories[part]
    return history_difference(ours, theirs, items, pair_seeds=pairs_seeds(arm, other))


def history_difference(
    ours: History,
    theirs: History,
    items: Callable[[str], bool] = lambda item: True,
    *,
    pair_seeds: bool,
) -> Estimate | None:
    """Items are always paired. Seeds can be only if both sides have the same ones."""
    everywhere = set.intersection(*(set(_asked(run)) for run in (*ours.runs, *theirs.runs)))
    shared = [pair for pair in _asked(ours) if pair in everywhere and items(pair[0])]
    if not shared:
        return None
    functions = [function for _, function in shared]
    own, others = _last_scores(ours, shared), _last_scores(theirs, shared)
    over_functions = estimate_gain(others.mean(axis=0), own.mean(axis=0), functions)
    paired = list(ours.seeds) == list(theirs.seeds) and pair_seeds
    sides = [own - others] if paired else [own, others]
    spreads = [measure_spread((run, functions) for run in side) for side in sides]
    return cover_seeds(over_functions, spreads, DIFFERENCE)


def unpaired_difference(arm: Arm, other: Arm, part: Part) -> Estimate:
    """`arm` minus `other` at their last steps, each on its own items."""
    sides = arm.histories[part], other.histories[part]
    scores = (estimate_mean(side.scores[:, -1], side.functions) for side in sides)
    spreads = [score_spread(side, side.steps[-1]) for side in sides]
    return cover_seeds(estimate_gap(*scores), spreads, DIFFERENCE)


def same_items(arms: Sequence[Arm], part: Part) -> bool:
    return len({frozenset(_asked(arm.histories[part])) for arm in arms}) == 1


def pairs_seeds(arm: Arm, other: Arm) -> bool:
    """Only where a seed gives both the same batches, as pairing halves the degrees of freedom."""
    alike = len(arm.seeds) > 1 and bool(families([arm, other], _SAME_START))
    return alike and arm.samples == other.samples


def _asked(history: History) -> list[tuple[str, str]]:
    """Ids alone will not do: other data gives the same ids to other functions."""
    return list(zip(history.items, history.functions, strict=True))


def _last_scores(history: History, asked: Sequence[tuple[str, str]]) -> Floats:
    """A row for each seed."""
    by_seed = (dict(zip(_asked(run), run.scores[:, -1], strict=True)) for run in history.runs)
    return np.array([[scores[pair] for pair in asked] for scores in by_seed])
