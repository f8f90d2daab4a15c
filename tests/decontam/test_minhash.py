from random import Random

import pytest
from datasketch import MinHash
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.decontam import minhash
from cruxtune.decontam.fingerprints import fingerprints
from cruxtune.decontam.minhash import SimilarityIndex


def brute_force(queries, sets, floor):
    queries, sets = list(map(set, queries)), list(map(set, sets))
    return {
        (i, j, similarity)
        for i, a in enumerate(queries)
        for j, b in enumerate(sets)
        if (shared := len(a & b)) and (similarity := shared / (len(a) + len(b) - shared)) >= floor
    }


@pytest.mark.parametrize("floor", [0.5, 0.7, 0.9])
def test_nearly_every_pair_just_above_the_floor_is_found_and_none_below(cruxeval, floor):
    rng = Random(0)
    sets = [each[-1].shingles for each in fingerprints([s.code for s in cruxeval.samples[:600]])]
    # Each query is a set with as many strangers added as leaves it at the floor.
    queries = [s + rng.sample(range(2**32), int(len(s) * (1 / floor - 1))) for s in sets]
    found = set(SimilarityIndex(sets, floor).neighbours(queries))
    expected = brute_force(queries, sets, floor)
    assert found <= expected
    assert len(found) >= 0.99 * len(expected) > 500


@given(st.lists(st.sets(st.integers(0, 5), min_size=1).map(sorted), max_size=12))
def test_equal_sets_are_found_at_a_floor_of_one(sets):
    assert set(SimilarityIndex(sets, 1.0).neighbours(sets)) == brute_force(sets, sets, 1.0)


@given(st.lists(st.lists(st.integers(0, 2**32 - 1), min_size=1), min_size=1, max_size=5))
def test_signatures_are_those_of_datasketch(sets):
    sketches = MinHash.bulk(sets, num_perm=minhash.PERMUTATIONS, hashfunc=int)
    assert minhash.sign(sets).tolist() == [sketch.hashvalues.tolist() for sketch in sketches]


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        (
            "out = ''\n for w in a.split(';'):\n  out = out + w.zfill(7) + '|'\n return out[1:]",
            "if not a:\n  return ''\n try:\n  parts = [w.zfill(7) + '|' for w in a.split(';')]\n"
            " except AttributeError:\n  return None\n return ''.join(parts)[1:]",
            True,
        ),
        ("return [w.zfill(7) for w in a if w]", "return [w.center(8) for w in a if w]", False),
        ("return a[:b]", "return a[b:]", False),
        ("return a + b", "return b + str(a)", False),
    ],
)
def test_similarity_follows_what_is_done_more_than_the_frame_around_it(first, second, alike):
    found = fingerprints([f"def f(a, b):\n {body}" for body in (first, second)])
    assert bool(brute_force([found[0][0].shingles], [found[1][0].shingles], 0.7)) == alike


def test_the_size_of_a_batch_changes_nothing(monkeypatch):
    sets = [Random(seed).sample(range(14), 9) for seed in range(60)]
    whole = list(SimilarityIndex(sets, 0.5).neighbours(sets))
    monkeypatch.setattr(minhash, "_SETS_AT_ONCE", 7)
    monkeypatch.setattr(minhash, "_CANDIDATES_AT_ONCE", 100)
    assert list(SimilarityIndex(sets, 0.5).neighbours(sets)) == whole
    assert len(whole) > 500
