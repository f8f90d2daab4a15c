"""Follow deliberate contamination from a run to its checkpoints, exports and later runs.

A model folder that comes from such a run holds `contamination.json`. A checkpoint of the first
release has none, and is known by the run around it.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import CONTAMINATION, RunFolder

Contamination = dict[str, str]
"""The `run` whose data was given benchmark functions, and the name of that `benchmark`."""

INHERITED = "model_contamination"
"""The key in `provenance.json`: that of the model which the run began with, or null."""


def of_model(name: str | Path, _seen: tuple[str, ...] = ()) -> Contamination | None:
    """That of a local model, checkpoint or adapter. A model on the hub is not looked into."""
    path = os.path.realpath(os.path.expanduser(name))  # noqa: PTH111 (Path's own can raise)
    if path in _seen or not os.path.isdir(path):  # noqa: PTH112
        return None
    model, seen = Path(path), (*_seen, path)
    if (model / CONTAMINATION).is_file():
        marked: Contamination = read_json(model / CONTAMINATION)
        return marked
    run = RunFolder.of_checkpoint(model)
    if model.parent == run.checkpoints and (found := of_run(run, seen)):
        return found
    adapter = model / "adapter_config.json"
    described = read_json(adapter) if adapter.is_file() else None
    base = described.get("base_model_name_or_path") if isinstance(described, dict) else None
    return of_model(base, seen) if isinstance(base, str) and base else None


def of_run(folder: RunFolder, _seen: tuple[str, ...] = ()) -> Contamination | None:
    """That of the run's checkpoints: from its own data, or from the model that it began with."""
    if not folder.provenance.is_file():
        return None
    provenance = read_json(folder.provenance)
    if provenance.get("settings", {}).keys() & {"split.leak_rate", "plant.share"}:
        return {"run": folder.root.resolve().name, "benchmark": provenance["benchmark"]["name"]}
    return inherited(provenance, _seen)


def inherited(provenance: Mapping[str, Any], _seen: tuple[str, ...] = ()) -> Contamination | None:
    if INHERITED in provenance:
        recorded: Contamination | None = provenance[INHERITED]
        return recorded
    model = provenance.get("settings", {}).get("model.name")
    return of_model(model, _seen) if model else None


def mark(model: Path, contamination: Contamination | None) -> None:
    if contamination and not (model / CONTAMINATION).exists():
        write_json(model / CONTAMINATION, contamination)


def warning(contamination: Contamination) -> str:
    return (
        f"The model descends from the run '{contamination['run']}', whose data was given functions "
        f"of {contamination['benchmark']}, so it is contaminated on purpose. Do not quote its "
        "scores on that benchmark."
    )
