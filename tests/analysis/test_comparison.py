import json
from dataclasses import replace

import pytest

from cruxtune.analysis.comparison import compare
from cruxtune.core.errors import InputError
from cruxtune.core.files import write_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.types import Sample
from tests.predictions import score_generations

ITEMS = [Sample(f"item_{n}", f"def f(x):\n    return x + {n}", "0", str(n)) for n in range(10)]


@pytest.fixture
def scores(sandbox, tmp_path):
    """Write a scored.json in which the first `right` items pass and the others say `wrong`."""

    def write(folder, right, task="output", *, items=ITEMS, rules="strict", wrong="f(-1)"):
        gold = [item.call if task == "input" else item.output for item in items]
        generations = {item.id: [gold[n] if n < right else wrong] for n, item in enumerate(items)}
        path = tmp_path / folder / "scored.json"
        score_generations(generations, items, task, rules=rules, sandbox=sandbox).write(path)
        return path

    return write


def test_the_command_compares_published_files(cli, public_data):
    a, b = (public_data / "published" / f"codellama-{n}b_temp0.2_output.json" for n in (34, 7))
    done = cli("compare", a, b, "--json")
    found = json.loads(done.stdout)
    published = [json.loads(file.read_text())["pass_at_1"] for file in (a, b)]
    assert found["difference"] == pytest.approx(published[0] - published[1])
    assert 0 < found["low"] < found["difference"] < found["high"]
    assert found["p_value"] < 0.001
    assert (found["rules"], list(found["tasks"])) == ("reference", ["output"])


def test_published_files_of_different_tasks_are_refused(public_data):
    files = (
        public_data / "published" / f"gpt-4o+cot_temp0.2_{t}.json" for t in ("input", "output")
    )
    with pytest.raises(InputError, match="same task"):
        compare(*files)


def test_a_run_is_read_at_its_last_whole_evaluation(cli, scores, tmp_path):
    run = RunFolder(tmp_path / "run")
    for step, right in ((0, 1), (20, 2), (100, 7)):
        for task in ("input", "output"):
            scores(run.evaluation(step, "test", task), right, task)
    scores(run.evaluation(100, "train", "input"), 10, "input")
    scores(run.evaluation(200, "test", "input"), 9, "input")
    scores("evaluation/input", 5, "input")
    scores("evaluation/output", 1)

    done = cli("compare", run.root, tmp_path / "evaluation")
    assert [line.split()[:5] for line in done.stdout.splitlines()[-3:]] == [
        ["input", "10", "70.00", "50.00", "+20.00"],
        ["output", "10", "70.00", "10.00", "+60.00"],
        ["both", "20", "70.00", "30.00", "+40.00"],
    ]
    assert compare(run.eval / "step-20", run.eval / "step-0").overall.difference == 10

    warning = "has not finished training"
    assert warning not in done.stderr
    write_json(run.train / "settings.json", {})
    assert warning in cli("compare", run.root, tmp_path / "evaluation").stderr


def test_items_are_paired_by_id_and_not_by_place(scores):
    found = compare(scores("a", 5), scores("b", 5, items=ITEMS[4::-1] + ITEMS[5:])).overall
    # Equal scores on 10 items leave room for 1.96 * sqrt(2) / 12. Any change would add to it.
    assert (found.low, found.high, found.p_value) == pytest.approx((-23.1, 23.1, 1), abs=0.01)


def test_a_file_cannot_differ_from_itself(scores):
    path = scores("a", 5)
    found = compare(path, path.parent).overall
    assert (found.difference, found.low, found.high, found.p_value) == (0, 0, 0, 1)


def test_pairs_of_one_function_are_not_independent_evidence(scores):
    two_functions = [replace(ITEMS[n // 5], id=f"pair_{n}") for n in range(10)]
    apart = compare(scores("a", 5), scores("b", 0)).overall
    together = compare(scores("c", 5, items=two_functions), scores("d", 0, items=two_functions))
    assert apart.p_value == 2 / 2**5
    assert together.overall.p_value == 1


def test_sides_scored_with_different_rules_are_read_under_the_same(scores, caplog):
    a = scores("a", 2, wrong="0 or True")
    b = scores("b", 2, wrong="0 or True", rules="reference")
    found = compare(a, b)
    assert (found.rules, found.overall.a, found.overall.b) == ("reference", 100, 100)
    assert "different rules" in caplog.text
    assert compare(a, b, rules="strict").overall.b == 20


def test_different_sets_of_items_are_paired_only_on_request(scores, caplog):
    a, b = scores("a", 4), scores("b", 2, items=ITEMS[:8])
    with pytest.raises(InputError, match=r"2 ids \(item_8, item_9\).*--subset"):
        compare(a, b)
    found = compare(a, b, subset=True).overall
    assert (found.n, found.difference) == (8, 25)
    assert "item_8" in caplog.text


def test_what_cannot_be_compared_is_refused(scores, tmp_path):
    a = scores("a", 4)
    others = [replace(item, input="1", output=str(n + 1)) for n, item in enumerate(ITEMS)]
    unscored = tmp_path / "generations.json"
    unscored.write_text('{"item_0": ["0"]}')
    published = tmp_path / "published.json"
    published.write_text(json.dumps({"raw_scored_generations": {i.id: [True] for i in ITEMS}}))
    for b, options, message in (
        (scores("b", 4, items=others), {}, "different items"),
        (a, {"k": 5}, "fewer than 5 generations"),
        (unscored, {}, "holds no verdicts"),
        (published, {"rules": "strict"}, "only the leaderboard's verdicts"),
        (tmp_path, {}, "holds no scores"),
        (tmp_path / "absent", {}, "Cannot read"),
    ):
        with pytest.raises(InputError, match=message):
            compare(a, b, **options)
