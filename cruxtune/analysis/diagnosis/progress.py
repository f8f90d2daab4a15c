"""Find out whether a run's accuracy or loss improved between some step and its end."""

from dataclasses import dataclass

from cruxtune.analysis.diagnosis.limit import Basis, in_nats, in_percent, in_points
from cruxtune.analysis.diagnosis.record import Record
from cruxtune.analysis.plateau.pooling import gain_between, score_at
from cruxtune.analysis.plateau.verdict import find_plateau
from cruxtune.core.statistics import estimate_gap, estimate_ratio
from cruxtune.core.types import PredictionTask

MATERIAL = 0.05
"""A change of the loss by less than this share of it is taken for none."""

_LATE = 0.75
"""The end of a run begins with its last evaluation by this share of its steps."""
_STEADY = 0.15
"""A loss is also still falling if the end of the run brings this share of its whole fall."""


@dataclass(frozen=True)
class Progress:
    evidence: str
    basis: Basis
    points: float = 0.0


def evaluated_steps(record: Record) -> list[int]:
    """Those after step 0."""
    return [step for step in record.leading(record.unsolved[0])[1].steps if step]


def late_step(record: Record) -> int | None:
    """None if only step 0 is that early. With a reward, no earlier than where that begins."""
    early = [step for step in evaluated_steps(record) if step <= _LATE * record.last_step]
    if record.config.reward.steps:
        return max([*early, record.tuning_steps])
    return max(early, default=None)


def late_progress(record: Record) -> Progress | None:
    """What shows that the model was still improving when the run ended."""
    late, losses, last = late_step(record), record.heldout_losses, record.last_step
    found = None if late is None else _still_rising(record, late)
    if found or record.config.reward.steps:
        return found
    if late is None or not {0, late, last} <= losses.keys():
        return _training_loss_fall(record)
    whole = abs(losses[0].mean - losses[last].mean)
    return loss_fall(record, late, min(MATERIAL * losses[late].mean, _STEADY * whole))


def accuracy_gain(record: Record, start: int, tasks: list[PredictionTask]) -> Progress | None:
    """The largest gain since `start` whose interval lies above zero."""
    found = []
    for task in tasks:
        split, history = record.leading(task)
        if (
            start in history.steps
            and (gain := gain_between(history, start, history.steps[-1])).low > 0
        ):
            evidence = (
                f"On {task} prediction, {split} accuracy gained {in_points(gain)} between step "
                f"{start:,} and the end."
            )
            found.append(Progress(evidence, "accuracy", gain.value))
    return max(found, key=lambda one: one.points, default=None)


def loss_fall(record: Record, start: int, least: float) -> Progress | None:
    """A fall of the heldout loss since `start` by `least`, whose interval lies above zero."""
    before, after = record.heldout_losses[start], record.heldout_losses[record.last_step]
    fall = before.fall_to(after)
    if fall is None or fall.low <= 0 or fall.value < least:
        return None
    evidence = (
        f"{last_score(record)} The heldout loss fell from {before.mean:.3g} to {after.mean:.3g} "
        f"between step {start:,} and the end, by {in_nats(fall)}."
    )
    return Progress(evidence, "loss")


def last_score(record: Record) -> str:
    split, history = record.leading(task := record.unsolved[0])
    score = in_percent(score_at(history, history.steps[-1]))
    return f"On {task} prediction, {split} accuracy ends at {score}."


def _still_rising(record: Record, late: int) -> Progress | None:
    """The fitted curve sees a wobble for what it is, and a slow rise that two checkpoints miss."""
    plateaus = {t: find_plateau(record.leading(t)[1], record.margin) for t in record.unsolved}
    moving = [task for task, plateau in plateaus.items() if plateau.verdict != "plateau"]
    if found := accuracy_gain(record, late, moving):
        return found
    # The fit would smooth over the flat end of a run whose rate has long been low.
    if record.config.train.schedule not in ("constant", "wsd") or record.config.reward.steps:
        return None
    for task, plateau in plateaus.items():
        if plateau.verdict == "rising":
            about = f"On {task} prediction, {record.leading(task)[0]} accuracy is still rising."
            return Progress(f"{about} {plateau.reason}", "accuracy")
    return None


def _training_loss_fall(record: Record) -> Progress | None:
    """For a run that has too few heldout losses. A curriculum would change what this one means."""
    last = record.last_step
    stretches = [record.training_losses(a * last, b * last) for a, b in ((0.5, _LATE), (_LATE, 1))]
    before, after = (estimate_ratio(losses, [1] * len(losses)) for losses in stretches)
    if before is None or after is None or record.config.train.curriculum:
        return None
    fall = estimate_gap(before, after)
    if fall.low <= 0 or fall.value < MATERIAL * before.value:
        return None
    evidence = (
        f"{last_score(record)} The training loss fell from {before.value:.3g} in the third quarter "
        f"of the run to {after.value:.3g} in the last, by {in_nats(fall)}."
    )
    return Progress(evidence, "loss")
