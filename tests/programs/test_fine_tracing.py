"""A fine trace gives each operation's operands and result, and tracing changes nothing."""

import ast
import re
from textwrap import dedent

import pytest

from cruxtune import generate
from cruxtune.core.files import read_jsonl
from cruxtune.core.types import Sample
from cruxtune.formats.trace.text import step_line
from cruxtune.io.samples import read_samples
from cruxtune.programs.tracing.tracer import trace_samples
from cruxtune.sandbox import guest
from tests.programs.random_programs import random_sample

WATCHER = """
def watched(*arguments, **named):
    try:
        result = f(*arguments, **named)
    except Exception as error:
        result = type(error), str(error)
    return result, arguments, named
"""
PLAIN = """
def run(code, call):
    names = {"__name__": "program"}
    exec(code, names)
    return repr(eval(call, names))
"""
CHECKER = """
def holds(operation, result):
    try:
        value, stated = eval(operation, {}), eval(result, {})
    except (NameError, SyntaxError):
        return None  # It refers to an earlier step, or holds a value that is no literal.
    return (list(value) if type(value).__name__.startswith("dict_") else value) == stated
"""
NOTE = """
log = []
def note(value):
    log.append(value)
    return value
"""


def lines(sandbox, code, arguments):
    sample = Sample("s", dedent(code).strip(), arguments, "")
    (trace,) = trace_samples([sample], sandbox, fine=True)
    assert trace.ending == "returned"
    return [step_line(step) for step in trace.steps]


def assert_plain_execution_agrees(samples, sandbox):
    """On the result or the exception with its message, and on what became of the arguments."""
    samples = [Sample(s.id, s.code + WATCHER, s.input, "", "watched") for s in samples]
    calls = [(sample.code, sample.call) for sample in samples]
    payload = {"code": PLAIN, "expression": f"[run(*call) for call in {calls!r}]"}
    (outcome,) = sandbox.map(guest.evaluate, [payload])
    assert outcome.status == "ok", outcome
    traces = trace_samples(samples, sandbox, fine=True)
    for sample, trace, plain in zip(samples, traces, ast.literal_eval(outcome.value), strict=True):
        assert trace.ending == "too_long" or trace.result == plain, sample.code
    assert sum(trace.ending == "too_long" for trace in traces) <= len(samples) // 20


