"""Items that state their inputs in tests, and code that is not one tidy function."""

import json
import pickle
import textwrap

import pytest

from cruxtune.core.files import write_jsonl
from cruxtune.decontam.behaviour.coverage import coverage_sentence, coverage_warnings
from cruxtune.decontam.behaviour.item_inputs import inputs_hash
from cruxtune.decontam.behaviour.level import BehaviourMatcher
from cruxtune.decontam.behaviour.results import digest
from cruxtune.decontam.matches import list_items
from cruxtune.io.benchmarks import load_benchmark

TASKS = {
    "tests": {
        "prompt": "def ladder(rungs, gap):\n",
        "entry_point": "ladder",
        "canonical_solution": "    return [r * gap + i for i, r in enumerate(rungs) if r % 3]\n",
        "test": "def check(candidate):\n    assert candidate([], 1) == []\n"
        "    assert candidate([1, 3, 5], 10) == [10, 52]\n    assert candidate([2], 2) == [4]\n",
    },
    "doctests": {
        "prompt": 'def minutes(clock):\n    """\n    >>> minutes("1h05")\n    65\n'
        '    >>> minutes("3h00")\n    180\n    >>> minutes("9h59")\n    599\n'
        '    >>> minutes("1h11")\n    71\n'
        '    >>> minutes("2h30")\n    150\n    >>> minutes("0h45")\n    45\n    """\n',
        "entry_point": "minutes",
        "canonical_solution": "    return int(clock[0]) * 60 + int(clock[-2:])\n",
    },
    "asserts": {
        "code": "def tag(word):\n    return edge(word) + word[::2]\n"
        "def edge(w):\n    return w[-1:] * 2",
        "test_list": ["assert tag('abc') == 'ccac'", "assert tag('wxyz') == 'zzwy'"],
    },
    "contest": {
        "code": "def spread(nums: List[int], k: int) -> int:\n"
        "    return sum(v * k + n for v, n in Counter(nums).items())",
        "function_name": "spread",
        "input": "spread(nums = [4, 4, 7], k = 3)",
        "output": "36",
    },
    "json tests": {
        "code": "class Solution:\n    def fold(self, a, b):\n        return (a + 7) * b % 31 - a",
        "func_name": "fold",
        "public_test_cases": json.dumps(
            [{"input": "3\n5", "output": "16"}, {"input": "1\n2", "output": "15"}]
        ),
    },
    "annotations": {"code": "def shout(text: str):\n    return text[1:].title() + '?'"},
    "trivial": {
        "code": "def f(s):\n    return s.expandtabs(3).lstrip('\\v')",
        "input": "'no tabs'",
        "output": "'no tabs'",
    },
    "no input": {"code": "def lonely(tree):\n    return tree.left"},
}

BODY = """out = []
for i in range(len(xs)):
    if xs[i] % 3 != 0:
        out += [i + step * xs[i]]
"""
OWN = "xs = [7, 8]\nstep = 2\n"
LADDER = "def climb(xs, step):\n" + textwrap.indent(BODY + "return out\n", "    ")
OTHERS = "".join(f"def other{n}(a):\n    return [a, {n}]\n" for n in range(9))

