"""A corpus as it comes: one file, a folder of shards, a source tree or a hub data set."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_file, hash_value, make_folder
from cruxtune.core.types import Rejection
from cruxtune.io.columns import names_a_field
from cruxtune.io.documents import is_binary, read_document
from cruxtune.io.file_types.arrow_rows import copy_arrow_rows
from cruxtune.io.file_types.csv_rows import copy_csv_rows, find_header
from cruxtune.io.file_types.hub_rows import load_split
from cruxtune.io.file_types.json_rows import copy_json_rows
from cruxtune.io.file_types.parquet_rows import copy_parquet_rows
from cruxtune.io.file_types.records import Verdicts
from cruxtune.io.row_samples import blank_sample_fault
from cruxtune.io.row_texts import general_path, is_within, missing_field_error, row_texts
from cruxtune.io.rows import (
    existing_path,
    file_kind,
    hash_source,
    is_hidden,
    is_hub_id,
    named_format,
    read_file,
    walk_folder,
)
from cruxtune.io.saved_dataset import copy_description, is_description, leftovers

DOCUMENT = "document"
"""The kind of a file that is one row. The other kinds are the formats of `io.rows`."""

_DOCUMENTS_TO_A_SHARD = 500
_FIELDS_TO_SUGGEST = 50
_DOCUMENT_SUFFIXES = {".py", ".pyi", ".ipynb", ".md", ".rst", ".txt", ".html", ".tex"}
_SHARDS_IN_TREES = {"JSONL", "Parquet", "Arrow"}
_NOT_SOURCE = {".git", "__pycache__"}
_NOTES = {"readme", "license", "licence"}
_TEXT_COLUMNS = {"text", "content", "messages", "instruction", "prompt", "question", "response"}


class Entry(NamedTuple):
    """A row of a corpus."""

    line: int
    fields: dict[str, Any]
    content: dict[str, Any]
    """What to examine: the fields, or the whole file that the row stands for."""
    text: str = ""
    """The row's line, if it can be copied into a JSON Lines file as it stands."""

    def to_line(self) -> str:
        return self.text or f"{json.dumps(self.fields)}\n"


@dataclass(frozen=True)
class CorpusFile:
    path: Path
    name: str
    """Its path within the corpus."""
    kind: str
    in_folder: bool = False

    @cached_property
    def hash(self) -> str:
        return hash_file(self.path) if self.in_folder else hash_source(self.path)

    def entries(self) -> Iterator[Entry | Rejection]:
        """A binary file of a source tree has none."""
        for entry in self._read():
            if self.in_folder and isinstance(entry, Rejection):
                entry = replace(entry, fields={**entry.fields, "file": self.name})
            yield entry

    def copy(self, target: Path, verdicts: Verdicts) -> None:
        """Write the kept rows in the file's own format. A document goes with any of its rows."""
        if self.kind == DOCUMENT:
            if all([fields is not None for _, fields in verdicts]):  # noqa: C419 (all are drawn)
                shutil.copy(self.path, target)
        elif self.kind == "Parquet":
            copy_parquet_rows(self.path, target, verdicts)
        elif self.kind == "Arrow":
            copy_arrow_rows(self.path, target, verdicts)
        elif self.kind == "CSV":
            copy_csv_rows(self.path, target, verdicts)
        else:
            copy_json_rows(self.path, target, verdicts, named_lines=self.kind == "JSONL")

    def changed_error(self) -> InputError:
        return InputError(
            f"{self.path} changed while it was read. "
            "Wait until it is complete, and choose another --out."
        )

    def _read(self) -> Iterator[Entry | Rejection]:
        if self.kind == DOCUMENT:
            for row in () if is_binary(self.path) else read_document(self.path, self.name):
                yield row if isinstance(row, Rejection) else Entry(*row)
            return
        for record in read_file(self.path, self.kind, _is_key_column):
            if isinstance(record, Rejection):
                yield record
            elif fault := blank_sample_fault(record[1]):
                yield Rejection(record[0], fault.reason, fault.detail, record[1])
            else:
                yield Entry(record[0], record[1], record[1], *record[2:])


@dataclass(frozen=True)
class Shard:
    """What is scanned and written as one: a file of rows, or some files of a source tree."""

    files: Sequence[CorpusFile]

    @cached_property
    def hash(self) -> str:
        return hash_value([(file.name, file.kind, file.hash) for file in self.files])

    @property
    def size(self) -> int:
        """Its bytes on disk."""
        return sum(file.path.stat().st_size for file in self.files)

    def rows(self) -> Iterator[Entry]:
        return (e for file in self.files for e in file.entries() if isinstance(e, Entry))

    def check_unchanged(self) -> None:
        """Refuse a file that is no longer what `hash` says."""
        for file in self.files:
            if hash_file(file.path) != file.hash:
                raise file.changed_error()


