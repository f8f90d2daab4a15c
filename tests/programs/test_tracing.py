"""A trace says what ran and what changed, and tracing changes nothing."""

import ast
from collections import Counter
from pathlib import Path
from textwrap import dedent

import pytest

from cruxtune.core.types import Sample
from cruxtune.formats.trace.text import step_line, trace_example
from cruxtune.programs.tracing.tracer import trace_samples
from cruxtune.sandbox import guest
from cruxtune.sandbox.pool import Sandbox
from tests.programs.random_programs import random_sample

ORACLE = Path(__file__).with_name("settrace_oracle.py").read_text()


def trace(sandbox, code, arguments=""):
    return trace_samples([Sample("s", dedent(code).strip(), arguments, "")], sandbox)[0]


def lines(found):
    return [step_line(step) for step in found.steps]


def assert_interpreter_agrees(samples, sandbox):
    traces = trace_samples(samples, sandbox)
    calls = [(sample.code, sample.call) for sample in samples]
    payload = {"code": ORACLE, "expression": f"[watch(*call) for call in {calls!r}]"}
    (outcome,) = sandbox.map(guest.evaluate, [payload])
    for sample, found, watched in zip(
        samples, traces, ast.literal_eval(outcome.value), strict=True
    ):
        if all(len(line) < 200 for line in watched):
            last = f"< {found.result}".strip()
            assert [step_line(found.entry), *lines(found), last] == watched, sample
    return traces


def test_tracing_leaves_the_result_of_every_benchmark_function_unchanged(cruxeval, sandbox):
    traces = trace_samples(cruxeval.samples, sandbox)
    assert len(traces) == 800
    assert [found.result for found in traces] == [sample.output for sample in cruxeval.samples]
    assert all(found.steps for found in traces)


def test_random_programs_are_traced_as_the_interpreter_sees_them(sandbox):
    traces = assert_interpreter_agrees([random_sample(seed) for seed in range(200)], sandbox)
    endings = Counter(found.ending for found in traces)
    assert min(endings["returned"], endings["raised"]) > 20
    assert sum(any("raises" in s.head for s in t.steps) for t in traces if t.result) > 5


def test_the_benchmarks_plain_functions_are_traced_as_the_interpreter_sees_them(cruxeval, sandbox):
    def is_plain(sample):
        module = ast.parse(sample.code)
        nodes = list(ast.walk(module))
        statements = [node for node in nodes if isinstance(node, ast.stmt)]
        written = [line.strip() for line in sample.code.split("\n") if line.strip()]
        one_to_a_line = len(statements) == sum(line != "else:" for line in written)
        others = ast.Set | ast.ListComp | ast.SetComp | ast.DictComp | ast.Lambda | ast.Try
        objects = ("set(", "map(", "iter(", "reversed(", "zip(", "keys(", "lambda", "defaultdict")
        return (
            one_to_a_line
            and len(module.body) == sum(isinstance(n, ast.FunctionDef) for n in nodes) == 1
            and not any(isinstance(node, others) for node in nodes)
            and not any(word in sample.code + sample.input for word in objects)
        )

    assert len(assert_interpreter_agrees(list(filter(is_plain, cruxeval.samples)), sandbox)) > 600


