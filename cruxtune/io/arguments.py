"""The ways to write a list of test inputs as the arguments of calls."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cruxtune.io.definitions import MAX_SOURCE_CHARS, definitions, parameter_counts, statements
from cruxtune.programs.expressions import literal_value, parse_expression

_CONTAINERS = (list, tuple, dict)


def argument_texts(
    inputs: list[Any], code: str, name: str, *, spread: bool
) -> Iterator[tuple[list[str], bool]]:
    """Each way, likeliest first, with whether it takes strings for source text.

    `spread` says that the format always lists a call's arguments.
    """
    _, most = parameter_counts(code, name)
    as_one = [repr(item) for item in inputs], False
    if all(isinstance(item, str) for item in inputs):
        if all(is_call(item, name) for item in inputs):
            yield inputs, True
            return
        as_source = [(texts, True) for texts in _source_texts(inputs, code, name)]
        is_source = most != 1 or any(_is_source(item, code) for item in inputs)
        yield from [*as_source, as_one] if is_source else [as_one, *as_source]
    elif all(isinstance(item, _CONTAINERS) for item in inputs):
        as_many = [spread_arguments(item) for item in inputs], False
        fits = spread or most != 1 or all(len(item) == 1 for item in inputs)
        yield from [as_many, as_one] if fits else [as_one, as_many]
    else:
        yield as_one


def _source_texts(inputs: list[str], code: str, name: str) -> list[list[str]]:
    """As they stand, as a container of the arguments, or as LiveCodeBench's lines of JSON."""
    ways, needs_several = [inputs], parameter_counts(code, name)[0] > 1
    values = [decoded(text) for text in inputs]
    if all(isinstance(value, _CONTAINERS) for value in values):
        ways.insert(0 if needs_several else 1, [spread_arguments(value) for value in values])
    if any("\n" in text.strip() for text in inputs):
        with suppress(ValueError, RecursionError):
            lines = [[json.loads(line) for line in text.strip().split("\n")] for text in inputs]
            ways.insert(0, [spread_arguments(arguments) for arguments in lines])
    return ways


def spread_arguments(value: list[Any] | tuple[Any, ...] | dict[str, Any]) -> str:
    """A list as positional arguments, or an object as keyword arguments."""
    if isinstance(value, dict):
        return ", ".join(f"{key}={item!r}" for key, item in value.items())
    return ", ".join(map(repr, value))


def decoded(value: Any) -> Any:
    """A container that a table or a data set has stored as JSON or Python text; else `value`."""
    if isinstance(value, str) and value.startswith(("[", "{", "(")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        if len(value) <= MAX_SOURCE_CHARS:
            literal = literal_value(parse_expression(value))
            return literal if isinstance(literal, _CONTAINERS) else value
    return value


def is_call(text: str, name: str) -> bool:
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
