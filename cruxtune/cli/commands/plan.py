"""`cruxtune plan`."""

import json
from dataclasses import asdict

from cruxtune.cli.options import AsJson, ConfigName, Overrides
from cruxtune.cli.tables import print_table


def command(config: ConfigName, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Estimate memory, disk and time, with no weights loaded."""
    from cruxtune.train.planning.plan import plan

    found = plan(config, overrides=overrides or ())
    if as_json:
        print(json.dumps(asdict(found)))
        return

    print(f"{found.model} on {found.hardware}")
    device = "GPU" if "GPU" in found.hardware else "rank"
    sizes = {
        f"Memory of each {device}": found.total_gib_per_gpu,
        "  model states": found.model_state_gib_per_gpu,
        "  runtime": found.runtime_gib_per_gpu,
        "  activations": found.activation_gib_per_gpu,
        "  or evaluation": found.evaluation_gib_per_gpu,
        "Host memory of each node": found.host_gib_per_node,
        "Disk": found.disk_gib,
        "  one checkpoint": found.checkpoint_gib,
    }
    rewarded = {f"  each of {found.reward_steps:,} reward steps": found.reward_step_seconds}
    times = {
        "Time": found.total_seconds,
        f"  each of {found.steps:,} steps": found.step_seconds,
        **(rewarded if found.reward_steps else {}),
        f"  each of {found.evaluations:,} evaluations": found.evaluation_seconds,
        f"  each of {found.checkpoints:,} checkpoints": found.checkpoint_seconds,
    }
    print_table(
        ("", "estimate"),
        [
            ("Parameters", f"{found.parameters:,}"),
            ("  trained", f"{found.trainable_parameters:,}"),
            *((label, f"{gib:,.1f} GiB") for label, gib in sizes.items()),
            *((label, _duration(seconds)) for label, seconds in times.items()),
        ],
    )
    print("\nIt fits." if found.fits else f"\nIt does not fit. {' '.join(found.problems)}")
    for line in found.advice:
        print(f"- {line}")
    print("\nAssumptions:", *found.assumptions, sep="\n- ")


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"
