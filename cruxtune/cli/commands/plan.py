"""`cruxtune plan`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from cruxtune.cli.options import AsJson, ClusterProfile, ConfigName, Overrides
from cruxtune.cli.tables import print_table
from cruxtune.core.durations import duration_text

if TYPE_CHECKING:
    from cruxtune.train.planning.plan import Plan
    from cruxtune.train.planning.study import StudyPlan

_Row = tuple[str, str]


def command(
    config: ConfigName,
    overrides: Overrides = None,
    as_json: AsJson = False,
    cluster: ClusterProfile = None,
) -> None:
    """Estimate the memory, disk, time and GPU-hours of a run or a study, with no weights loaded."""
    from cruxtune.train.planning.plan import Plan, plan

    found = plan(config, overrides=overrides or (), cluster=cluster)
    if as_json:
        print(json.dumps(asdict(found)))
        return

    if isinstance(found, Plan):
        print(f"{found.model} on {found.hardware}")
        print_table(("", "estimate"), [*_sizes(found), *_times(found), *_costs(found)])
    else:
        _print_study(found)
    print("\nIt fits." if found.fits else f"\nIt does not fit. {' '.join(found.problems)}")
    for line in found.advice:
        print(f"- {line}")
    if found.warnings:
        print("\nWarnings:", *found.warnings, sep="\n- ")
    print("\nAssumptions:", *found.assumptions, sep="\n- ")


def _sizes(found: "Plan") -> Iterator[_Row]:
    yield "Parameters", f"{found.parameters:,}"
    yield "  trained", f"{found.trainable_parameters:,}"
    device = "GPU" if "GPU" in found.hardware else "rank"
    background = {"  needed to save in the background": found.background_host_gib_per_node}
    sizes = {
        f"Memory of each {device}": found.total_gib_per_gpu,
        "  model states": found.model_state_gib_per_gpu,
        "  runtime": found.runtime_gib_per_gpu,
        "  activations": found.activation_gib_per_gpu,
        "  or evaluation": found.evaluation_gib_per_gpu,
        "Host memory of each node": found.host_gib_per_node,
        **(background if found.background_host_gib_per_node > found.host_gib_per_node else {}),
        "Disk": found.disk_gib,
        "  one checkpoint": found.checkpoint_gib,
        "  left at the end": found.final_disk_gib,
    }
    yield from ((label, f"{gib:,.1f} GiB") for label, gib in sizes.items())


def _times(found: "Plan") -> Iterator[_Row]:
    times = {
        "Time": found.total_seconds,
        f"  each of {found.steps:,} steps": found.step_seconds,
        f"  each of {found.reward_steps:,} reward steps": found.reward_step_seconds,
        "    its rollout": found.rollout_seconds,
        f"  each of {found.evaluations:,} evaluations": found.evaluation_seconds,
        f"  each of {found.checkpoints:,} checkpoints": found.checkpoint_seconds,
        "  start-up": found.start_up_seconds,
        "Each evaluation by `watch`": found.watch_evaluation_seconds,
        "Writing the data": found.recipe_seconds,
        "Asking the teacher": found.teacher_seconds,
    }
    yield from ((label, duration_text(seconds)) for label, seconds in times.items() if seconds)


def _costs(found: "Plan") -> Iterator[_Row]:
    yield "Share of the time spent training", f"{found.training_share:.0%}"
    yield "Epochs", _epochs(found)
    hours = {
        "GPU-hours": found.gpu_hours,
        "  for `watch`": found.watch_gpu_hours,
        "  to write the data": found.recipe_gpu_hours,
        "  for the teacher": found.teacher_gpu_hours,
    }
    yield from ((label, f"{amount:,.1f}") for label, amount in hours.items() if amount)


def _epochs(found: "Plan") -> str:
    if found.epochs is None:
        return "unknown"
    return f"{found.epochs:,.1f}" if found.epochs >= 1 else f"{found.epochs:.2g}"


def _print_study(study: "StudyPlan") -> None:
    def figures(found: "Plan | StudyPlan") -> list[str]:
        return [
            duration_text(found.total_seconds),
            f"{found.training_share:.0%}",
            f"{found.gpu_hours:,.1f}",
            f"{found.disk_gib:,.1f}",
            "yes" if found.fits else "no",
        ]

    print(f"{len(study.runs):,} runs, each on {next(iter(study.runs.values())).hardware}")
    print_table(
        ("run", "epochs", "time", "training", "GPU-hours", "disk (GiB)", "fits"),
        [
            *([name, _epochs(found), *figures(found)] for name, found in study.runs.items()),
            ["all", "", *figures(study)],
        ],
    )
    elapsed = duration_text(study.elapsed_seconds)
    print(f"\n`cruxtune submit` trains {study.runs_at_once:,} at a time, which takes {elapsed}.")
