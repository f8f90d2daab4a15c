"""Write the commands that a diagnosis proposes, ready for a shell."""

import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from cruxtune.analysis.diagnosis.record import Record
from cruxtune.core.config.yaml_text import spell_override
from cruxtune.core.files import free_name
from cruxtune.core.run_folder.layout import RunFolder, StudyFolder

Changes = Mapping[str, object]
"""Values by dotted config key."""


def rerun(record: Record, changes: Changes, suffix: str) -> str:
    """The run again with `changes`, in a new folder whose name ends in `suffix`."""
    if record.config.teacher.model:
        changes = {**changes, "teacher.reuse": str(absolute(record.folder.root))}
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
    return free_name(root, suffix)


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
    overrides = (spell_override(key, value) for key, value in changes.items())
    return shell_line([verb, root, *overrides, "--out", out])
