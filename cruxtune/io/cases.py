"""Split a row that holds several test cases: as parallel lists, as objects, or in its tests."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cruxtune.core.filters import RejectedError
from cruxtune.io.columns import find_columns
from cruxtune.io.definitions import MAX_SOURCE_CHARS, definitions, entry_function, statements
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
    given = fields.get(columns.get("input", ""))
    if not isinstance(given, str):
        return given is None or isinstance(given, list)
    return not given or bool(_TESTS.match(given) or _CALLS_IN_A_CELL.match(given))


def listed_cases(
    fields: Mapping[str, Any], columns: Mapping[str, str], code: str, *, in_tests: bool
) -> list[Listing]:
    """The ways to read a row as cases, likeliest first. `in_tests` also reads its tests."""
    column = columns.get("input", "")
    given, named = fields.get(column), str(fields.get(columns.get("function_name", "")) or "")
    name = named.strip() or entry_function(code)
    if len(code) > MAX_SOURCE_CHARS or not name.isidentifier():
        return []
    if given == "" and not _needs_arguments(code, name):
        return []
    if given not in (None, "") and not _TESTS.match(next(iter(_texts(given)), "")):
        return _in_columns(fields, columns, code, name)
    for holder, value in fields.items():
        if listings := _in_one_column(holder, value, code, name):
            return listings
    if not in_tests:
        return []
    if listed := [c for c in _ARGUMENT_LISTS if isinstance(fields.get(c), list) and fields[c]]:
        inputs = [item for c in listed for item in fields[c]]
        return _listings(inputs, None, without_tests(code), name, frozenset(listed), spread=True)
    return _in_tests(fields, column if given else None, code, named.strip())


def _in_columns(
    fields: Mapping[str, Any], columns: Mapping[str, str], code: str, name: str
) -> list[Listing]:
    """Parallel lists. `[1, 2]` and `[2, 4]` may as well be one input and its output."""
    column, other = columns["input"], columns.get("output", "")
    inputs, outputs = _decoded(fields[column]), _decoded(fields.get(other))
    if not isinstance(inputs, list) or not inputs:
        return []
    used = frozenset({column, other})
    if listings := _in_one_column(column, inputs, code, name, outputs=fields.get(other)):
        return listings
    are_calls = all(isinstance(item, str) and _is_call(item, name) for item in inputs)
    if are_calls and outputs in (None, ""):
        return _listings(inputs, None, code, name, used)
    is_parallel = isinstance(outputs, list) and len(outputs) == len(inputs)
    if are_calls and not is_parallel:
        if len(inputs) == 1:
            return _listings(inputs, [fields[other]], code, name, used)
        raise RejectedError(
            "bad_input", f"the row has {len(inputs)} calls, but not as many outputs"
        )
    is_plural = column.strip().lower().endswith(("inputs", "list"))
    if isinstance(fields[column], str) and not are_calls:
        return []
    if outputs is None and is_plural and all(isinstance(item, str) for item in inputs):
        return _listings(inputs, None, code, name, used)
    if not is_parallel:
        return []
    listings = _listings(inputs, outputs, code, name, used)
    if are_calls:
        return listings
    return [*listings, AS_ONE_PAIR] if is_plural else [AS_ONE_PAIR, *listings]


def _in_one_column(
    column: str, value: object, code: str, name: str, outputs: object = None
) -> list[Listing]:
    """APPS's object with parallel lists, or a list of objects with an input and an output each."""
    value, used = _decoded(value), frozenset({column})
    if isinstance(value, dict) and (found := find_columns(value, {})).keys() >= {"input", "output"}:
        inputs, outputs = value[found["input"]], value[found["output"]]
        name = str(value.get(found.get("function_name")) or name)
        if isinstance(inputs, list) and isinstance(outputs, list) and len(inputs) == len(outputs):
            listings = _listings(inputs, outputs, code, name, used, spread=True)
            if all(isinstance(item, list) and len(item) == 1 for item in outputs):
                bare = [item[0] for item in outputs]
                listings += _listings(inputs, bare, code, name, used, spread=True)
            return listings
    if isinstance(value, list) and value and isinstance(value[0], dict) and outputs is None:
        found = find_columns(value[0], {})
        keys = {found.get("input"), found.get("output")}
        if all(isinstance(item, dict) and keys <= item.keys() for item in value):
            inputs, outputs = ([item[found[f]] for item in value] for f in ("input", "output"))
            return _listings(inputs, outputs, code, name, used)
    return []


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
    listings = []
    for arguments, is_source in _argument_texts(inputs, code, name, spread) if inputs else ():
        cases = [{"code": code, "function_name": name, "input": text} for text in arguments]
        for case, output in zip(cases, outputs or (), strict=False):
            case["output"] = output if is_source and isinstance(output, str) else repr(output)
        listings.append(Listing(cases, used))
    return listings if outputs else listings[:1]


def _argument_texts(
    inputs: list[Any], code: str, name: str, spread: bool
) -> Iterator[tuple[list[str], bool]]:
    """Each way to write `inputs` as arguments, with whether it takes strings for source text."""
    definition = definitions(code).get(name)
    count = len(definition.args.posonlyargs + definition.args.args) if definition else 0
    as_one = [repr(item) for item in inputs], False
    if all(isinstance(item, str) for item in inputs):
        if all(_is_call(item, name) for item in inputs):
            yield inputs, True
        else:
            is_source = any(_is_source(item, code) for item in inputs)
            yield from [(inputs, True), as_one][:: 1 if is_source or count != 1 else -1]
    elif all(isinstance(item, (list, dict)) for item in inputs):
        as_many = [spread_arguments(item) for item in inputs], False
        fits = spread or count != 1 or all(len(item) == 1 for item in inputs)
        yield from [as_many, as_one][:: 1 if fits else -1]
    else:
        yield as_one


def spread_arguments(value: list[Any] | dict[str, Any]) -> str:
    """A JSON list as positional arguments, or an object as keyword arguments."""
    if isinstance(value, dict):
        return ", ".join(f"{key}={item!r}" for key, item in value.items())
    return ", ".join(map(repr, value))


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


def _decoded(value: Any) -> Any:
    """A list or an object that a table or a data set has stored as text."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        match statements(value):
            case [ast.Expr(ast.List(items))] if all(type(i) is ast.Constant for i in items):
                return [item.value for item in items]  # type: ignore[attr-defined]
    return value


def _texts(value: object) -> list[str]:
    value = _decoded(value)
    return [text for text in (value if isinstance(value, list) else [value]) if type(text) is str]


def _needs_arguments(code: str, name: str) -> bool:
    if (definition := definitions(code).get(name)) is None:
        return False
    return len(definition.args.posonlyargs + definition.args.args) > len(definition.args.defaults)


def _is_call(text: str, name: str) -> bool:
    match statements(text.strip()):
        case [ast.Expr(ast.Call(ast.Name(called)))]:
            return called == name
    return False


def _is_source(text: str, code: str) -> bool:
    """Whether `text` reads as arguments, and not as a word."""
    match statements(f"f({text})"):
        case [ast.Expr(ast.Call(args=[ast.Name(word)]))]:
            return word in definitions(code)
        case [ast.Expr(ast.Call())]:
            return bool(text)
    return False
