"""Rows that hold several test cases, and files whose stated outputs cannot be believed."""

import json

import pytest

from cruxtune import run
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.data_prep.sources.importing import import_samples
from cruxtune.io.benchmarks import load_benchmark

TWICE = "def twice(x):\n    return x * 2"
ADD = "def add(a, b):\n    return a + b"
COUNT = "def f(xs):\n    return len(xs)"
DOCTESTED = 'def twice(x):\n    """\n    >>> twice(1)\n    2\n    """\n    return x * 2'
NUMBERS, SUMS = [("1", "2"), ("4", "8")], [("1, 2", "3"), ("3, 4", "7")]
ASSERTS = ["assert twice(1) == 2", "assert twice(4)==8"]
APPS = {"fn_name": "add", "inputs": [[1, 2], [3, 4]], "outputs": [[3], [7]]}

ROWS = {
    "calls": ({"input": ["twice(1)", "twice(4)"], "output": ["2", "8"]}, NUMBERS),
    "calls alone": ({"input": ["twice(1)", "twice(4)"]}, NUMBERS),
    "cells": ({"input": "['twice(1)', 'twice(4)']", "output": "['2', '8']"}, NUMBERS),
    "texts": ({"code": ADD, "inputs": ["1, 2", "3, 4"], "outputs": ["3", "7"]}, SUMS),
    "values": ({"inputs": [1, 4], "outputs": [2, 8]}, NUMBERS),
    "singular names": ({"input": [1, 4], "output": [2, 8]}, NUMBERS),
    "words": ({"inputs": ["a", "b"], "outputs": ["aa", "bb"]}, [("'a'", "'aa'"), ("'b'", "'bb'")]),
    "digits": ({"inputs": ["3"], "outputs": ["33"]}, [("'3'", "'33'")]),
    "argument lists": ({"code": ADD, "inputs": [[1, 2], [3, 4]], "outputs": [3, 7]}, SUMS),
    "one list each": ({"inputs": [[1]], "outputs": [[1, 1]]}, [("[1]", "[1, 1]")]),
    "one pair": (
        {"code": "def f(xs):\n    return xs[::-1]", "inputs": [1, 2], "outputs": [2, 1]},
        [("[1, 2]", "[2, 1]")],
    ),
    "one pair, misstated": (
        {"code": "def f(xs):\n    return sorted(xs)", "inputs": [2, 1], "outputs": [2, 1]},
        [("[2, 1]", "[1, 2]")],
    ),
    "one pair either way": (
        {"code": "def f(xs):\n    return xs", "inputs": [1, 2], "outputs": [1, 2]},
        [("[1, 2]", "[1, 2]")],
    ),
    "an argument like cases": (
        {"code": COUNT, "input": [{"input": 1, "output": 2}] * 2},
        [(repr([{"input": 1, "output": 2}] * 2), "2")],
    ),
    "an argument like calls": (
        {"code": COUNT, "input": "['f(1)', 'f(2)']", "output": "2"},
        [("['f(1)', 'f(2)']", "2")],
    ),
    "no argument": (
        {"code": f"{TWICE}\ndef f():\n    return 5", "output": "5", "tests": ASSERTS},
        [("", "5")],
    ),
    "cells of values": ({"inputs": "[1, 4]", "outputs": "[2, 8]"}, NUMBERS),
    "cells of tuples": ({"code": ADD, "inputs": "[(1, 2), (3, 4)]", "outputs": "[3, 7]"}, SUMS),
    "cells of texts": ({"code": ADD, "inputs": "['1, 2', '3, 4']", "outputs": "['3', '7']"}, SUMS),
    "texts of lists": ({"code": ADD, "inputs": ["[1, 2]", "(3, 4)"], "outputs": ["3", "7"]}, SUMS),
    "texts of outputs": ({"test_inputs": [1, 4], "test_outputs": ["2", "8"]}, NUMBERS),
    "lines": ({"code": ADD, "tests": [{"input": "4\n-2", "output": "2"}]}, [("4, -2", "2")]),
    "two columns": (
        {"public": [{"input": 1, "output": 2}], "private": [{"input": 4, "output": 8}]},
        NUMBERS,
    ),
    "lists and doctests": ({"code": DOCTESTED, "inputs": [1, 4], "outputs": [2, 8]}, NUMBERS),
    "objects": ({"tests": [{"input": 1, "expected": 2}, {"input": 4, "expected": 8}]}, NUMBERS),
    "apps": ({"code": ADD, "input_output": json.dumps(APPS)}, SUMS),
    "evalplus": ({"base_input": [[1]], "plus_input": [[4]]}, NUMBERS),
    "test list": ({"code": f"{TWICE}\n{ADD}", "test_list": ASSERTS}, NUMBERS),
    "set-up": ({"test_list": ["assert twice(n) == 2"], "test_setup_code": "n = 1"}, [("n", "2")]),
    "check": (
        {"code": DOCTESTED, "test": "def check(candidate):\n    assert candidate(4) == 8"},
        NUMBERS[::-1],
    ),
    "in the code": ({"code": "\n".join([TWICE, *ASSERTS])}, NUMBERS),
    "as the input": ({"input": ASSERTS}, NUMBERS),
    "in prose": ({"question": "Double it, as in\nassert twice(1) == 2"}, NUMBERS[:1]),
}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    rows = [{"id": name, "code": TWICE, **row} for name, (row, _) in ROWS.items()]
    uneven = {"code": TWICE, "input": ["twice(1)", "twice(2)"], "output": ["2"]}
    one_bad = {"id": "one bad", "code": TWICE, "tests": [*ASSERTS, "assert twice(None) == 0"]}
    write_jsonl(folder / "rows.jsonl", [*rows, uneven, one_bad])
    import_samples(folder / "rows.jsonl", folder / "out", workers=1)
    return folder / "out"


