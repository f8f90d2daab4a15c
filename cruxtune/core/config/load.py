"""Build a config from a preset or a YAML file, and `key=value` overrides."""

import os
import reprlib
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import ValidationError

from cruxtune.core.config.section import Section
from cruxtune.core.config.tree import Config
from cruxtune.core.config.yaml_text import TextLoader, parse_override, parse_yaml
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.gpus import find_gpu
from cruxtune.core.run_folder.layout import RunFolder

PRESETS = Path(__file__).parents[2] / "configs"
STUDIES = PRESETS / "studies"
AXIS = "grid."
"""Opens the keys that make a config a study. Their settings hold YAML nodes, for `grid.py`."""


@dataclass(frozen=True)
class Setting:
    key: str
    value: Any
    origin: str
    """Where the user wrote it, for error messages."""
    file: Path | None
    """None for an override."""
    replaces: "Setting | None" = None
    """The earlier setting of this key."""


def load_config(source: str | Path = "quickstart", overrides: Iterable[str] = ()) -> Config:
    """Read a preset's name or a YAML path, then apply overrides such as `train.max_steps=100`."""
    settings = read_settings(source, overrides)
    if any(key.startswith(AXIS) for key in settings):
        raise InputError(
            f"{source} is a grid of runs. Give it to `cruxtune study`, `submit` or `plan`. For one "
            "of its runs, name that run's folder, which `submit --dry-run` writes in OUT/runs."
        )
    return validate(settings.values())


def read_settings(
    source: str | Path, overrides: Iterable[str], profile: Path | None = None
) -> dict[str, Setting]:
    """Each beats those before it: presets, the cluster's profile, the user's files, overrides."""
    from_files = list(_read_file(_locate(source, Path()), ()))
    settings = [setting for setting in from_files if _is_preset(setting.file)]
    if profile:
        settings += flatten("cluster", parse_yaml(profile), profile)
    settings += (setting for setting in from_files if not _is_preset(setting.file))
    for override in overrides:
        settings += read_override(override)
    found = in_force(settings)
    # A preset's size of GPU says nothing about the kind of GPU that the user names.
    kind, size = found.get("cluster.gpu_type"), found.get("cluster.gpu_memory_gib")
    if kind and size and _is_preset(size.file) and find_gpu(str(kind.value)):
        del found[size.key]
    return found


def in_force(settings: Iterable[Setting]) -> dict[str, Setting]:
    """The last of each key, in their order, since `data.mix=null` undoes only those before it."""
    found: dict[str, Setting] = {}
    for setting in settings:
        earlier = found.get(setting.key)
        if earlier and not setting.key.startswith(AXIS):  # A grid keeps the order of its axes.
            del found[setting.key]
        found[setting.key] = replace(setting, replaces=earlier)
    return found


def find_profile(named: str | Path | None) -> Path | None:
    """The cluster's profile: the one that is named, or else that in CRUXTUNE_CLUSTER."""
    profile = named or os.environ.get("CRUXTUNE_CLUSTER")
    return Path(profile).expanduser() if profile else None


def read_override(override: str) -> Iterator[Setting]:
    """One setting, or several if it gives a section a mapping."""
    key, node = parse_override(override)
    return _settings(key, node, None)


def dump_config(config: Config) -> str:
    """Every setting as YAML that `load_config` takes back."""
    return yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def preset_names(folder: Path = PRESETS) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.yaml"))


def _is_preset(path: Path | None) -> bool:
    return path is not None and path.parent in (PRESETS, STUDIES)


def _locate(source: str | Path, base: Path) -> Path:
    path = base / os.path.expanduser(source)  # noqa: PTH111 (Path's raises on an unknown user)
    for folder in (PRESETS, STUDIES):
        if source in preset_names(folder) and not path.is_file():
            return folder / f"{source}.yaml"
    if path.is_dir() and RunFolder(path).config.is_file():
        return RunFolder(path).config
    if not path.exists() or path.is_dir():
        raise InputError(
            f"'{source}' is neither a config file nor a preset. "
            + suggest(Path(source).stem, preset_names() + preset_names(STUDIES))
        )
    return path


def _read_file(path: Path, children: tuple[Path, ...]) -> Iterator[Setting]:
    """The settings of `path`, after those of the file that it extends."""
    if path.resolve() in children:
        raise InputError(f"{path} extends itself. Remove an `extends` line.")
    nodes = dict(entries(parse_yaml(path), path))
    if (parent := nodes.pop("extends", None)) is not None:
        located = _locate(str(parent.value), path.parent)
        yield from _read_file(located, (*children, path.resolve()))
    for key, node in nodes.items():
        yield from _settings(key, node, path)


def _settings(key: str, node: yaml.Node, path: Path | None) -> Iterator[Setting]:
    origin = _origin(node, path)
    if key.startswith(AXIS):
        yield Setting(key, node, origin, path)
    elif key != "grid":
        yield from flatten(key, node, path)
    elif isinstance(node, yaml.MappingNode) and node.value:
        for name, values in entries(node, path):
            yield from _settings(AXIS + name, values, path)
    else:
        raise InputError(f"{origin}: grid should hold lines such as `seed: [0, 1, 2]`.")


