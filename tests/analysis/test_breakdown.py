from cruxtune.analysis.breakdown import accuracy_by_group, executed_steps, group_items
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


def test_a_calls_steps_do_not_depend_on_the_memory_that_its_neighbours_hold(sandbox):
    code = "held = bytes(600 * 2**20)\ndef f(n):\n    return n"
    samples = [Sample(name, code, "1", "1") for name in "abc"]
    assert executed_steps(samples, sandbox) == {"a": 1, "b": 1, "c": 1}


def test_a_group_counts_only_its_items_with_scores():
    groups = {"type": {"a": ["x", "y", "z"], "b": ["z"]}}
    found = accuracy_by_group(groups, {"x": 100, "y": 50}, {})["type"]
    assert {label: (e.value, e.n) for label, e in found.items()} == {"a": (75, 2)}
