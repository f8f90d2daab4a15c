"""`score --task code`, and `compare` on what it writes."""

import gzip
import json
import shutil

import pytest

from cruxtune import InputError, compare, decontaminate, score
from cruxtune.core.benchmark import Benchmark
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.files import read_json, read_jsonl, write_json, write_jsonl
from cruxtune.eval_hooks.tasks.code_writing import availability, execution
from cruxtune.eval_hooks.tasks.code_writing.availability import settle_availability
from cruxtune.eval_hooks.tasks.code_writing.problems import load_code_benchmark
from cruxtune.eval_hooks.tasks.code_writing.solution_files import read_code_generations
from cruxtune.sandbox.pool import Sandbox
from tests.eval_hooks.tasks.code_writing.problems import (
    HALVE,
    NEEDS_LIBRARY,
    NEEDS_SOCKET,
    SAVE,
    giving,
    write_benchmark,
)

RIGHT = {task.id: [task.canonical_solution] for task in (HALVE, SAVE, NEEDS_LIBRARY)}


@pytest.fixture
def toys(tmp_path):
    return write_benchmark(tmp_path / "toys.jsonl", HALVE, SAVE, NEEDS_LIBRARY, NEEDS_SOCKET)


@pytest.fixture
def scoring(tmp_path, toys):
    def run(generations, name="out", **options):
        write_json(tmp_path / f"{name}.json", generations)
        options = {"benchmark": toys, "workers": 1, **options}
        return score(tmp_path / f"{name}.json", "code", tmp_path / name, **options)

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    def run(one=1):
        (tmp_path / "more").mkdir(exist_ok=True)
        (tmp_path / "more" / "rare_library.py").write_text(f"ONE = {one}")
        monkeypatch.setenv("CRUXTUNE_CODE_LIBRARIES", str(tmp_path / "more"))

    return run


def test_the_command_scores_available_tasks_plain_and_calibrated(cli, tmp_path, toys):
    forgetful = f"def task_func(value):\n{SAVE.canonical_solution}"
    rows = [
        {"task_id": HALVE.id, "completion": HALVE.canonical_solution},
        {"task_id": SAVE.id, "solution": forgetful},
        {"task_id": HALVE.id, "completion": "    import socket; socket.socket()"},
        {"task_id": SAVE.id, "solution": None},
        {"task_id": NEEDS_SOCKET.id, "completion": "    return 1"},
    ]
    write_jsonl(tmp_path / "rows.jsonl", rows)
    options = ("--task", "code", "--benchmark", toys, "--workers", 1, "--out", tmp_path / "out")
    done = cli("score", tmp_path / "rows.jsonl", *options)
    assert done.returncode == 0, done.stderr
    content = read_json(tmp_path / "out" / "scored.json")
    assert (content["pass_at_1"], content["calibrated_pass_at_1"]) == (25, 50)
    assert content["raw_scored_generations"] == {HALVE.id: [True, False], SAVE.id: [False, False]}
    assert content["raw_generations"][SAVE.id] == [forgetful, ""]
    assert (content["tasks_available"], content["tasks_unavailable"]) == (2, 2)
    assert "2 of 4 tasks available" in done.stdout
    assert "A library is missing (1): Toy/library." in done.stdout
    assert "The sandbox denies a call (1): Toy/socket." in done.stdout


def test_pass_at_5_is_the_unbiased_estimate_and_a_scored_file_scores_the_same(
    scoring, tmp_path, toys
):
    scored = scoring({HALVE.id: RIGHT[HALVE.id] + ["    return 0"] * 9}, subset=True)
    assert {name: e.value for name, e in scored.estimates().items() if name[0] == "p"} == {
        "pass@1": 10,
        "pass@5": 50,
        "pass@10": 100,
    }
    assert scored.benchmark == "toys (subset: 1 of 4)"
    file = tmp_path / "out" / "scored.json"
    assert score(file, "code", tmp_path / "again", benchmark=toys, subset=True) == scored


