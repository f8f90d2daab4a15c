import pytest

from cruxtune.core.types import Sample
from cruxtune.programs.rewrite.rewriter import KINDS, behaving_alike, rewrite

CODE = """def f(words, limit):
    total = ''
    for word in words:
        if word == 'stop':
            return total
        if len(word) > limit:
            total += word.title() + '..'
    return total * 2"""
SAMPLE = Sample("a", CODE, "['ab', 'c', 'def'], 1", "'Ab..Def..Ab..Def..'")


@pytest.mark.parametrize("kinds", [*([kind] for kind in KINDS), list(KINDS)], ids="+".join)
def test_a_rewrite_changes_the_code_and_keeps_the_output(sandbox, kinds):
    rewritten = rewrite(SAMPLE, kinds)
    assert rewritten.code != CODE
    assert rewritten == rewrite(SAMPLE, kinds)
    assert behaving_alike([rewritten], sandbox) == [rewritten]


def test_a_kind_that_does_not_apply_gives_nothing():
    assert rewrite(Sample("a", "def f(a):\n    return a", "1", "1"), ["for_to_while"]) is None


def test_a_rewrite_that_changes_the_output_is_rejected(sandbox):
    code = "def f(a):\n    b = a\n    b += [1]\n    return a"
    rewritten = rewrite(Sample("a", code, "[]", "[1]"), ["spell_out_updates"])
    assert behaving_alike([rewritten], sandbox) == []


def test_a_docstring_may_end_in_the_first_column(sandbox):
    code = 'def f(x):\n    def g():\n        """One.\n"""\n        return x + 1\n    return g()'
    rewritten = rewrite(Sample("a", code, "1", "2"), ["flatten_control"])
    assert behaving_alike([rewritten], sandbox) == [rewritten]
