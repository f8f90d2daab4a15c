import ast

import pytest

from cruxtune.programs.containment import is_self_contained


def test_a_function_of_plain_values_may_share_a_process():
    code = "def f(a):\n try:\n  return sorted(a.split(), key=len)\n except ValueError:\n  print(a)"
    assert is_self_contained(ast.parse(code))


@pytest.mark.parametrize(
    "line",
    [
        "import json",
        "return a.__class__",
        "return (b for b in a).gi_frame",
        "return getattr(a, 'b')",
        "return __builtins__",
        "return globals()",
        "eval(a)",
        "len.count = 1",
        "class C: pass",
        "yield a",
    ],
)
def test_a_function_that_could_reach_further_may_not(line):
    assert not is_self_contained(ast.parse(f"def f(a):\n {line}"))