def entries(node: yaml.Node, path: Path | None) -> Iterator[tuple[str, yaml.Node]]:
    seen = set()
    for key, value in node.value:
        name = reprlib.repr(key.value) if isinstance(key, yaml.CollectionNode) else key.value
        if name in seen:
            raise InputError(f"{_origin(key, path)}: '{name}' is given twice. Keep one.")
        seen.add(name)
        # A nested block starts a line below its key, which is the line that the user looks for.
        value.start_mark = key.start_mark
        yield name, value


def flatten(key: str, node: yaml.Node, path: Path | None) -> Iterator[Setting]:
    origin = _origin(node, path)
    kind = _kind_at(key, origin)
    if _entry_kind(kind) and (not node.value or node.value == "null"):
        yield Setting(key, None, origin, path)
    elif not (_is_section(kind) or _entry_kind(kind)):
        try:
            yield Setting(key, TextLoader("").construct_document(node), origin, path)
        except (yaml.YAMLError, ValueError, KeyError, AttributeError):  # as `!!int x` raises
            raise InputError(f"{origin}: {key} is not a plain value. Put it in quotes.") from None
    elif isinstance(node, yaml.MappingNode):
        for name, child in entries(node, path):
            yield from flatten(f"{key}.{name}", child, path)
    elif node.value != "":
        entry = _entry_kind(kind)
        example = f"{key}.{'NAME.' if entry else ''}{next(_all_keys(entry or kind))}"
        raise InputError(f"{origin}: '{key}' is a section. Set one of its keys, such as {example}.")


def _origin(node: yaml.Node, path: Path | None) -> str:
    return f"{path}, line {node.start_mark.line + 1}" if path else "Override"


def _kind_at(key: str, origin: str) -> Any:
    """The type of what `key` names. An unknown key is refused."""
    kind: Any = Config
    names, nearest = key.split("."), partial(_nearest_key, key)
    for depth, name in enumerate(names, start=1):
        if get_origin(kind) is dict:
            if kind := _entry_kind(kind):
                nearest = partial(suggest, ".".join(names[depth:]), list(_all_keys(kind)))
        elif _is_section(kind) and name in kind.model_fields:
            kind = kind.model_fields[name].annotation
        else:
            raise InputError(f"{origin}: unknown key '{key}'. {nearest()}")
    return kind


def _entry_kind(kind: object) -> Any:
    """The section that a mapping such as `data.mix` holds under each name, or else None."""
    return next(filter(_is_section, get_args(kind)), None) if get_origin(kind) is dict else None


def _nearest_key(key: str) -> str:
    keys = list(_all_keys(Config))
    name = key.rpartition(".")[2]
    elsewhere = [known for known in keys if known.rpartition(".")[2] == name]
    siblings = [known for known in keys if known.split(".")[0] == key.split(".")[0]]
    if siblings and not elsewhere:
        # The section's name, which they all share, would make any of them look near.
        section = key.partition(".")[0] + "."
        names = [known.removeprefix(section) for known in siblings]
        return suggest(key.removeprefix(section), names).replace("mean '", f"mean '{section}")
    return suggest(key, elsewhere or {*keys, *Config.model_fields})


def _all_keys(section: type[Section]) -> Iterator[str]:
    for name, declared in section.model_fields.items():
        kind: Any = declared.annotation
        if _is_section(kind):
            yield from (f"{name}.{key}" for key in _all_keys(kind))
        else:
            yield name


def _is_section(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def validate(settings: Iterable[Setting]) -> Config:
    tree: dict[str, Any] = {}
    by_key = {}
    for setting in settings:
        by_key[setting.key] = setting
        *parents, name = setting.key.split(".")
        branch = tree
        for parent in parents:
            if not isinstance(branch.get(parent), dict):
                branch[parent] = {}
            branch = branch[parent]
        branch[name] = copy(setting.value)  # A later key may add to it, for this run alone.
    try:
        config = Config.model_validate(tree)
    except ValidationError as error:
        problem = error.errors()[0]
    else:
        if config.train.max_tokens and "train.max_steps" in by_key:
            _refuse_ignored_steps(by_key["train.max_steps"], by_key["train.max_tokens"])
        return config
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "It should")
    message = message.rstrip(".") + "."
    location = [str(part) for part in problem["loc"]]
    while location and ".".join(location) not in by_key:
        location.pop()
    if culprit := by_key.get(".".join(location)):
        message = f"{culprit.origin}: {culprit.key} is {reprlib.repr(culprit.value)}. {message}"
    raise InputError(message)


def _refuse_ignored_steps(steps: Setting, tokens: Setting) -> None:
    """One file may hold both, as a run's own config.yaml does."""
    if steps.file is None or (_is_preset(tokens.file) and not _is_preset(steps.file)):
        raise InputError(
            f"{steps.origin}: train.max_steps would be ignored, since train.max_tokens "
            f"({tokens.origin}) takes its place. Change train.max_tokens instead, or make it null."
        )
