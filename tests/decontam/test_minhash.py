from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.decontam import minhash
from cruxtune.decontam.fingerprints import fingerprints
from cruxtune.decontam.minhash import LikenessIndex


def brute_force(queries, sets, floor):
    queries, sets = list(map(set, queries)), list(map(set, sets))
    return {
        (i, j, likeness)
        for i, a in enumerate(queries)
        for j, b in enumerate(sets)
        if (shared := len(a & b)) and (likeness := shared / (len(a) + len(b) - shared)) >= floor
    }


@pytest.mark.parametrize("floor", [0.5, 0.7, 0.9])
def test_nearly_every_pair_just_above_the_floor_is_found_and_none_below(cruxeval, floor):
    rng = Random(0)
    sets = [fingerprints(sample.code)[-1].shingles for sample in cruxeval.samples[:600]]
    # Each query is a set with as many strangers added as leaves it at the floor.
    queries = [s + rng.sample(range(2**32), int(len(s) * (1 / floor - 1))) for s in sets]
    found = set(LikenessIndex(sets, floor).neighbours(queries))
    expected = brute_force(queries, sets, floor)
    assert found <= expected
    assert len(found) >= 0.99 * len(expected) > 500


@given(st.lists(st.sets(st.integers(0, 5), min_size=1).map(sorted), max_size=12))
def test_equal_sets_are_found_at_a_floor_of_one(sets):
    assert set(LikenessIndex(sets, 1.0).neighbours(sets)) == brute_force(sets, sets, 1.0)


def test_the_size_of_a_batch_changes_nothing(monkeypatch):
    sets = [Random(seed).sample(range(14), 9) for seed in range(60)]
    whole = list(LikenessIndex(sets, 0.5).neighbours(sets))
    monkeypatch.setattr(minhash, "_SETS_AT_ONCE", 7)
    monkeypatch.setattr(minhash, "_CANDIDATES_AT_ONCE", 100)
    assert list(LikenessIndex(sets, 0.5).neighbours(sets)) == whole
    assert len(whole) > 500
