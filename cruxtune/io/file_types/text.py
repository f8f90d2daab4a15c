"""Open a user's text file, whatever its compression, encoding and line ends."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from cruxtune.core.errors import InputError
from cruxtune.core.text import decode_piece, text_stream
from cruxtune.core.types import Rejection
from cruxtune.io.file_types.records import MAX_ROW_CHARS, broken, too_long

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")

_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"version https://git-lfs": "a Git LFS pointer, not the data",
}


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Lines end in a newline alone. What is not ASCII has yet to go through `decoded`."""
    try:
        with _opener(path)(path, "rb") as file:
            _refuse_unsupported(path, file.peek(64))
            yield text_stream(file)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"Cannot read {path}: {cause}.") from None


def write_like(path: Path, target: Path, encoding: str, errors: str) -> TextIO:
    """Open `target` with the compression of `path`. Line ends are written as they are given."""
    return io.TextIOWrapper(_opener(path)(target, "wb"), encoding, errors, newline="")


@contextmanager
def line_copier(path: Path, target: Path) -> Iterator[tuple[Iterator[tuple[int, str]], TextIO]]:
    """The numbered lines of `path`, and a file that turns each back into the bytes that it was."""
    with _opener(path)(path, "rb") as file:
        lines = text_stream(file)
        lines.reconfigure(newline="")
        with write_like(path, target, lines.encoding, lines.errors or "strict") as copy:
            yield enumerate(lines, start=1), copy


def read_lines(path: Path) -> Generator[tuple[int, str] | Rejection, None, None]:
    """Numbered lines. One that is too long is passed over without being held in memory."""
    with open_text(path) as file:
        number = 0
        while text := file.readline(MAX_ROW_CHARS + 1):
            number += 1
            if len(text) > MAX_ROW_CHARS and not text.endswith("\n"):
                yield too_long(number, text)
                while text and not text.endswith("\n"):
                    text = file.readline(MAX_ROW_CHARS)
            elif text.isascii():
                yield number, text
            else:
                clean = decoded(path, number, text)
                yield clean if isinstance(clean, Rejection) else (number, clean)


def decoded(path: Path, line: int, text: str) -> str | Rejection:
    """A piece of what `open_text` gives as text, or its rejection."""
    if (clean := decode_piece(text, path)) is not None:
        return clean
    shown = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return broken(line, "the text is not UTF-8; save the file as UTF-8", shown)


def _opener(path: Path) -> Callable[[Path, str], Any]:
    with path.open("rb") as raw:
        start = raw.read(8)
    openers: dict[bytes, Callable[[Path, str], Any]] = {
        b"\x1f\x8b": lambda file, mode: gzip.GzipFile(file, mode, compresslevel=6, mtime=0),
        b"BZh": bz2.open,
        b"\xfd7zXZ": lzma.open,
        b"\x28\xb5\x2f\xfd": _open_zstandard,
    }
    return next((opener for magic, opener in openers.items() if start.startswith(magic)), open)


def _open_zstandard(path: Path, mode: str) -> Any:
    import pyarrow

    if mode == "rb":
        return io.BufferedReader(pyarrow.CompressedInputStream(str(path), "zstd"))
    return pyarrow.CompressedOutputStream(str(path), "zstd")


def _refuse_unsupported(path: Path, start: bytes) -> None:
    for magic, what in _UNSUPPORTED.items():
        if start.startswith(magic):
            raise InputError(f"{path} is {what}. Give its rows as JSONL, CSV or Parquet.")
