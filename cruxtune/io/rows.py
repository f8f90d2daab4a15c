"""Read the rows of a user's file, folder or hub data set, numbered as an editor shows them."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_file, hash_value
from cruxtune.core.run_folder.checksums import read_checksums
from cruxtune.core.run_folder.layout import KEPT, LOCK, SAMPLES, SETTINGS
from cruxtune.core.types import Rejection
from cruxtune.io.columns import names_a_field
from cruxtune.io.file_types.arrow_rows import read_arrow_rows
from cruxtune.io.file_types.csv_rows import read_csv_rows
from cruxtune.io.file_types.hub_rows import read_hub_rows
from cruxtune.io.file_types.json_rows import looks_like_json, read_json_rows
from cruxtune.io.file_types.parquet_rows import read_parquet_rows
from cruxtune.io.file_types.python_rows import read_python_rows
from cruxtune.io.file_types.records import Record
from cruxtune.io.file_types.text import COMPRESSED_SUFFIXES
from cruxtune.io.saved_dataset import is_description, leftovers, split_folder

log = logging.getLogger(__name__)

_FORMATS = {
    ".jsonl": "JSONL",
    ".ndjson": "JSONL",
    ".parquet": "Parquet",
    ".arrow": "Arrow",
    ".feather": "Arrow",
    ".csv": "CSV",
    ".tsv": "CSV",
    ".py": "Python",
    ".json": "JSON",
}
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(:\w[\w.]*)?")


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]
    file: str = ""
    """Where in a folder the row was found."""
    text: str = ""
    """The row's line, if it can be copied into a JSON Lines file as it stands."""

    def rejected(self, reason: str, detail: str) -> Rejection:
        fields = {**self.fields, "file": self.file} if self.file else self.fields
        return Rejection(self.line, reason, detail, fields)


def read_rows(
    source: str | Path, *, columns: Mapping[str, str] | None = None, split: str = "train"
) -> Iterator[Row | Rejection]:
    """Stream `source`. A broken line comes as a `Rejection` and costs no other row.

    `columns` helps to find a table's header, and `split` is the one to prefer of a data set's.
    """
    if is_hub_id(source):
        return _as_rows(read_hub_rows(str(source), split))
    path, is_key = existing_path(source), partial(names_a_field, mapping=columns or {})
    if not path.is_dir():
        return _as_rows(read_file(path, file_kind(path), is_key))
    files = _folder_files(split_folder(path, split))
    passed_over = leftovers(files).union(filter(is_description, files))
    return (
        row
        for file in files
        if file not in passed_over
        for row in _as_rows(
            read_file(file, file_kind(file), is_key), file.relative_to(path).as_posix()
        )
    )


def hash_source(source: str | Path) -> str:
    """A hash of what `source` holds, wherever it lies. A hub data set is known by its id."""
    if is_hub_id(source):
        return hash_value(str(source))
    path = existing_path(source)
    try:
        if not path.is_dir():
            return _hash_checked(path)
        return hash_value({str(f.relative_to(path)): hash_file(f) for f in _folder_files(path)})
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _hash_checked(file: Path) -> str:
    """Editing a command's results before the next command reads them is allowed, and so warns."""
    found = hash_file(file)
    if (
        _is_output_folder(file.parent)
        and read_checksums(file.parent).get(file.name, found) != found
    ):
        log.warning("%s was cut short or changed after cruxtune wrote it.", file)
    return found


def is_hub_id(source: str | Path) -> bool:
    """Whether `source` is `owner/name` or `owner/name:split`, and cannot be a mistyped path."""
    path = Path(source)
    return bool(
        _HUB_ID.fullmatch(str(source))
        and not os.path.lexists(path.parent)
        and path.suffix.lower() not in (*_FORMATS, *COMPRESSED_SUFFIXES, ".txt")
    )


def is_table(source: str | Path) -> bool:
    """Whether any of `source` is read as a delimited table, whose cells lose their outer spaces."""
    if is_hub_id(source):
        return False
    path = existing_path(source)
    return any(
        file_kind(file) == "CSV" for file in (_folder_files(path) if path.is_dir() else [path])
    )


def existing_path(source: str | Path) -> Path:
    path = Path(source).expanduser()
    try:
        if path.is_file() or path.is_dir():
            return path
        exists = path.exists()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if exists:
        raise InputError(f"{path} is a pipe or a device. Save the rows to a file and give that.")
    raise InputError(f"{path} does not exist. Check the path.")


def named_format(path: Path) -> str | None:
    name = Path(path.name.lower())
    return _FORMATS.get(
        (name.with_suffix("") if name.suffix in COMPRESSED_SUFFIXES else name).suffix
    )


def file_kind(path: Path) -> str:
    """The format that the name gives, unless a table turns out to hold JSON."""
    if (kind := named_format(path)) and kind != "CSV":
        return kind
    return "JSON" if looks_like_json(path) else "CSV"


def read_file(path: Path, kind: str, is_key_column: Callable[[str], bool]) -> Iterator[Record]:
    if kind == "Parquet":
        return read_parquet_rows(path)
    if kind == "Arrow":
        return read_arrow_rows(path)
    if kind == "Python":
        return read_python_rows(path)
    if kind in ("JSONL", "JSON"):
        return read_json_rows(path, named_lines=kind == "JSONL")
    return read_csv_rows(path, is_key_column)


def _as_rows(records: Iterator[Record], file: str = "") -> Iterator[Row | Rejection]:
    for record in records:
        if not isinstance(record, Rejection):
            yield Row(record[0], record[1], file, *record[2:])
        else:
            yield replace(record, fields={**record.fields, "file": file}) if file else record


def walk_folder(folder: Path) -> Iterator[Path]:
    """The files at any depth, and the folders that are not entered: hidden ones and links.

    The outputs of commands are passed over.
    """
    if _is_output_folder(folder):
        example = KEPT if (folder / KEPT).exists() else SAMPLES
        raise InputError(f"{folder} is a command's output. Name a file in it, such as {example}.")
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _is_output_folder(Path(parent, name))]
        closed = [name for name in folders if name[0] == "." or Path(parent, name).is_symlink()]
        folders[:] = [name for name in folders if name not in closed]
        yield from (Path(parent, name) for name in (*names, *closed))


def is_hidden(path: Path) -> bool:
    return path.name.startswith(".")


def _folder_files(folder: Path) -> list[Path]:
    """The data files, or the Python files if there are more of those."""
    files = [f for f in walk_folder(folder) if named_format(f) and not (is_hidden(f) or f.is_dir())]
    python = [file for file in files if named_format(file) == "Python"]
    data = [file for file in files if named_format(file) != "Python"]
    chosen, others = (python, data) if len(python) > len(data) else (data, python)
    if not chosen:
        raise InputError(f"{folder} holds no {', '.join(_FORMATS)} file. Check the path.")
    if others:
        log.warning("Leaving out %d file(s) of another kind, such as %s.", len(others), min(others))
    return sorted(chosen)


def _is_output_folder(folder: Path) -> bool:
    return (folder / SETTINGS).exists() and (folder / LOCK).exists()
