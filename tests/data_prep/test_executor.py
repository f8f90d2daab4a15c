import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cruxtune.core.config.filters import FilterConfig
from cruxtune.core.filters import PAPER, RUNNABLE
from cruxtune.core.types import Sample
from cruxtune.data_prep.execution.executor import Executor
from cruxtune.data_prep.execution.survey import Survey


@pytest.fixture(scope="module")
def shared_executor():
    with Executor(RUNNABLE, 1, seconds=0.2) as executor:
        yield executor


@pytest.fixture
def run(shared_executor):
    """The output or the reason for each input."""

    def run(code, *inputs, filters=RUNNABLE):
        shared_executor.filters = frozenset(filters)
        verdicts = shared_executor.run([Sample("", code, text, "") for text in inputs])
        return [verdict.reason or verdict.output for verdict in verdicts]

    return run


def returning(expression, imports=""):
    return f"{imports}\ndef f(a, b):\n    return {expression}"


BREACHES = [
    ("length", returning("a"), "1, 2", "1"),
    ("unused_argument", returning("a"), "1, 2", "1"),
    ("non_literal", returning("range(a, b)"), "1, 2", "range(1, 2)"),
    ("non_literal", returning("[a * b]"), "1e200, 1e200", "[inf]"),
    ("non_literal", returning("a.append(a) or a"), "[], 0", "[[...]]"),
    ("non_literal", returning("Counter()", "from collections import *"), "1, 2", "Counter()"),
    ("float", returning("a + b"), "1, 0.5", "1.5"),
    ("true_division", returning("a / b"), "1, 2", "0.5"),
    ("power", returning("a ** b"), "2, 3", "8"),
    ("large_integers", returning("a - b"), "-4, 4", "-8"),
    ("large_integers", "def f(a, b):\n    a[0] *= b\n    return a", "[4], 5", "[20]"),
    ("long_sequences", "def f(a, b):\n    a += b\n    return a", "'abcd', 'efgh'", "'abcdefgh'"),
    ("import", returning("math.gcd(a, b)", "import math"), "4, 6", "2"),
    ("side_effect", returning("print(a, b)"), "1, 2", "None"),
    ("side_effect", "def f(a):\n    global n\n    n = a", "1", "None"),
    ("system_access", returning("system.getpid() > 0", "import os as system"), "1, 2", "True"),
    ("system_access", returning("callable(a)"), "open, 2", "True"),
    ("nondeterminism", returning("random.random() < 1", "import random"), "1, 2", "True"),
    ("nondeterminism", returning("time() > 0", "from time import time"), "1, 2", "True"),
    (
        "nondeterminism",
        returning("date.today().year > 0", "from datetime import *"),
        "1, 2",
        "True",
    ),
]


@pytest.mark.parametrize(("name", "code", "arguments", "output"), BREACHES)
def test_each_filter_rejects_under_its_own_name_and_only_when_on(
    run, name, code, arguments, output
):
    assert run(code, arguments, filters={name}) == [name]
    assert run(code, arguments, filters=()) == [output]


def test_every_filter_has_a_case():
    assert {name for name, *_ in BREACHES} == PAPER


def test_a_config_adds_to_and_takes_from_the_sources_usual_set():
    config = FilterConfig(add=("power",), skip=("non_literal",))
    assert config.resolve("runnable") == {"power", "system_access", "nondeterminism"}
    assert FilterConfig(base="paper").resolve("runnable") == PAPER


def test_operator_limits_depend_on_the_operands_met(run):
    inputs = ("3, 1000", "4, 4", "'abc', 'defgh'", "[1, 2, 3, 4], [5, 6, 7, 8]")
    verdicts = ["1003", "large_integers", "'abcdefgh'", "long_sequences"]
    assert run(returning("a + b"), *inputs, filters=PAPER - {"length"}) == verdicts


def test_a_program_cannot_catch_its_breach(run):
    code = "def f(a):\n    try:\n        return a / 2\n    except:\n        return 0"
    assert run(code, "1", filters={"true_division"}) == ["true_division"]


def test_the_length_bounds_are_inclusive(run):
    code = "def f(text):\n    return text[:0]"
    bare = len(f"{code}\nassert f('') == ''")
    inputs = [repr("x" * (length - bare)) for length in (74, 75, 300, 301)]
    assert run(code, *inputs, filters=PAPER) == ["length", "''", "''", "length"]


def test_operator_checks_change_no_result(run):
    code = """
class Box:
    total = 1
    total += 1
def f(keys, row):
    alias, counts, box = row, {'a': 1, 'b': 2}, Box()
    counts[keys.pop()] += 1
    row[1:] += [0]
    row += [n - 1 for n in row + [3]]
    box.total <<= 1
    match 1 + 2j:
        case 1 + 2j: return keys, counts, alias, box.total, '%d' % 5
"""
    result = "(['a'], {'a': 1, 'b': 3}, [7, 0, 6, -1, 2], 4, '5')"
    assert run(code, "['a', 'b'], [7]", filters={"large_integers"}) == [result]


expressions = st.recursive(
    st.sampled_from(["a", "b", "2", "7", "'xy'", "[a]", "True"]),
    lambda inner: st.builds(
        "({} {} {})".format,
        inner,
        st.sampled_from(["+", "-", "*", "//", "%", "&", "|", "^"]),
        inner,
    ),
    max_leaves=5,
)


