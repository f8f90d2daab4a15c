import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.errors import InputError
from cruxtune.core.label import Facts, Label
from cruxtune.core.run_folder.metrics import (
    Metric,
    append_metrics,
    read_metrics,
    record_metrics,
    rewind_metrics,
)


def loss(step, value=1.0):
    return Metric(step, "train", None, "loss", value)


def on_disk(path):
    return sorted((r["step"], r["value"]) for r in map(json.loads, path.read_text().splitlines()))


def test_a_row_has_the_documented_keys(tmp_path):
    row = Metric(3, "test", "input", "pass@1", 50.0, 40.0, 60.0, 8, Label("b", Facts(leak=True)))
    record_metrics(tmp_path / "m", [row])
    assert json.loads((tmp_path / "m").read_text()) == {
        "step": 3, "split": "test", "task": "input", "metric": "pass@1", "value": 50.0,
        "low": 40.0, "high": 60.0, "n": 8, "benchmark": "b (leak run)",
        "benchmark_facts": {
            "name": "b", "instruct": False, "chat": False, "subset": None, "renamed": False,
            "leak": True,
        },
    }  # fmt: skip
    assert read_metrics(tmp_path / "m") == [row]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.floats(0, 9)), max_size=12))
def test_the_file_holds_each_steps_latest_value_once(tmp_path_factory, operations):
    path, expected = tmp_path_factory.mktemp("metrics") / "m", {}
    path.touch()
    for rewind, step, value in operations:
        if rewind:
            rewind_metrics(path, step)
            expected = {at: kept for at, kept in expected.items() if at <= step}
        else:
            record_metrics(path, [loss(step, value)])
            expected[step] = value
    assert on_disk(path) == sorted(expected.items())
    assert read_metrics(path) == [loss(*entry) for entry in sorted(expected.items())]


def test_new_rows_are_appended_and_the_file_is_not_rewritten(tmp_path):
    append_metrics(tmp_path / "m", [loss(1)])
    with (tmp_path / "m").open() as follower:
        follower.read()
        append_metrics(tmp_path / "m", [loss(2)])
        record_metrics(tmp_path / "m", [loss(3)])
        assert [json.loads(line)["step"] for line in follower] == [2, 3]


def test_half_a_last_line_is_passed_over_and_then_mended(tmp_path):
    path = tmp_path / "m"
    append_metrics(path, [loss(1), loss(2)])
    path.write_bytes(path.read_bytes()[:-30])
    assert read_metrics(path) == [loss(1)]
    append_metrics(path, [loss(3)])
    assert on_disk(path) == [(1, 1.0), (3, 1.0)]


@pytest.mark.parametrize("line", ["{", '{"step": 1}', "7", "[]"])
def test_a_damaged_line_is_named(tmp_path, line):
    append_metrics(tmp_path / "m", [loss(1)])
    with (tmp_path / "m").open("a") as file:
        file.write(line + "\n")
    with pytest.raises(InputError, match="line 2"):
        read_metrics(tmp_path / "m")


def test_one_process_loses_no_row_to_another_that_rewrites_the_file(tmp_path):
    path = tmp_path / "m"
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as other:
        rewrites = [other.submit(record_metrics, path, [loss(0, value)]) for value in range(50)]
        rewrites[0].result()
        steps = 0
        while not rewrites[-1].done() and steps < 500:
            steps += 1
            append_metrics(path, [loss(steps)])
    assert on_disk(path) == [(0, 49), *((step, 1.0) for step in range(1, steps + 1))]
