import math

from cruxtune.train.checkpoint.room import RankMemory, lack_of_memory

GIB = 2**30


def ranks(*nodes, free=100, granted=math.inf):
    """Each wants 20 GiB and uses 5."""
    return [RankMemory(node, 20 * GIB, 5 * GIB, free * GIB, granted * GIB) for node in nodes]


def test_the_copies_of_a_nodes_ranks_may_together_take_half_of_its_free_memory():
    assert lack_of_memory(ranks("a", "a", "b", "b")) is None
    reason = lack_of_memory(ranks("a", "b", "b", "b"))
    assert "needs 120 GiB of free host memory on b, which has 100 GiB" in reason


def test_what_all_ranks_use_comes_off_the_jobs_grant():
    assert lack_of_memory(ranks("a", "a", granted=90)) is None
    assert "which has 79 GiB" in lack_of_memory(ranks("a", "a", granted=89))