def test_a_completion_that_starts_afresh_still_follows_the_prompt(tmp_path, toys):
    afresh = f"def halve(n):\n{HALVE.canonical_solution}"
    rows = [{"task_id": HALVE.id, "completion": afresh}, {"task_id": HALVE.id, "solution": afresh}]
    write_jsonl(tmp_path / "rows.jsonl", rows)
    scored = score(tmp_path / "rows.jsonl", "code", tmp_path / "out", benchmark=toys, subset=True)
    assert scored.results() == {HALVE.id: [True, False]}


@pytest.mark.parametrize(
    "data",
    [
        b'{"task_id": "a", "completion": "    x\\n"}',
        b'\xef\xbb\xbf{"task_id": "a", "solution": "    x\\n", "passed": false}\r\n\r\n',
        b'[{"task_id": "a", "completion": ["    x\\n"]}]',
        gzip.compress(b'{"a": "    x\\n"}', mtime=0),
        '{\n  "a": ["    x\\n"]\n}'.encode("utf-16"),
    ],
    ids=range(5),
)
def test_generations_read_the_same_however_they_are_saved(tmp_path, data):
    (tmp_path / "file.jsonl").write_bytes(data)
    assert read_code_generations(tmp_path / "file.jsonl", {}) == {"a": ["    x\n"]}


