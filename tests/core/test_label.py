"""Facts about a score are stored as fields, and those of the first release are read from text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.label import Facts, Label, read_label

SUBSETS = st.none() | st.tuples(st.integers(1, 99), st.integers(100, 999))
FACTS = st.builds(Facts, st.booleans(), st.booleans(), SUBSETS, st.booleans(), st.booleans())


@given(st.text(), FACTS, st.text())
def test_the_facts_are_read_back_however_the_text_is_worded(name, facts, wording):
    stored = json.loads(json.dumps(Label(name, facts).to_json()))
    assert read_label(stored | {"benchmark": wording}) == Label(name, facts)


@pytest.mark.parametrize(
    ("text", "name", "facts"),
    [
        ("bench", "bench", {}),
        ("bench (leak run)", "bench", {"leak": True}),
        ("bench (variables renamed)", "bench", {"renamed": True}),
        ("bench (subset: 5 of 23; leak run)", "bench", {"subset": (5, 23), "leak": True}),
        ("a (2) (subset: 5 of 9; variables renamed)", "a (2)", {"subset": (5, 9), "renamed": True}),
        ("b (instruct; chat; subset: 1 of 4)", "b", {"instruct": 1, "chat": 1, "subset": (1, 4)}),
        ("b (chat)", "b", {"chat": True}),
        ("bench (copy)", "bench (copy)", {}),
        ("bench ()", "bench ()", {}),
        ("not a leak run", "not a leak run", {}),
    ],
)
def test_a_label_with_only_its_text_gives_its_facts(text, name, facts):
    assert read_label({"benchmark": text}) == Label(name, Facts(**facts))
    assert str(Label(name, Facts(**facts))) == text
