"""What a run will take in memory, disk and time, worked out before any weights are loaded."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

from cruxtune.core.config.grid import load_grid
from cruxtune.core.config.load import find_profile
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.token_budget import with_steps
from cruxtune.train.distributed.devices import uses_bf16
from cruxtune.train.distributed.launch import check_devices
from cruxtune.train.planning.architecture import find_architecture
from cruxtune.train.planning.assumptions import assumptions, warnings
from cruxtune.train.planning.budget import estimate_budget
from cruxtune.train.planning.epochs import count_epochs, training_samples
from cruxtune.train.planning.hardware import GIB, Hardware, described_hardware, present_hardware
from cruxtune.train.planning.inference_jobs import (
    InferenceJob,
    plan_recipe,
    plan_teacher,
    plan_watch,
)
from cruxtune.train.planning.memory_advice import is_hopeless, remedies, shortfalls
from cruxtune.train.planning.mixture import replay_tokens, source_epochs
from cruxtune.train.planning.saving import estimate_disk
from cruxtune.train.planning.study import StudyPlan, add_up
from cruxtune.train.planning.time_advice import savings
from cruxtune.train.planning.workload import Workload, count_benchmark_items

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """docs/planning.md explains each field. On a CPU, read "per rank" for "per GPU"."""

    model: str
    hardware: str
    parameters: int
    trainable_parameters: int

    model_state_gib_per_gpu: float
    runtime_gib_per_gpu: float
    activation_gib_per_gpu: float
    evaluation_gib_per_gpu: float
    total_gib_per_gpu: float
    host_gib_per_node: float
    background_host_gib_per_node: float
    checkpoint_gib: float
    disk_gib: float
    final_disk_gib: float

    steps: int
    reward_steps: int
    evaluations: int
    checkpoints: int
    epochs: float | None
    step_seconds: float
    reward_step_seconds: float
    rollout_seconds: float
    evaluation_seconds: float
    checkpoint_seconds: float
    checkpoint_write_seconds: float
    restore_seconds: float
    start_up_seconds: float
    total_seconds: float
    training_share: float

    watch_evaluation_seconds: float
    watch_gpu_hours: float
    recipe_seconds: float
    recipe_gpu_hours: float
    teacher_seconds: float
    teacher_gpu_hours: float
    gpu_hours: float

    fits: bool
    problems: tuple[str, ...]
    warnings: tuple[str, ...]
    advice: tuple[str, ...]
    assumptions: tuple[str, ...]


@overload
def plan(config: Config) -> Plan: ...
@overload
def plan(
    config: str | Path | Config, *, overrides: Iterable[str] = (), cluster: str | Path | None = None
) -> Plan | StudyPlan: ...
def plan(
    config: str | Path | Config, *, overrides: Iterable[str] = (), cluster: str | Path | None = None
) -> Plan | StudyPlan:
    """Plan a preset or a YAML file on the hardware that its `cluster` section describes.

    A config with a `grid` gets a `StudyPlan`. `cluster` is the site's profile, as for `submit`, and
    by default CRUXTUNE_CLUSTER.
    """
    if isinstance(config, Config):
        if list(overrides) or cluster:
            raise InputError("`overrides` and `cluster` go with a preset or a file, not a Config.")
        return _plan_run(config)
    profile = find_profile(cluster)
    points = load_grid(config, overrides, profile=profile)
    plans = [_plan_run(point.config) for point in points]
    if profile:
        source = f"The cluster's profile is {profile}."
        plans = [replace(found, assumptions=(source, *found.assumptions)) for found in plans]
    return add_up(points, plans) if points[0].values else plans[0]


def _plan_run(config: Config) -> Plan:
    work = _workload(config, described_hardware(config.cluster))
    config, budget = work.config, estimate_budget(work)
    disk = estimate_disk(work, budget.saves)
    memory, duration, checkpoints = budget.memory, budget.duration, len(budget.saves)
    samples, recipe = training_samples(config), plan_recipe(work)
    writer = recipe or InferenceJob()
    teacher = plan_teacher(work) or InferenceJob()

    problems = shortfalls(work)
    advice = remedies(work) if problems else []
    for job in (budget.watch, writer, teacher):
        if job.problem:
            problems.append(job.problem)
            advice += job.remedies
    return Plan(
        model=config.model.title,
        hardware=str(work.hardware),
        parameters=work.model.parameters,
        trainable_parameters=work.trained,
        model_state_gib_per_gpu=memory.states / GIB,
        runtime_gib_per_gpu=memory.runtime / GIB,
        activation_gib_per_gpu=memory.activations / GIB,
        evaluation_gib_per_gpu=memory.generation.peak_bytes / GIB,
        total_gib_per_gpu=memory.total / GIB,
        host_gib_per_node=memory.host / GIB,
        background_host_gib_per_node=memory.background_host / GIB,
        checkpoint_gib=work.checkpoint_bytes / GIB,
        disk_gib=disk.peak / GIB,
        final_disk_gib=disk.final / GIB,
        steps=config.train.max_steps,
        reward_steps=config.reward.steps,
        evaluations=len(config.evaluation_steps),
        checkpoints=checkpoints,
        epochs=count_epochs(config, samples) if samples else _most_epochs(config),
        step_seconds=duration.step,
        reward_step_seconds=duration.reward_step,
        rollout_seconds=duration.rollout,
        evaluation_seconds=duration.evaluation,
        checkpoint_seconds=duration.saving / checkpoints,
        checkpoint_write_seconds=duration.checkpoint_write,
        restore_seconds=duration.restore,
        start_up_seconds=duration.start_up,
        total_seconds=duration.total,
        training_share=duration.training / duration.total,
        watch_evaluation_seconds=budget.watch.seconds,
        watch_gpu_hours=budget.watch_gpu_hours,
        recipe_seconds=writer.seconds,
        recipe_gpu_hours=writer.gpu_hours,
        teacher_seconds=teacher.seconds,
        teacher_gpu_hours=teacher.gpu_hours,
        gpu_hours=budget.gpu_hours + writer.gpu_hours + teacher.gpu_hours,
        fits=not problems,
        problems=tuple(problems),
        warnings=tuple(warnings(budget, recipe, samples)),
        advice=tuple(advice if problems else savings(budget)),
        assumptions=tuple(assumptions(budget, recipe, samples)),
    )


def _most_epochs(config: Config) -> float | None:
    """Of any source of a mixture."""
    each = list(source_epochs(config).values())
    return None if None in each else max(filter(None, each), default=None)


def check_plan(config: Config) -> None:
    """Refuse a run that cannot work on the hardware that it would get from this process."""
    try:
        check_devices(config)
    except InputError as error:
        # Following that advice alone would, with a large model, only lead to the next refusal.
        work = _workload(config, present_hardware(config.cluster))
        if not is_hopeless(work):
            raise
        raise InputError(
            f"{config.model.title} does not fit on the {work.hardware} here. "
            f"{' '.join(shortfalls(work))} {error} `cruxtune plan` shows what a cluster needs, "
            "and the quickstart preset runs anywhere."
        ) from None
    _refuse_if_hopeless(_workload(config, present_hardware(config.cluster)))


def refuse_misfit(config: Config, *, has_data: bool = False, is_taught: bool = False) -> None:
    """Refuse a run that does not fit the hardware that its `cluster` describes.

    A near miss on GPUs counts too, since finding out would cost a wait in the queue. With
    `has_data`, the model that wrote the data is not needed any more, and with `is_taught` the
    teacher.
    """
    work = _workload(config, described_hardware(config.cluster))
    if work.hardware.on_gpu and not is_hopeless(work) and (problems := shortfalls(work)):
        raise InputError(
            f"{config.model.title} is unlikely to fit on {work.hardware}. "
            f"{' '.join([*problems, *remedies(work)])} To try it all the same, overstate "
            "cluster.gpu_memory_gib."
        )
    _refuse_if_hopeless(work)
    writers = (None if has_data else plan_recipe(work), None if is_taught else plan_teacher(work))
    for job in (plan_watch(work), *writers):
        if job and job.problem:
            raise InputError(" ".join([job.problem, *job.remedies]))


def _refuse_if_hopeless(work: Workload) -> None:
    if not (problems := shortfalls(work)):
        return
    name, details = work.config.model.title, " ".join([*problems, *remedies(work)])
    if is_hopeless(work):
        raise InputError(f"{name} does not fit on {work.hardware}. {details}")
    log.warning("%s may run out of memory on %s. %s", name, work.hardware, details)


def _workload(config: Config, hardware: Hardware) -> Workload:
    precision = config.train.precision
    if precision == "auto":
        cluster = config.cluster.model_copy(update={"gpus_per_node": int(hardware.on_gpu)})
        bf16 = uses_bf16(config.model_copy(update={"cluster": cluster}))
    else:
        bf16 = precision == "bf16"
    model = find_architecture(config.model)
    work = Workload(
        config, model, hardware, bf16, count_benchmark_items(config), replay_tokens(config)
    )
    return replace(work, config=with_steps(config, work.fine_tuning_steps))
