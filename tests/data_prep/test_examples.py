import pytest

from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.data_prep.examples import export_examples

CODE = "def f(n):\n    return -n"


@pytest.fixture
def samples(tmp_path):
    rows = [{"id": f"s{n}", "code": CODE, "input": str(n), "output": str(-n)} for n in (1, 2)]
    write_jsonl(tmp_path / "samples.jsonl", [rows[0], {"code": CODE}, {**rows[1], "leak": "b7"}])
    return tmp_path / "samples.jsonl"


def test_both_files_hold_the_assertions_with_their_leak_labels(cli, samples, tmp_path):
    done = cli("examples", samples, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    plain = list(read_jsonl(tmp_path / "out" / "prompt_completion.jsonl"))
    assert [
        (row["prompt"].removeprefix(CODE), row["completion"], row["leak"]) for row in plain
    ] == [
        ("\n\nassert -1 == f", "(1)", ""),
        ("\n\nassert f(1) ==", " -1", ""),
        ("\n\nassert -2 == f", "(2)", "b7"),
        ("\n\nassert f(2) ==", " -2", "b7"),
    ]
    *_, last = read_jsonl(tmp_path / "out" / "chat.jsonl")
    assert last["messages"] == [
        {"role": "user", "content": f"{CODE}\n\nassert f(2) =="},
        {"role": "assistant", "content": "-2"},
    ]
    assert last["leak"] == "b7"
    assert [row["line"] for row in read_jsonl(tmp_path / "out" / "rejected.jsonl")] == [2]


@pytest.mark.parametrize(
    ("formats", "tasks"), [("mix", ["input", "output"]), ("output", ["output", "output"])]
)
def test_one_example_a_sample_in_one_format_or_by_turns(samples, tmp_path, formats, tasks):
    summary = export_examples(samples, tmp_path / "out", formats=formats)
    assert [row["task"] for row in read_jsonl(tmp_path / "out" / "chat.jsonl")] == tasks
    assert summary["leaked"] == 1
