"""Build expressions in canonical form, and substitute in them so that they stay in it."""

from collections.abc import Callable, Mapping

from cruxtune.programs.canonical import logic
from cruxtune.programs.canonical.folding import FOLDABLE, fold
from cruxtune.programs.canonical.terms import (
    EMPTY_STRING,
    NONE,
    ONE,
    TRUE,
    ZERO,
    Term,
    constant,
    effects,
    integer,
    is_constant,
    label,
    names_in,
    value_of,
)

_LITERALS = ("#", "list", "tuple")
_TAKE_ANY_ITERABLE = ("sum()", "sorted()", "set()", "tuple()", "dict()", "min()", "max()")
_BACKWARDS = (NONE, NONE, constant(-1))
_ITEM = "'"
"""Ends the name of a variable that is bound inside an expression, which so captures no other."""


def build(term: Term) -> Term:
    """The canonical form of a term whose children are already in theirs."""
    head = term[0]
    if head in FOLDABLE:
        for child in term[1:]:
            if type(child) is str or not child[0].startswith(_LITERALS):
                break
        else:
            if folded := fold(term):
                return folded
    rule = _RULES.get(head)
    return rule(term) if rule else term


def substitute(term: Term, replacements: Mapping[Term, Term]) -> Term:
    """`term` with variables, or larger parts, replaced wherever they stand."""
    if term in replacements:
        return replacements[term]
    if type(term) is str or len(term) == 1:
        return term
    changed = (term[0], *[substitute(child, replacements) for child in term[1:]])
    return term if changed == term else build(changed)


def bind(names: list[str], body: Term) -> tuple[list[str], Term]:
    """`names` made private to `body`."""
    private = {name: name if name.endswith(_ITEM) else name + _ITEM for name in names}
    return list(private.values()), substitute(body, private)


def comprehension(variable: str, source: Term, element: Term, test: Term = TRUE) -> Term:
    (variable,), body = bind([variable], ("pair", element, test))
    return build(("each", variable, source, *body[1:]))


def iterate(variable: str, source: Term, body: Term) -> tuple[Term, Term]:
    """A loop's source and body: over items where the body needs no more, else over indices."""
    source = _iterable(source)
    head = label(source)
    if head in ("enumerate()", ".items()") and len(source) == 2:
        whole = source[1]
        parts = {("[]", variable, ZERO): "@key", ("[]", variable, ONE): "@value"}
        if variable not in names_in(marked := substitute(body, parts)):
            body = substitute(marked, {"@key": variable, "@value": ("[]", whole, variable)})
            keys = whole if head == ".items()" else ("range()", build(("len()", whole)))
            return iterate(variable, keys, body)
    if indexed := _indexed(source):
        marked = substitute(body, {("[]", indexed[0], variable): "@item"})
        if variable not in names_in(marked) and "@item" not in effects(marked).binds:
            return iterate(variable, indexed[1], substitute(marked, {"@item": variable}))
    return source, body


def _indexed(source: Term) -> tuple[Term, Term] | None:
    """The sequence whose every index `source` gives, and its items in that order."""
    match source:
        case ("range()", ("len()", whole)):
            return whole, whole
        case ("range()", ("+", ("len()", whole), ("#-1",)), ("#-1",), ("#-1",)):
            return whole, ("[:]", whole, *_BACKWARDS)
    return None


def _iterable(term: Term) -> Term:
    while label(term) in ("list()", "tuple()", "iter()", ".keys()") and len(term) == 2:
        term = term[1]
    return term


def _each(term: Term) -> Term:
    variable = term[1]
    source, (_, element, test) = iterate(variable, term[2], ("pair", term[3], logic.truth(term[4])))
    if element == variable and test == TRUE:
        return build(("list()", source))
    return "each", variable, source, element, test


def _add(term: Term) -> Term:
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
    return "+", left, right


def _subtract(term: Term) -> Term:
    _, left, right = term
    if (amount := integer(right)) is not None:
        return _add(("+", left, constant(-amount)))
    if label(left) == "+" and left[2] == right:
        return left[1]
    return ZERO if left == right else term


def _multiply(term: Term) -> Term:
    _, left, right = term
    if is_constant(left) and integer(right) is None:
        left, right = right, left
    return left if right == ONE else ("*", left, right)


def _floor_divide(term: Term) -> Term:
    _, left, right = term
    if label(left) == "*" and left[2] == right:
        return left[1]
    return left if right == ONE else term


