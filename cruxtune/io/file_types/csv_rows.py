"""Rows in a delimited table, as spreadsheets and scripts save them."""

import csv
import math
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

from cruxtune.core.errors import InputError
from cruxtune.core.types import Rejection
from cruxtune.io.file_types.records import MAX_ROW_CHARS, Record, Verdicts, broken, too_long
from cruxtune.io.file_types.text import line_copier, read_lines

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 30

_NumberedLine = tuple[int, str] | Rejection
_OPEN_CELL = re.compile(rf'(?:^|[{DELIMITERS}]) *"(?:[^"]|"")*+$')
_NOT_A_NAME = re.compile(r"\w\(|=|^.{200}")


def read_csv_rows(path: Path, is_key_column: Callable[[str], bool]) -> Iterator[Record]:
    """The header is the first line that names a key column; titles above it are passed over."""
    if not (found := find_header(path, is_key_column)):
        return
    header_line, delimiter, header = found
    named = [name for name in header if name]
    if repeated := [name for name in named if named.count(name) > 1]:
        raise InputError(
            f"{path}, line {header_line}: two columns are named '{repeated[0]}'. Rename one."
        )
    body = _Lines(islice(read_lines(path), header_line, None))
    while (record := _next_record(body, delimiter, header)) is not None:
        yield record


def copy_csv_rows(path: Path, target: Path, verdicts: Verdicts) -> None:
    """Copy the header, and the lines from each kept row up to the next row."""
    with line_copier(path, target) as (lines, copy):
        keep, upcoming = True, next(verdicts, None)
        for number, text in lines:
            if upcoming and upcoming[0] == number:
                keep, upcoming = upcoming[1] is not None, next(verdicts, None)
            if keep:
                copy.write(text)


def find_header(
    path: Path, is_key_column: Callable[[str], bool]
) -> tuple[int, str, list[str]] | None:
    """The header's line, its delimiter and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    with closing(read_lines(path)) as lines:
        head = [line for line in islice(lines, HEADER_WITHIN_LINES) if isinstance(line, tuple)]
    candidates = [
        (line, delimiter, [cell.strip() for cell in cells])
        for line, text in head
        for delimiter in DELIMITERS
        for cells in csv.reader([text.strip("\n")], delimiter=delimiter, skipinitialspace=True)
        if any(cells)
    ]
    keyed = [c for c in candidates if any(map(is_key_column, c[2]))]
    # A line of code such as `return a, result` names a key column by chance.
    body = min((line for line, text in head[1:] if _OPEN_CELL.search(text)), default=math.inf)
    keyed = [
        (line, delimiter, cells)
        for line, delimiter, cells in keyed
        if line < body
        if sum(map(is_key_column, cells)) > 1 or not any(map(_NOT_A_NAME.search, cells))
    ]
    # A note such as "Source,export" may name a key column too, but the header names more.
    ranked = keyed or [c for c in candidates if c[0] == candidates[0][0]]
    return max(ranked, key=lambda c: (sum(map(is_key_column, c[2])), len(c[2])), default=None)


class _Lines:
    """Feeds the parser, and can take back the lines that an unclosed quote swallowed."""

    def __init__(self, source: Iterator[_NumberedLine]) -> None:
        self._source = source
        self._returned: deque[_NumberedLine] = deque()
        self.taken: list[_NumberedLine] = []

    def take(self) -> _NumberedLine | None:
        return self._returned.popleft() if self._returned else next(self._source, None)

    def texts(self) -> Iterator[str]:
        """The lines of one record."""
        self.taken = []
        while (line := self.take()) is not None:
            self.taken.append(line)
            yield line.fields["text"] + "\n" if isinstance(line, Rejection) else line[1]

    def rewind(self) -> None:
        """Go back to the record's second line, and pass the indented lines of code there."""
        self._returned.extendleft(reversed(self.taken[1:]))
        while isinstance(line := self.take(), tuple) and line[1][0].isspace():
            pass
        if line is not None:
            self._returned.appendleft(line)


def _next_record(lines: _Lines, delimiter: str, header: list[str]) -> Record | None:
    while True:
        parser = csv.reader(lines.texts(), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = [cell.strip() for cell in next(parser)]
        except StopIteration:
            return None
        except csv.Error as error:
            rejection = _rejection(lines.taken, f"the row's quotes do not pair up ({error})")
            lines.rewind()
            return rejection
        if any(cells) and not _is_filler(cells, header):
            return _record(lines.taken, cells, header)


def _is_filler(cells: list[str], header: list[str]) -> bool:
    """Joined files repeat their header and its byte order mark; pasted ones end with a fence."""
    return [cells[0].strip('\ufeff"'), *cells[1:]] == header or cells in (header, ["```"])


def _record(taken: list[_NumberedLine], cells: list[str], header: list[str]) -> Record:
    first = taken[0]
    if isinstance(first, Rejection) or any(isinstance(line, Rejection) for line in taken):
        return _rejection(taken, "")
    if sum(map(len, cells)) > MAX_ROW_CHARS:
        return too_long(first[0], first[1])
    if any(cells[len(header) :]) or any(header[len(cells) :]):
        detail = f"the row has {len(cells)} cells and the header {len(header)}; check its quotes"
        return _rejection(taken, detail)
    columns = enumerate(zip(header, cells, strict=False), start=1)
    return first[0], {name or f"column_{n}": cell for n, (name, cell) in columns if name or cell}


def _rejection(taken: list[_NumberedLine], detail: str) -> Rejection:
    """Reject a record for `detail`, unless one of its lines has a fault of its own."""
    start = taken[0].line if isinstance(taken[0], Rejection) else taken[0][0]
    for line in taken:
        if isinstance(line, Rejection):
            return replace(line, line=start)
    return broken(start, detail, "".join(line[1] for line in taken if isinstance(line, tuple)))
