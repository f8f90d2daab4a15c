"""Find a sample's fields among a row's columns, by their usual names or by a mapping."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from cruxtune.core.errors import InputError, one_value_each, suggest

USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "id": ("id", "sample_id", "task_id", "uid"),
    "code": (
        *("code", "snippet", "source_code", "python_code", "function_code", "code_snippet"),
        *("function", "func", "program", "solution", "source", "src"),
    ),
    "input": (
        *("input", "inputs", "args", "arguments", "test_input", "input_args", "call"),
        "test_inputs",
    ),
    "output": (
        *("output", "outputs", "expected_output", "expected", "test_output", "result"),
        *("test_outputs", "expected_outputs"),
    ),
    "function_name": ("function_name", "entry_point", "fn_name", "func_name"),
}
"""For each field, the names that it goes by, the likeliest first."""

_SEPARATORS = re.compile(r"[\s-]+")


def parse_mapping(pairs: Iterable[str]) -> dict[str, str]:
    """Read `FIELD=NAME` arguments."""
    mapped = []
    for pair in pairs:
        field, _, column = pair.partition("=")
        if not column:
            raise InputError(f"--column {pair} is not FIELD=NAME, such as --column code=body.")
        mapped.append((field, column))
    return one_value_each(mapped, "--column")


def check_mapping(mapping: Mapping[str, str]) -> None:
    for field in mapping:
        if field not in USUAL_NAMES:
            raise InputError(
                f"'{field}' is not a field of a sample; a column is mapped as FIELD=COLUMN. "
                + suggest(field, USUAL_NAMES)
            )


def find_columns(names: Iterable[str], mapping: Mapping[str, str]) -> dict[str, str]:
    """The column of each field that has one. Letter case and spaces do not matter."""
    names = list(names)
    by_spelling = {_plain(name): name for name in reversed(names)} | {n: n for n in names}
    found = {}
    for field, wanted in mapping.items():
        if column := by_spelling.get(wanted) or by_spelling.get(_plain(wanted)):
            found[field] = column
    for field, usual in USUAL_NAMES.items():
        free = (by_spelling[n] for n in usual if by_spelling.get(n) not in (None, *found.values()))
        if field not in mapping and (column := next(free, None)):
            found[field] = column
    return found


@lru_cache(maxsize=64)
def usual_columns(names: tuple[str, ...]) -> dict[str, str]:
    return find_columns(names, {})


def names_a_field(name: str, mapping: Mapping[str, str]) -> bool:
    return bool(find_columns([name], mapping))


def _plain(name: str) -> str:
    return _SEPARATORS.sub("_", name.strip().lower())
