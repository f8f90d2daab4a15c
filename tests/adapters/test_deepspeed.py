"""The installed DeepSpeed still has the private names that its adapter uses, on two CPU ranks."""

import pytest

from cruxtune.core.files import read_json
from tests.torchrun import on_two_ranks


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What rank 0 of `zero_rank.py` saw. DeepSpeed's global state stays out of this process."""
    out = tmp_path_factory.mktemp("zero")
    on_two_ranks("tests.adapters.zero_rank", out)
    return read_json(out / "rank-0.json")


def test_the_shared_memory_op_is_not_built(seen):
    assert seen["shared_memory_op"] == {"known": True, "built": False}


@pytest.mark.parametrize("stage", ["stage 1", "stage 2", "stage 3"])
def test_moments_set_on_the_master_partitions_reach_a_parameter_of_the_second_group(seen, stage):
    assert seen[stage]["finds_adam"]
    assert seen[stage]["moment"] == [[7] * 3] * 3


def test_only_zero3_shards_a_parameter(seen):
    assert [seen[f"stage {stage}"]["sharded"] for stage in (1, 2, 3)] == [False, False, True]


def test_a_sharded_parameter_of_nine_elements_leaves_each_rank_five(seen):
    assert seen["stage 2"]["numel"] == [9, 9, 9]
    assert seen["stage 3"]["numel"] == [0, 9, 5]
    assert seen["shard_numel"] == 5


def test_resetting_the_prefetch_frees_the_weights_and_forgets_the_trace(seen):
    assert (seen["held"], seen["traced"]) == ([9, 0], [True, False])


def test_a_new_forward_pass_records_the_trace_anew(seen):
    assert seen["recording"]


def test_nothing_is_all_gathered_without_zeros_hooks(seen):
    assert seen["unhooked"] == 0


def test_the_module_stack_is_emptied(seen):
    before, after = seen["stacked"]
    assert before > after == 0
