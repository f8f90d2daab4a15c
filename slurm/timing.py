"""How long training needs to stop, and how long its ranks may wait, worked out from its plan."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from cruxtune.core.config.cluster import ClusterConfig, parse_time
from cruxtune.core.errors import InputError
from cruxtune.train.planning.allocation import (
    LONGEST_WARNING,
    count_restarts,
    seconds_before_warning,
    seconds_to_stop,
    warning_seconds,
    with_margin,
)
from cruxtune.train.planning.plan import Plan

log = logging.getLogger(__name__)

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
    restore: float
    """How long a requeued job takes to load the model and its checkpoint."""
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
    return Timing(
        warning=warning_seconds(stop, site) if plans else chosen or UNPLANNED_WARNING,
        stop=stop,
        restore=max((plan.restore_seconds for plan in plans), default=0),
        evaluation=evaluation,
        collective_timeout=SHORTEST_WAIT + with_margin(stop + evaluation),
        total=max((plan.total_seconds for plan in plans), default=0),
    )


def _seconds_to_stop(plan: Plan) -> float:
    step = max(plan.step_seconds, plan.reward_step_seconds if plan.reward_steps else 0)
    return seconds_to_stop(step, plan.checkpoint_write_seconds)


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
    usable = seconds_before_warning(limit, timing.warning)
    if usable <= 0:
        raise InputError(
            f"Training is given {ceil(timing.warning / 60)} minutes to stop and save, which leaves "
            f"nothing of a time limit of {limit // 60} minutes. Raise cluster.time_limit, or lower "
            "cluster.stop_warning."
        )
    if (restarts := count_restarts(timing.total, usable, timing.restore)) is None:
        raise InputError(
            f"A requeued job may take {ceil(timing.restore / 60)} minutes to restore its "
            f"checkpoint, and would be told to stop after {usable // 60:.0f}, so it would never "
            "train. Raise cluster.time_limit, or lower cluster.stop_warning."
        )
    if timing.evaluation > usable:
        log.warning(
            "One evaluation may take %d minutes, and an allocation leaves %d. Raise "
            "cluster.time_limit, or set eval.mode=watch.",
            ceil(timing.evaluation / 60),
            usable // 60,
        )
    if restarts > max_requeues:
        log.warning(
            "Training may take %d allocations, and gives up after %d. Raise cluster.time_limit or "
            "cluster.max_requeues, or submit it again then.",
            restarts + 1,
            max_requeues + 1,
        )
