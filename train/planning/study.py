"""Add up the plans of a study's runs."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cruxtune.core.config.grid import Point

if TYPE_CHECKING:
    from cruxtune.train.planning.plan import Plan


@dataclass(frozen=True)
class StudyPlan:
    runs: dict[str, "Plan"]
    """By their values in the grid, such as `arm=weak,seed=0`."""
    runs_at_once: int
    """Under `submit`. `cruxtune study` does one at a time."""
    gpu_hours: float
    """Data or a teacher that several runs share is counted once."""
    total_seconds: float
    """The sum over the runs."""
    elapsed_seconds: float
    """From the start of the first run's training to the end of the last, with no queue."""
    training_share: float
    disk_gib: float
    """At the peak: what each run leaves behind, and what more those in training need."""

    fits: bool
    problems: tuple[str, ...]
    warnings: tuple[str, ...]
    advice: tuple[str, ...]
    assumptions: tuple[str, ...]


def add_up(points: Sequence[Point], plans: Sequence["Plan"]) -> StudyPlan:
    runs = dict(zip(map(_name, points), plans, strict=True))
    cluster = points[0].config.cluster
    watched = any(point.config.eval.mode == "watch" for point in points)
    at_once = max(min(cluster.runs_within(cluster.nodes + watched), len(plans)), 1)
    writing = {
        str(point.config.data.essentials()): plan.recipe_gpu_hours
        for point, plan in zip(points, plans, strict=True)
    }
    teaching = {
        _teacher_stage(point): plan.teacher_gpu_hours
        for point, plan in zip(points, plans, strict=True)
    }
    own_hours = sum(p.gpu_hours - p.recipe_gpu_hours - p.teacher_gpu_hours for p in plans)
    total = sum(plan.total_seconds for plan in plans)
    return StudyPlan(
        runs=runs,
        runs_at_once=at_once,
        gpu_hours=own_hours + sum(writing.values()) + sum(teaching.values()),
        total_seconds=total,
        elapsed_seconds=_elapsed([plan.total_seconds for plan in plans], at_once),
        training_share=sum(plan.training_share * plan.total_seconds for plan in plans) / total,
        disk_gib=study_disk_gib(plans, at_once),
        fits=all(plan.fits for plan in plans),
        problems=_merged(runs, lambda plan: plan.problems),
        warnings=_merged(runs, lambda plan: plan.warnings),
        advice=_merged(runs, lambda plan: plan.advice),
        assumptions=_merged(runs, lambda plan: plan.assumptions),
    )


def study_disk_gib(plans: Sequence["Plan"], at_once: int) -> float:
    """A run's checkpoints can wait for `watch` long after its training has ended."""
    more = [plan.disk_gib - plan.final_disk_gib for plan in plans]
    watched = any(plan.watch_evaluation_seconds for plan in plans)
    in_training = more if watched else heapq.nlargest(at_once, more)
    return sum(plan.final_disk_gib for plan in plans) + sum(in_training)


def _teacher_stage(point: Point) -> str:
    """The same for runs that share their teacher's replies."""
    sections = ("data.", "decontam.", "split.", "teacher.", "train.formats")
    return str([item for item in point.config.essentials().items() if item[0].startswith(sections)])


def _name(point: Point) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(point.values.items()))


def _elapsed(durations: Sequence[float], at_once: int) -> float:
    """Each run starts as soon as one before it has ended."""
    ends = [0.0] * at_once
    for seconds in durations:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


def _merged(runs: dict[str, "Plan"], part: Callable[["Plan"], Sequence[str]]) -> tuple[str, ...]:
    """Each sentence once, after the runs that it is about unless that is all of them."""
    about: dict[str, list[str]] = {}
    for name, plan in runs.items():
        for sentence in part(plan):
            about.setdefault(sentence, []).append(name)

    def opening(names: Sequence[str]) -> str:
        others = f" and {len(names) - 1} more" if len(names) > 1 else ""
        return "" if len(names) == len(runs) else f"{names[0]}{others}: "

    return tuple(opening(names) + sentence for sentence, names in about.items())
