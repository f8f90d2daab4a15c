"""Tell which rows of a corpus are samples: those with a column for code."""

from functools import lru_cache
from typing import Any, NamedTuple

from cruxtune.core.filters import RejectedError
from cruxtune.io.columns import usual_columns
from cruxtune.io.row_code import head_and_body, is_label, missing_field
from cruxtune.io.samples import code_sample


class SampleCode(NamedTuple):
    columns: tuple[str, ...]
    """The one that holds it, or the two that hold its head and its body."""
    written: str
    code: str
    """As a sample has it: without a fence or indentation, and with the imports that it implies."""

    @property
    def field(self) -> str:
        return "+".join(self.columns)

    def written_span(self, start: int, end: int) -> tuple[int, int]:
        """Where a stretch of `code` stands in the field. If cleaning changed it, all the field."""
        if self.code == self.written:
            return start, end
        piece = self.code[start:end]
        for text in (piece, piece.replace("\n", "\r\n")):
            if (place := self.written.find(text)) >= 0:
                return place, place + len(text)
        return 0, len(self.written)


def sample_code(fields: dict[str, Any]) -> SampleCode | None:
    columns = usual_columns(tuple(fields))
    written = fields.get(column := columns.get("code", ""))
    if written and not is_label(column, written):
        if not isinstance(written, str):
            return None
        names: tuple[str, ...] = (column,)
    elif parts := head_and_body(fields):
        names, written = parts, fields[parts[0]] + fields[parts[1]]
    else:
        return None
    # Only a `function_name` lets the rest of a row change its code.
    code = _cleaned(fields) if "function_name" in columns else _cleaned_alone(written)
    return SampleCode(names, written, code) if code else None


def blank_sample_fault(fields: dict[str, Any]) -> RejectedError | None:
    """A row that has only a sample's columns is of no use without its code."""
    columns = usual_columns(tuple(fields))
    if len(columns) == len(fields) and "code" in columns.get("code", "").lower():
        code = fields[columns["code"]]
        if code is None or (isinstance(code, str) and not code.strip()):
            return missing_field("code", fields)
    return None


def row_id(fields: dict[str, Any]) -> str | None:
    given = fields.get(usual_columns(tuple(fields)).get("id", ""))
    return None if given in (None, "") else str(given)


@lru_cache(maxsize=16)
def _cleaned_alone(written: str) -> str:
    return _cleaned({"code": written})


def _cleaned(fields: dict[str, Any]) -> str:
    try:
        return code_sample(fields, 0).code
    except RejectedError:
        return ""
