import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.config.train import TrainConfig
from cruxtune.train.data.schedule import BatchSchedule, rate_factor

groups = st.lists(st.integers(0, 6), min_size=1, max_size=20).map(np.array)


def stream(schedule, steps):
    return np.concatenate([schedule.batch(step) for step in range(steps)]).tolist()


@given(groups, st.integers(1, 50))
def test_every_batch_is_full_and_every_epoch_has_each_example_once(groups, batch_size):
    size = len(groups)
    examples = stream(BatchSchedule(groups, batch_size, seed=0), size)
    assert len(examples) == size * batch_size
    for first in range(0, len(examples), size):
        assert sorted(examples[first : first + size]) == list(range(size))


@given(groups)
def test_examples_of_one_group_follow_one_another(groups):
    order = groups[BatchSchedule(groups, len(groups), seed=1).batch(0)]
    assert np.count_nonzero(np.diff(order)) == len(set(groups)) - 1


@given(groups, st.integers(1, 9), st.integers(1, 9))
def test_seen_examples_are_those_of_the_first_batches(groups, batch_size, steps):
    schedule = BatchSchedule(groups, batch_size, seed=2)
    assert sorted(schedule.seen_by(steps)) == sorted(set(stream(schedule, steps)))


def test_a_batch_is_the_same_without_the_batches_before_it():
    groups = np.arange(30) // 3
    assert (
        BatchSchedule(groups, 7, 0).batch(9).tolist()
        == stream(BatchSchedule(groups, 7, 0), 10)[-7:]
    )


def test_each_seed_and_each_epoch_has_its_own_order():
    orders = {
        tuple(BatchSchedule(np.arange(30), 30, seed).batch(epoch))
        for seed in range(3)
        for epoch in range(3)
    }
    assert len(orders) == 9


@pytest.mark.parametrize(
    ("schedule", "after_warmup"),
    [
        ("constant", [1, 1, 1]),
        ("linear", [1, 2 / 3, 1 / 3]),
        ("cosine", [1, 0.75, 0.25]),
        ("wsd", [1, 1, 2 / 3]),
    ],
)
def test_the_rate_rises_then_follows_its_schedule(schedule, after_warmup):
    train = TrainConfig(max_steps=5, warmup_steps=2, schedule=schedule)
    assert [rate_factor(train, step) for step in range(5)] == pytest.approx([0.5, 1, *after_warmup])


@given(groups, st.floats(0, 1))
def test_a_curriculum_keeps_each_example_once_and_each_group_together(groups, strength):
    schedule = BatchSchedule(groups, len(groups), 0, difficulties=groups % 3, curriculum=strength)
    order = schedule.batch(0)
    assert sorted(order) == list(range(len(groups)))
    assert np.count_nonzero(np.diff(groups[order])) == len(set(groups)) - 1


def test_a_curriculum_goes_from_easy_to_hard_in_the_first_epoch_alone():
    groups = np.arange(3000)
    levels = groups % 3

    def epochs(strength):
        schedule = BatchSchedule(groups, 3000, 0, difficulties=levels, curriculum=strength)
        return levels[schedule.batch(0)], schedule.batch(1).tolist()

    strict, second = epochs(1)
    assert strict.tolist() == sorted(levels)
    assert second == BatchSchedule(groups, 3000, 0).batch(1).tolist()
    thirds = epochs(0.5)[0].reshape(3, -1)
    assert thirds[0].mean() < thirds[1].mean() < thirds[2].mean()
    assert set(thirds[1]) == {0, 1, 2}
