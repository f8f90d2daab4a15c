"""Which checkpoints a run writes, and how much disk they take.

At worst, every evaluation finds a new best step and has it saved.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from cruxtune.train.data.schedule import decay_start
from cruxtune.train.planning.workload import Workload


@dataclass(frozen=True)
class Save:
    step: int
    full: bool
    """Whether it holds the optimiser's state, and so can be resumed from."""
    written: int
    """Its bytes."""
    at_rest: int
    """Its bytes once it is kept only as the best, for `watch` or as the reward's starting point."""


@dataclass(frozen=True)
class Disk:
    """In bytes."""

    peak: int
    waiting: int
    """Of the peak, what `watch` has yet to evaluate if it does not start until training ends."""
    final: int


def planned_saves(work: Workload) -> list[Save]:
    config = work.config
    train, last, whole = config.train, config.last_step, work.checkpoint_bytes
    scheduled = {*range(0, last, train.checkpoint_every), train.max_steps, last}
    scheduled.add(decay_start(train) or last)
    is_saved = config.eval.mode == "watch" or config.eval.has_best_step
    steps = sorted((scheduled | {*(config.evaluation_steps if is_saved else ())}) - {0})
    if not train.weights_only_checkpoints:
        return [Save(step, True, whole, whole) for step in steps]
    # A full checkpoint that loses its optimiser's state keeps its weights in fp32.
    alone = (4 if train.lora_rank else work.width) * work.trained
    return [
        Save(step, True, whole, 4 * work.trained)
        if step in scheduled
        else Save(step, False, alone, alone)
        for step in steps
    ]


def estimate_disk(work: Workload, saves: Sequence[Save]) -> Disk:
    """The peak comes while the last checkpoint is written, beside all those that are kept."""
    keep, watched = work.config.train.keep_checkpoints, work.config.eval.mode == "watch"
    # Until the next full checkpoint, a restart could fall back on the best before it.
    bests = 1 if all(save.full for save in saves) else 2
    # So could a longer run on the best before the decay of `wsd`, or before the reward.
    earlier_bests = (work.config.train.schedule == "wsd") + bool(work.config.reward.steps)
    usual = _on_disk(work, saves, newest=keep + 1, evaluated=bests + earlier_bests)
    peak = _on_disk(work, saves, newest=keep + 1, evaluated=None) if watched else usual
    return Disk(peak, peak - usual, _on_disk(work, saves, newest=keep, evaluated=1 + earlier_bests))


def _on_disk(work: Workload, saves: Sequence[Save], *, newest: int, evaluated: int | None) -> int:
    """The `newest` full checkpoints, and of the others that are evaluated, so many or all."""
    config = work.config
    kept = [save for save in saves if save.full][-newest:]
    decay = decay_start(config.train)
    kept += [save for save in saves if save.step == decay and save not in kept]
    older = {save.step: save.at_rest for save in saves}
    for save in kept:
        del older[save.step]
    before_reward = older.pop(config.train.max_steps, 0) if config.reward.steps else 0
    is_spared = evaluated is None or config.eval.has_best_step
    spared = [older[step] for step in config.evaluation_steps if is_spared and step in older]
    largest = sorted(spared, reverse=True)[:evaluated]
    return sum(save.written for save in kept) + before_reward + sum(largest)
