import json

import pytest

from cruxtune.core.errors import InputError
from cruxtune.eval_hooks.score import score

ANSWERS = {"a": ["1", "0 or True"], "b": ["[ANSWER]2[/ANSWER]", "2"]}


@pytest.fixture
def benchmark(tmp_path):
    rows = [
        {"id": name, "code": f"def f(x):\n    return x + {n}", "input": "0", "output": str(n)}
        for n, name in enumerate("ab", start=1)
    ]
    path = tmp_path / "sums.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def run(tmp_path, benchmark):
    def run(content, task="output", out="out", **options):
        file = tmp_path / "generations.json"
        file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return score(file, task, tmp_path / out, benchmark=benchmark, **options)

    return run


def test_the_command_prints_both_rule_sets_and_writes_the_leaderboards_keys(
    cli, benchmark, tmp_path
):
    file = tmp_path / "generations.json"
    file.write_text(json.dumps({**ANSWERS, "b": ["2", "2"]}))
    done = cli("score", file, "--task", "output", "--benchmark", benchmark, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    rows = [line.split()[:2] for line in done.stdout.splitlines()]
    assert ["strict", "75.00"] in rows
    assert ["reference", "100.00"] in rows

    written = json.loads((tmp_path / "scored.json").read_text())
    assert written["raw_generations"] == json.loads(file.read_text())
    assert written["raw_scored_generations"] == {"a": [True, False], "b": [True, True]}
    assert (written["pass_at_1"], written["rules"], written["benchmark"]) == (75, "strict", "sums")
    assert "pass_at_5" not in written
    assert written["strict"]["kinds"]["broke_rules"] == 1


def test_reference_keeps_the_leaderboards_pass_at_5_and_warns(run, tmp_path, caplog):
    scored = run(ANSWERS, rules="reference")
    assert scored.results() == {"a": [True, True], "b": [False, True]}
    assert json.loads((tmp_path / "out" / "scored.json").read_text())["pass_at_5"] == 100
    assert "pass@5 is inflated" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(run, encoding):
    text = json.dumps(ANSWERS, indent=1).replace("\n", "\r\n")
    assert run(text.encode(encoding)).pass_at(1).value == 75


def test_one_answer_needs_no_list_and_null_is_a_failure(run):
    assert run({"a": "1", "b": [None, "2"]}).results() == {"a": [True], "b": [False, True]}


def test_a_leaderboard_file_is_judged_afresh_and_differences_are_named(run, caplog):
    published = {
        "raw_generations": {"a": ["1", "f(0)"], "b": ["3"]},
        "raw_scored_generations": {"a": [True, False], "b": [True]},
    }
    assert run(published, rules="reference").results() == {"a": [True], "b": [False]}
    assert "another number of passes for 1 id (b)" in caplog.text
    assert "earlier scorer. For 1 id (a)" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": ["1"]}, r"no generations for 1 id \(b\).*--subset"),
        ({"a": ["1"], "b": []}, r"no generations for 1 id \(b\)"),
        ({**ANSWERS, "c": ["1"]}, r"1 id \(c\) that the benchmark lacks"),
        ({"a": [1], "b": ["2"]}, "'a' holds 1, which is not text"),
        ({"raw_generations": ANSWERS, "task": "input"}, "Use --task input"),
        ([["1"], ["2"]], "one JSON object"),
        ({}, "no generations"),
        (b"\n", "is empty"),
        (b'{"a": ["1"], "b": ["2"], "a": ["0"]}', r"repeats 1 id \(a\)"),
        (b'{"a": ["1"],\n "b": ["2"', "line 2"),
        ('{"a":\n ["привет"]}'.encode("cp1251"), "line 2 is not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(run, tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        run(content)
    assert not (tmp_path / "out").exists()


def test_a_subset_is_scored_on_request_and_what_it_lacks_is_named(run, caplog):
    assert run({"b": ["2"]}, subset=True).pass_at(1).n == 1
    assert "no generations for 1 id (a)" in caplog.text


def test_the_wrong_task_draws_a_warning(run, caplog):
    run({"a": ["f(0)"], "b": ["f(0)"]})
    assert "Is --task output right?" in caplog.text


def test_a_result_is_reused_but_never_overwritten(run, tmp_path):
    result = tmp_path / "out" / "scored.json"
    first = run(ANSWERS)
    written = result.stat().st_ino
    assert run(ANSWERS) == first
    assert result.stat().st_ino == written
    with pytest.raises(InputError, match="other settings"):
        run({**ANSWERS, "a": ["5"]})

    (tmp_path / "scored.json").write_text("precious")
    with pytest.raises(InputError, match="would be lost"):
        run(ANSWERS, out=".")


def test_a_result_of_an_earlier_extraction_is_made_again(run, tmp_path, caplog):
    boxed = {"a": ["\\boxed{1}"], "b": ["\\boxed{2}"]}
    run(boxed)
    result = tmp_path / "out" / "scored.json"
    earlier = json.loads(result.read_text())
    del earlier["extraction"]
    earlier["verdicts"]["strict"] = {"a": ["unparsable"], "b": ["unparsable"]}
    result.write_text(json.dumps(earlier))
    result.with_name("checksums.json").unlink()
    assert run(boxed).pass_at(1).value == 100
    assert "made by an earlier version" in caplog.text


def test_a_deleted_result_is_made_again(run, tmp_path):
    first = run(ANSWERS)
    (tmp_path / "out" / "scored.json").unlink()
    assert run(ANSWERS) == first
