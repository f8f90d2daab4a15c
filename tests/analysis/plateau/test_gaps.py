import numpy as np
import pytest

from cruxtune.analysis.plateau.gaps import split_gap
from cruxtune.analysis.plateau.history import History
from cruxtune.analysis.plateau.item_outcomes import item_outcomes
from cruxtune.analysis.plateau.simulation import Design, simulate


def solving(counts):
    """Ten items, of which the first `counts[step]` are solved."""
    names = tuple("abcdefghij")
    scores = 100.0 * (np.arange(10)[:, None] < np.array(list(counts.values())))
    return History(tuple(counts), names, names, scores)


def test_the_gap_is_split_at_the_last_step_that_all_splits_have():
    gaps = split_gap(
        {
            "train": solving({0: 1, 5: 9, 10: 10}),
            "heldout": solving({0: 2, 5: 5}),
            "test": solving({0: 4, 5: 5}),
        }
    )
    assert gaps.step == 5
    assert [gap.value for gap in (gaps.memorisation, gaps.transfer, gaps.total)] == [50, 20, 70]


def test_without_heldout_only_the_whole_gap_is_known():
    gaps = split_gap({"train": solving({0: 1, 5: 9}), "test": solving({0: 4, 5: 5})})
    assert (gaps.memorisation, gaps.transfer, gaps.total.value) == (None, None, 70)


@pytest.mark.parametrize("counts", [{0: 1}, {5: 1, 10: 2}])
def test_there_is_no_gain_without_step_0_and_a_later_step(counts):
    assert split_gap({"test": solving(counts)}) is None


@pytest.mark.parametrize("design", [Design(300, wobble=0), Design(60, 4, answers=1, wobble=0)])
def test_the_gaps_intervals_cover_the_truth_95_times_in_100(design):
    random, hits = np.random.default_rng(0), []
    for _ in range(500):
        ends = {"train": 70, "heldout": 52, "test": 45}
        gaps = split_gap(
            {s: simulate((0, 1), (40, end), design, random) for s, end in ends.items()}
        )
        truths = (gaps.memorisation, 18), (gaps.transfer, 7), (gaps.total, 25)
        hits.append([gap.low <= truth <= gap.high for gap, truth in truths])
    # The intervals err on the wide side, and 500 trials have a standard error of 0.01.
    assert all(0.93 <= coverage <= 0.99 for coverage in np.mean(hits, axis=0))


def test_each_item_has_one_outcome():
    scores = {
        "learned": [40, 0, 50],
        "forgotten": [100, 100, 10],
        "always solved": [50, 100, 90],
        "never solved": [0, 40, 0],
        "unsteady": [0, 100, 0],
    }
    history = History((0, 1, 2), tuple(scores), tuple(scores), np.array(list(scores.values())))
    assert item_outcomes(history) == {outcome: outcome for outcome in scores}
