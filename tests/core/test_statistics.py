import random
from itertools import combinations
from math import comb, sqrt
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.statistics import estimate_difference, estimate_mean, pass_at_k


@given(st.lists(st.booleans(), min_size=1, max_size=9), st.data())
def test_pass_at_k_is_the_share_of_all_draws_that_hold_a_pass(results, data):
    k = data.draw(st.integers(1, len(results)))
    expected = fmean(any(draw) for draw in combinations(results, k))
    assert pass_at_k(len(results), sum(results), k) == pytest.approx(expected)


def test_pass_at_k_is_not_made_up_from_too_few_samples():
    with pytest.raises(ValueError, match="pass@5"):
        pass_at_k(3, 0, 5)


def test_the_interval_of_a_proportion_is_the_textbook_one():
    estimate = estimate_mean([1] * 320 + [0] * 480, range(800))
    margin = 1.96 * sqrt(0.4 * 0.6 / 800)
    assert (estimate.value, estimate.n) == (0.4, 800)
    assert (estimate.low, estimate.high) == pytest.approx((0.4 - margin, 0.4 + margin), abs=0.002)


def test_repeating_each_functions_item_does_not_narrow_the_interval():
    values = [1] * 30 + [0] * 70
    once = estimate_mean(values, range(100))
    fivefold = estimate_mean(values * 5, [*range(100)] * 5)
    assert (fivefold.low, fivefold.high) == pytest.approx((once.low, once.high))


def test_it_agrees_with_drawing_uneven_functions_one_by_one():
    rng = random.Random(1)
    functions = [[rng.random() < n / 40 for _ in range(1 + n % 6)] for n in range(40)]
    means = sorted(
        fmean(value for drawn in rng.choices(functions, k=40) for value in drawn)
        for _ in range(4000)
    )
    items = [(value, name) for name, values in enumerate(functions) for value in values]
    estimate = estimate_mean(*zip(*items, strict=True))
    assert (estimate.low, estimate.high) == pytest.approx((means[100], means[-101]), abs=0.012)
    assert estimate_mean(*zip(*reversed(items), strict=True)) == estimate


def test_the_paired_test_agrees_with_the_normal_approximation():
    a = [1] * 120 + [0] * 90 + [1] * 590
    b = [0] * 120 + [1] * 90 + [1] * 590
    found = estimate_difference(a, b, range(800))
    error = sqrt((210 / 800 - (30 / 800) ** 2) / 800)
    assert found.difference == 30 / 800
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.05)
    assert found.p_value == pytest.approx(0.038, abs=0.01)  # z = 2.08, both tails

    mirror = estimate_difference(b, a, range(800))
    assert (mirror.low, mirror.high, mirror.p_value) == (-found.high, -found.low, found.p_value)


def test_equal_scores_show_no_difference():
    found = estimate_difference([0.1, 0.7], [0.1, 0.7], "ab")
    assert (found.difference, found.low, found.high, found.p_value) == (0, 0, 0, 1)


@pytest.mark.parametrize(("gained", "lost"), [(1, 0), (4, 0), (6, 0), (7, 1), (14, 5)])
def test_a_few_changes_get_the_p_value_of_the_sign_test(gained, lost):
    a, b = [1] * gained + [0] * (20 - gained), [0] * (20 - lost) + [1] * lost
    exact = 2 * sum(comb(gained + lost, k) for k in range(lost + 1)) / 2 ** (gained + lost)
    assert estimate_difference(a, b, range(20)).p_value == pytest.approx(exact, rel=0.1)
