import pytest

from cruxtune.core.config.split import SplitConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import write_jsonl
from cruxtune.core.types import Sample
from cruxtune.data_prep.splits import choose_heldout


@pytest.fixture
def heldout(tmp_path):
    def heldout(numbers, **settings):
        samples = (
            Sample(f"{n}_{x}", f"def f(x):\n    return x + {n}", str(x), str(x + n))
            for x in range(3)
            for n in numbers
        )
        write_jsonl(tmp_path / "kept.jsonl", (sample.to_row() for sample in samples))
        return {s.id for s in choose_heldout(tmp_path / "kept.jsonl", SplitConfig(**settings))}

    return heldout


def test_functions_are_held_out_with_all_their_pairs(heldout):
    ids = heldout(range(100), heldout_functions=7)
    functions = {name.partition("_")[0] for name in ids}
    assert (len(functions), len(ids)) == (7, 21)
    assert heldout(range(100), heldout_functions=7, seed=1) != ids


def test_removing_other_functions_does_not_move_the_choice(heldout):
    ids = heldout(range(100), heldout_functions=7)
    left = [n for n in reversed(range(100)) if n % 2 or f"{n}_0" in ids]
    assert heldout(left, heldout_functions=7) == ids


def test_most_of_a_small_set_is_left_for_training(heldout):
    assert len(heldout(range(20))) == 4 * 3
    assert len(heldout(range(2))) == 3
    with pytest.raises(InputError, match="1 distinct function"):
        heldout(range(1))