@settings(max_examples=40)
@given(expression=expressions)
def test_checked_code_agrees_with_plain_code(run, expression):
    code = returning(expression)
    assert run(code, "5, -3", filters={"power"}) == run(code, "5, -3", filters=())


def test_a_survey_finds_the_nodes_that_ast_walk_finds(cruxeval):
    for sample in cruxeval.samples[::4]:
        tree = ast.parse(sample.code)
        survey = Survey(tree)
        walked = [node for node in ast.walk(tree) if isinstance(node, (ast.expr, ast.stmt))]
        assert all(node in survey.nodes(type(node)) for node in walked)


@pytest.mark.parametrize(
    ("expression", "imports", "output"),
    [
        ("sorted({a, b})", "", "['p', 'q']"),
        ("os.path.join(a, b)", "import os", "'p/q'"),
        ("datetime.date(2024, 3, 1).strftime('%j')", "import datetime", "'061'"),
        ("random.Random(1).randrange(1)", "import random", "0"),
        ("time.gmtime(0).tm_year", "import time", "1970"),
        ("[input for input in a]", "from random import *", "['p']"),
    ],
)
def test_harmless_code_is_runnable(run, expression, imports, output):
    assert run(returning(expression, imports), "'p', 'q'") == [output]


def test_the_order_of_a_set_is_caught_where_two_seeds_would_often_agree(run):
    inputs = [f"'{letter}', 'z'" for letter in "abcdefghij"]
    assert set(run(returning("list({a, b})"), *inputs)) == {"nondeterminism"}
    assert run(returning("list(a)"), "{'a', 'z'}, 0") == ["nondeterminism"]


@pytest.mark.parametrize(
    "code",
    [
        "def f(n, seen=[]):\n    seen.append(n)\n    return seen",
        "seen = []\ndef f(n):\n    seen.append(n)\n    return seen",
        "import math\ndef f(n):\n    return math.__dict__.setdefault('seen', [n])",
        "def f(n):\n    return __builtins__.setdefault('seen', [n])",
    ],
)
def test_one_pair_leaves_no_trace_for_the_next(run, code):
    assert run(code, "1", "2") == ["[1]", "[2]"]


def test_a_pair_that_ends_its_process_costs_no_other(run):
    code = "def f(n):\n    return sum(range(n))"
    assert run(code, "4", "10 ** 12", "5") == ["6", "timeout", "10"]


@pytest.mark.parametrize(
    ("code", "arguments", "reason"),
    [
        ("def f(:", "1", "syntax"),
        ("return 1", "1", "syntax"),
        ("def f(x):\n    return " + "-" * 20_000 + "x", "1", "syntax"),
        ("g = 1", "1", "no_function"),
        ("import numpy\ndef f(x): return x", "1", "import"),
        ("def f(x): return x", "1) + f(2", "bad_input"),
        ("def f(x): return x", "1) # ", "bad_input"),
        ("def f(x): return x", "'open", "bad_input"),
        ("def f(x): return x[3]", "[]", "exception"),
        ("def f(x): raise SystemExit", "1", "exception"),
        ("def f(x):\n    while x: pass", "1", "timeout"),
        ("def f(x): return 'a' * x", "10 ** 12", "memory"),
        ("def f(x): return 'a' * x", "10 ** 6", "too_large"),
    ],
    ids=lambda value: value[:20],
)
def test_a_pair_with_no_output_gets_the_true_reason(run, code, arguments, reason):
    assert run(code, arguments) == [reason]


@pytest.mark.parametrize(
    ("body", "repeatable", "unrepeatable"),
    [
        ("random.seed(x); random.random()", "1", "None"),
        ("random.Random(x).random()", "1", "None"),
        ("random.Random(1).seed(a=x)", "1", "None"),
        ("x and random.seed(1); random.random()", "1", "0"),
        ("x and random.random(); random.seed(1)", "0", "1"),
        (
            "s = random.getstate(); random.seed(1); random.setstate(s); x and random.random()",
            "0",
            "1",
        ),
        ("statistics.NormalDist().samples(1, seed=x)", "1", "None"),
        ("time.localtime(x)", "1", "None"),
        ("try: random.seed(x)\n    except BaseException: pass", "1", "None"),
    ],
)
def test_chance_and_the_clock_are_caught_by_the_values_met(run, body, repeatable, unrepeatable):
    code = f"import random, statistics, time\ndef f(x):\n    {body}\n    return 0"
    assert run(code, repeatable, unrepeatable) == ["0", "nondeterminism"]


def test_the_clock_is_caught_through_any_date(run):
    code = returning("date(1, a, b).today().year", "from datetime import date")
    assert run(code, "1, 1") == ["nondeterminism"]


def test_a_sleeper_is_a_timeout_whatever_runs_beside_it(shared_executor):
    sleeper = Sample("", "import time\ndef f(x):\n    time.sleep(x)", "2.6", "")
    others = [Sample("", "def f(x):\n    return x", str(n), "") for n in range(5)]
    shared_executor.filters = RUNNABLE
    assert shared_executor.run([sleeper, *others])[0].reason == "timeout"