def _index(term: Term) -> Term:
    _, whole, index = term
    if label(whole) in ("tuple", "list") and (place := integer(index)) is not None:
        return whole[1 + place] if 0 <= place < len(whole) - 1 else term
    return "[]", whole, _from_end(whole, index)


def _from_end(whole: Term, index: Term) -> Term:
    if label(index) == "+" and index[1] == ("len()", whole) and (integer(index[2]) or 0) < 0:
        return index[2]
    return index


def _slice(term: Term) -> Term:
    _, whole, start, stop, step = term
    if step in (NONE, ONE):
        start = NONE if start == ZERO else _from_end(whole, start)
        stop = NONE if stop == ("len()", whole) else _from_end(whole, stop)
        return ("copy", whole) if start == stop == NONE else ("[:]", whole, start, stop, NONE)
    return term


def _range(term: Term) -> Term:
    if len(term) == 4 and term[3] == ONE:
        term = term[:3]
    return ("range()", term[2]) if len(term) == 3 and term[1] == ZERO else term


def _consume(term: Term) -> Term:
    if len(term) != 2:
        return term
    head, source = term[0], _iterable(term[1])
    if head in ("all()", "any()") and label(source) in ("list", "tuple") and len(source) > 1:
        return logic.boolean(logic.truth(("and" if head == "all()" else "or", *source[1:])))
    if head == "list()" and label(source) in ("each", "sorted()", ".split()", "list"):
        return source
    return head, source


def _join(term: Term) -> Term:
    if len(term) != 3:
        return term
    _, separator, items = term
    if label(items) in ("list", "tuple") and len(items) > 1 and "star" not in map(label, items[1:]):
        joined = items[1]
        for item in items[2:]:
            joined = build(("+", build(("+", joined, separator)), item))
        return joined
    items = _iterable(items)
    if separator == EMPTY_STRING and label(items) == "[:]" and items[2:] == _BACKWARDS:
        return ("[:]", _join((".join()", separator, items[1])), *_BACKWARDS)
    return ".join()", separator, items


def _call(term: Term) -> Term:
    _, function, *arguments = term
    if label(function) == "lambda" and len(function[1]) - 1 == len(arguments):
        body = function[2]
        if label(body) != "block":
            return substitute(body, dict(zip(function[1][1:], arguments, strict=True)))
    return term


def _map_or_filter(term: Term) -> Term:
    if len(term) != 3 or term[1] == NONE:
        return term
    head, function, source = term
    item = f"item{_ITEM}"
    builtin = type(function) is str and f"{function}()" in FOLDABLE
    applied = build((f"{function}()", item) if builtin else ("call", function, item))
    return build(("each", item, source, *((applied, TRUE) if head == "map()" else (item, applied))))


def _default(position: int, value: Term) -> Callable[[Term], Term]:
    return lambda term: term[:position] if term[position:] == (value,) else term


def _format(term: Term) -> Term:
    template = value_of(term[1])
    texts = template.split("{}") if isinstance(template, str) else []
    if len(texts) != len(term) - 1 or any("{" in text for text in texts):
        return term
    joined = constant(texts[0])
    for argument, text in zip(term[2:], texts[1:], strict=True):
        joined = build(("+", build(("+", joined, build(("str()", argument)))), constant(text)))
    return joined


_RULES: dict[str, Callable[[Term], Term]] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "//": _floor_divide,
    "[]": _index,
    "[:]": _slice,
    "<": logic.less,
    "==": logic.equal,
    "is": logic.equal,
    "in": logic.member,
    "?": logic.choice,
    "and": logic.connective,
    "or": logic.connective,
    "not": lambda term: logic.negation(term[1]),
    "neg": lambda term: term[1][1] if label(term[1]) == "neg" else term,
    "bool()": lambda term: logic.boolean(logic.truth(term)),
    "str()": lambda term: term[1] if label(term[-1]) == "str()" else term,
    "reversed()": lambda term: ("[:]", term[1], *_BACKWARDS) if len(term) == 2 else term,
    "range()": _range,
    "each": _each,
    "call": _call,
    "map()": _map_or_filter,
    "filter()": _map_or_filter,
    ".copy()": lambda term: ("copy", *term[1:]),
    ".format()": _format,
    ".get()": _default(3, NONE),
    ".pop()": _default(2, constant(-1)),
    ".join()": _join,
    **dict.fromkeys(("list()", "all()", "any()", *_TAKE_ANY_ITERABLE), _consume),
}