@pytest.fixture(scope="module")
def synthesised(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synthesised")
    generate(out=folder, functions=250, inputs=1, seed=5, grammar="wide", workers=1)
    return list(read_samples(folder / "samples.jsonl"))


def test_random_programs_do_what_they_do_untraced(sandbox):
    assert_plain_execution_agrees([random_sample(seed) for seed in range(150)], sandbox)


def test_synthesised_functions_do_what_they_do_untraced(synthesised, sandbox):
    assert_plain_execution_agrees(synthesised, sandbox)


def test_functions_that_models_wrote_do_what_they_do_untraced(public_data, sandbox):
    rows = [row for file in (public_data / "llm-written").iterdir() for row in read_jsonl(file)]
    samples = [
        Sample("s", "\n".join([*row["imports"], row["snippet"]]), row["input"], "")
        for row in rows
        if not re.search("random|secrets|uuid|time", " ".join(row["imports"]))
    ]
    assert len(samples) > 450
    assert_plain_execution_agrees(samples, sandbox)


TRICKY = [
    "d = {}; d[note(1)] = note(2); d[note(1)] += note(3); del d[note(1)]",
    "xs = [0, 1]; i = 0; i, xs[i] = note(1), note(7); note(xs)",
    "a = b = []; a += [note(1)]; note(a is b); a = a + [2]; note(b)",
    "note(0) and note(1); note(2) or note(3); note(5) < note(4) < note(6)",
    "note(1) if note(0) else note(2); {note(3): note(4), **note({5: 6})}",
    "note(max)(note(1), key=note(abs), *note([-2])); f'{note(1):>{note(3)}}{{}}{note(2)!r}'",
    "x = 'outer'; [x for x in note([1, 2]) if note(x) for x in note([x, 3])]; note(x)",
    "{note(k): note(-k) for k in (1, 2)}; [(y := note(n)) for n in (3, 4)]; note(y)",
    "g = (note(n) for n in note([1, 2, 3])); note('made'); note(next(g)); note(2 in g)",
    "g = (n for n in 5)",
    "fs = [lambda: n + 1 for n in range(3)]; note([h() for h in fs])",
    "xs = [1, 2, 3, 4]\nfor x in xs:\n    xs.remove(note(x))\nelse:\n    note(xs)",
    "it = iter([1, 2, 3]); note(list(zip(it, it))); note(list(it))",
    "n = 1\ndef bump():\n    nonlocal n\n    n += 10\n    return n\nn += bump(); note(n)",
    "def echo():\n    x = 1 + (yield 0)\n    yield note(x) * 2\n"
    "g = echo(); next(g); note(g.send(4))",
    "def outer():\n    yield from (note(n) + 1 for n in (1, 2))\nnote(list(outer()))",
    "try:\n    note(1) + [int(c) for c in '1x'][0]\nexcept ValueError as e:\n    note(str(e))",
    "missing += 1",
    "def walk(n):\n    try:\n        return n + 10 // n + walk(n - 1)\n"
    "    except ZeroDivisionError:\n        return 100\nnote(walk(3))",
    "class A:\n    __n = 1\n    def __getitem__(self, key):\n        return note(key), self.__n\n"
    "class B(A):\n    def __getitem__(self, key):\n        return super().__getitem__(key)\n"
    "note(B()[1:2, note(3)])",
    "class Once:\n    def __iter__(self):\n        note('iter')\n        return self\n"
    "    def __next__(self):\n        raise StopIteration\n    def __len__(self):\n"
    "        return note(0)\n[n for n in Once()]; list(n for n in Once())\nfor n in Once(): pass",
    "class P:\n    @property\n    def x(self):\n        return note(1)\np = P(); note(p.x + p.x)",
    "match note([1, 2]):\n    case [a, b] if note(a) < b:\n        note(b)",
    "import math as m\nfrom itertools import count\nnote(m.floor(next(count(2)) / 0.3))",
]


def test_order_short_circuits_aliases_scopes_and_laziness_are_kept(sandbox):
    bodies = ["".join(f"    {line}\n" for line in body.split("\n")) for body in TRICKY]
    codes = [f"{NOTE}def f(log):\n{body}" for body in bodies]
    assert_plain_execution_agrees([Sample("s", code, "log", "") for code in codes], sandbox)


def test_a_step_that_writes_out_its_operands_is_true_python(synthesised, sandbox):
    claims = [
        (re.sub(r"^\d+ (?![-+*/%<>=!&|^]+ |in |not in )|\b\w+@", "", step.head), result[1])
        for trace in trace_samples(synthesised, sandbox, fine=True)
        for step in trace.steps
        if (result := re.fullmatch(r" -> ([^#]+?)(?: yield .*)?", step.outcome))
        and not re.search(r"#|'[^',]*@|\.\.\.|-\d+ \*\*", step.head + step.outcome)
    ]
    payload = {"code": CHECKER, "expression": f"[holds(*claim) for claim in {claims!r}]"}
    (outcome,) = sandbox.map(guest.evaluate, [payload])
    assert outcome.status == "ok", outcome
    verdicts = ast.literal_eval(outcome.value)
    assert [claim for claim, held in zip(claims, verdicts, strict=True) if held is False] == []
    assert verdicts.count(True) > 300


CASES = {
    "an operand is written out, unless the step before has it": (
        """
        def f(text, n):
            n = n * 2
            text = text.title().partition(' ')[2]
            return text + text[0] * (n - 1)
        """,
        "'ab cde', 2",
        [
            "2 n@2 * 2 n=4", "3 text@'ab cde'.title() -> 'Ab Cde'",
            "_.partition(' ') -> ('Ab', ' ', 'Cde')", "_[2] text='Cde'", "4 text[0] -> 'C'",
            "n@4 - 1 -> 3", "'C' * 3 -> 'CCC'", "text@'Cde' + _",
        ],
    ),
    "positions are written where they have to be counted": (
        """
        def f(s, xs):
            i = s.find('c')
            return len(s.split('b')), xs[i], xs[-1]
        """,
        "'abc', [7, 8, 9]",
        [
            "2 s#'0a1b2c3'.find('c') i=2", "3 s@'abc'.split('b') -> #[0:'a', 1:'c']", "len(_) -> 2",
            "xs#[0:7, 1:8, 2:9][i@2] -> 9", "xs@[7, 8, 9][-1] -> 9",
        ],
    ),
    "a loop counts its turns, and writes a long value once": (
        """
        def f(s, keep):
            out = []
            for c in s:
                if c in keep:
                    out.append(c)
            return out
        """,
        "'aab', 'ax'",
        [
            "2 out=[]", "3 s#'0a1a2b3'", "3#0 c='a'", "4 c in keep@'ax' -> True",
            "5 out@[].append(c) out=['a']", "3#1 c='a'", "4 c in keep -> True",
            "5 out.append(c) out=['a', 'a']", "3#2 c='b'", "4 c in keep -> False", "3#3", "6 out",
        ],
    ),
    "a comprehension has turns, and a generator's items are listed at its end": (
        """
        def f(n):
            return sum(i * i for i in range(n) if i)
        """,
        "2",
        ["2 range(n@2)", "# i=0", "i@0", "# i=1", "i@1", "i@1 * i@1 yield 1", "# -> [1]", "sum(_)"],
    ),
    "an operand that a later one changed is written as the operation finds it": (
        """
        def f(xs):
            xs.insert(0, xs.pop())
            ys = xs
            ys += [1]
        """,
        "[5, 6]",
        [
            "2 xs.pop() -> 6", "xs@[5].insert(0, 6) xs=[6, 5]", "3 xs ys=[6, 5]",
            "4 ys += [1] ys=[6, 5, 1] xs=[6, 5, 1]",
        ],
    ),
    "the operation that raises is named, even inside a comprehension": (
        """
        def f(s):
            try:
                return [int(c) for c in s]
            except ValueError:
                return 0
        """,
        "'x'",
        ["3 s#'0x1'", "#0 c='x'", "int(c) raises ValueError", "4", "5"],
    ),
    "a recursive call keeps its own operands": (
        """
        def f(n):
            return n and n * 10 + f(n - 1)
        """,
        "1",
        [
            "2 n@1", "n@1 * 10 -> 10", "n@1 - 1 -> 0", "> f n=0", "2 n@0", "< 0", "2 10 + 0",
        ],
    ),
    "an iterator is written as the call that made it, and a lambda has steps": (
        """
        def f(xs):
            while xs:
                xs = list(filter(lambda x: x > 1, reversed(xs)))
        """,
        "[1]",
        [
            "2 xs", "3 x@1 > 1 -> False", "list(filter(lambda x: x > 1, reversed(xs))) xs=[]",
            "2 xs@[]",
        ],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_the_steps_where(sandbox, name):
    code, arguments, expected = CASES[name]
    assert lines(sandbox, code, arguments) == expected


def test_a_huge_value_is_abridged_and_not_indexed(sandbox):
    found = lines(sandbox, "def f(n):\n    s = 'ab' * n\n    return len(s + s), s[n]", "5000")
    assert max(map(len, found)) < 100
    assert not any("#" in line for line in found)