def test_solutions_keyed_by_task_are_decoded_as_any_other_file(tmp_path):
    (tmp_path / "file.json").write_bytes('{"a": ["café"]}'.encode("cp1252"))
    assert read_code_generations(tmp_path / "file.json", {}) == {"a": ["café"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no generations"),
        ('{"task_id": "Toy/save", "completion": ""}\n{"task_id": "Toy/sa', "line 2"),
        ('{"task_id": "Toy/save", "text": ""}', "line 1 lacks"),
        ('{"Toy/save": [1]}', "not text"),
        ('{"Toy/save": [""]}\n{"Toy/halve": [""]}', "not one plain JSON object"),
        ('{"Toy/save": [""], "Toy/save": [""]}', "repeats 1 id"),
        ('{"Other/0": [""]}', r"\(Other/0\) that toys lacks"),
        ('{"Toy/save": [""]}', "Toy/halve.*--subset"),
        ('{"task": "input", "raw_generations": {}}', "Use --task input"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_written(tmp_path, toys, text, message):
    (tmp_path / "bad.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        score(tmp_path / "bad.jsonl", "code", tmp_path / "out", benchmark=toys)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["rows.csv", "rows.txt"])
def test_a_table_is_refused_since_it_would_lose_the_indentation(tmp_path, toys, name):
    (tmp_path / name).write_text(f'task_id,completion\n{HALVE.id},"{HALVE.canonical_solution}"\n')
    with pytest.raises(InputError, match="lose their indentation"):
        score(tmp_path / name, "code", tmp_path / "out", benchmark=toys, subset=True)
    with pytest.raises(InputError, match="lose their indentation"):
        load_code_benchmark(tmp_path / name)


def test_a_benchmark_of_the_wrong_kind_is_refused(tmp_path, toys, scoring):
    write_jsonl(tmp_path / "crux.jsonl", [{"code": "def f(): 1", "input": "", "output": "None"}])
    with pytest.raises(InputError, match="not a code-writing task"):
        scoring(RIGHT, benchmark=tmp_path / "crux.jsonl")
    with pytest.raises(InputError, match="needs --benchmark"):
        scoring(RIGHT, benchmark=None)
    with pytest.raises(InputError, match="Use it with --task code"):
        score(tmp_path / "out.json", "output", tmp_path / "out", benchmark=toys)
    with pytest.raises(InputError, match="repeats the task_id"):
        load_code_benchmark(write_benchmark(tmp_path / "twice.jsonl", HALVE, HALVE))


def test_scoring_is_refused_below_the_full_level(scoring, tmp_path, monkeypatch):
    def older_kernel(*arguments, **options):
        return Sandbox(*arguments, forgo=["landlock"], **options)

    monkeypatch.setattr(execution, "Sandbox", older_kernel)
    with pytest.raises(CruxtuneError, match=r"full level.*does not offer Landlock"):
        scoring(RIGHT)
    assert not (tmp_path / "out").exists()


def test_a_later_model_meets_the_same_tasks_though_one_more_would_now_pass(scoring, install):
    install(one=0)
    first = scoring(RIGHT, "a")
    install(one=1)
    assert first.unavailable[NEEDS_LIBRARY.id].verdict == "wrong"
    assert scoring(RIGHT, "b").unavailable == first.unavailable


def test_a_canonical_solution_that_fails_just_once_is_available(scoring, install, monkeypatch):
    def judge_and_calm_down(*arguments):
        judgements = execution.judge(*arguments)
        install(one=1)
        return judgements

    install(one=0)
    monkeypatch.setattr(availability, "judge", judge_and_calm_down)
    assert list(scoring(RIGHT).unavailable) == [NEEDS_SOCKET.id]


def test_a_recorded_decision_stands_unless_a_counted_task_is_lost(tmp_path, install, box):
    benchmark = Benchmark("toys", (HALVE, NEEDS_LIBRARY))
    without = settle_availability(benchmark, box, tmp_path / "without.json")
    install()
    with execution.code_sandbox(1) as richer:
        assert settle_availability(benchmark, richer, tmp_path / "without.json") == without != {}
        assert settle_availability(benchmark, richer, tmp_path / "with.json") == {}
    with pytest.raises(CruxtuneError, match=r"no longer pass.*rare_library"):
        settle_availability(benchmark, box, tmp_path / "with.json")


def test_scores_over_different_tasks_are_compared_only_on_request(cli, scoring, install, tmp_path):
    scoring(RIGHT | {SAVE.id: [f"def task_func(value):\n{SAVE.canonical_solution}"]}, "a")
    install()
    scoring(RIGHT, "b")
    with pytest.raises(InputError, match=r"2 of 4 tasks available and B 3 of 4.*Toy/library"):
        compare(tmp_path / "a", tmp_path / "b")
    done = cli("compare", tmp_path / "a", tmp_path / "b" / "scored.json", "--subset", "--json")
    found = json.loads(done.stdout)
    assert (found["n"], found["difference"], found["calibrated"]["difference"]) == (2, -50, 0)


def test_scores_of_different_versions_or_tasks_are_not_compared(scoring, tmp_path):
    for name, body in (("a", "return 1"), ("b", "return 2 - 1")):
        file = write_benchmark(tmp_path / f"{name}.jsonl", giving("one", body))
        scoring({"Toy/one": ["    return 1"]}, name, benchmark=file)
    write_json(tmp_path / "crux.json", {"raw_scored_generations": {"Toy/one": [True]}})
    with pytest.raises(InputError, match="different versions"):
        compare(tmp_path / "a", tmp_path / "b")
    with pytest.raises(InputError, match="scores of one task"):
        compare(tmp_path / "crux.json", tmp_path / "b")


def test_comparing_folders_with_predictions_too_says_that_code_is_left_out(
    scoring, tmp_path, caplog
):
    scoring(RIGHT)
    for side in "ab":
        shutil.copytree(tmp_path / "out", tmp_path / side / "code")
        passes = {"task": "output", "raw_scored_generations": {"sample_0": [side == "a"]}}
        write_json(tmp_path / side / "output" / "scored.json", passes)
    assert compare(tmp_path / "a", tmp_path / "b").overall.difference == 100
    assert "Code writing is left out" in caplog.text


def test_a_solution_without_its_docstring_is_removed_from_training_data(tmp_path, public_data):
    file = public_data / "code-generation" / "BigCodeBench.jsonl.gz"
    tasks = load_code_benchmark(file).samples[:5]
    copies = [(t.code_prompt + t.canonical_solution).replace("task_func", "mine") for t in tasks]
    write_jsonl(tmp_path / "train.jsonl", ({"code": c} for c in [*copies, "def f(x): return -x"]))
    targets = [write_benchmark(tmp_path / "five.jsonl", *tasks)]
    decontaminate(tmp_path / "train.jsonl", tmp_path / "out", benchmarks=targets, workers=1)
    removed = read_jsonl(tmp_path / "out" / "removed.jsonl")
    assert [row["benchmark_id"] for row in removed] == [task.id for task in tasks]
