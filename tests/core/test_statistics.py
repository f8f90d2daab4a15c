import random
from itertools import combinations, product
from math import comb, sqrt
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cruxtune.analysis.plateau.simulation import Design, simulate
from cruxtune.core.statistics import (
    Estimate,
    estimate_difference,
    estimate_gain,
    estimate_gap,
    estimate_mean,
    estimate_ratio,
    pass_at_k,
)


def first(passes, items):
    return [100] * passes + [0] * (items - passes)


@given(st.lists(st.booleans(), min_size=1, max_size=9), st.data())
def test_pass_at_k_is_the_share_of_all_draws_that_hold_a_pass(results, data):
    k = data.draw(st.integers(1, len(results)))
    expected = fmean(any(draw) for draw in combinations(results, k))
    assert pass_at_k(len(results), sum(results), k) == pytest.approx(expected)


def test_pass_at_k_is_not_made_up_from_too_few_samples():
    with pytest.raises(ValueError, match="pass@5"):
        pass_at_k(3, 0, 5)


def test_the_interval_of_a_proportion_is_the_textbook_one():
    estimate = estimate_mean([100] * 320 + [0] * 480, range(800))
    margin = 196 * sqrt(0.4 * 0.6 / 800)
    assert (estimate.value, estimate.n) == (40, 800)
    assert (estimate.low, estimate.high) == pytest.approx((40 - margin, 40 + margin), abs=0.2)


def test_repeating_each_functions_item_does_not_narrow_the_interval():
    values = [100] * 30 + [0] * 70
    once = estimate_mean(values, range(100))
    fivefold = estimate_mean(values * 5, [*range(100)] * 5)
    assert (fivefold.low, fivefold.high) == pytest.approx((once.low, once.high))


def test_it_agrees_with_drawing_uneven_functions_one_by_one():
    rng = random.Random(1)
    functions = [[100 * (rng.random() < n / 40) for _ in range(1 + n % 6)] for n in range(40)]
    means = sorted(
        fmean(value for drawn in rng.choices(functions, k=40) for value in drawn)
        for _ in range(4000)
    )
    items = [(value, name) for name, values in enumerate(functions) for value in values]
    estimate = estimate_mean(*zip(*items, strict=True))
    assert (estimate.low, estimate.high) == pytest.approx((means[100], means[-101]), abs=1.2)
    assert estimate_mean(*zip(*reversed(items), strict=True)) == estimate


def test_the_paired_test_agrees_with_the_normal_approximation():
    a = [100] * 120 + [0] * 90 + [100] * 590
    b = [0] * 120 + [100] * 90 + [100] * 590
    found = estimate_difference(a, b, range(800))
    error = 100 * sqrt((210 / 800 - (30 / 800) ** 2) / 800)
    assert found.difference == 3000 / 800
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.05)
    assert found.p_value == pytest.approx(0.038, abs=0.01)  # z = 2.08, both tails

    mirror = estimate_difference(b, a, range(800))
    assert (mirror.low, mirror.high, mirror.p_value) == (-found.high, -found.low, found.p_value)


def test_equal_scores_show_no_difference():
    found = estimate_difference([10, 70], [10, 70], "ab")
    assert (found.difference, found.low + found.high, found.p_value) == (0, 0, 1)


@pytest.mark.parametrize(("gained", "lost"), [(1, 0), (4, 0), (6, 0), (7, 1), (14, 5)])
def test_a_few_changes_get_the_p_value_of_the_sign_test(gained, lost):
    a, b = [100] * gained + [0] * (20 - gained), [0] * (20 - lost) + [100] * lost
    exact = 2 * sum(comb(gained + lost, k) for k in range(lost + 1)) / 2 ** (gained + lost)
    assert estimate_difference(a, b, range(20)).p_value == pytest.approx(exact)


@pytest.mark.parametrize(
    ("passes", "items", "low", "high"), [(81, 263, 25.53, 36.62), (0, 20, 0, 16.11)]
)
@pytest.mark.parametrize("repeats", [1, 3])
def test_independent_functions_get_wilsons_interval(passes, items, low, high, repeats):
    scores = np.tile(100.0 * (np.arange(items) < passes), repeats)
    found = estimate_mean(scores, list(range(items)) * repeats)
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.01)


def test_no_change_in_a_few_items_leaves_room_for_one():
    found = estimate_gain(np.zeros(10), np.zeros(10), range(10))
    assert found.low < -10 < 10 < found.high


@pytest.mark.parametrize("items", [48, 800])
def test_six_gains_without_a_loss_show_a_rise_and_four_do_not_as_in_the_sign_test(items):
    def shown(gained):
        return (
            estimate_gain(np.zeros(items), 100.0 * (np.arange(items) < gained), range(items)).low
            > 0
        )

    assert [shown(gained) for gained in (4, 6)] == [False, True]


def test_intervals_cover_the_truth_95_times_in_100_where_items_share_functions():
    random, hits = np.random.default_rng(0), []
    for _ in range(300):
        history = simulate((0, 1), (40, 48), Design(100, 2, answers=1, wobble=0), random)
        (before, after), functions = history.scores.T, history.functions
        truths = (
            (estimate_gain(before, after, functions), 8),
            (estimate_mean(before, functions), 40),
            (estimate_difference(after, before, functions), 8),
        )
        hits.append([found.low <= truth <= found.high for found, truth in truths])
    assert np.mean(hits, axis=0) == pytest.approx([0.95] * 3, abs=0.035)


@pytest.mark.parametrize("passes", [0, 4, 50, 96, 100])
def test_of_100_greedy_answers_the_interval_is_scipys_wilson(passes):
    found = estimate_mean(first(passes, 100), range(100))
    expected = stats.binomtest(passes, 100).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx((100 * expected.low, 100 * expected.high))


