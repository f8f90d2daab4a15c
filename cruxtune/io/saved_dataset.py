"""A folder that `datasets` saved: its splits, and the files in it that hold none of its rows."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from cruxtune.core.errors import InputError
from cruxtune.core.files import make_folder, read_json, write_json

_SPLITS, _STATE = "dataset_dict.json", "state.json"
_CONTENTS: dict[str, tuple[str, Any]] = {
    _SPLITS: ("splits", list[str]),
    _STATE: ("_data_files", list[dict[str, str]]),
    "dataset_info.json": ("features", dict[str, Any]),
}
"""The key that each description has, and its type."""


def is_description(path: Path) -> bool:
    """Whether `load_from_disk` needs the file. A user's own rows may have the same name."""
    return _listed_in(path) is not None


def leftovers(files: Sequence[Path]) -> set[Path]:
    """Caches and counts, which would be wrong beside fewer rows, and shards of an earlier save."""
    current = {
        state.parent: {name for shard in shards for name in shard.values()}
        for state in files
        if state.name == _STATE and (shards := _listed_in(state))
    }

    def is_leftover(file: Path) -> bool:
        if file.suffix == ".arrow" and file.parent in current:
            return file.name not in current[file.parent]
        return file.match("cache-*.arrow") or file.name == "dataset_infos.json"

    return set(filter(is_leftover, files))


def split_folder(folder: Path, split: str) -> Path:
    """Of saved splits, the given one or the only one. Any other folder is taken whole."""
    if not (splits := _listed_in(folder / _SPLITS)):
        return folder
    if len(splits) > 1 and split not in splits:
        raise InputError(
            f"{folder} has no split '{split}'. Give the folder of one: {', '.join(splits)}."
        )
    return folder / (split if split in splits else str(splits[0]))


def copy_description(path: Path, target: Path, fingerprint: str) -> None:
    """With the old fingerprint, `datasets` could answer from a cache that has the removed rows."""
    make_folder(target.parent)
    if path.name == _STATE:
        write_json(target, read_json(path) | {"_fingerprint": fingerprint})
    else:
        shutil.copyfile(path, target)


def _listed_in(path: Path) -> Any:
    """The splits, shards or features that a description lists, and None for any other file."""
    with suppress(InputError, LookupError, TypeError, ValueError, RecursionError):
        key, kind = _CONTENTS[path.name]
        return TypeAdapter(kind).validate_python(read_json(path)[key])
    return None
