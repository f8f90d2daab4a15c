"""Normalise calls of built-in functions and methods."""

from functools import reduce

from cruxtune.programs.canonical import library, logic
from cruxtune.programs.canonical.terms import (
    BACKWARDS,
    EMPTY_STRING,
    NONE,
    ONE,
    ZERO,
    Build,
    Rule,
    Term,
    constant,
    iterable,
    label,
)

_TAKE_ANY_ITERABLE = ("sum()", "sorted()", "set()", "tuple()", "dict()", "min()", "max()")


def _range(term: Term, build: Build) -> Term:
    if len(term) == 4 and term[3] == ONE:
        term = term[:3]
    return ("range()", term[2]) if len(term) == 3 and term[1] == ZERO else term


def _consume(term: Term, build: Build) -> Term:
    if len(term) != 2:
        return term
    head, source = term[0], iterable(term[1])
    if head in ("all()", "any()") and label(source) in ("list", "tuple") and len(source) > 1:
        return logic.boolean(logic.truth(("and" if head == "all()" else "or", *source[1:])))
    if head == "sum()" and label(source) in ("list", "tuple") and len(source) > 1:
        return reduce(lambda total, item: build(("+", total, item)), source[1:], ZERO)
    if head == "all()" and label(source) == "each":
        failing = (*source[:3], logic.negation(source[3]), source[4])
        return "not", ("any()", failing)
    if head == "list()" and label(source) in ("each", "sorted()", ".split()", "list"):
        return source
    return head, source


def _join(term: Term, build: Build) -> Term:
    if len(term) != 3:
        return term
    _, separator, items = term
    if label(items) in ("list", "tuple") and len(items) > 1 and "star" not in map(label, items[1:]):
        joined = items[1]
        for item in items[2:]:
            joined = build(("+", build(("+", joined, separator)), item))
        return joined
    items = iterable(items)
    if separator == EMPTY_STRING and label(items) == "[:]" and items[2:] == BACKWARDS:
        return ("[:]", build((".join()", separator, items[1])), *BACKWARDS)
    return ".join()", separator, items


def _first(term: Term, build: Build) -> Term:
    match term:
        case ("next()", ("iter()", ("list" | "tuple", first, *_))):
            return first
    return term


def _pop(term: Term, build: Build) -> Term:
    return term[:2] if term[2:] == (constant(-1),) else term


def _without_affix(term: Term, build: Build) -> Term:
    if len(term) != 3:
        return term
    head, text, affix = term
    size = build(("len()", affix))
    if head == ".removeprefix()":
        return "?", (".startswith()", text, affix), ("[:]", text, size, NONE, NONE), text
    kept = ("[:]", text, NONE, build(("neg", size)), NONE)
    return "?", (".endswith()", text, affix), kept, text


def _get(term: Term, build: Build) -> Term:
    """With no key it is a queue's, which is taken for a list of one."""
    return ("[]", term[1], ZERO) if len(term) == 2 else term[:3] if term[3:] == (NONE,) else term


def _divmod(term: Term, build: Build) -> Term:
    return ("tuple", build(("//", *term[1:])), build(("%", *term[1:]))) if len(term) == 3 else term


def _reversed(term: Term, build: Build) -> Term:
    return build(("[:]", iterable(term[1]), *BACKWARDS)) if len(term) == 2 else term


RULES: dict[str, Rule] = {
    "bool()": lambda term, _: logic.boolean(logic.truth(term)),
    "str()": lambda term, _: term[1] if label(term[-1]) == "str()" else term,
    "eval()": lambda term, _: term[1][-1] if label(term[-1]) in ("str()", "repr()") else term,
    "divmod()": _divmod,
    "pow()": lambda term, build: build(("**", *term[1:])) if len(term) == 3 else term,
    "getattr()": lambda term, _: library.attribute(term),
    "range()": _range,
    "reversed()": _reversed,
    "next()": _first,
    ".copy()": lambda term, _: ("copy", *term[1:]),
    ".get()": _get,
    ".pop()": _pop,
    ".join()": _join,
    ".removeprefix()": _without_affix,
    ".removesuffix()": _without_affix,
    **dict.fromkeys(("list()", "all()", "any()", *_TAKE_ANY_ITERABLE), _consume),
}