CASES = {
    "a comprehension and a statement of several lines are one step each": (
        """
        def f():
            "Doubles."
            xs = [2 * x
                  for x in (1, 2)]
            if xs: xs.pop()
            return xs
        """,
        ["3 xs=[2, 4]", "5", "5 xs=[2]", "6"],
    ),
    "an exception is marked once in each call that it leaves": (
        """
        def g():
            try:
                return {}[0]
            finally:
                done = 1
        def f():
            try:
                g()
            except ValueError:
                return 1
            except KeyError as error:
                return 2
        """,
        [
            "> g", "3 raises KeyError", "5 done=1", "<", "8 raises KeyError",
            "11 error=<KeyError>", "12",
        ],
    ),
    "globals and closures are variables too": (
        """
        seen = [0]
        def f():
            n = 0
            def bump():
                nonlocal n
                n += 1
            bump()
            seen.append(n)
            return n
        """,
        ["3 n=0", "4 bump=<function>", "> bump", "6 n=1", "< None", "7 n=1", "8 seen=[0, 1]", "9"],
    ),
    "a generator leaves at each yield, and is dropped in silence": (
        """
        def count():
            yield 1
            yield 2
            yield 3
        def f():
            for x in count():
                if x == 2:
                    break
            return x
        """,
        [
            "> count", "2", "< 1", "6 x=1", "7", "> count", "3", "< 2", "6 x=2", "7", "8", "9",
        ],
    ),
    "an object shows its fields, and its own repr is not run": (
        """
        class Box:
            def __repr__(self):
                raise SystemExit
        def f():
            box = Box()
            box.items = [box]
            return 1
        """,
        ["5 box=Box()", "6 box=Box(items=[...])", "7"],
    ),
    "no address shows, and no iterator is used up": (
        """
        def f():
            a = object(), map(str, [1]), {}.keys()
            return list(a[1])
        """,
        ["2 a=(<object object>, <map>, dict_keys([]))", "3"],
    ),
    "a value that is equal but of another type has changed": (
        """
        def f():
            a = [1]
            a[0] = True
            del a
        """,
        ["2 a=[1]", "3 a=[True]", "4"],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_the_steps_where(sandbox, name):
    code, expected = CASES[name]
    found = trace(sandbox, code)
    assert (found.ending, lines(found)) == ("returned", expected)


def test_what_the_module_and_the_arguments_execute_is_left_out(sandbox):
    code = "def g():\n    return 3\nk = g()\ndef f(xs):\n    return sum(xs)"
    found = trace(sandbox, code, "x for x in [g(), k]")
    assert (lines(found), found.result) == (["5"], "6")


def test_a_change_in_the_middle_of_a_huge_value_is_seen_and_abridged(sandbox):
    code = "def f():\n    xs = [0] * 9999\n    xs[5000] = 1\n    n = 10**9999\n    return 1"
    found = trace(sandbox, code)
    assert [list(step.changes) for step in found.steps] == [["xs"], ["xs"], ["n"], []]
    assert max(map(len, lines(found))) < 80


def test_the_hash_seed_changes_no_trace():
    code = "def f():\n    letters = set('fedcba')\n    return len(letters)"
    for seed in (1, 2):
        with Sandbox(1, hash_seed=seed) as sandbox:
            assert lines(trace(sandbox, code))[0] == "2 letters={'a', 'b', 'c', 'd', 'e', 'f'}"


def test_a_program_that_never_ends_or_dies_spoils_no_other(sandbox):
    codes = [
        "def f():\n  while True:\n    try:\n      pass\n    except:\n      pass",
        "import os\ndef f():\n    os._exit(0)",
        "import math\ndef f():\n    math.pi = 3",
        "import math\ndef f():\n    return math.pi > 3",
        "def f(:",
        "def f():\n    return 1",
    ]
    traces = trace_samples([Sample("s", code, "", "") for code in codes], sandbox)
    assert [(found.ending, found.result) for found in traces] == [
        ("too_long", ""),
        ("failed", ""),
        ("returned", "None"),
        ("returned", "True"),
        ("failed", ""),
        ("returned", "1"),
    ]


def test_lines_are_numbered_as_python_numbers_them_and_a_proposal_takes_one(sandbox):
    sample = Sample("s", "def f(x):\r\n    # a\x0cb\r\n    return x\r\n", "[\n  7,  # c\n]", "[7]")
    example = trace_example(sample, "input", trace_samples([sample], sandbox)[0].steps)
    assert example.prompt == "1 def f(x):\n2     # a\x0cb\n3     return x\n\nwant [7]\ncall f"
    assert example.answer == "([7])\n3\nreturn [7]\nok"


@pytest.mark.parametrize(
    "body",
    [
        "import math\n    math.pi += n\n    return int(math.pi)",
        "import math\n    setattr(math, 'pi', math.pi + n)\n    return int(math.pi)",
        "import sys\n    sys.argv += ['own']\n    return sys.argv.count('own') + 3",
        "class A:\n        seen = [0] * 3\n    A.seen.append(n)\n    return len(A.seen)",
    ],
)
def test_no_call_of_a_function_sees_what_an_earlier_one_left(sandbox, body):
    samples = [Sample("s", f"def f(n):\n    {body}", "1", "")] * 3
    assert [found.result for found in trace_samples(samples, sandbox)] == ["4"] * 3
