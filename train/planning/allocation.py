"""How much of an allocation is left for work, once the warning to stop is taken off its end."""

from math import ceil

from cruxtune.core.config.cluster import ClusterConfig, parse_time

MARGIN = 2
"""A plan's times are rough, so the warning allows for this many times as long."""
LONGEST_WARNING = 65535
"""The most that SLURM's `--signal` takes."""
EARLY_SIGNAL = 60
"""SLURM may send the warning this much too soon."""


def seconds_to_stop(step: float, checkpoint_write: float) -> float:
    """An evaluation is cut short, but a checkpoint that is being written or read is waited for."""
    return step + 2 * checkpoint_write


def with_margin(seconds: float) -> int:
    return ceil(MARGIN * seconds / 60) * 60


def warning_seconds(stop: float, site: ClusterConfig) -> int:
    """How long before the time limit training is told to stop, if stopping takes `stop`."""
    return parse_time(site.stop_warning or "") or min(with_margin(stop) + 60, LONGEST_WARNING)


def seconds_before_warning(limit: float, warning: float) -> float:
    return limit - warning - EARLY_SIGNAL


def count_restarts(work: float, allocation: float, restore: float) -> int | None:
    """All in seconds. None if restoring would take all of each allocation after the first."""
    if work <= allocation:
        return 0
    return ceil((work - allocation) / (allocation - restore)) if allocation > restore else None
