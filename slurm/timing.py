"""How long training needs to stop, and how long its ranks may wait, worked out from its plan."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from cruxtune.core.config.cluster import ClusterConfig, parse_time
from cruxtune.core.errors import InputError
from cruxtune.train.planning.plan import Plan

log = logging.getLogger(__name__)

MARGIN = 2
"""A plan's times are rough, and a warning that comes early wastes nothing."""
LONGEST_WARNING = 65535
"""The most that `--signal` takes."""
UNPLANNED_WARNING = 1800
SHORTEST_WAIT = 3600
"""For what a plan leaves out, such as loading the model."""


@dataclass(frozen=True)
class Timing:
    """All in seconds."""

    warning: int
    """How long before the time limit training is told to stop."""
    stop: float
    """How long it may then take."""
    evaluation: float
    collective_timeout: int
    total: float


def time_training(plans: Sequence[Plan], site: ClusterConfig) -> Timing:
    """What suits the slowest of `plans`. With none, it is a guess."""
    stop = max(map(_seconds_to_stop, plans), default=0)
    evaluation = max((plan.evaluation_seconds for plan in plans), default=0)
    chosen = parse_time(site.stop_warning or "")
    if chosen and chosen > LONGEST_WARNING:
        raise InputError(
            f"cluster.stop_warning is {site.stop_warning}, and SLURM warns at most "
            f"{LONGEST_WARNING // 60} minutes ahead. Lower it."
        )
    planned = min(_with_margin(stop) + 60, LONGEST_WARNING) if plans else UNPLANNED_WARNING
    return Timing(
        warning=chosen or planned,
        stop=stop,
        evaluation=evaluation,
        collective_timeout=SHORTEST_WAIT + _with_margin(stop + evaluation),
        total=max((plan.total_seconds for plan in plans), default=0),
    )


def _seconds_to_stop(plan: Plan) -> float:
    """An evaluation is cut short, but a checkpoint that is being written or read is waited for."""
    step = max(plan.step_seconds, plan.reward_step_seconds if plan.reward_steps else 0)
    return step + 2 * plan.checkpoint_write_seconds


def _with_margin(seconds: float) -> int:
    return ceil(MARGIN * seconds / 60) * 60


def check_warning(timing: Timing) -> None:
    if timing.warning < timing.stop:
        log.warning(
            "Training may need %d minutes to stop and save, and is warned %d minutes before its "
            "time limit. Raise cluster.stop_warning, or leave it out.",
            ceil(timing.stop / 60),
            timing.warning // 60,
        )


def check_time_limit(timing: Timing, limit: int, max_requeues: int) -> None:
    """Refuse a limit that would have training warned as soon as it starts, every time."""
    # SLURM may send the warning a minute early.
    usable = limit - timing.warning - 60
    if usable <= 0:
        raise InputError(
            f"Training is given {ceil(timing.warning / 60)} minutes to stop and save, which leaves "
            f"nothing of a time limit of {limit // 60} minutes. Raise cluster.time_limit, or lower "
            "cluster.stop_warning."
        )
    if timing.evaluation > usable:
        log.warning(
            "One evaluation may take %d minutes, and an allocation leaves %d. Raise "
            "cluster.time_limit, or set eval.mode=watch.",
            ceil(timing.evaluation / 60),
            usable // 60,
        )
    if timing.total > usable * (max_requeues + 1):
        log.warning(
            "Training may take %d allocations, and gives up after %d. Raise cluster.time_limit or "
            "cluster.max_requeues, or submit it again then.",
            ceil(timing.total / usable),
            max_requeues + 1,
        )
