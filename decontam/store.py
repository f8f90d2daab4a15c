"""Keep the matches of each block of rows, so that no block is ever scanned twice."""

import json
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.files import hash_value, read_json, write_text
from cruxtune.core.run_folder.layout import SCAN
from cruxtune.core.version import __version__

log = logging.getLogger(__name__)

_METHOD = 11
"""Raised whenever a scan would find other matches than before."""


def scan_key(benchmarks: Sequence[Benchmark], fields: Sequence[str]) -> str:
    """A hash of all that a row's matches depend on, which the level and the threshold are not."""
    versions = [_METHOD, __version__, *sys.version_info[:2]]
    return hash_value([versions, [b.hash for b in benchmarks], sorted(fields)])[:24]


class MatchStore:
    """The blocks in `out/matches`, and those of folders beside `out` with the same `scan_key`.

    `runs/b/decontam` is taken to be beside `runs/a/decontam`. A block is named by what was really
    read, since a file can change after it is hashed, and a hub data set keeps its id.
    """

    def __init__(self, out: Path, key: str) -> None:
        out, inside = out.resolve(), Path(SCAN, key)
        self._own = out / inside
        places = [
            *(folder / inside for folder in _subfolders(out.parent)),
            *(folder / out.name / inside for folder in _subfolders(out.parent.parent)),
        ]
        self._folders = [self._own, *filter(_is_ours, places)]
        if any(folder.name != key for folder in _subfolders(out / SCAN)):
            log.warning(
                "%s holds a scan with other benchmarks or fields, or by another version, and it is "
                "not used. Give every command of an array the same --benchmark and --field.",
                out,
            )

    def has(self, name: str) -> bool:
        """Whether the block is stored. One that lies in another folder is copied here."""
        found = next((f / name for f in self._folders if (f / name).is_file()), None)
        if found and found.parent != self._own:
            self.write(name, read_json(found))
        return found is not None

    def read(self, name: str) -> Any:
        return read_json(self._own / name)

    def write(self, name: str, block: object) -> None:
        write_text(self._own / name, json.dumps(block))


def _subfolders(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _is_ours(folder: Path) -> bool:
    """In a shared folder such as /tmp, another user's files must not decide what is removed."""
    with suppress(OSError):
        return folder.stat().st_uid == os.getuid()
    return False
