import numpy as np
import pytest

from cruxtune.analysis.breakdown import accuracy_by_group, executed_steps, group_items
from cruxtune.analysis.intervals import accuracy, gain
from cruxtune.analysis.plateau.simulation import Design, simulate
from cruxtune.core.statistics import estimate_difference, estimate_mean
from cruxtune.core.types import Sample

LOOP = "def f(n):\n    out = []\n    for i in range(n):\n        out.append(i)\n    return out"
SAMPLES = [
    Sample("short", LOOP, "1", "[0]"),
    Sample("long", LOOP, "4", "[0, 1, 2, 3]"),
    Sample("chain", "def f(s):\n    return s.strip().upper()", "' a'", "'A'"),
    Sample("named", "def g(s):\n    h = s.upper\n    return len(s)", "'a'", "1", "g"),
]


def test_items_are_grouped_by_each_facet(sandbox):
    assert group_items(SAMPLES, sandbox) == {
        "method": {
            "append": ["short", "long"],
            "no method": ["named"],
            "strip": ["chain"],
            "upper": ["chain"],
        },
        "code length": {"0 to 74": ["chain", "named"], "75 to 99": ["short", "long"]},
        "executed steps": {"0 to 2": ["chain", "named"], "5 to 9": ["short"], "10 to 19": ["long"]},
        "output type": {"list": ["short", "long"], "int": ["named"], "str": ["chain"]},
    }


def test_a_call_that_fails_or_never_ends_costs_no_other_its_count(sandbox):
    bodies = {
        "raises": "return 1 // 0",
        "exits": "import os; os._exit(0)",
        "endless": "while True: x = 1",
        "broken": "return (",
        "library": "import json; return json.dumps([1])",
    }
    samples = [Sample(name, f"def f():\n    {body}", "", "0") for name, body in bodies.items()]
    assert executed_steps([*samples, SAMPLES[1]], sandbox) == {
        "raises": None,
        "exits": None,
        "endless": 10_000,
        "broken": None,
        "library": 1,
        "long": 11,
    }


def test_a_group_counts_only_its_items_with_scores():
    groups = {"type": {"a": ["x", "y", "z"], "b": ["z"]}}
    found = accuracy_by_group(groups, {"x": 100, "y": 50}, {})["type"]
    assert {label: (e.value, e.n) for label, e in found.items()} == {"a": (75, 2)}


@pytest.mark.parametrize(
    ("passes", "items", "low", "high"), [(81, 263, 25.53, 36.62), (0, 20, 0, 16.11)]
)
@pytest.mark.parametrize("repeats", [1, 3])
def test_independent_functions_get_wilsons_interval(passes, items, low, high, repeats):
    scores = np.tile(100.0 * (np.arange(items) < passes), repeats)
    found = accuracy(scores, list(range(items)) * repeats)
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.01)


def test_no_change_in_a_few_items_leaves_room_for_one():
    found = gain(np.zeros(10), np.zeros(10), range(10))
    assert found.low < -10 < 10 < found.high


@pytest.mark.parametrize("items", [48, 800])
def test_six_gains_without_a_loss_show_a_rise_and_four_do_not_as_in_the_sign_test(items):
    def shown(gained):
        return gain(np.zeros(items), 100.0 * (np.arange(items) < gained), range(items)).low > 0

    assert [shown(gained) for gained in (4, 6)] == [False, True]


def test_intervals_cover_the_truth_95_times_in_100_where_items_share_functions():
    random, hits = np.random.default_rng(0), []
    for _ in range(300):
        history = simulate((0, 1), (40, 48), Design(100, 2, answers=1, wobble=0), random)
        (before, after), functions = history.scores.T, history.functions
        truths = (
            (accuracy(before, functions), 40),
            (gain(before, after, functions), 8),
            (estimate_mean(before.tolist(), functions), 40),
            (estimate_difference(after.tolist(), before.tolist(), functions), 8),
        )
        hits.append([found.low <= truth <= found.high for found, truth in truths])
    assert np.mean(hits, axis=0) == pytest.approx([0.95] * 4, abs=0.035)
