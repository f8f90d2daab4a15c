"""Turn the bytes of a user's file into text: UTF-8, UTF-16, UTF-32 or Western Windows-1252.

No other code page is guessed. In code, which is mostly ASCII, a statistical detector has too
little to go on, and takes one code page for another. Lone accents in another code page, such
as Polish ones in Windows-1250, look Western: hence the warning.
"""

import io
import json
import logging
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TextIO

from cruxtune.core.errors import InputError

log = logging.getLogger(__name__)

# Nearly any bytes are valid Windows-1252. These are no Western text: a word in another alphabet,
# UTF-8 beside a damaged byte, and the code page's five gaps.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\xc2-\xdf][\x80-\xbf]|[\x81\x8d\x8f\x90\x9d]")


def decode_file(data: bytes, path: Path, *, unreadable: str | None = None) -> str:
    """The whole text of a file. A line that cannot be read refuses it, unless the caller gives a
    character for the `unreadable` bytes and sees to them itself."""
    try:
        return decode_stream(text_stream(io.BufferedReader(io.BytesIO(data))), path, unreadable)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Save it again.") from None


def decode_stream(stream: TextIO, path: Path, unreadable: str | None = None) -> str:
    """The same for a `text_stream`."""
    lines = []
    for number, line in enumerate(stream, start=1):
        if (text := decode_piece(line, path)) is None:
            if unreadable is None:
                raise not_utf8(path, number)
            text = re.sub("[\udc80-\udcff]", unreadable, line)
        lines.append(text)
    return "".join(lines)


def not_utf8(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line} is not UTF-8 text. Save it as UTF-8.")


def text_stream(file: io.BufferedReader) -> io.TextIOWrapper:
    """Lines that end in a newline alone. Each piece that is read goes through `decode_piece`."""
    encoding = json.detect_encoding(file.peek(4))
    # In UTF-16 and UTF-32, one bad byte would put all that follows out of step.
    errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
    return io.TextIOWrapper(file, encoding, errors)


def decode_piece(piece: str, path: Path) -> str | None:
    """The text of a line or a row of `text_stream`, or None if it has to be refused.

    Each piece stands alone, so a damaged one changes the reading of no other.
    """
    with suppress(UnicodeEncodeError):  # Only the escapes of bytes that were not UTF-8 fail.
        piece.encode()
        return piece
    from bs4 import UnicodeDammit

    data = piece.encode(errors="surrogateescape")
    # Latin-1 takes any bytes, which keeps the library from going on to guess.
    found = UnicodeDammit(data, ["utf-8", "windows-1252", "latin-1"])
    if found.original_encoding == "utf-8":
        return piece  # The library's text would lack a leading U+FEFF, which may be in a string.
    if _NOT_WESTERN.search(data):
        return None
    _warn_of_guess(path)
    return found.unicode_markup


@cache
def _warn_of_guess(path: Path) -> None:
    log.warning(
        "%s is not UTF-8 and is read as Windows-1252. If it is not, save it as UTF-8.", path
    )