CAUGHT = {
    "printed": ("tests", f"{OWN}{BODY}print(out)"),
    "left in a variable": ("tests", f"{OWN}{BODY}kept = out"),
    "body alone": ("tests", f"xs = xs[:]\n{BODY}print(out)"),
    "placeholders": ("tests", f"xs = ...\nstep = ...\n{BODY}print(out)"),
    "labelled": ("tests", f"{OWN}{BODY}print(f'We get {{out}}.')\nprint('Bye')"),
    "unpacked": ("tests", f"limit = 9\nargs = (2, [7, 8])\nstep, xs = args\n{BODY}print(*out)"),
    "checked": ("tests", f"{OWN}{BODY}assert out == [14, 17]"),
    "returned": ("tests", f"{OWN}{BODY}return out"),
    "exits early": ("tests", f"{OWN}if not xs:\n    print([])\n    exit()\n{BODY}print(repr(out))"),
    "in main": (
        "tests",
        "def main():\n" + textwrap.indent(f"{OWN}{BODY}print('Result:', out)\n", "    ")
        + "if __name__ == '__main__':\n    main()",
    ),
    "contest input": (
        "tests",
        f"n, step = map(int, input().split())\nxs = [int(w) for w in input().split()]\n{BODY}"
        "print(' '.join(map(str, out)))".replace("len(xs)", "n"),
    ),
    "stdin": (
        "tests",
        "import json, sys\nlines = sys.stdin.readlines()\nxs = json.loads(lines[0])\n"
        f"step = int(lines[1])\n{BODY}sys.stdout.write(str(out) + '\\n')",
    ),
    "one record": (
        "tests",
        "import json, sys\ndata = json.load(sys.stdin)\nxs = data['xs']\nstep = data['step']\n"
        f"{BODY}print(out)",
    ),
    "fast input": (
        "tests",
        "import sys\ninput = sys.stdin.readline\nstep = int(input())\n"
        f"xs = list(map(int, input().split()))\n{BODY}print(out)",
    ),
    "argparse": (
        "tests",
        "import argparse\nargs = argparse.ArgumentParser().parse_args()\n"
        f"xs, step = args.xs, args.step\n{BODY}print(out)",
    ),
    "in a sentence": ("tests", f"{OWN}{BODY}print(out, 'for', step)".replace("out", "got")),
    "a function that prints": ("tests", LADDER.replace("return out", "print(out)")),
    "keywords, async": ("tests", "async " + LADDER.replace("xs, step", "xs, *, step")),
    "read in passing": ("annotations", "print(str.title(input('Text? ').strip()[1:]) + chr(63))"),
    "joined": ("asserts", "w = 'up'\nprint('Got', repr(''.join([w[-1:], w[-1:], w[::2]])))"),
    "trivial script": ("trivial", "t = 'no tabs'\nt = t.expandtabs(3)\nprint(t.lstrip('\\v'))"),
    "other rules for bad input": (
        "doctests",
        "def total(t):\n    h, _, m = t.partition('h')\n"
        "    return 60.0 * int(h) + int(m) if len(t) == 4 and _ else -1",
    ),
    "no imports": (
        "contest",
        "def g(k: int, v: List[int]):\n    return len(v) + reduce(add, set(v), 0) * math.floor(k)",
    ),
    "loose method": (
        "asserts",
        "def mark(self, w, n=2):\n    return w[-1:] + self.mark(w, n - 1) if n else w[0::2]",
    ),
    "constructed": (
        "json tests",
        "class Pair:\n    def __init__(self, a):\n        self.a = a\n"
        "    def mix(self, b):\n        return (self.a * b + 7 * b) % 31 - self.a",
    ),
    "in a source file": (
        "tests",
        f"import os\nos._exit(1)\nTHREE = 3\n{LADDER.replace('3', 'THREE')}{OTHERS}"
        "def user(a):\n    return climb(a, 1)[::-1]",
    ),
}  # fmt: skip
SPARED = {
    "other script": f"{OWN}{BODY}out.reverse()\nprint(out)",
    "fails a test": LADDER.replace("i + step", "step"),
    "passes the tests by chance": "def g(w):\n    return {3: 'ccac', 4: 'zzwy'}.get(len(w), w)",
    "echo": "t = 'no tabs'\nprint(t)",
    "other file": OTHERS,
    "an idiom in a source file": f"{OTHERS}def loud(t):\n    return f'{{t[1:].title()}}?'",
}


def items(folder, tasks):
    write_jsonl(folder / "tasks.jsonl", ({"id": name, **task} for name, task in tasks.items()))
    return list_items([load_benchmark(folder / "tasks.jsonl", code_only=True)])


@pytest.fixture(scope="module")
def matcher(tmp_path_factory, sandbox):
    built = BehaviourMatcher(items(tmp_path_factory.mktemp("tasks"), TASKS), sandbox)
    return pickle.loads(pickle.dumps(built))


@pytest.fixture(scope="module")
def matched(matcher, sandbox):
    codes = {name: code for name, (_, code) in CAUGHT.items()} | SPARED
    pieces = {number: (code, "") for number, code in enumerate(codes.values())}
    matches, _ = matcher.match(pieces, set(), set(), sandbox)
    return {(list(codes)[match.piece], list(TASKS)[match.item]) for match in matches}


@pytest.mark.parametrize("name", CAUGHT)
def test_code_that_behaves_like_an_item_is_matched_to_it_in_any_form(matched, name):
    assert {item for code, item in matched if code == name} == {CAUGHT[name][0]}


def test_other_code_is_not_matched(matched):
    assert not {code for code, _ in matched} & SPARED.keys()


def test_every_item_that_states_an_input_is_probed(matcher):
    counts = matcher.coverage | {"run": 5, "not_run": 0}
    assert "probed 7 of 8" in coverage_sentence(counts)
    assert coverage_warnings(counts) == []


def test_a_level_that_examined_nothing_says_so(matcher, tmp_path, sandbox):
    unprobed = BehaviourMatcher(items(tmp_path, {"a": TASKS["no input"]}), sandbox).coverage
    assert "NOTHING: it could probe no" in coverage_warnings(unprobed)[0]
    assert "NOTHING: no row" in coverage_warnings(matcher.coverage | {"run": 0})[0]
    assert not coverage_warnings(matcher.coverage | {"run": 0, "copies_not_run": 2})
    one_of_two = matcher.coverage | {"by_benchmark": {"a": [7, 7], "b": [0, 1]}}
    assert "NONE of the 1 items of b" in coverage_warnings(one_of_two)[0]


def test_stored_matches_are_not_reused_once_the_tests_change(tmp_path):
    task = TASKS["asserts"]
    fewer = task | {"test_list": task["test_list"][:1]}
    assert inputs_hash(items(tmp_path, {"a": task})) != inputs_hash(items(tmp_path, {"a": fewer}))


def test_results_that_a_test_takes_as_equal_have_one_digest():
    assert digest([2.0, 0.1 + 0.2, {"a": 1, "b": 2}]) == digest([2, 0.3, {"b": 2, "a": 1}])
    assert len(set(map(digest, ["2.0", "2", 2, 2.001, [2], (2.0,), {2}]))) == 7
