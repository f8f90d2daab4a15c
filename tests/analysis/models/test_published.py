"""The analyses of the leaderboard's files, against its figures, the paper's and scipy's."""

import ast
import json
from functools import cache
from statistics import median

import numpy as np
import pytest
from scipy import stats

from cruxtune.analysis.models.analyse import find

PREDICTION_TASKS = ("input", "output")


@pytest.fixture(scope="module")
def file_of(public_data):
    def path(model, task):
        name, _, temperature = model.rstrip(")").partition(" (T=")
        return public_data / "published" / f"{name}_temp{temperature or 0.2}_{task}.json"

    return path


@pytest.fixture(scope="module")
def shares(file_of):
    @cache
    def read(model, task):
        verdicts = json.loads(file_of(model, task).read_text())["raw_scored_generations"]
        return np.array([np.mean(verdicts[f"sample_{n}"]) for n in range(800)])

    return read


@pytest.mark.parametrize("task", PREDICTION_TASKS)
def test_code_llama_34b_is_above_7b(published, task):
    pair = (task, "codellama-34b", "codellama-7b")
    (lead,) = (x for x in published.leads if (x.task, x.model, x.other) == pair)
    assert lead.significant
    assert lead.p_adjusted < 0.001
    assert 5 < lead.low < lead.difference < lead.high < 15


def test_a_file_is_no_different_from_itself(file_of):
    found = find([file_of("codellama-34b", "input")] * 2)
    (lead,) = found.leads
    assert (lead.model, lead.other) == ("codellama-34b", "codellama-34b #2")
    assert (lead.difference, lead.low, lead.high) == (0, 0, 0)
    assert (lead.p_value, lead.p_adjusted, lead.significant) == (1, 1, False)
    assert found.correlations.between_models[0].r == pytest.approx(1)
    assert {(pair.told_apart, pair.power) for pair in found.size.pairs} == {(False, 0)}
    assert "cannot be told apart" in found.headline


def test_scores_are_the_published_ones_but_for_pass_at_5_of_three_answers(published, file_of):
    assert len(published.standings) == 14
    for standing in published.standings:
        theirs = json.loads(file_of(standing.model, standing.task).read_text())
        assert standing.pass_at_1.value == pytest.approx(theirs["pass_at_1"])
        if standing.model == "gpt-4o+cot":
            assert standing.pass_at_5 is None
        else:
            assert standing.pass_at_5.value == pytest.approx(theirs["pass_at_5"])


def test_every_pair_agrees_with_a_paired_t_test(published, shares):
    assert len(published.leads) == 2 * 21
    for lead in published.leads:
        test = stats.ttest_rel(*(100 * shares(m, lead.task) for m in (lead.model, lead.other)))
        assert (lead.low, lead.high) == pytest.approx(test.confidence_interval(), abs=0.15)
        assert lead.p_value == pytest.approx(test.pvalue, abs=0.03)


@pytest.mark.parametrize("task", PREDICTION_TASKS)
def test_p_values_are_adjusted_within_each_task(published, task):
    leads = [lead for lead in published.leads if lead.task == task]
    expected = stats.false_discovery_control([lead.p_value for lead in leads])
    assert [lead.p_adjusted for lead in leads] == pytest.approx(expected)


def test_correlations_are_numpys(published, shares):
    found = published.correlations
    assert (len(found.between_models), len(found.between_tasks)) == (42, 7)
    for pair in found.between_models:
        sides = shares(pair.model, pair.task), shares(pair.other, pair.task)
        assert pair.r == pytest.approx(np.corrcoef(*sides)[0, 1])
    for own in found.between_tasks:
        assert own.r == pytest.approx(
            np.corrcoef(*(shares(own.model, t) for t in PREDICTION_TASKS))[0, 1]
        )
    totals = [
        [shares(own.model, t).mean() for own in found.between_tasks] for t in PREDICTION_TASKS
    ]
    assert found.between_tasks_over_models == pytest.approx(np.corrcoef(totals)[0, 1])


def test_cot_is_paired_by_name_and_counted_item_by_item(published, shares):
    pairs = [(effect.model, effect.variant, effect.task) for effect in published.cot]
    assert pairs == [("gpt-4-0613", "gpt-4-0613+cot", task) for task in PREDICTION_TASKS]
    for effect in published.cot:
        direct, cot = shares(effect.model, effect.task), shares(effect.variant, effect.task)
        counts = stats.contingency.crosstab(direct > 0.5, cot > 0.5).count
        assert [[effect.neither, effect.gained], [effect.lost, effect.both]] == counts.tolist()
        assert effect.difference == pytest.approx(100 * (cot - direct).mean())


@pytest.mark.parametrize("task", PREDICTION_TASKS)
def test_noise_at_800_items_is_the_papers(published, task):
    noise = [n for n in published.size.noise if (n.task, n.size) == (task, 800)]
    assert median(n.from_items for n in noise) == pytest.approx(1.5, abs=0.15)
    assert median(n.from_sampling for n in noise) == pytest.approx(0.2, abs=0.07)


def test_each_size_agrees_with_the_normal_approximation(published, shares):
    assert {pair.size for pair in published.size.pairs} == {200, 400, 800, 1600}
    for pair in published.size.pairs:
        leads = 100 * (shares(pair.model, pair.task) - shares(pair.other, pair.task))
        error = leads.std() / np.sqrt(pair.size)
        bounds = stats.norm.interval(0.95, leads.mean(), error)
        assert (pair.low, pair.high) == pytest.approx(bounds, abs=0.15 * error)
        assert pair.power == pytest.approx(stats.norm.cdf(leads.mean() / error - 1.96), abs=0.03)
        if abs(bounds[0]) > 0.15 * error:
            assert pair.told_apart == (bounds[0] > 0)


def test_scores_by_kind_of_item_are_those_of_the_groups_items(published, shares, cruxeval):
    own = [s for s in published.groups if (s.model, s.task) == ("codellama-13b", "output")]
    found = {(score.facet, score.group): score.pass_at_1 for score in own}
    for key, belongs in {
        ("output type", "dict"): lambda s: isinstance(ast.literal_eval(s.output), dict),
        ("code length", "100 to 124"): lambda s: 100 <= len(s.code) < 125,
        ("method", "join"): lambda s: ".join(" in s.code,
    }.items():
        scores = 100 * shares("codellama-13b", "output")[list(map(belongs, cruxeval.samples))]
        assert (found[key].value, found[key].n) == (pytest.approx(scores.mean()), len(scores))
    assert sum(score.pass_at_1.n for score in own if score.facet == "executed steps") == 800


def test_the_other_temperature_and_the_dropped_answers_are_declared(published):
    temperature, dropped = published.caveats
    assert "0.8 for codellama-34b (T=0.8); 0.2 for the rest" in temperature
    assert "gpt-4o+cot" in dropped
    assert "from 75.6 to 66.2" in dropped
