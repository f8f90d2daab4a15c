"""Expand a study file, which is a config with a `grid` of values, into a config for each run."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from math import prod
from operator import attrgetter
from pathlib import Path

import yaml

from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.load import (
    AXIS,
    Setting,
    entries,
    flatten,
    in_force,
    read_settings,
    validate,
)
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError, suggest

log = logging.getLogger(__name__)

MAX_RUNS = 1000
"""The largest job array that SLURM takes by default."""
ARM = "arm"
"""The axis whose values are named groups of settings."""
IMPORT_ARM = "arm_if_imported"
"""Arms that take the place of those in the same file when `data.source` is `import`."""
_SHARED = ("benchmark", "cluster")
_IDLE: dict[str, tuple[str, Callable[[Config], bool]]] = {
    "data.difficulty": ("data.source is not synthesis", lambda c: c.data.source != "synthesis"),
    "data.grammar": ("data.source is not synthesis", lambda c: c.data.source != "synthesis"),
    "data.functions": ("data.source is import", lambda c: c.data.source == "import"),
    "train.max_steps": ("train.max_tokens is set", lambda c: c.train.max_tokens is not None),
}
"""Keys whose effect a study's page reports, but which another key can leave without one."""

_Axis = list[tuple[str, dict[str, Setting]]]
"""Each value as it is spelt, with what it sets."""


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
    spare = settings.pop(AXIS + IMPORT_ARM, None)
    is_import = "data.source" in settings and settings["data.source"].value == "import"
    lines = [settings.pop(key) for key in list(settings) if key.startswith(AXIS)]
    axes = {
        line.key.removeprefix(AXIS): _read_axis(line, spare if is_import else None)
        for line in lines
    }
    if spare and ARM not in axes:
        raise InputError(f"{spare.origin}: `{IMPORT_ARM}` stands in for `{ARM}`. Add that too.")
    if (runs := prod(map(len, axes.values()))) > MAX_RUNS:
        raise InputError(f"{source}: the grid has {runs:,} runs. Keep it to {MAX_RUNS:,}.")
    _refuse_conflicts(axes, settings)
    points = []
    for choice in product(*axes.values()):
        values = {name: spelt for name, (spelt, _) in zip(axes, choice, strict=True)}
        chosen = (setting for _, own in choice for setting in own.values())
        points.append(Point(values, validate(in_force([*settings.values(), *chosen]).values())))
    _refuse_idle_keys([point.config for point in points], source)
    _refuse_unused_defaults([point.config.data for point in points], source)
    return _without_repeats(points, source)


def _read_axis(line: Setting, import_arms: Setting | None) -> _Axis:
    key, node = line.key.removeprefix(AXIS), line.value
    if key == ARM:
        axis = _choose_arms(line, import_arms)
    elif not isinstance(node, yaml.SequenceNode) or not node.value:
        raise InputError(
            f"{line.origin}: the grid needs a list of values for {key}, such as `[0, 1, 2]`. "
            f"Named groups of settings go under `{ARM}`."
        )
    else:
        found = [setting for value in node.value for setting in flatten(key, value, line.file)]
        if {setting.key for setting in found} != {key}:
            raise InputError(f"{line.origin}: '{key}' is a section. Vary its keys, one to a line.")
        axis = [(_spell(setting.value), {key: setting}) for setting in found]
    for varied in (varied for _, own in axis for varied in own):
        if varied.split(".")[0] in _SHARED:
            raise InputError(
                f"{line.origin}: all runs of a study share {varied}. Set it outside the grid."
            )
    return axis


def _choose_arms(line: Setting, import_arms: Setting | None) -> _Axis:
    """A name, or a list of names, picks from the arms that were last defined."""
    defined = line
    while not isinstance(defined.value, yaml.MappingNode) and defined.replaces:
        defined = defined.replaces
    stand_in = import_arms if import_arms and import_arms.file == defined.file else None
    arms = _read_arms(stand_in or defined)
    if defined is line:
        return arms
    nodes = line.value.value if isinstance(line.value, yaml.SequenceNode) else [line.value]
    known = [name for name, _ in arms]
    if not nodes or not all(isinstance(node, yaml.ScalarNode) for node in nodes):
        raise InputError(f"{line.origin}: list the arms by name, as in `[{known[0]}]`.")
    names = [node.value for node in nodes]
    for name in (name for name in names if name not in known):
        which = " for imported data" if stand_in else ""
        raise InputError(f"{line.origin}: there is no arm '{name}'{which}. {suggest(name, known)}")
    return [(name, own) for name, own in arms if name in names]


