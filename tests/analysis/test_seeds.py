"""Intervals that cover the training seed as well as the functions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.seed_calibration import SEED_SPREADS, coverage
from cruxtune.analysis.plateau.gaps import split_gap
from cruxtune.analysis.plateau.history import History
from cruxtune.analysis.plateau.pooling import gain_between, pool, score_at
from cruxtune.analysis.plateau.verdict import find_plateau
from cruxtune.analysis.studies.differences import history_difference
from cruxtune.core.seed_spread import measure_spread
from cruxtune.core.statistics import estimate_gain, estimate_mean

NAMES = tuple(map(str, range(4000)))


def level(*scores, steps=(0, 10)):
    """A seed for each score, which it has on every item after step 0."""
    rows = ([0.0] + [score] * (len(steps) - 1) for score in scores)
    runs = (History(steps, NAMES, NAMES, np.tile(row, (len(NAMES), 1))) for row in rows)
    return pool(dict(enumerate(runs)))


def bounds(estimate):
    return pytest.approx((estimate.low, estimate.high), abs=0.02)


@pytest.mark.parametrize("spread", SEED_SPREADS)
def test_with_three_seeds_intervals_hold_the_truth_about_95_times_in_100(spread):
    found = coverage(spread, studies=200, functions=100)
    held = {kind: share for kind, (share, _) in found.items() if "functions only" not in kind}
    # Two standard errors of the simulation below 95.
    assert min(held.values()) > 91.9, held
    if spread == max(SEED_SPREADS):
        assert found["difference, functions only"][0] < 85


def test_one_seed_or_copies_of_it_give_the_intervals_over_functions():
    scores = 100.0 * (np.random.default_rng(0).random((60, 2)) < 0.4)
    run = History((0, 10), NAMES[:60], NAMES[:20] * 3, scores)
    for pooled in (pool({0: run}), pool({0: run, 1: run, 2: run})):
        assert score_at(pooled, 10) == estimate_mean(scores[:, 1], run.functions)
        assert gain_between(pooled, 0, 10) == estimate_gain(*scores.T, run.functions)


def test_where_only_seeds_vary_the_intervals_are_students_and_welchs():
    a, b = (40, 46, 55), (20, 31, 33)
    assert stats.ttest_1samp(a, 0).confidence_interval() == bounds(score_at(level(*a), 10))
    for paired, test in (
        (True, stats.ttest_rel(a, b)),
        (False, stats.ttest_ind(a, b, equal_var=0)),
    ):
        found = history_difference(level(*a), level(*b), pair_seeds=paired)
        assert test.confidence_interval() == bounds(found)


def test_an_arm_with_one_seed_is_taken_to_vary_as_the_other_does():
    found = history_difference(level(40, 46, 55), level(30), pair_seeds=True)
    assert stats.ttest_ind((40, 46, 55), (30,)).confidence_interval() == bounds(found)


def test_the_noise_of_a_crossed_design_is_the_residual_mean_square_over_the_functions():
    table = np.random.default_rng(0).uniform(0, 100, (3, 50))
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
    spread = measure_spread((row, range(50)) for row in table)
    # Like the intervals over functions, it divides by their number and not by one fewer.
    assert spread.noise == pytest.approx((residuals**2).sum() / (2 * 50) / 50)


def test_what_a_seed_adds_to_both_splits_cancels_in_their_gap():
    gaps = split_gap({"train": level(50, 60, 70), "heldout": level(20, 30, 40)})
    assert gaps.gains["train"].low < 40
    assert 29.8 < gaps.memorisation.low < gaps.memorisation.high < 30.2


def test_a_ceiling_is_as_unsure_as_the_seeds_differ():
    pooled = level(40, 46, 55, steps=tuple(range(0, 110, 10)))
    alone, ceiling = (find_plateau(h).ceiling for h in (replace(pooled, seeds={}), pooled))
    assert alone.high - alone.low < 3
    student = stats.ttest_1samp((40, 46, 55), 0).confidence_interval()
    assert (ceiling.low, ceiling.high) == pytest.approx(student, abs=3)


def test_seeds_that_end_at_other_steps_and_track_other_items_are_pooled():
    short = History((0, 10, 19), ("a", "b"), ("f", "g"), np.array([[0, 0, 100.0], [0, 0, 0]]))
    long = History((0, 10, 20, 23), ("b", "c"), ("g", "h"), np.array([[0, 0, 0, 100.0]] * 2))
    pooled = pool({0: short, 1: long})
    assert pooled.steps == (0, 10, 21)
    assert pooled.at(21).tolist() == [100, 50, 100]
    assert (score_at(pooled, 21).low, score_at(pooled, 21).high) == (0, 100)
