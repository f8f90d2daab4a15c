"""How long training needs to stop, and how long its ranks may wait, worked out from its plan."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from cruxtune.core.errors import InputError
from cruxtune.train.planning.plan import Plan

log = logging.getLogger(__name__)

MARGIN = 2
"""A plan's times are rough, and a warning that comes early wastes nothing."""
LONGEST_WARNING = 65535
"""The most that `--signal` takes."""
SHORTEST_WAIT = 3600
"""For what a plan leaves out: encoding the data and loading the model."""


@dataclass(frozen=True)
class Timing:
    """All in seconds. The defaults are for a model that cannot be planned."""

    warning: int = 1800
    """Before the time limit: enough to end a step, evaluate and write a checkpoint."""
    collective_timeout: int = SHORTEST_WAIT
    total: float = 0


def time_training(plans: Sequence[Plan]) -> Timing:
    """What suits the slowest of `plans`."""
    stop = max(_longest_step(p) + p.evaluation_seconds + p.checkpoint_seconds for p in plans)
    minutes = ceil(MARGIN * stop / 60)
    return Timing(
        warning=min((minutes + 1) * 60, LONGEST_WARNING),
        collective_timeout=SHORTEST_WAIT + minutes * 60,
        total=max(plan.total_seconds for plan in plans),
    )


def _longest_step(plan: Plan) -> float:
    """The reward's first step waits for a checkpoint to be read, too."""
    first_of_reward = plan.checkpoint_seconds + plan.reward_step_seconds
    return max(plan.step_seconds, first_of_reward if plan.reward_steps else 0)


def check_time_limit(timing: Timing, limit: int, max_requeues: int) -> None:
    """Refuse a limit that would have training warned as soon as it starts, every time."""
    # SLURM may send the warning a minute early.
    usable = limit - timing.warning - 60
    if usable <= 0:
        raise InputError(
            f"Training may need {ceil(timing.warning / 60)} minutes to stop and save, which leaves "
            f"nothing of a time limit of {limit // 60} minutes. Raise cluster.time_limit."
        )
    if timing.total > usable * (max_requeues + 1):
        log.warning(
            "Training may take %d allocations, and gives up after %d. Raise cluster.time_limit or "
            "cluster.max_requeues, or submit it again then.",
            ceil(timing.total / usable),
            max_requeues + 1,
        )
