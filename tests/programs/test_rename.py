import pytest

from cruxtune.core.types import Sample
from cruxtune.programs.rename import rename_variables
from cruxtune.sandbox.guest import evaluate


def renamed(code, arguments=""):
    sample = rename_variables(Sample("a", code, arguments, ""))
    return sample.code, sample.input


def test_formatting_comments_and_strings_stay_as_they_are():
    code = "def f(é, size) :\n\tn  = len(é)  # n is é's size\n\n\treturn 'é n', n*size\n"
    assert renamed(code, "'n',size = 2") == (
        "def f(x1, x2) :\n\tx3  = len(x1)  # n is é's size\n\n\treturn 'é n', x3*x2\n",
        "'n',x2 = 2",
    )


def test_a_builtin_is_renamed_only_where_a_variable_hides_it():
    code = "def g(n):\n    return str(n)\ndef f(str, key):\n    return sorted(str, key=key)"
    assert renamed(code, "[1], g") == (
        "def g(x1):\n    return str(x1)\ndef f(x2, x3):\n    return sorted(x2, key=x3)",
        "[1], g",
    )


def test_a_module_variable_is_renamed_in_the_input_too():
    assert renamed("base = [1]\ndef f(a):\n    return a", "base[:]") == (
        "x1 = [1]\ndef f(x2):\n    return x2",
        "x1[:]",
    )


@pytest.mark.parametrize(
    ("code", "arguments", "output"),
    [
        ("def f(x2, x1):\n    return x2 - x1", "x1=1, x2=5", "4"),
        ("def f(a, len=len):\n    return len(a)", "'abc'", "3"),
        ("def f(a):\n    return [range for range in range(a)]", "2", "[0, 1]"),
        ("def f(a):\n    return f'{a=} {a!r:>4}'", "1", "'a=1    1'"),
        ("def f(a):\n    return '{a}'.format(**locals())", "1", "'1'"),
        ("def f(a, **more):\n    return a, more", "a=1, more=2", "(1, {'more': 2})"),
        ("def f(a):\n    g = lambda b: b + 1\n    return g(b=a)", "1", "2"),
        ("def f(a):\n    return a", "**{'a': 1}", "1"),
        ("def f(a):\n    [b := c for c in a]\n    return b", "[1, 2]", "2"),
        ("def x1(a):\n    return a\ndef f(b):\n    return x1(b)", "7", "7"),
        ("def f(a):\n    class C:\n        a = 5\n    return C.a + a", "1", "6"),
        (
            "def f(a):\n    def g():\n        nonlocal a\n        a += 1\n    g()\n    return a",
            "1",
            "2",
        ),
        (
            "def f(e):\n    try:\n        return e[5]\n    except IndexError as err:\n"
            "        return type(err).__name__",
            "[]",
            "'IndexError'",
        ),
    ],
)
def test_behaviour_survives_awkward_scopes(sandbox, code, arguments, output):
    code, arguments = renamed(code, arguments)
    (outcome,) = sandbox.map(evaluate, [{"code": code, "expression": f"f({arguments})"}])
    assert outcome.value == output


def test_code_that_does_not_parse_comes_back_unchanged():
    assert renamed("def f(a:\n    return a", "1") == ("def f(a:\n    return a", "1")


def test_every_benchmark_function_is_renamed_and_keeps_its_output(sandbox, cruxeval):
    samples = [rename_variables(sample) for sample in cruxeval.samples]
    checks = [{"code": s.code, "expression": f"{s.call} == {s.output}"} for s in samples]
    assert {outcome.value for outcome in sandbox.map(evaluate, checks)} == {"True"}
    for before, after in zip(cruxeval.samples, samples, strict=True):
        assert "x1" in after.code
        assert after.code.count("\n") == before.code.count("\n")
