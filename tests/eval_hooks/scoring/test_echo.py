"""The echo floor is the best of a few ways of copying, each judged by execution."""

import ast

import pytest

from cruxtune.core.types import Sample
from cruxtune.eval_hooks.scoring.echo import echo_answers, strongest_echo
from tests.predictions import baselines

ITEMS = [
    Sample("first", "def f(a, b):\n    return a", "'x, y', 2", "'x, y'"),
    Sample("last", "def f(a, b):\n    return b", "'long', 2", "2"),
    Sample("default", "def f(a, b=0):\n    return b", "1, b=23", "23"),
    Sample("keyword", "def keep(a, *, b):\n    return a", "a = [1], b=0", "[1]", "keep"),
    Sample("lambda", "f = lambda a, b: max(a, b)", "1, 7", "7"),
    Sample("pair", "def f(a, b):\n    return a, b", "1, 2", "(1, 2)"),
    Sample("other", "def f(a):\n    return -a", "1", "-1"),
    Sample("nothing", "def f():\n    return 1", "", "1"),
]


def solved(task, sandbox):
    return {name: s.value * len(ITEMS) / 100 for name, s in baselines(ITEMS, task, sandbox).items()}


def test_each_way_of_copying_an_argument_is_scored_and_the_best_is_the_floor(sandbox):
    found = solved("output", sandbox)
    assert found == {
        "echo_first": 2, "echo_last": 3, "echo_longest": 3, "echo_tuple": 1, "echo_floor": 3,
    }  # fmt: skip
    assert strongest_echo(found, "output") == "echo_last"


def test_each_way_of_copying_the_output_is_scored_and_the_best_is_the_floor(sandbox):
    expected = {"echo_required": 4, "echo_every": 5, "echo_unpacked": 1, "echo_floor": 5}
    assert solved("input", sandbox) == expected


def test_code_or_arguments_that_do_not_parse_leave_the_plainest_copy():
    broken = Sample("s", "def f(:", "((", "1")
    assert set(echo_answers(broken, "output").values()) == {""}
    assert echo_answers(broken, "input")["echo_required"] == "f(1)"


def test_the_echo_floor_of_cruxeval_is_what_plain_comparison_gives(cruxeval, sandbox):
    def echoes(sample):
        source = f"({sample.input.rstrip(', ')},)"
        try:
            return ast.literal_eval(ast.parse(source).body[0].value.elts[0]) == ast.literal_eval(
                sample.output
            )
        except (SyntaxError, ValueError):
            return False

    expected = sum(map(echoes, cruxeval.samples))
    floor = baselines(cruxeval.samples, "output", sandbox)["echo_floor"]
    assert floor.value == pytest.approx(expected / 8)