@pytest.mark.parametrize("name", ROWS)
def test_each_case_of_a_row_becomes_a_sample(imported, name):
    samples = [s for s in read_jsonl(imported / "samples.jsonl") if s["id"].split(":")[0] == name]
    assert [(sample["input"], sample["output"]) for sample in samples] == ROWS[name][1]
    assert any("stated_output" in sample for sample in samples) == ("misstated" in name)


def test_no_samples_code_gives_its_answer_away(imported):
    codes = "\n".join(sample["code"] for sample in read_jsonl(imported / "samples.jsonl"))
    assert "assert" not in codes
    assert ">>>" not in codes


def test_a_failing_case_is_rejected_alone_and_uneven_lists_whole(imported):
    uneven, bad = read_jsonl(imported / "rejected.jsonl")
    assert (uneven["reason"], uneven["line"]) == ("bad_input", len(ROWS) + 1)
    assert (bad["reason"], bad["id"], bad["input"]) == ("exception", "one bad:3", "twice(None)")


def test_a_benchmark_with_parallel_lists_has_an_item_for_each_pair(tmp_path):
    write_jsonl(tmp_path / "b.jsonl", [{"code": TWICE, **ROWS["calls"][0]}])
    assert [(s.input, s.output) for s in load_benchmark(tmp_path / "b.jsonl").samples] == NUMBERS


def test_a_benchmarks_lists_are_one_pair_if_its_other_rows_are(tmp_path):
    code = "def f(xs):\n    return xs[:2]"
    pairs = [([1, 2], [1, 2]), ([1, 2, 3], [1, 2])]
    write_jsonl(tmp_path / "b.jsonl", [{"code": code, "inputs": i, "outputs": o} for i, o in pairs])
    assert [s.input for s in load_benchmark(tmp_path / "b.jsonl").samples] == [
        "[1, 2]",
        "[1, 2, 3]",
    ]
    write_jsonl(tmp_path / "c.jsonl", [{"code": TWICE, **ROWS["values"][0]}])
    assert [(s.input, s.output) for s in load_benchmark(tmp_path / "c.jsonl").samples] == NUMBERS


def test_mostly_wrong_outputs_are_refused_until_the_user_insists(tmp_path):
    source, out = tmp_path / "rows.jsonl", tmp_path / "out"
    write_jsonl(source, [{"code": TWICE, "input": n, "output": n, "y": 2 * n} for n in range(4)])
    with pytest.raises(InputError, match=r"3 of 4 .*line 2 states 1.*twice\(1\).*--correct-out"):
        import_samples(source, out, workers=1)
    assert not (out / "samples.jsonl").exists()
    assert import_samples(source, out, workers=1, columns={"output": "y"})["corrected"] == 0
    insisted = import_samples(source, tmp_path / "insisted", workers=1, correct_outputs=True)
    assert insisted["corrected"] == 3


def test_outputs_in_another_notation_are_no_sign_of_misreading(tmp_path):
    pairs = [("'a'", "aa"), ("(1,)", "[1, 1]"), ("[True]", "[true, true]"), ("1.0", "2")]
    rows = [{"code": TWICE, "input": given, "output": stated} for given, stated in pairs]
    write_jsonl(tmp_path / "rows.jsonl", rows)
    assert import_samples(tmp_path / "rows.jsonl", tmp_path / "out", workers=1)["corrected"] == 4


def test_a_run_says_how_many_rows_it_rejected_and_why(tmp_path, caplog):
    rows = [{"code": TWICE, "input": given} for given in ("1", "None", "{}", "1 +")]
    write_jsonl(tmp_path / "rows.jsonl", rows)
    write_jsonl(tmp_path / "b.jsonl", [{"code": ADD, "input": "1, 2", "output": "3"}])
    overrides = ["data.source=import", f"data.file={tmp_path}/rows.jsonl"]
    overrides += [f"benchmark={tmp_path}/b.jsonl", "workers=1"]
    run("quickstart", tmp_path / "run", overrides=overrides, until="data")
    assert "Rejected 3 of 4 imported rows: exception 2, bad_input 1." in caplog.text
