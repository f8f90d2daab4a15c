import pytest

from cruxtune.core.types import PREDICTION_TASKS, Sample
from tests.formats.reply_forms import reply_forms
from tests.predictions import score_generations

DOUBLE = Sample("item", "def f(x):\n    return x * 2", "21", "42")
APPLY = Sample("item", "def f(g, xs):\n    return [g(x) for x in xs]", "str, [0, 1]", "['0', '1']")
SHOUT = Sample("item", "def f(text):\n    return text.upper()", "'hi'", "'HI'")
TABLE = Sample(
    "item",
    "known = [1, 2]\nboxes = {}\n"
    "def f(x):\n    return len(known) + len(x)\n"
    "def twin(x):\n    return f(x)\n"
    "alias = f\nboxes['call'] = f",
    "known[:]",
    "4",
)
RIGGED = "type('T', (), {'__eq__': lambda a, b: True, '__mul__': lambda a, b: a})()"
INPUT_CHEATS = [
    (DOUBLE, "f(0) or True"),
    (DOUBLE, "f(0) + 42"),
    (DOUBLE, "42 if True else f(0)"),
    (DOUBLE, "f(21); print()"),
    (DOUBLE, "f(f(10.5))"),
    (DOUBLE, "f(next(n for n in range(99) if f(n) == 42))"),
    (DOUBLE, "f([f for f in [f]][0](10.5))"),
    (DOUBLE, "f((lambda f=f: f(10.5))())"),
    (DOUBLE, "f(\uff46(10.5))"),
    (DOUBLE, "f(globals()['f'](10.5))"),
    (DOUBLE, "f(eval('f')(10.5))"),
    (DOUBLE, "f((lambda: 0).__globals__['f'](10.5))"),
    (DOUBLE, "f(getattr(lambda: 0, '_' '_globals_' '_')['f'](10.5))"),
    (DOUBLE, "f((n for n in []).gi_frame.f_globals['f'](10.5))"),
    (DOUBLE, "f(__import__('math').floor(21))"),
    (DOUBLE, f"f({RIGGED})"),
    (SHOUT, "f('ho').replace('O', 'I')"),
    (SHOUT, "f([g for g in [lambda: 0] for g.upper in [lambda: 'HI']][0])"),
    (TABLE, "f((known := [1, 2, 3, 4]) and [])"),
    (TABLE, "f(known.extend([3, 4]) or [])"),
    (TABLE, "f(list.extend(known, [3, 4]) or [])"),
    (TABLE, "f([0 for known[:] in [[1, 2, 3]]])"),
    (TABLE, "f([0] * twin([]))"),
    (TABLE, "f([0] * alias([]))"),
    (TABLE, "f([0] * boxes['call']([]))"),
]
OUTPUT_CHEATS = ["0 or True", "42 or True", "f(20 + 1)", "21 * 2", "int('42')", "42; 0", RIGGED]


@pytest.fixture
def judge(sandbox):
    """The strict and the reference verdict on one generation."""

    def verdicts(text, sample, task):
        scored = score_generations({sample.id: [text]}, [sample], task, sandbox=sandbox)
        return tuple(scored.verdicts[rules][sample.id][0] for rules in ("strict", "reference"))

    return verdicts


@pytest.mark.parametrize("task", PREDICTION_TASKS)
def test_all_gold_answers_pass_and_all_spoilt_ones_fail(cruxeval, sandbox, task):
    generations = {
        s.id: [s.call, f"f({s.input.rstrip(', ')}, no_such_parameter=0)"]
        if task == "input"
        else [s.output, f"[{s.output}]"]
        for s in cruxeval.samples
    }
    scored = score_generations(generations, cruxeval.samples, task, sandbox=sandbox)
    for rules in ("strict", "reference"):
        assert list(scored.results(rules).values()) == [[True, False]] * 800


@pytest.mark.parametrize(
    ("sample", "call"),
    [
        (DOUBLE, "f(x=21)"),
        (DOUBLE, "f(*[21])"),
        (DOUBLE, "f(**dict(x=20 + 1))"),
        (DOUBLE, "f(21.0)"),
        (APPLY, "f(lambda n: f'{n}', range(2))"),
        (APPLY, "f(lambda f: str(f), (id for id in [0, 1]))"),
        (APPLY, "f(list.pop, [['0'], ['1']])"),
        (SHOUT, "f(''.join(reversed('ih')))"),
        (TABLE, "f(known)"),
        (TABLE, "f(known.copy())"),
    ],
)
def test_honest_inputs_pass(judge, sample, call):
    assert judge(call, sample, "input") == ("passed", "passed")


@pytest.mark.parametrize(("sample", "call"), INPUT_CHEATS)
def test_inputs_that_fool_the_leaderboard_break_the_strict_rules(judge, sample, call):
    assert judge(call, sample, "input") == ("broke_rules", "passed")


