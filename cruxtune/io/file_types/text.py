"""Open a user's text file, whatever its compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import logging
import lzma
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from cruxtune.core.errors import InputError
from cruxtune.core.types import Rejection
from cruxtune.io.file_types.records import MAX_ROW_CHARS, broken, too_long

log = logging.getLogger(__name__)

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"version https://git-lfs": "a Git LFS pointer, not the data",
}
# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_NOT_WESTERN = re.compile("[\udc80-\udcff]{3}|[^\x00-\x7f\udc80-\udcff]")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Lines end in a newline alone. Bytes that are not UTF-8 are left for `decoded`."""
    try:
        with path.open("rb") as raw:
            start = raw.read(8)
        opener = next((o for magic, o in _OPENERS.items() if start.startswith(magic)), open)
        with opener(path, "rb") as file:
            encoding = _encoding(path, file.peek(64)[:64])
            errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
            yield io.TextIOWrapper(file, encoding, errors)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"Cannot read {path}: {cause}.") from None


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
    """Settle the bytes in `text` that were not UTF-8.

    Lone accents among ASCII are what Excel and Notepad write in Western countries. Anything else
    could be one of many code pages, and is not guessed.
    """
    if not _STRAY_BYTE.search(text):
        return text
    data = text.encode(errors="surrogateescape")
    western = data.decode("cp1252", errors="replace")
    if _NOT_WESTERN.search(text) or "\ufffd" in western:
        detail = "the text is not UTF-8; save the file as UTF-8"
        return broken(line, detail, data.decode(errors="backslashreplace"))
    _warn_of_guess(path)
    return western


@cache
def _warn_of_guess(path: Path) -> None:
    log.warning(
        "%s is not UTF-8 and is read as Windows-1252. If it is not, save it as UTF-8.", path
    )


def _encoding(path: Path, start: bytes) -> str:
    for magic, what in _UNSUPPORTED.items():
        if start.startswith(magic):
            raise InputError(f"{path} is {what}. Give its rows as JSONL, CSV or Parquet.")
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[0:8:2], start[1:8:2]
    if len(odd) == 4 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) == 4 and all(odd) and not any(even):
        return "utf-16-be"
    return "utf-8-sig"
