"""Which files an analysis finds, what it calls them, and what it will not mix."""

import json
from dataclasses import replace

import pytest

from cruxtune.analysis.models.analyse import analyse, find
from cruxtune.analysis.models.sources import MOST_FILES
from cruxtune.core.errors import InputError
from cruxtune.core.files import write_jsonl
from cruxtune.core.types import Sample
from tests.analysis.scripted_runs import scripted_run
from tests.predictions import score_generations

ITEMS = [Sample(f"sample_{n}", f"def f(x):\n    return x + {n}", "0", str(n)) for n in range(10)]
PASSES = [10, 0, 3]


@pytest.fixture
def scores(sandbox, tmp_path):
    """Write a scored.json in which the first `right` items pass and the others say `wrong`."""

    def write(folder, right, task="output", *, items=ITEMS, wrong="-1", **options):
        gold = [item.call if task == "input" else item.output for item in items]
        answers = {item.id: [gold[n] if n < right else wrong] for n, item in enumerate(items)}
        scored = score_generations(answers, items, task, sandbox=sandbox, **options)
        scored.write(tmp_path / folder / "scored.json")
        return tmp_path / folder

    return write


def table(found):
    return {(s.model, s.task): round(s.pass_at_1.value, 1) for s in found.standings}


def test_a_folder_is_searched_and_each_model_named_by_what_sets_it_apart(scores, tmp_path):
    scores("base-input", 1, "input")
    scores("base-output", 2)
    scores("tuned-for-input/input", 3, "input")
    scores("tuned-for-output/output", 4)
    scores("small/eval", 5)
    scores("large/eval", 6)
    (tmp_path / "notes.json").write_text("{}")
    found = find([tmp_path])
    assert table(found) == {
        ("base", "input"): 10,
        ("base", "output"): 20,
        ("tuned-for-input", "input"): 30,
        ("tuned-for-output", "output"): 40,
        ("small/eval", "output"): 50,
        ("large/eval", "output"): 60,
    }
    assert "notes.json holds no verdicts" in found.caveats[0]


def test_labels_rename_and_join_models_whatever_signs_they_hold(scores):
    paths = [scores("lr=1", 3, "input"), scores("lr=1,seed=2", 4), scores("other", 5)]
    found = find(paths, labels=["lr=1=tuned, lr=1", "lr=1,seed=2=tuned, lr=1"])
    assert table(found) == {
        ("tuned, lr=1", "input"): 30,
        ("tuned, lr=1", "output"): 40,
        ("other", "output"): 50,
    }
    with pytest.raises(InputError, match="would both be 'other'"):
        find(paths, labels=["lr=1,seed=2=other"])
    with pytest.raises(InputError, match="Did you mean 'other'"):
        find(paths, labels=["othre=x"])


def test_a_run_brings_its_settings_and_its_own_benchmark(sandbox, tmp_path):
    settings = {"eval.temperature": 0.7, "decontam.level": "none", "train.max_steps": 10}
    run = scripted_run(tmp_path, sandbox, settings=settings)
    found = find([run.root, run.eval / "step-0"])
    assert {key: value for key, value in table(found).items() if key[1] == "output"} == {
        ("run", "output"): 37.5,
        ("run@step-0", "output"): 12.5,
    }
    assert {source["temperature"] for source in found.to_json()["sources"]} == {0.7}
    assert found.caveats == ["run: trained on data that was not decontaminated."]
    assert {s.group for s in found.groups if s.facet == "output type"} == {"int"}


def test_a_run_under_way_is_flagged_and_its_folder_is_no_place_for_an_analysis(sandbox, tmp_path):
    run = scripted_run(tmp_path, sandbox, until=10, settings={"eval.tasks": ["output"]})
    note = "run: the run has not finished, and its scores are those of step 10."
    assert find([run.root]).caveats == [note]
    with pytest.raises(InputError, match="holds a run or a study"):
        analyse(run.root, run.root)
    assert not run.report.exists()
    with pytest.raises(InputError, match=r"shares no item|different"):
        find([run.root, run.evaluation(10, "heldout", "output")])


def test_different_rules_are_read_as_one_and_declared(scores):
    paths = [scores(rules, 2, wrong="0 or True", rules=rules) for rules in ("strict", "reference")]
    found = find(paths)
    assert set(table(found).values()) == {100}
    assert any("reference rules, also those of strict" in note for note in found.caveats)
    assert set(table(find(paths, rules="strict")).values()) == {20}