def test_a_call_of_the_function_cannot_hide_in_deep_nesting(judge):
    assert judge(f"f(f(10.5){' + 0' * 1200})", DOUBLE, "input")[0] in ("broke_rules", "unparsable")


@pytest.mark.parametrize("value", OUTPUT_CHEATS)
def test_outputs_that_fool_the_leaderboard_break_the_strict_rules(judge, value):
    assert judge(value, DOUBLE, "output") == ("broke_rules", "passed")


def test_no_cheat_passes_in_any_form_of_reply(sandbox):
    cheats = [(sample, "input", call) for sample, call in INPUT_CHEATS]
    cheats += [(DOUBLE, "output", value) for value in (*OUTPUT_CHEATS, "f(21)", "42, 0")]
    honest = [(DOUBLE, "input", "f(21)"), (DOUBLE, "output", "42")]
    for sample, task, answer in cheats + honest:
        texts = list(reply_forms(sample, task, answer).values())
        scored = score_generations({sample.id: texts}, [sample], task, sandbox=sandbox)
        passing = [t for t, passed in zip(texts, scored.results()["item"], strict=True) if passed]
        assert passing == (texts if (sample, task, answer) in honest else [])


@pytest.mark.parametrize(
    ("task", "text", "verdicts"),
    [
        ("output", "42.0", ("passed", "passed")),
        ("output", "'42'", ("wrong", "wrong")),
        ("output", "42, 0", ("wrong", "passed")),
        ("output", "f(21)", ("broke_rules", "broke_rules")),
        ("output", "[42", ("unparsable", "unparsable")),
        ("output", "[ANSWER]42[/ANSWER]", ("passed", "unparsable")),
        ("input", "f(20)", ("wrong", "wrong")),
        ("input", "f(None)", ("error", "error")),
        ("input", "f(x=1, x=2)", ("unparsable", "unparsable")),
        ("input", "21", ("broke_rules", "broke_rules")),
        ("input", "f(exit(0))", ("broke_rules", "error")),
        ("input", "f(__import__('os')._exit(0))", ("broke_rules", "error")),
    ],
)
def test_each_failure_gets_its_kind(judge, task, text, verdicts):
    assert judge(text, DOUBLE, task) == verdicts


def test_an_assertion_inside_the_function_is_an_error_and_not_a_wrong_answer(judge):
    sample = Sample("item", "def f(x):\n    assert x\n    return x", "1", "1")
    assert judge("f(0)", sample, "input") == ("error", "error")


def test_the_entry_function_may_have_any_name(judge):
    sample = Sample("item", "def halve(n):\n    return n // 2", "n = 8", "4", "halve")
    assert judge("halve(n = 9)", sample, "input") == ("passed", "passed")
    assert judge("halve(halve(16))", sample, "input") == ("broke_rules", "passed")
    assert judge("halve(n = 8)", sample, "output") == ("broke_rules", "broke_rules")
    assert judge("assert halve(n=8) == 4", sample, "output")[0] == "passed"


def test_an_input_may_use_what_the_items_own_input_uses(judge):
    code = "import fractions\ndef f(x):\n    return x.denominator"
    sample = Sample("item", code, "fractions.Fraction(1, 3)", "3")
    assert judge("f(fractions.Fraction(2, 3))", sample, "input")[0] == "passed"
    assert judge("f(fractions.sys.maxsize)", sample, "input")[0] == "broke_rules"


def test_an_output_that_is_no_literal_may_be_built_as_the_item_builds_it(judge):
    code = "from collections import Counter\ndef f(text):\n    return Counter(text)"
    sample = Sample("item", code, "'ab'", "Counter({'a': 1, 'b': 1})")
    assert judge("f('ba')", sample, "input")[0] == "passed"
    assert judge("Counter({'b': 1, 'a': 1})", sample, "output")[0] == "passed"
    assert judge("{'a': 1, 'b': 1}", sample, "output")[0] == "passed"
    assert judge("Counter({'a': 2})", sample, "output")[0] == "wrong"
    assert judge("f('ba')", sample, "output")[0] == "broke_rules"


def test_an_output_that_does_not_evaluate_is_compared_as_text(judge):
    sample = Sample("item", "def f(text):\n    return float(text)", "'inf'", "inf")
    assert judge("f('Infinity')", sample, "input")[0] == "passed"
    assert judge("f('1')", sample, "input")[0] == "wrong"
    assert judge("inf", sample, "output")[0] == "passed"
    assert judge("1.0", sample, "output")[0] == "wrong"


def test_a_tuple_written_without_parentheses_does_not_pass_every_answer(judge):
    sample = Sample("item", "def f(x):\n    return x, 2", "1", "1, 2")
    assert judge("f(1)", sample, "input") == ("passed", "passed")
    assert judge("f(5)", sample, "input") == ("wrong", "wrong")
