"""Expand a study file, which is a config with a `grid` of values, into a config for each run."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path

import yaml

from cruxtune.core.config.load import GRID, Setting, entries, flatten, read_settings, validate
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError

MAX_RUNS = 1000
"""The largest job array that SLURM takes by default."""
_SHARED = ("benchmark", "cluster")


@dataclass(frozen=True)
class Point:
    values: dict[str, str]
    """This run's value of each key of the grid, as the file spells it."""
    config: Config


def load_grid(
    source: str | Path, overrides: Iterable[str] = (), *, profile: Path | None = None
) -> list[Point]:
    """Every combination, with the last key varying fastest. No grid gives one point, no values."""
    settings = read_settings(source, overrides, profile)
    grid = settings.pop(GRID, None)
    axes = _read_axes(grid) if grid else {}
    for key in axes:
        if key in settings and settings[key].file is None:
            raise InputError(f"Override: the grid varies {key}. Change its values in the study.")
    points = []
    for choice in product(*axes.values()):
        chosen = {setting.key: setting for setting in choice}
        values = {key: _spell(setting.value) for key, setting in chosen.items()}
        points.append(Point(values, validate((settings | chosen).values())))
    _refuse_repeats(points, source)
    return points


def _read_axes(grid: Setting) -> dict[str, list[Setting]]:
    if not isinstance(grid.value, yaml.MappingNode) or not grid.value.value:
        raise InputError(f"{grid.origin}: grid should hold lines such as `seed: [0, 1, 2]`.")
    axes = {}
    for key, node in entries(grid.value, grid.file):
        where = f"{grid.file}, line {node.start_mark.line + 1}"
        if not isinstance(node, yaml.SequenceNode) or not node.value:
            raise InputError(f"{where}: the grid needs a list of values, as in `seed: [0, 1, 2]`.")
        if key.split(".")[0] in _SHARED:
            raise InputError(f"{where}: all runs of a study share {key}. Set it outside the grid.")
        axes[key] = [setting for value in node.value for setting in flatten(key, value, grid.file)]
        if {setting.key for setting in axes[key]} != {key}:
            raise InputError(f"{where}: '{key}' is a section. Vary its keys, one to a line.")
    if (runs := prod(map(len, axes.values()))) > MAX_RUNS:
        raise InputError(f"{grid.origin}: the grid has {runs:,} runs. Keep it to {MAX_RUNS:,}.")
    return axes


def _spell(value: object) -> str:
    if isinstance(value, list):
        return "+".join(map(_spell, value))
    return "null" if value is None else str(value)


def _refuse_repeats(points: list[Point], source: str | Path) -> None:
    """Such as 1e-4 and 0.0001, whose runs would pass for two independent ones."""
    seen: dict[str, Point] = {}
    for point in points:
        first = seen.setdefault(point.config.model_dump_json(), point)
        if first is not point:
            raise InputError(
                f"The grid of {source} has one run twice: {first.values} and {point.values}. "
                "Remove the repeated value."
            )