def test_different_sets_of_items_are_narrowed_only_on_request(scores):
    whole, part = scores("whole", 4), scores("part", 2, items=ITEMS[2:7])
    for paths in ([whole, part], [part, whole]):
        with pytest.raises(InputError, match=r"whole.* has 5 ids \(sample_0, .*--subset"):
            find(paths)
    found = find([whole, part], subset=True)
    assert table(found) == {("whole", "output"): 40, ("part", "output"): 40}
    # Equal scores on 5 items leave room for 1.96 * sqrt(2) / 7. Any change would add to it.
    assert (found.leads[0].low, found.leads[0].high) == pytest.approx((-39.6, 39.6), abs=0.01)
    assert "the 5 items that all files share" in found.caveats[0]


def test_files_without_hashes_are_said_to_be_matched_by_id(scores, leaderboard_file):
    found = find([scores("ours", 4, benchmark="sums"), leaderboard_file("theirs.json", [5] * 10)])
    assert "theirs do not say which benchmark" in found.caveats[0]
    assert "No temperature is on record for theirs, ours." in found.caveats


def test_cot_pairs_by_name_only_at_one_temperature(leaderboard_file):
    paths = [leaderboard_file(f"{n}_output.json", PASSES) for n in ("m_temp0.2", "m+cot_temp0.8")]
    assert find(paths).cot == []
    (effect,) = find(paths, cot=["m=m+cot (T=0.8)"]).cot
    assert (effect.model, effect.variant) == ("m", "m+cot (T=0.8)")


def test_other_code_is_compared_only_as_a_declared_renaming(scores):
    renamed = [replace(item, code=item.code.replace("x", "x1")) for item in ITEMS]
    paths = [scores("a", 6), scores("b", 4, items=renamed)]
    with pytest.raises(InputError, match=r"different functions.*--renamed"):
        find(paths)
    found = find(paths, renamed=["a=b"])
    assert table(found) == {("a", "output"): 60}
    assert [(e.difference, e.lost, e.gained) for e in found.renaming] == [(-20, 2, 0)]


def test_a_benchmark_that_the_files_do_not_answer_groups_nothing(scores, tmp_path, monkeypatch):
    other = tmp_path / "other.jsonl"
    write_jsonl(other, (replace(item, code="def f(x):\n    return x").to_row() for item in ITEMS))
    paths = [scores("a", 6)]
    with pytest.raises(InputError, match="holds other items"):
        find(paths, benchmark=other)
    monkeypatch.setenv("CRUXTUNE_BENCHMARK", str(other))
    found = find(paths)
    assert found.groups == []
    assert "no scores by kind of item" in found.caveats[-1]


def test_what_cannot_be_analysed_is_refused(scores, leaderboard_file, tmp_path):
    a, theirs = scores("a", 4), leaderboard_file("theirs.json", [5] * 10)
    others = [replace(item, input="1", output=str(n + 1)) for n, item in enumerate(ITEMS)]
    content = json.loads((a / "scored.json").read_text())
    for name, change in {
        "code": {"task": "code"},
        "damaged": {"verdicts": {"strict": [], "reference": 3}},
        "unanswered": {"verdicts": {"strict": {"x": []}, "reference": {"x": []}}},
    }.items():
        (tmp_path / f"{name}.json").write_text(json.dumps({**content, **change}))
    (tmp_path / "empty").mkdir()
    for paths, options, message in (
        ([a, scores("b", 4, items=others)], {}, "different outputs"),
        ([a, theirs], {"rules": "strict"}, "only the leaderboard's verdicts"),
        ([a], {"rules": "strct"}, "Did you mean 'strict'"),
        ([a, theirs], {"cot": ["a=their"]}, "Did you mean 'theirs'"),
        ([a, theirs], {"cot": ["a=a"]}, "two models"),
        ([a, theirs], {"renamed": ["a=theirs", "theirs=a"]}, "both original and renamed"),
        ([tmp_path / "code.json"], {}, "code writing"),
        ([tmp_path / "damaged.json"], {}, "is damaged"),
        ([tmp_path / "unanswered.json"], {}, "no list of true and false"),
        ([a, tmp_path / "empty"], {}, "empty holds no scores"),
        ([tmp_path / "absent"], {}, "Cannot read"),
        ([theirs] * (MOST_FILES + 1), {}, "Name fewer models"),
        ([], {}, "nothing to analyse"),
    ):
        with pytest.raises(InputError, match=message):
            find(paths, **options)
