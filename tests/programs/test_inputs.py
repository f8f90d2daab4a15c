import ast

from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.types import Sample
from cruxtune.programs.inputs import vary_inputs

SCALARS = st.integers() | st.text(max_size=5) | st.booleans() | st.none() | st.binary(max_size=3)
VALUES = st.recursive(
    SCALARS | st.sets(st.integers(), min_size=2, max_size=3),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(SCALARS, inner),
    max_leaves=6,
)


def vary(arguments, count=10, seed=0, code="def f(a): return a"):
    return vary_inputs(Sample("a", code, arguments, ""), count, seed)


@given(st.lists(VALUES, min_size=1, max_size=3), st.integers(0, 9))
def test_inputs_are_distinct_literals_of_the_same_types(values, seed):
    varied = vary(repr(values)[1:-1], 5, seed)
    assert len(set(varied)) == len(varied) <= 5
    for text in varied:
        assert list(map(type, ast.literal_eval(f"[{text}]"))) == list(map(type, values))


def test_the_seed_decides_the_inputs_and_the_original_is_not_among_them():
    assert vary('"ab",1') == vary('"ab",1') != vary('"ab",1', seed=1)
    assert len(vary('"ab",1', 200)) == 200
    assert "'ab', 1" not in vary('"ab",1', 200)


def test_inputs_reach_the_constants_in_the_code():
    code = "def f(a, n):\n    return 'xyzzy' in a and n == 731"
    varied = [ast.literal_eval(text) for text in vary("'ab', 1", 200, code=code)]
    assert any("xyzzy" in text for text, _ in varied)
    assert any(number == 731 for _, number in varied)


def test_keywords_and_what_is_not_a_literal_are_kept():
    varied = vary("lambda x: x, size=3", 5)
    assert len(varied) == 5
    assert all(text.startswith("lambda x: x, size=") for text in varied)


def test_nothing_to_vary_gives_nothing():
    assert vary("") == vary("None") == vary("1, (") == []
