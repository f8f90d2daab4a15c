"""The files that `datasets` keeps beside a data set's shards, which hold none of its rows."""

import shutil
from pathlib import Path

from cruxtune.core.files import make_folder, read_json, write_json

_INFO, _STATE = "dataset_info.json", "state.json"


def is_description(path: Path) -> bool:
    """Whether the file is one that `load_from_disk` needs."""
    if path.name == _STATE:
        return path.with_name(_INFO).exists()
    return path.name in (_INFO, "dataset_dict.json")


def is_derived(path: Path) -> bool:
    """Whether the file is computed from the rows, and so would be wrong beside fewer of them."""
    return path.match("cache-*.arrow") or path.name == "dataset_infos.json"


def copy_description(path: Path, target: Path, fingerprint: str) -> None:
    """With the old fingerprint, `datasets` could answer from a cache that has the removed rows."""
    make_folder(target.parent)
    if path.name == _STATE and isinstance(state := read_json(path), dict):
        write_json(target, state | {"_fingerprint": fingerprint})
    else:
        shutil.copyfile(path, target)
