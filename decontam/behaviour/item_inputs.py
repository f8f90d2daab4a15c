"""The inputs that a benchmark item states: its own, and those in its tests and doctests."""

import ast
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from cruxtune.core.files import hash_value
from cruxtune.core.filters import RejectedError
from cruxtune.core.types import Sample
from cruxtune.decontam.behaviour.annotations import declared_values
from cruxtune.decontam.behaviour.scripts.hooks import is_constant
from cruxtune.decontam.matches import Item
from cruxtune.io.cases import listed_cases
from cruxtune.io.definitions import definitions, parameter_counts, statements
from cruxtune.programs.syntax import parse_arguments

_MOST_INPUTS = 24
_LONGEST_INPUT = 1000


class Callee(NamedTuple):
    """An item's function, and what to call it with."""

    code: str
    name: str
    """An expression that gives the function once `code` has run."""
    inputs: list[str]
    """The text between the parentheses of each call."""


def find_callee(sample: Sample) -> Callee:
    """An item that states no input gets one of the types that its annotations declare."""
    code, name, inputs = _tested(sample)
    if sample.input:
        inputs = [sample.input, *inputs]
    elif not inputs:
        declared = declared_values(code, name)
        needed = range(parameter_counts(code, name)[0])
        if declared.keys() >= set(needed):
            inputs = [", ".join(declared[place][1] for place in needed)]
    return Callee(code, _reference(code, name), list(dict.fromkeys(inputs))[:_MOST_INPUTS])


def inputs_hash(items: Sequence[Item]) -> str:
    """What matches depend on besides a benchmark's own hash, which leaves out its tests."""
    return hash_value([find_callee(item.sample) for item in items])


def _tested(sample: Sample) -> Callee:
    """Without a column that names the function, the tests may well call another than the last."""
    fields = {**sample.extra, "code": sample.code, "function_name": sample.function_name}
    named = {"code": "code", "function_name": "function_name"}
    for columns in [named] if sample.input else [named, {"code": "code"}]:
        with suppress(RejectedError):
            listings = listed_cases(
                fields, columns, sample.code, in_tests=True, lists_are_cases=lambda: True
            )
            if cases := [case for listing in listings[:1] for case in listing.cases]:
                ((name, _),) = Counter(case["function_name"] for case in cases).most_common(1)
                calls = [case["input"] for case in cases if case["function_name"] == name]
                inputs = [_arguments(call, name) for call in calls if len(call) <= _LONGEST_INPUT]
                return Callee(cases[0]["code"], name, list(filter(_is_fixed, inputs)))
    return Callee(sample.code, sample.function_name, [])


def _arguments(call: str, name: str) -> str:
    return call[len(name) + 1 : -1] if call.startswith(f"{name}(") else call


def _is_fixed(arguments: str) -> bool:
    """Not so an input that a test draws at random, or builds from its own objects."""
    call = parse_arguments(arguments)
    return call is not None and all(map(is_constant, (*call.args, *call.keywords)))


def _reference(code: str, name: str) -> str:
    """Contest sites keep the function in a class."""
    if "class " in code and name not in definitions(code):
        for node in statements(code):
            if isinstance(node, ast.ClassDef) and any(
                isinstance(method, ast.FunctionDef) and method.name == name for method in node.body
            ):
                return f"{node.name}().{name}"
    return name
