"""Write files so that a reader finds the whole of one or nothing, and hash them."""

import fcntl
import hashlib
import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BufferedReader, TextIOWrapper
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError

BUFFER_BYTES = 1 << 18
"""With Python's 8 KiB, writing a large file is mostly system calls."""


def free_name(path: Path, suffix: str) -> Path:
    """The first of `PATH-suffix`, `PATH-suffix-2` and so on that nothing has taken."""
    endings = (f"-{number}" if number > 1 else "" for number in itertools.count(1))
    names = (path.with_name(f"{path.name}-{suffix}{ending}") for ending in endings)
    return next(name for name in names if not os.path.lexists(name))


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {path}: {error.strerror}. Choose another --out."
        ) from None
    return path


@contextmanager
def open_atomic(path: Path) -> Iterator[TextIOWrapper]:
    """Open a text file that appears at `path` only once the block has ended well."""
    # Not the process id: tasks on different nodes may have the same.
    partial = make_folder(path.parent) / f".{path.name}.{os.urandom(4).hex()}.partial"
    try:
        # A lone surrogate has no UTF-8 form; its escape is valid in JSON and in Python source.
        with partial.open("w", BUFFER_BYTES, "utf-8", "backslashreplace", newline="") as file:
            with suppress(OSError):  # Some cluster file systems have no locks.
                fcntl.flock(file, fcntl.LOCK_EX)  # Tells `clear_partials` that the writer lives.
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def clear_partials(folder: Path, *, recursive: bool = False) -> None:
    """Delete what `open_atomic` left in a process that was killed."""
    for partial in (folder.rglob if recursive else folder.glob)(".*.partial"):
        with suppress(OSError), partial.open("r+b") as file:
            # A live writer holds no lock for a moment after it opens and before it renames.
            for pause in (0.02, 0):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                fcntl.flock(file, fcntl.LOCK_UN)
                time.sleep(pause)
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with open_atomic(path) as file:
        file.write(text)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_jsonl(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with open_atomic(path) as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def read_json(path: Path) -> Any:
    """Read a JSON file that cruxtune wrote."""
    try:
        with _open(path) as file:
            return json.load(file)
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it or delete it.") from None


def line_starts(path: Path, stride: int = 1) -> list[tuple[int, int]]:
    """The number and the byte offset of every `stride`th line, for `read_jsonl` to start at."""
    with _open(path) as file:
        starts = (start for start, _ in pairwise(accumulate(map(len, file), initial=0)))
        return list(islice(enumerate(starts, start=1), 0, None, stride))


def read_jsonl(path: Path, start: tuple[int, int] = (1, 0)) -> Iterator[dict[str, Any]]:
    """Stream a JSON Lines file that cruxtune wrote. Users' files go through `io.rows`."""
    first, offset = start
    with _open(path) as file:
        file.seek(offset)
        for number, line in enumerate(file, start=first):
            try:
                yield json.loads(line)
            except ValueError as error:
                raise InputError(
                    f"{path}, line {number} is damaged ({error}). Restore the file or delete it."
                ) from None


def count_rows(path: Path) -> tuple[int, bool]:
    """The number of whole lines, and whether the file ends with one."""
    rows, last = 0, b"\n"
    with _open(path) as file:
        while block := file.read(1 << 20):
            rows, last = rows + block.count(b"\n"), block
    return rows, last.endswith(b"\n")


def hash_file(path: Path) -> str:
    with _open(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_value(value: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _open(path: Path) -> BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
