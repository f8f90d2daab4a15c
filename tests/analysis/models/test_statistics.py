"""The statistics of an analysis, on scores whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cruxtune.analysis.models.analyse import find
from cruxtune.analysis.models.standings import adjust_p_values
from cruxtune.core.types import Sample
from tests.predictions import score_generations


@given(st.lists(st.floats(0.0002, 1) | st.sampled_from([0.0002, 0.03]), min_size=1, max_size=30))
def test_adjusted_p_values_are_scipys(p_values):
    assert adjust_p_values(p_values) == pytest.approx(stats.false_discovery_control(p_values))


def test_noise_is_split_as_the_scores_were_made(leaderboard_file):
    rng = np.random.default_rng(0)
    chances = rng.uniform(size=3000)
    found = find([leaderboard_file("a_output.json", rng.binomial(4, chances).tolist(), answers=4)])
    for noise in found.size.noise:
        # For a uniform chance p, Var(p) is 1/12 and the mean of p(1 - p) is 1/6.
        assert noise.from_items == pytest.approx(100 * (1 / 12 / noise.size) ** 0.5, rel=0.05)
        assert noise.from_sampling == pytest.approx(100 * (1 / 6 / 4 / noise.size) ** 0.5, rel=0.05)


def test_one_answer_shows_no_sampling_noise_and_greedy_answers_have_none(leaderboard_file):
    found = find(
        [
            leaderboard_file("once_temp0.2_output.json", [0, 1] * 5, answers=1),
            leaderboard_file("greedy_temp0_output.json", [0, 5] * 5, answers=5),
        ]
    )
    noise = {n.model: n for n in found.size.noise if n.size == 400}
    once, greedy = noise["once (T=0.2)"], noise["greedy"]
    assert (once.from_items, once.from_sampling, greedy.from_sampling) == (None, None, 0)
    assert (once.total, greedy.from_items) == pytest.approx((2.5, 2.5), rel=0.03)
    assert [standing.pass_at_5 for standing in found.standings] == [None, None]


def test_items_of_one_function_are_drawn_together(sandbox, tmp_path):
    items = [
        Sample(f"s{n}", f"def f(x):\n    return {n // 4}", "0", f"{n // 4}") for n in range(40)
    ]
    answers = {item.id: [item.output if n < 20 else "-1"] for n, item in enumerate(items)}
    score_generations(answers, items, "output", sandbox=sandbox).write(tmp_path / "scored.json")
    noise = {n.size: n.total for n in find([tmp_path]).size.noise}
    assert noise[400] == pytest.approx(50 / 100**0.5, rel=0.03)


def test_a_model_that_never_varies_has_no_correlation(leaderboard_file):
    files = [leaderboard_file(f"{n}.json", p) for n, p in (("a", [1, 1, 1]), ("b", [0, 3, 9]))]
    assert [pair.r for pair in find(files).correlations.between_models] == [None]


def test_an_item_is_solved_by_more_than_half_of_its_answers(leaderboard_file):
    direct = leaderboard_file("m_output.json", [10, 6, 6, 5, 5, 0, 1, 0, 0, 4])
    cot = leaderboard_file("m+cot_output.json", [10, 5, 0, 6, 9, 10, 5, 0, 1, 4])
    (effect,) = find([cot, direct]).cot
    assert (effect.both, effect.lost, effect.gained, effect.neither) == (1, 2, 3, 4)
    assert (effect.before, effect.after) == (37, 50)
