import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.benchmark import Benchmark, subset
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.types import STAND_IN, Sample
from cruxtune.eval_hooks.training.items import choose_items

SAMPLES = tuple(
    Sample(f"{n}-{x}", f"def f(x):\n    return x + {n}", str(x), str(x + n))
    for n in range(10)
    for x in range(1 + n % 4)
)


@given(st.integers(0, 30), st.integers(0, 99), st.permutations(SAMPLES))
def test_a_subset_is_nested_spread_over_functions_and_blind_to_order(count, seed, shuffled):
    chosen = subset(SAMPLES, count, seed)
    assert len(chosen) == min(count, len(SAMPLES))
    assert list(chosen) == [sample for sample in SAMPLES if sample in chosen]
    assert set(chosen) <= set(subset(SAMPLES, count + 1, seed))
    assert len({sample.code for sample in chosen}) == min(count, 10)
    assert set(subset(shuffled, count, seed)) == set(chosen)


def test_the_seed_picks_the_subset():
    assert len({subset(SAMPLES, 5, seed) for seed in range(4)}) == 4


@pytest.mark.parametrize(
    ("name", "count", "leaked", "label"),
    [
        ("bench", None, False, "bench"),
        ("bench", 999, False, "bench"),
        ("bench", 5, False, "bench (subset: 5 of 23)"),
        ("bench", None, True, "bench (leak run)"),
        (STAND_IN, 5, True, "stand-in (subset: 5 of 23; leak run)"),
    ],
)
def test_the_label_says_what_is_unusual_about_the_test_split(name, count, leaked, label):
    config = EvalConfig(test_items=count)
    items = choose_items((), (), Benchmark(name, SAMPLES), config, leaked=leaked)
    assert str(items.labels["test"]) == label


def test_a_split_with_no_items_is_left_out():
    items = choose_items(SAMPLES, SAMPLES, None, EvalConfig(train_items=0))
    assert items.splits == {"heldout": SAMPLES}
