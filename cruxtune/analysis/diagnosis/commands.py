"""Write the commands that a diagnosis proposes, ready for a shell."""

import json
import os
import shlex
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from cruxtune.analysis.diagnosis.record import Record
from cruxtune.core.run_folder.layout import RunFolder, StudyFolder

Changes = Mapping[str, object]
"""Values by dotted config key."""


def rerun(record: Record, changes: Changes, suffix: str) -> str:
    """The run again with `changes`, in a new folder whose name ends in `suffix`."""
    return _launch(record, changes, new_folder(record.folder, suffix))


def extend(record: Record, changes: Changes) -> str:
    return _launch(record, changes, absolute(record.folder.root))


def shell_line(words: Iterable[object]) -> str:
    return shlex.join(["cruxtune", *map(str, words)])


def new_folder(folder: RunFolder, suffix: str) -> Path:
    """A free name beside the run, or beside its study."""
    root = absolute(folder.root)
    if in_study(folder):
        root = root.parents[1].with_name(f"{root.parents[1].name}-{root.name}")
    names = (f"{root.name}-{suffix}{f'-{n}' if n > 1 else ''}" for n in count(1))
    return next(path for name in names if not os.path.lexists(path := root.with_name(name)))


def in_study(folder: RunFolder) -> bool:
    root = absolute(folder.root)
    study = StudyFolder(root.parent.parent)
    return root.parent == study.runs and study.index.exists()


def absolute(path: Path) -> Path:
    """So that a command that is stored holds wherever it is read. Links keep their names."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _launch(record: Record, changes: Changes, out: Path) -> str:
    root = absolute(record.folder.root)
    home = root.parents[1] if in_study(record.folder) else root
    verb = "submit" if (home / "slurm").is_dir() else "run"
    overrides = (f"{key}={_yaml(value)}" for key, value in changes.items())
    return shell_line([verb, root, *overrides, "--out", out])


def _yaml(value: object) -> str:
    """JSON is YAML, and a word such as `constant` needs no quotes."""
    if isinstance(value, str) and value.isalpha():
        return value
    return f"{value:.3g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
