"""Find the code among a row's columns, and clean it of what pasting has added."""

import re
import textwrap
from collections.abc import Mapping
from typing import Any

from cruxtune.core.filters import RejectedError
from cruxtune.io.definitions import statements

_FENCED = re.compile(r"```\w*\n(.*?)\n?```", re.DOTALL)
_LABEL = re.compile(r"[\w ./:#@+-]+")


def row_code(fields: dict[str, Any], columns: dict[str, str]) -> str:
    code = fields.get(columns.get("code", ""))
    is_code = code and not is_label(columns["code"], code)
    return _code(code if is_code else _completed_prompt(fields), fields)


def is_label(column: str | None, value: object) -> bool:
    """Whether a column such as `source` or `function` holds a name here, and not code."""
    is_guessed = column is not None and "code" not in column.lower()
    return is_guessed and isinstance(value, str) and bool(_LABEL.fullmatch(value))


def missing_field(field: str, fields: Mapping[str, Any]) -> RejectedError:
    names = ", ".join(name[:40] for name in list(fields)[:12]) or "none"
    return RejectedError(
        f"no_{field}",
        f"the row has no {field} (its columns: {names}); "
        f"name that column '{field}', or import it with --column {field}=NAME",
    )


def head_and_body(fields: Mapping[str, Any]) -> tuple[str, str] | None:
    """HumanEval and BigCodeBench keep a function's head and body in two columns."""
    names = "complete_prompt" if fields.get("complete_prompt") else "prompt", "canonical_solution"
    return names if all(isinstance(fields.get(name), str) for name in names) else None


def _completed_prompt(fields: Mapping[str, Any]) -> str:
    return "".join(fields[name] for name in head_and_body(fields) or ())


def _code(code: object, fields: Mapping[str, Any]) -> str:
    """The code, without what pasting it has added."""
    if not isinstance(code, str) or not code or code.isspace():
        raise missing_field("code", fields)
    if "\r" in code:
        code = code.replace("\r\n", "\n").replace("\r", "\n")
    if code[0] in " \t\n`\ufeff":
        fenced = _FENCED.fullmatch(code.strip())
        code = fenced[1] if fenced else code.removeprefix("\ufeff")
        code = (code if statements(code.strip()) else textwrap.dedent(code)).strip()
    if "\xa0" in code and not statements(code):  # A web page's no-break spaces.
        code = code.replace("\xa0", " ")
    return code
