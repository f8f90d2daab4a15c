import sys
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from cruxtune.decontam import ngrams
from cruxtune.decontam.ngrams import NGRAM_WORDS, NgramIndex

WORDS = ["a", "ab", "=", "\0", "\x1b[", "\xe9", "\u4e2d", "\ud800", "\U0001f600", "?", "."]
ITEMS = [" ".join(WORDS), " ".join(WORDS[::-1] + WORDS), "too short"]
SPACES = [space for space in map(chr, range(sys.maxunicode)) if space.isspace()]


def runs(text):
    words = text.split()
    return {tuple(words[n : n + NGRAM_WORDS]) for n in range(len(words) - NGRAM_WORDS + 1)}


@st.composite
def texts(draw):
    """Stretches of the items, and other words with the same initials."""
    words = []
    for source in draw(st.lists(st.sampled_from(ITEMS), max_size=3)):
        words += source.split()[draw(st.integers(0, 3)) :][: draw(st.integers(5, 22))]
        words += draw(st.lists(st.sampled_from(["a", "abc", "\xe8"]), max_size=1))
    gaps = st.text(SPACES, min_size=1, max_size=2)
    return "".join(word + draw(gaps) for word in words)[: draw(st.sampled_from([-1, None]))]


@given(st.lists(texts(), max_size=4), st.sampled_from([1, 40, 1000]))
def test_the_index_finds_what_splitting_every_text_would(texts, at_once):
    with patch.object(ngrams, "_AT_ONCE", at_once):
        found = NgramIndex(ITEMS).find(texts)
    for place, text in enumerate(texts):
        shared = {item: runs(text) & runs(code) for item, code in enumerate(ITEMS)}
        copies = found.get(place, [])
        scores = {item: len(own) / len(runs(ITEMS[item])) for item, own in shared.items() if own}
        assert {copy[0]: copy[2] for copy in copies} == scores
        for item, _, _, start, end in copies:
            words = tuple(text[start:end].split())
            assert {words[:NGRAM_WORDS], words[-NGRAM_WORDS:]} <= shared[item]


def test_a_benchmark_with_no_long_item_matches_nothing():
    assert NgramIndex(["too short"]).find([ITEMS[0], ""]) == {}
