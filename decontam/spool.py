"""Hold a file's rows on disk as they will be written, so that the file is read only once."""

import hashlib
import json
import tempfile
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from cruxtune.core.errors import InputError
from cruxtune.core.files import make_folder
from cruxtune.core.types import Rejection, Sample
from cruxtune.io.rows import hash_source
from cruxtune.io.samples import code_sample, read_user_codes

REJECTED = -1
"""Stands in the place of a function's number."""


class Spool:
    """An unlinked file in `folder`, so a killed run leaves nothing. One reader at a time."""

    def __init__(self, source: str | Path, source_hash: str, folder: Path) -> None:
        self._source, self._source_hash = source, source_hash
        self._file = tempfile.TemporaryFile(dir=make_folder(folder))  # noqa: SIM115
        self._functions = array("i")

    def fill(self, number: Callable[[str], int]) -> Iterator[str]:
        """Read the source, and yield each code when `number` first gives it a number."""
        write, note, count = self._file.write, self._functions.append, 0
        for entry in read_user_codes(self._source):
            if isinstance(entry, Rejection):
                write(f"{json.dumps(entry.to_row())}\n".encode())
                note(REJECTED)
                continue
            row, code = entry
            write((row.text or f"{json.dumps(row.fields)}\n").encode())
            note(function := number(code))
            if function == count:
                count += 1
                yield code
        if hash_source(self._source) != self._source_hash:
            raise InputError(
                f"{self._source} changed while it was read. "
                "Wait until it is complete, and choose another --out."
            )

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each row's function, and the row as a line of JSON."""
        self._file.seek(0)
        return zip(self._functions, map(bytes.decode, self._file), strict=True)

    def samples(self) -> Iterator[tuple[int, Sample]]:
        """Each row that was not rejected, with its function."""
        for number, (function, line) in enumerate(self.lines()):
            if function != REJECTED:
                yield function, code_sample(json.loads(line), number)

    def codes(self) -> Iterator[str]:
        """The code of each function, in the order of their numbers."""
        count = 0
        for number, (function, line) in enumerate(self.lines()):
            if function == count:
                count += 1
                yield code_sample(json.loads(line), number).code

    def hash(self) -> str:
        self._file.seek(0)
        return hashlib.file_digest(self._file, "sha256").hexdigest()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()