@pytest.mark.parametrize("rare", [1, 2, 3])
def test_up_to_three_passes_or_failures_get_the_poisson_bound(rare):
    bound = stats.gamma.ppf(0.05, rare)
    assert estimate_mean(first(rare, 100), range(100)).low == pytest.approx(bound, abs=1e-4)
    high = estimate_mean(first(100 - rare, 100), range(100)).high
    assert high == pytest.approx(100 - bound, abs=1e-4)


@pytest.mark.parametrize("items", [1, 20, 50, 100])
def test_every_true_rate_is_covered_92_times_in_100(items):
    found = [estimate_mean(first(passes, items), range(items)) for passes in range(items + 1)]
    rates = np.linspace(0, 100, 1001)
    coverage = sum(
        stats.binom.pmf(passes, items, rates / 100) * ((e.low <= rates) & (rates <= e.high))
        for passes, e in enumerate(found)
    )
    assert coverage.min() >= 0.92


def test_a_function_with_most_of_the_items_leaves_few_independent_ones():
    found = estimate_mean([0] * 100, [0] * 80 + [*range(1, 21)])
    assert found.high > 100 * stats.binomtest(0, 2).proportion_ci(method="wilson").high


@pytest.fixture(scope="module")
def outcomes():
    """The difference for each number of gains and losses among 20 items."""
    counts = [(gained, lost) for gained in range(21) for lost in range(21 - gained)]
    return {
        (gained, lost, 20 - gained - lost): estimate_difference(
            first(gained, 20), first(lost, 20)[::-1], range(20)
        )
        for gained, lost in counts
    }


def test_every_true_difference_in_20_items_is_covered_92_times_in_100(outcomes):
    for gain, loss in product(range(0, 100, 3), repeat=2):
        if gain + loss < 100:
            covering = [n for n, d in outcomes.items() if d.low <= gain - loss <= d.high]
            chances = np.array([gain, loss, 100 - gain - loss]) / 100
            assert stats.multinomial.pmf(covering, 20, chances).sum() >= 0.92


@pytest.mark.parametrize("change", [0.05, 0.25, 0.49])
def test_equally_good_models_are_told_apart_at_most_5_times_in_100(outcomes, change):
    alarms = [counts for counts, found in outcomes.items() if found.p_value < 0.05]
    assert 0 < stats.multinomial.pmf(alarms, 20, [change, change, 1 - 2 * change]).sum() <= 0.05


def test_a_difference_of_greedy_answers_has_bonett_and_prices_interval():
    found = estimate_difference(first(30, 100), first(10, 100)[::-1], range(100))
    gained, lost = 31 / 102, 11 / 102
    error = sqrt((gained + lost - (gained - lost) ** 2) / 102)
    assert (found.low, found.high) == pytest.approx(
        stats.norm.interval(0.95, 100 * (gained - lost), 100 * error)
    )


def test_a_few_changes_of_unequal_size_get_scipys_permutation_p_value():
    changes = [100, 90, 90, 80, 80, 70, 70, 70, -80]
    expected = stats.permutation_test((changes,), np.sum, permutation_type="samples").pvalue
    a, b = ([max(side * change, 0) for change in changes] for side in (1, -1))
    assert estimate_difference(a, b, range(9)).p_value == pytest.approx(expected)


SCORES = st.sampled_from([0, 100, 100 / 3, 10]) | st.floats(0, 100)


@given(st.lists(st.tuples(SCORES, SCORES, st.integers(0, 70)), min_size=1, max_size=120))
def test_any_difference_is_mirrored_agrees_with_its_p_value_and_ignores_order(items):
    a, b, functions = zip(*items, strict=True)
    found, mirror = estimate_difference(a, b, functions), estimate_difference(b, a, functions)
    assert -100 <= found.low <= found.difference <= found.high <= 100
    assert 0 < found.p_value <= 1
    assert (found.p_value < 0.05) == (not found.low <= 0 <= found.high)
    assert (mirror.low, mirror.high, mirror.p_value) == (-found.high, -found.low, found.p_value)
    assert estimate_difference(a[::-1], b[::-1], functions[::-1]) == found


@given(st.lists(st.tuples(SCORES, st.integers(0, 9)), min_size=1))
def test_any_score_lies_in_an_interval_of_some_width(items):
    found = estimate_mean(*zip(*items, strict=True))
    assert 0 <= found.low <= found.value <= found.high <= 100
    assert found.high - found.low > 1


def test_the_p_value_of_an_overwhelming_lead_stays_above_0():
    assert estimate_difference([100] * 800, [0] * 800, range(800)).p_value == 0.0001


def test_the_reaches_of_a_gaps_two_sides_add_as_independent_errors_do():
    gap = estimate_gap(Estimate(50, 47, 55, 10), Estimate(20, 8, 24, 30))
    assert gap == Estimate(30, 30 - 5, 30 + 13, 40)


def test_a_ratio_over_clusters_of_one_size_has_students_interval():
    totals = [3.0, 8.0, 4.0, 11.0]
    found = estimate_ratio(totals, [2] * 4)
    expected = stats.ttest_1samp([total / 2 for total in totals], 0).confidence_interval()
    assert (found.value, found.low, found.high) == pytest.approx((3.25, *expected))
    assert estimate_ratio([3.0], [2]) is None


def test_a_ratios_interval_covers_the_loss_per_token_of_uneven_functions():
    draw, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        tokens = draw.integers(3, 60, 100)
        found = estimate_ratio((tokens * draw.gamma(4, 0.25, 100)).tolist(), tokens.tolist())
        covered += found.low <= 1 <= found.high
    assert 930 <= covered <= 970
