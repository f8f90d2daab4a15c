"""Normalise arithmetic, indexing, slicing and formatting."""

import re
from functools import reduce

from cruxtune.programs.canonical import logic
from cruxtune.programs.canonical.folding import fold
from cruxtune.programs.canonical.terms import (
    BACKWARDS,
    EMPTY_STRING,
    FALSE,
    NONE,
    ONE,
    TRUE,
    ZERO,
    Build,
    Rule,
    Term,
    constant,
    integer,
    is_constant,
    label,
    value_of,
)


def _add(term: Term, build: Build) -> Term:
    _, left, right = term
    if integer(left) is not None or left in (EMPTY_STRING, ("list",)):
        left, right = right, left
    if right in (ZERO, EMPTY_STRING, ("list",)):
        return left
    if label(right) == "+":
        return build(("+", build(("+", left, right[1])), right[2]))
    if label(left) == "-" and left[2] == right:
        return left[1]
    if label(left) == "+" and is_constant(left[2]) and is_constant(right):
        joined = fold(("+", left[2], right))
        return build(("+", left[1], joined)) if joined else ("+", left, right)
    return ("*", left, constant(2)) if left == right else ("+", left, right)


def _subtract(term: Term, build: Build) -> Term:
    _, left, right = term
    if (amount := integer(right)) is not None:
        return build(("+", left, constant(-amount)))
    if label(left) == "+" and left[2] == right:
        return left[1]
    return ZERO if left == right else term


def _multiply(term: Term, build: Build) -> Term:
    _, left, right = term
    if is_constant(left) and integer(right) is None:
        left, right = right, left
    return left if right == ONE else ("*", left, right)


def _floor_divide(term: Term, build: Build) -> Term:
    _, left, right = term
    if label(left) == "*" and left[2] == right:
        return left[1]
    return left if right == ONE else term


def _index(term: Term, build: Build) -> Term:
    _, whole, index = term
    if label(whole) in ("tuple", "list") and len(whole) == 3 and logic.is_boolean(index):
        return logic.choice(("?", index, whole[2], whole[1]))
    if label(whole) in ("tuple", "list") and (place := integer(index)) is not None:
        return whole[1 + place] if 0 <= place < len(whole) - 1 else term
    if label(whole) == "dict" and (results := _looked_up(whole, index)):
        return results
    return "[]", whole, _from_end(whole, index)


def _looked_up(table: Term, key: Term) -> Term | None:
    half = (len(table) + 1) // 2
    values = dict(zip(table[1:half], table[half:], strict=True))
    if logic.is_boolean(key) and values.keys() == {TRUE, FALSE}:
        return logic.choice(("?", key, values[TRUE], values[FALSE]))
    return values.get(key)


def _from_end(whole: Term, index: Term) -> Term:
    if label(index) == "+" and index[1] == ("len()", whole) and (integer(index[2]) or 0) < 0:
        return index[2]
    if index[:2] == ("-", ("len()", whole)):
        return "neg", index[2]
    if label(index) == "+" and index[1][:2] == ("-", ("len()", whole)):
        return "+", ("neg", index[1][2]), index[2]
    return index


def _slice(term: Term, build: Build) -> Term:
    _, whole, start, stop, step = term
    if step in (NONE, ONE):
        start = NONE if start == ZERO else _from_end(whole, start)
        stop = NONE if stop == ("len()", whole) else _from_end(whole, stop)
        return ("copy", whole) if start == stop == NONE else ("[:]", whole, start, stop, NONE)
    if term[2:] == BACKWARDS and label(whole) == "range()" and len(whole) == 2:
        return "range()", build(("+", whole[1], step)), step, step
    return term


def _list(term: Term, build: Build) -> Term:
    """`[*a, b]` as `list(a) + [b]`."""
    if "star" not in map(label, term[1:]):
        return term
    parts = [build(("list()", p[1])) if label(p) == "star" else ("list", p) for p in term[1:]]
    return reduce(lambda total, part: build(("+", total, part)), parts)


def _format(term: Term, build: Build) -> Term:
    template = value_of(term[1])
    if not isinstance(template, str):
        return term
    is_percent = term[0] == "%"
    arguments = term[2][1:] if is_percent and label(term[2]) == "tuple" else term[2:]
    texts = re.split("%[sd]" if is_percent else "{}", template)
    if len(texts) != len(arguments) + 1 or ("%" if is_percent else "{") in "".join(texts):
        return term
    joined = constant(texts[0])
    for argument, text in zip(arguments, texts[1:], strict=True):
        joined = build(("+", build(("+", joined, build(("str()", argument)))), constant(text)))
    return joined


RULES: dict[str, Rule] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "//": _floor_divide,
    "neg": lambda term, _: term[1][1] if label(term[1]) == "neg" else term,
    "[]": _index,
    "[:]": _slice,
    "list": _list,
    "%": _format,
    ".format()": _format,
}
