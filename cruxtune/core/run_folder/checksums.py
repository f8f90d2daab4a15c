"""`checksums.json`: the SHA-256 of each result in a stage's folder, as the stage wrote it."""

from collections.abc import Iterable
from pathlib import Path

from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_file, read_json, write_json
from cruxtune.core.run_folder.layout import CHECKSUMS, SUMMARY


def record_checksums(folder: Path, names: Iterable[str]) -> None:
    """A summary gets none: later commands add to it, and one that is cut short does not parse."""
    files = (folder / name for name in names if name != SUMMARY)
    if hashes := {file.name: hash_file(file) for file in files if file.is_file()}:
        write_json(folder / CHECKSUMS, read_checksums(folder) | hashes)


def read_checksums(folder: Path) -> dict[str, str]:
    """Empty for a folder of the first release, which recorded none."""
    return read_json(folder / CHECKSUMS) if (folder / CHECKSUMS).is_file() else {}


def has_changed(file: Path) -> bool:
    """Whether `file` is there, and is not what its stage wrote."""
    recorded = read_checksums(file.parent).get(file.name)
    return recorded is not None and file.is_file() and hash_file(file) != recorded


def changed_error(file: Path, evidence: str = "its checksum differs") -> InputError:
    """The file is not simply made again, because it may hold someone's edits."""
    return InputError(
        f"{file} was cut short or changed after it was written: {evidence}. Restore it, or delete "
        "it and repeat the command that made it. To keep an edit of your own, put "
        f'"{file.name}": "{hash_file(file)}" in {file.parent / CHECKSUMS}.'
    )