def _read_arms(line: Setting) -> _Axis:
    arms = dict(entries(line.value, line.file)) if isinstance(line.value, yaml.MappingNode) else {}
    if not arms or not all(isinstance(node, yaml.MappingNode) for node in arms.values()):
        raise InputError(
            f"{line.origin}: `{ARM}` should hold lines such as `short: {{train.max_steps: 10}}`."
        )
    return [
        (name, {s.key: s for pair in entries(node, line.file) for s in flatten(*pair, line.file)})
        for name, node in arms.items()
    ]


def _refuse_conflicts(axes: dict[str, _Axis], settings: dict[str, Setting]) -> None:
    """Settings that would be ignored in silence."""
    for name, axis in axes.items():
        for key in set.intersection(*(set(own) for _, own in axis)):
            if key in settings and settings[key].file is None:
                arms = f"'{AXIS}{ARM}={{a: {{{key}: ...}}, b: {{{key}: ...}}}}'"
                hint = f"with {arms}" if name == ARM else f"with {AXIS}{key}=[...]"
                raise InputError(f"Override: the grid varies {key}. Change its values {hint}.")
    for arm, own in axes.get(ARM, ()):
        for key in own.keys() & axes.keys():
            raise InputError(
                f"{own[key].origin}: the arm '{arm}' sets {key}, which the grid also varies. "
                "Remove one of them."
            )
        for key in (key for key in own if key in settings and settings[key].file is None):
            if own[key].value != settings[key].value:
                log.warning("The arm '%s' keeps its own %s, in spite of the override.", arm, key)


def _refuse_idle_keys(configs: list[Config], source: str | Path) -> None:
    """The page would report a null result for a change that was never made."""
    for key, (reason, is_idle) in _IDLE.items():
        if len(set(map(attrgetter(key), filter(is_idle, configs)))) > 1:
            raise InputError(
                f"The grid of {source} varies {key}, which has no effect when {reason}. "
                "Give a grid that leaves it alone."
            )


def _refuse_unused_defaults(configs: list[DataConfig], source: str | Path) -> None:
    """A key beside `data.mix` has its effect only through the entries that take it."""
    mixtures = [data for data in configs if data.mix]
    for key in ("functions", "inputs", "seed", "grammar", "difficulty"):
        given = {str(getattr(data, key)) for data in mixtures}
        taken = {str([getattr(e, key) for e in data.sources if not e.file]) for data in mixtures}
        if len(given) > len(taken):
            raise InputError(
                f"The grid of {source} varies data.{key}, which no source of data.mix takes from "
                f"there. Vary data.mix.NAME.{key}."
            )


def _spell(value: object) -> str:
    if isinstance(value, list):
        return "+".join(map(_spell, value))
    return "null" if value is None else str(value)


def _without_repeats(points: list[Point], source: str | Path) -> list[Point]:
    """Values such as 1e-4 and 0.0001 are refused: their runs would pass for independent ones.

    Arms can come to the same through an override, and then the last of them is kept.
    """
    kept: dict[str, Point] = {}
    merged = set()
    for point in points:
        settings = point.config.model_dump_json()
        if earlier := kept.pop(settings, None):
            if earlier.values.get(ARM) == point.values.get(ARM):
                raise InputError(
                    f"The grid of {source} has one run twice: {earlier.values} and "
                    f"{point.values}. Remove the repeated value."
                )
            merged.add((earlier.values[ARM], point.values[ARM]))
        kept[settings] = point
    for arms in sorted(merged):
        log.warning("The arm '%s' is left out, since '%s' has the same settings.", *arms)
    return list(kept.values())
