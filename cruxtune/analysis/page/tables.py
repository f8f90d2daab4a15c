"""A table's cells as the page shows them, and as CSV."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from urllib.parse import quote

import numpy as np

from cruxtune.analysis.page.parts import Cell, Code, Format, Interval, Link, Table
from cruxtune.core.statistics import Estimate

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


@dataclass(frozen=True)
class Shown:
    text: str
    bounds: str = ""
    href: str | None = None
    code: bool = False


def shown_rows(table: Table) -> list[list[Shown]]:
    formats = [table.formats.get(title) for title in table.header]
    return [[_show(*pair) for pair in zip(row, formats, strict=True)] for row in table.rows]


def plain_rows(table: Table) -> list[list[str]]:
    """For the terminal, with each interval in brackets."""
    return [
        [f"{cell.text} ({cell.bounds})" if cell.bounds else cell.text for cell in row]
        for row in shown_rows(table)
    ]


def numeric_columns(table: Table) -> list[bool]:
    return [any(map(_is_number, column)) for column in _columns(table)]


def csv_text(table: Table) -> str:
    """Numbers in full and bare; text quoted, with an apostrophe before any likely formula."""
    spread = [any(isinstance(c, Interval | Estimate) for c in cells) for cells in _columns(table)]
    header = [
        title + suffix
        for title, wide in zip(table.header, spread, strict=True)
        for suffix in (("", " low", " high") if wide else ("",))
    ]
    text = io.StringIO()
    # Quotes also keep a cell whole in a spreadsheet that splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_field, header))
    for row in table.rows:
        cells = zip(row, spread, strict=True)
        writer.writerow(_field(part) for cell, wide in cells for part in _parts(cell, wide))
    return text.getvalue()


def _columns(table: Table) -> list[list[Cell]]:
    return [[row[index] for row in table.rows] for index in range(len(table.header))]


def _is_number(cell: Cell) -> bool:
    return not (cell is None or isinstance(cell, str | Link | Code | bool | np.bool_))


def _show(cell: Cell, form: Format | None) -> Shown:
    if isinstance(cell, str):
        return Shown(cell)
    if isinstance(cell, Link):
        # Quoting the colon, and dropping leading slashes, keeps it a path beside the page.
        return Shown(cell.text, href=quote(cell.path.lstrip("/"), errors="surrogateescape"))
    if isinstance(cell, Code):
        return Shown(cell.text, code=True)
    if isinstance(cell, Interval | Estimate):
        parts = (cell.value, cell.low, cell.high)
        value, low, high = (_number(part, form or ",.1f") for part in parts)
        return Shown(value, f"{low} to {high}" if low and high else "")
    return Shown(_number(cell, form))


def _number(value: float | None, form: Format | None) -> str:
    if value is None or math.isnan(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if callable(form):
        return form(value)
    text = format(value, form or ("," if isinstance(value, Integral) else ",.1f"))
    return text.removeprefix("-") if re.fullmatch(r"-0\.?0*%?", text) else text


def _parts(cell: Cell, wide: bool) -> Sequence[str | float | None]:
    if isinstance(cell, Interval | Estimate):
        return cell.value, cell.low, cell.high
    plain = cell.text if isinstance(cell, Link | Code) else cell
    return (plain, None, None) if wide else (plain,)


def _field(value: str | float | None) -> str | float | None:
    if isinstance(value, str):
        risky = _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value)
        return f"'{value}" if risky else value
    if value is None or math.isnan(value):
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return int(value) if isinstance(value, Integral) else float(value)
