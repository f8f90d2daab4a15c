"""Split a row that holds several test cases: as parallel lists, as objects, or in its tests."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from cruxtune.core.filters import RejectedError
from cruxtune.io.arguments import argument_texts, decoded, is_call
from cruxtune.io.columns import find_columns
from cruxtune.io.definitions import MAX_SOURCE_CHARS, definitions, entry_function, parameter_counts
from cruxtune.programs.embedded_tests import without_tests
from cruxtune.programs.stated_calls import stated_calls

MAX_CASES = 5_000
"""In one row. Each case gets a copy of the code."""

_TEST_COLUMN = re.compile(r"test|assert|example|check|case", re.IGNORECASE)
_TESTS = re.compile(r"\s*(?:assert\b|>>>|def check\(|\[\s*[\"']assert\b)")
_CALLS_IN_A_CELL = re.compile(r"\[\s*[\"']\w+\(")
_ARGUMENT_LISTS = ("base_input", "plus_input")
"""EvalPlus's columns."""
_BEFORE_CODE, _AFTER_CODE = "test_imports", "test_setup_code"
"""What MBPP's tests need besides the code."""


@dataclass(frozen=True, slots=True)
class Listing:
    cases: list[dict[str, str]]
    """Each holds a sample's fields, to be used in place of the row's."""
    columns: frozenset[str]
    """The columns that the cases came from."""


AS_ONE_PAIR = Listing([], frozenset())
"""Stands for the reading in which a row's lists are one input and one output."""


def may_hold_cases(fields: Mapping[str, Any], columns: Mapping[str, str]) -> bool:
    """A quick test that passes over the usual row, whose input is source text."""
    given = fields.get(column := columns.get("input", ""))
    if not isinstance(given, str):
        return given is None or isinstance(given, list)
    if given.startswith("[") and (_is_plural(column) or _CALLS_IN_A_CELL.match(given)):
        return True
    return not given or bool(_TESTS.match(given))


def has_parallel_lists(fields: Mapping[str, Any], columns: Mapping[str, str]) -> bool:
    inputs, outputs = (f in columns and decoded(fields[columns[f]]) for f in ("input", "output"))
    return isinstance(inputs, list) and isinstance(outputs, list) and len(inputs) == len(outputs)


def listed_cases(
    fields: Mapping[str, Any],
    columns: Mapping[str, str],
    code: str,
    *,
    in_tests: bool,
    lists_are_cases: Callable[[], bool],
) -> list[Listing]:
    """The ways to read a row as cases, likeliest first. `in_tests` also reads its tests.

    `lists_are_cases` is asked where `inputs` and `outputs` could as well be one pair.
    """
    column = columns.get("input", "")
    given, named = fields.get(column), str(fields.get(columns.get("function_name", "")) or "")
    name = named.strip() or entry_function(code)
    if len(code) > MAX_SOURCE_CHARS or not name.isidentifier():
        return []
    if given not in (None, "") and not _TESTS.match(next(iter(_texts(given)), "")):
        return _in_columns(fields, columns, code, name, lists_are_cases)
    has_output = fields.get(columns.get("output", "")) not in (None, "")
    if not given and (given == "" or has_output) and not parameter_counts(code, name)[0]:
        return []  # The row's own call needs no arguments.
    if found := [ways for c, value in fields.items() if (ways := _in_one(c, value, code, name))]:
        return _joined(found)
    if not in_tests:
        return []
    if listed := [c for c in _ARGUMENT_LISTS if isinstance(fields.get(c), list) and fields[c]]:
        inputs = [item for c in listed for item in fields[c]]
        return _listings(inputs, None, code, name, frozenset(listed), spread=True)
    return _in_tests(fields, column if given else None, code, named.strip())


def _in_columns(
    fields: Mapping[str, Any],
    columns: Mapping[str, str],
    code: str,
    name: str,
    lists_are_cases: Callable[[], bool],
) -> list[Listing]:
    """Parallel lists. `[1, 2]` and `[2, 4]` may as well be one input and its output."""
    column, other = columns["input"], columns.get("output", "")
    inputs, outputs = decoded(fields[column]), decoded(fields.get(other))
    if not isinstance(inputs, list) or not inputs:
        return []
    used, is_plural = frozenset({column, other}), _is_plural(column)
    is_list = isinstance(fields[column], list)
    are_texts = all(isinstance(item, str) for item in inputs)
    are_calls = are_texts and all(is_call(item, name) for item in inputs)
    if outputs in (None, ""):
        if are_calls or (are_texts and is_plural and is_list):
            return _listings(inputs, None, code, name, used)
        return [*_in_one(column, inputs, code, name), AS_ONE_PAIR]
    if has_parallel_lists(fields, columns):
        listings = _listings(inputs, outputs, code, name, used)
        are_cases = are_calls or (is_plural and lists_are_cases())
        return [*listings, AS_ONE_PAIR] if are_cases else [AS_ONE_PAIR, *listings]
    if are_calls and len(inputs) == 1:
        return [*_listings(inputs, [fields[other]], code, name, used), AS_ONE_PAIR]
    if are_calls and (is_list or is_plural):
        detail = f"the row has {len(inputs)} calls, but not as many outputs"
        raise RejectedError("bad_input", detail)
    return []