@dataclass(frozen=True)
class Corpus:
    source: str
    files: Sequence[CorpusFile]
    """Empty for a hub data set until it is `fetched`."""
    left_out: Sequence[str] = ()
    """The files and folders that are neither examined nor kept."""
    descriptions: Sequence[CorpusFile] = ()
    """The files that are kept unexamined, since they only describe the shards."""

    @property
    def name(self) -> str:
        return self.source if is_hub_id(self.source) else Path(self.source).absolute().name

    @property
    def hash(self) -> str:
        """Of what it holds, wherever it lies. A hub data set is known by its id."""
        if not self.files:
            return hash_source(self.source)
        if self.files[0].in_folder:
            return hash_value({file.name: file.hash for file in (*self.files, *self.descriptions)})
        return self.files[0].hash

    @cached_property
    def shards(self) -> list[Shard]:
        documents = [file for file in self.files if file.kind == DOCUMENT]
        starts = range(0, len(documents), _DOCUMENTS_TO_A_SHARD)
        return [
            *(Shard(documents[start : start + _DOCUMENTS_TO_A_SHARD]) for start in starts),
            *(Shard([file]) for file in self.files if file.kind != DOCUMENT),
        ]

    def require_texts(self, fields: Sequence[str]) -> None:
        """Refuse a corpus with no text, or none in one of `fields`. One row usually settles it."""
        missing, seen, fault = list(fields), set[str](), ""
        for entry in (entry for file in self.files for entry in file.entries()):
            if isinstance(entry, Rejection):
                fault = fault or f"Line {entry.line}: {entry.detail}"
                continue
            paths = row_texts(entry.content)
            missing = [f for f in missing if not any(is_within(path, f) for path in paths)]
            if paths and not missing:
                return
            fault = fault or "No field of its rows is a string"
            seen.update(map(general_path, paths) if len(seen) < _FIELDS_TO_SUGGEST else ())
        if seen:
            raise missing_field_error(missing[0], seen)
        raise InputError(f"{self.source} holds no text to examine. {fault or 'It is empty'}.")

    def copy_descriptions(self, folder: Path, version: str) -> None:
        """`version` is a hash of all that decides which rows are kept."""
        for file in self.descriptions:
            copy_description(file.path, folder / file.name, hash_value([version, file.name])[:16])

    @contextmanager
    def fetched(self, folder: Path) -> Iterator["Corpus"]:
        """The corpus in files. A hub data set is saved as Parquet in `folder` meanwhile."""
        if self.files:
            yield self
            return
        name = f"{self.source.partition('/')[2].replace(':', '-')}.parquet"
        copy = make_folder(folder) / f".{name}.{os.urandom(4).hex()}.partial"
        try:
            load_split(self.source, "train").to_parquet(copy)
            yield replace(self, files=[CorpusFile(copy, name, "Parquet")])
        finally:
            copy.unlink(missing_ok=True)


def find_corpus(source: str | Path, out: Path) -> Corpus:
    """List the files of `source`. Those in `out` are not among them."""
    if is_hub_id(source):
        return Corpus(str(source), [])
    path = existing_path(source)
    if not path.is_dir():
        return Corpus(str(source), [CorpusFile(path, path.name, _kind_alone(path))])
    names = _names_in(path.resolve(), out.resolve())
    visible = [file for file in names if file.is_file() and not is_hidden(file)]
    descriptions = dict.fromkeys(filter(is_description, visible), "JSON")
    kinds = _kinds(sorted({*visible} - {*descriptions} - leftovers(visible)))
    if not kinds:
        raise InputError(f"{path} holds no file with rows or text. Check the path.")
    is_tree = DOCUMENT in kinds.values()
    left_out = [
        name
        for file, name in names.items()
        if file not in kinds and file not in descriptions and (is_tree or not is_hidden(file))
    ]

    def listed(files: dict[Path, str]) -> list[CorpusFile]:
        return [CorpusFile(path / names[f], names[f], kind, True) for f, kind in files.items()]

    return Corpus(str(source), listed(kinds), left_out, listed(descriptions))


def _names_in(root: Path, out: Path) -> dict[Path, str]:
    return {
        file: file.relative_to(root).as_posix()
        for file in sorted(walk_folder(root))
        if _NOT_SOURCE.isdisjoint((file.name, file.parent.name))
        if root.is_relative_to(out) or not file.is_relative_to(out)
    }


def _kinds(files: list[Path]) -> dict[Path, str]:
    """A folder with more documents than data files is a source tree, and all of it counts."""
    data = [file for file in files if named_format(file) not in (None, "Python")]
    documents = sum(
        file.suffix.lower() in _DOCUMENT_SUFFIXES and file.stem.lower() not in _NOTES
        for file in files
    )
    if data and documents <= len(data):
        return {file: file_kind(file) for file in data}
    formats = {file: named_format(file) or DOCUMENT for file in files}
    return {f: kind if kind in _SHARDS_IN_TREES else DOCUMENT for f, kind in formats.items()}


def _kind_alone(path: Path) -> str:
    """Prose that was read as a table would have its functions cut into lines."""
    kind = file_kind(path)
    if kind == "CSV" and not named_format(path):
        header = find_header(path, _is_key_column)
        is_table = header and sum(map(_is_key_column, header[2])) > (header[0] > 1)
        return kind if is_table else DOCUMENT
    is_whole = path.suffix.lower() in _DOCUMENT_SUFFIXES - {".txt"}
    return DOCUMENT if kind == "Python" or is_whole else kind


def _is_key_column(name: str) -> bool:
    return name.strip().lower() in _TEXT_COLUMNS or names_a_field(name, {})
