"""The limits that show in the course of a run: too few steps, and a learning rate that is off."""

from collections.abc import Iterator
from statistics import fmean

from cruxtune.analysis.diagnosis import data_remedies, progress, remedies
from cruxtune.analysis.diagnosis.limit import Limit, in_nats
from cruxtune.analysis.diagnosis.progress import MATERIAL, Progress
from cruxtune.analysis.diagnosis.record import Record

_HIGH_RATE = 0.75
"""As a share of the peak."""
_RISE = 0.25
"""A loss has turned if it ends higher than its lowest by this share."""
_STEPS_TO_MOVE = 50
"""Fewer may leave the loss as it was at any learning rate."""


def training_limits(record: Record) -> Iterator[Limit]:
    if not record.unsolved:
        return
    yield from _turned_loss(record)
    if not record.is_over or record.stopped_early:
        return
    yield from _still_loss(record)
    if found := progress.late_progress(record):
        yield _cut_short(record, found)
    elif not record.config.reward.steps:
        yield from _flattened(record)


def _cut_short(record: Record, found: Progress) -> Limit:
    warmup, steps = record.config.train.warmup_steps, record.last_step
    if 2 * warmup <= steps or record.config.reward.steps:
        remedy = remedies.more_steps(record)
        return Limit("too_few_steps", found.evidence, remedy, found.basis, found.points)
    evidence = f"The warm-up takes {warmup:,} steps, and the run has {steps:,}. {found.evidence}"
    return Limit("schedule", evidence, remedies.shorter_warmup(record), found.basis, found.points)


def _flattened(record: Record) -> Iterator[Limit]:
    """A curve that was flat while the rate was still high is not the schedule's doing."""
    rates, schedule = record.logged("train", "learning_rate"), record.config.train.schedule
    late, steps = progress.late_step(record), progress.evaluated_steps(record)
    if schedule == "constant" or late is None or not rates:
        return
    peak = max(rates.values())
    high_until = max(step for step, rate in rates.items() if rate >= _HIGH_RATE * peak)
    start = max((step for step in steps if step <= high_until), default=steps[0])
    if start >= late:
        return
    share = 100 * rates[min(rates, key=lambda step: abs(step - late))] / peak
    stall = (
        f"Little was gained after step {late:,}, by when the {schedule} schedule had lowered the "
        f"learning rate to {share:.0f}% of its peak."
    )
    remedy, losses = remedies.constant_rate(record), record.heldout_losses
    found = progress.accuracy_gain(record, start, record.unsolved)
    if found and found.points > record.margin:
        yield Limit("schedule", f"{found.evidence} {stall}", remedy, "accuracy", found.points)
    elif {start, record.last_step} <= losses.keys() and (
        found := progress.loss_fall(record, start, MATERIAL * losses[start].mean)
    ):
        yield Limit("schedule", f"{found.evidence} {stall}", remedy, "hint")


def _turned_loss(record: Record) -> Iterator[Limit]:
    """The training loss tells whether the model came to fit its data too well, or fell apart."""
    if not (losses := record.heldout_losses):
        return
    best, last = min(losses, key=lambda step: losses[step].mean), max(losses)
    rise = losses[last].fall_to(losses[best])
    if rise is None or rise.low <= 0 or rise.value < _RISE * losses[best].mean:
        return
    reach = (last - best) / 4
    early = record.training_losses(best - min(reach, best / 4), best)
    early = early or record.training_losses(best, last)[:1]
    if not (early and (late := record.training_losses(last - reach, last))):
        return
    then, now = fmean(early), fmean(late)
    evidence = (
        f"The heldout loss rose from {losses[best].mean:.3g} at step {best:,} to "
        f"{losses[last].mean:.3g} at step {last:,}, by {in_nats(rise)}, and the training loss went "
        f"from {then:.3g} to {now:.3g}."
    )
    if now - then > rise.value / 2:
        yield Limit("schedule", evidence, remedies.scaled_rate(record, 0.1), "distortion", 100)
    elif now < then and max(record.epochs.values(), default=0) > 1:
        remedy = data_remedies.less_repetition(
            record, max(record.epochs, key=record.epochs.__getitem__)
        )
        yield Limit("memorisation", evidence, remedy, "loss")


def _still_loss(record: Record) -> Iterator[Limit]:
    """A heldout loss may also end where it began because it fell and then turned."""
    losses, last = record.heldout_losses, record.last_step
    if last < _STEPS_TO_MOVE or not {0, last} <= losses.keys():
        return
    fall = losses[0].fall_to(losses[last])
    if fall is None or fall.low <= 0 or fall.high >= MATERIAL * losses[0].mean:
        return
    early, late = record.training_losses(0, last / 4), record.training_losses(3 * last / 4, last)
    has_fitted = bool(early and late) and fmean(late) < (1 - 2 * MATERIAL) * fmean(early)
    has_turned = any(loss.mean < losses[last].mean - fall.value for loss in losses.values())
    if not (has_fitted or has_turned or progress.accuracy_gain(record, 0, record.tasks)):
        evidence = (
            f"{progress.last_score(record)} In {last:,} steps the heldout loss fell from "
            f"{losses[0].mean:.3g} by only {in_nats(fall)}."
        )
        yield Limit("schedule", evidence, remedies.scaled_rate(record, 10), "distortion", 100)