def _in_one(column: str, value: object, code: str, name: str) -> list[Listing]:
    """One column with APPS's object of parallel lists, or with an object for each case."""
    value, used = decoded(value), frozenset({column})
    if isinstance(value, dict) and has_parallel_lists(value, found := _columns_of(value)):
        inputs, outputs = (decoded(value[found[field]]) for field in ("input", "output"))
        name = str(value.get(found.get("function_name")) or name)
        listings = _listings(inputs, outputs, code, name, used, spread=True)
        if all(isinstance(item, list) and len(item) == 1 for item in outputs):
            bare = [item[0] for item in outputs]
            listings += _listings(inputs, bare, code, name, used, spread=True)
        return listings
    if isinstance(value, list) and value and isinstance(value[0], dict):
        found = _columns_of(value[0])
        keys = {found[field] for field in ("input", "output") if field in found}
        if len(keys) == 2 and all(isinstance(item, dict) and keys <= item.keys() for item in value):
            inputs, outputs = ([item[found[f]] for item in value] for f in ("input", "output"))
            return _listings(inputs, outputs, code, name, used)
    return []


def _joined(by_column: list[list[Listing]]) -> list[Listing]:
    """The cases of all columns, such as public and private tests, each read in the same way."""
    listings = []
    for rank in range(max(map(len, by_column))):
        parts = [ways[min(rank, len(ways) - 1)] for ways in by_column]
        cases = {tuple(case.values()): case for part in parts for case in part.cases}
        _check_count(len(cases))
        used = frozenset(column for part in parts for column in part.columns)
        listings.append(Listing(list(cases.values()), used))
    return listings


def _listings(
    inputs: list[Any],
    outputs: list[Any] | None,
    code: str,
    name: str,
    used: frozenset[str],
    *,
    spread: bool = False,
) -> list[Listing]:
    """Strings may be source text or values, and a list may be the arguments or the only one."""
    _check_count(len(inputs))
    if not inputs:
        return []
    ways = list(argument_texts(inputs, code, name, spread=spread))
    if not outputs:
        ways = ways[:1]
    elif all(isinstance(item, str) for item in outputs):
        # A table's column has one type, so results of any type are often kept as text.
        ways += [(texts, True) for texts, is_source in ways if not is_source]
    function = {"code": without_tests(code), "function_name": name}
    listings = []
    for texts, is_source in ways:
        stated = [o if is_source and isinstance(o, str) else repr(o) for o in outputs or ()]
        pairs = zip_longest(texts, stated, fillvalue="")
        listings.append(Listing([function | {"input": i, "output": o} for i, o in pairs], used))
    return listings


def _in_tests(
    fields: Mapping[str, Any], column: str | None, code: str, named: str
) -> list[Listing]:
    """The calls in the code and the columns named like tests, or else in any other column."""
    program = without_tests(code)
    functions = [named] if named else list(definitions(program))
    entry = named or entry_function(program)
    tests = [column] if column else [c for c in fields if _TEST_COLUMN.search(c)]
    for holders, own in ((tests, [] if column else [code]), (list(fields), [])):
        by_column = {
            holder: [
                call
                for text in texts
                if "assert" in text or ">>>" in text
                for call in stated_calls(text, functions, candidate=entry)
            ]
            for holder, texts in [*((c, _texts(fields[c])) for c in holders), ("", own)]
        }
        cases: dict[str, dict[str, str]] = {}
        for call in (call for calls in by_column.values() for call in calls):
            case = cases.setdefault(call.call, {"function_name": call.function, "input": call.call})
            case["output"] = case.get("output") or call.result or ""
        if cases:
            _check_count(len(cases))
            parts = [*_texts(fields.get(_BEFORE_CODE)), program, *_texts(fields.get(_AFTER_CODE))]
            program = "\n".join(part.strip() for part in parts if part.strip())
            used = frozenset(c for c in tests if by_column[c])
            return [Listing([{"code": program, **case} for case in cases.values()], used)]
    return []


def _check_count(cases: int) -> None:
    if cases > MAX_CASES:
        raise RejectedError("too_large", f"the row has more than {MAX_CASES:,} test cases")


def _columns_of(value: dict[Any, Any]) -> dict[str, str]:
    return find_columns((key for key in value if isinstance(key, str)), {})


def _is_plural(column: str) -> bool:
    return column.strip().lower().endswith(("inputs", "list"))


def _texts(value: object) -> list[str]:
    value = decoded(value)
    return [text for text in (value if isinstance(value, list) else [value]) if type(text) is str]
