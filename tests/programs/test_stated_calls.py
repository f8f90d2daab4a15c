import ast
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cruxtune.programs.embedded_tests import without_tests
from cruxtune.programs.stated_calls import stated_calls


def found(text):
    return [(call.call, call.result) for call in stated_calls(text, ["g"], candidate="g")]


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        ("assert g(1) == 2\nassert 'a' == g( 2 ), 'why'", [("g(1)", "2"), ("g(2)", "'a'")]),
        ("def check(candidate):\n    assert candidate([1,\n 2]) is None", [("g([1, 2])", "None")]),
        ("assert abs(g(1) - 2) < 0.1\nassert not g(2)", [("g(1)", None), ("g(2)", None)]),
        ("assert set(g(1)) == {1}\nassert g(2) == 2 * 3", [("g(1)", None), ("g(2)", None)]),
        ("assert g(1) != 2", [("g(1)", None)]),
        ("assert g(g(1)) == 2", [("g(g(1))", "2")]),
        ("class T:\n  def test(self):\n    self.assertEqual(g(n=1), 2)", [("g(n=1)", "2")]),
        ("xs = [1]\ngot = g(xs)\nassert got == 4", [("g([1])", "4")]),
        ("x = 1\nassert g(lambda x: x) == 4", [("g(lambda x: x)", "4")]),
        ("xs = [1]\nxs.append(2)\nassert g(xs) == 4", []),
        ("for n in (1, 2):\n    assert g(n) == n\nassert all(g(k) for k in (1, 2))", []),
        ("def g(n):\n    assert g(n - 1) > 0\n    g(0)", []),
        ("assert other(1) == 2", []),
        ("Make it so that:\n  assert g(1) == 2\nThanks!", [("g(1)", "2")]),
        ('"""Doubles.\nassert g(1) == 2\n"""', [("g(1)", "2")]),
        (
            'def g(n):\n """\n >>> g(1)\n 2\n >>>g(\n ... 3)\n 6\n """',
            [("g(1)", "2"), ("g(3)", "6")],
        ),
        (">>> g(1)\n2\nAnd so on.\n>>> print(g(2))\n4", [("g(1)", "2"), ("g(2)", None)]),
        (">>> g(-1)\nTraceback (most recent call last):\nValueError", []),
        ("assert g(1)\nassert g(1) == 2\nassert g(1) == 2", [("g(1)", "2")]),
    ],
)
def test_the_calls_of_asserts_and_doctests_are_found(text, calls):
    assert found(text) == calls


values = st.recursive(st.integers() | st.text(max_size=8) | st.none(), st.lists, max_leaves=5)


@settings(max_examples=60)
@given(
    argument=values, result=values, form=st.sampled_from(["assert g({}) == {}", ">>> g({})\n{}"])
)
def test_any_literal_comes_back_from_a_test_that_states_it(argument, result, form):
    (call,) = stated_calls(form.format(repr(argument), repr(result)), ["g"])
    assert [ast.literal_eval(text) for text in (call.arguments, call.result)] == [argument, result]


def test_variables_that_double_at_each_step_are_given_up_quickly():
    started = time.process_time()
    assert found("a = 1\n" + "a = [a, a]\n" * 60 + "assert g(a) == 1") == []
    assert time.process_time() - started < 5


def test_a_program_loses_its_tests_and_nothing_else():
    code = '''import doctest
LIMIT = "é"; assert LIMIT
def test_limit(n):
    """Kept."""
    assert n
def stub():
    """>>> stub()"""
def g(n):
    """So g(1) is 2."""
    return 2 * n  # twice
def test_g():
    assert g(1) == 2
assert g(2) == 4  # easy
print(g(3))
if __name__ == "__main__":
    doctest.testmod()'''
    assert without_tests(code).split("\n") == [
        'LIMIT = "é"; pass',
        "def test_limit(n):",
        '    """Kept."""',
        "    assert n",
        "def stub():",
        "    pass",
        "def g(n):",
        "    return 2 * n  # twice",
    ]
