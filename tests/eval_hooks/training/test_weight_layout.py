"""Which layout the weights get, by the free memory and the shape of the nodes."""

import pytest

from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.errors import InputError
from cruxtune.eval_hooks.training.weight_layout import Weights, ranks_per_copy

WEIGHTS = Weights(total=64, splittable=64, key_value_heads=8)
UNSPLITTABLE = Weights(total=64, splittable=0, key_value_heads=8)


@pytest.mark.parametrize(
    ("weights", "free", "nodes", "expected"),
    [
        (WEIGHTS, 80, [8, 8], 1),
        (WEIGHTS, 79, [8, 8], 2),
        (WEIGHTS, 40, [8, 8], 4),  # Half a copy would fit, but leave the KV cache little.
        (WEIGHTS, 40, [2, 2], 2),
        (WEIGHTS, 10, [8], 8),
        (WEIGHTS, 9, [16], None),  # There are no more heads to share out.
        (WEIGHTS, 40, [1, 1, 1, 1], None),
        (WEIGHTS, 40, [8, 6], 2),
        (WEIGHTS, 48, [3], 3),  # With 3, 3 and 2 heads.
        (UNSPLITTABLE, 79, [8], None),
    ],
)
def test_the_fewest_ranks_of_a_node_that_have_room_share_a_copy(weights, free, nodes, expected):
    assert ranks_per_copy(EvalConfig(), weights, free, nodes) == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({"gather": True}, 1), ({"gather": False}, None), ({"tensor_parallel": 2}, 2)],
)
def test_a_setting_forces_the_layout(settings, expected):
    for free in (1, 40, 1000):
        assert ranks_per_copy(EvalConfig(**settings), WEIGHTS, free, [1, 1]) == expected


@pytest.mark.parametrize(
    ("weights", "wanted", "complaint"),
    [(WEIGHTS, 3, "does not divide"), (WEIGHTS, 16, "only 8"), (UNSPLITTABLE, 2, "cannot be")],
)
def test_a_split_that_cannot_be_made_is_refused(weights, wanted, complaint):
    with pytest.raises(InputError, match=f"eval.tensor_parallel is {wanted}, but .*{complaint}"):
        ranks_per_copy(EvalConfig(tensor_parallel=wanted), weights, 40, [8, 8])


def test_two_layouts_cannot_be_forced_at_once():
    with pytest.raises((InputError, ValueError), match="each force a layout"):
        EvalConfig(tensor_parallel=2, gather=False)
