"""Build expressions in canonical form, and substitute in them so that they stay in it."""

from collections.abc import Callable, Mapping

from cruxtune.programs.canonical import functions, library, logic, operators
from cruxtune.programs.canonical.folding import FOLDABLE, fold
from cruxtune.programs.canonical.terms import (
    BACKWARDS,
    FALSE,
    NONE,
    ONE,
    TRUE,
    ZERO,
    Term,
    constant,
    effects,
    integer,
    iterable,
    label,
    names_in,
    value_of,
)

_LITERALS = ("#", "list", "tuple")
_TWO_VALUED = logic.BOOLEAN | {"?", "and"}
_ITEM = "'"
"""The suffix of a variable that is bound inside an expression, which avoids name capture."""


def build(term: Term) -> Term:
    """The canonical form of a term whose children are already in theirs."""
    head = term[0]
    if head in FOLDABLE:
        for child in term[1:]:
            if type(child) is str or not child[0].startswith(_LITERALS):
                if child[0] in _TWO_VALUED and (decided := _by_cases(term, child)):
                    return decided
                break
        else:
            if folded := fold(term):
                return folded
    if head[0] == "." and head[-1] == ")":
        if label(term[1]).startswith(library.IMPORT):
            return library.method_of_import(term, build)
        if head.startswith(".__"):
            return library.named_call(head[1:-2], list(term[1:]), build)
    if respell := _SPELLINGS.get(head):
        return respell(term, build)
    rule = _RULES.get(head)
    return rule(term) if rule else term


def _by_cases(term: Term, operand: Term) -> Term | None:
    """An operation on constants and on one operand that has two values, worked out for each."""
    if label(operand) != "?" and not logic.is_boolean(operand):
        return None
    test, *values = operand[1:] if operand[0] == "?" else (operand, TRUE, FALSE)
    results = [fold(tuple(value if part is operand else part for part in term)) for value in values]
    return None if None in results else logic.choice(("?", test, *results))


def substitute(term: Term, replacements: Mapping[Term, Term]) -> Term:
    """`term` with variables, or larger parts, replaced wherever they stand."""
    if type(term) is str:
        return replacements.get(term, term)
    # Looking a term up hashes all of it, which is not needed where only variables are replaced.
    return _substitute(term, replacements, tuple in map(type, replacements))


def _substitute(term: Term, replacements: Mapping[Term, Term], has_parts: bool) -> Term:
    if has_parts and term in replacements:
        return replacements[term]
    changed = None
    for place in range(1, len(term)):
        if type(child := term[place]) is str:
            new = replacements.get(child, child)
        elif has_parts or len(child) > 1:
            new = _substitute(child, replacements, has_parts)
        else:
            continue
        if new is not child and new != child:
            changed = changed or list(term)
            changed[place] = new
    return build(tuple(changed)) if changed else term


def bind(names: list[str], body: Term) -> tuple[list[str], Term]:
    """`names` made private to `body`."""
    private = {name: name if name.endswith(_ITEM) else name + _ITEM for name in names}
    return list(private.values()), substitute(body, private)


def comprehension(variable: str, source: Term, element: Term, test: Term = TRUE) -> Term:
    (variable,), body = bind([variable], ("pair", element, test))
    return build(("each", variable, source, *body[1:]))


def iterate(variable: str, source: Term, body: Term) -> tuple[Term, Term]:
    """A loop's source and body: over items where the body needs no more, else over indices."""
    source = iterable(source)
    head = label(source)
    if head == "enumerate()" and len(source) == 3:
        start = source[2][1] if label(source[2]) == "start=" else source[2]
        number = ("[]", variable, ZERO)
        return iterate(variable, source[:2], substitute(body, {number: ("+", number, start)}))
    if head == "range()" and len(source) == 3 and (first := integer(source[1])):
        marked = substitute(body, {("+", variable, constant(-first)): "@item"})
        if variable not in names_in(marked):
            count = ("range()", build(("-", source[2], source[1])))
            return iterate(variable, count, substitute(marked, {"@item": variable}))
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
            return whole, ("[:]", whole, *BACKWARDS)
    return None


def _each(term: Term) -> Term:
    variable = term[1]
    source, (_, element, test) = iterate(variable, term[2], ("pair", term[3], logic.truth(term[4])))
    if element == variable and test == TRUE:
        return build(("list()", source))
    if source == ("range()", ONE) and test == TRUE:
        return build(("list", substitute(element, {variable: ZERO})))
    if (items := _known_items(source)) and test == TRUE:
        listed = ("list", *(substitute(element, {variable: item}) for item in items))
        if value_of(listed) is not ...:
            return listed
    return "each", variable, source, element, test


def _known_items(source: Term) -> list[Term]:
    is_literal = label(source) in ("list", "tuple") and value_of(source) is not ...
    return list(source[1:]) if is_literal else []


def _call(term: Term) -> Term:
    _, function, *arguments = term
    if label(function) == "lambda" and len(function[1]) - 1 == len(arguments):
        body = function[2]
        if label(body) != "block":
            return substitute(body, dict(zip(function[1][1:], arguments, strict=True)))
    head = label(function)
    if head.startswith(library.IMPORT):
        return library.named_call(head.removeprefix(library.IMPORT), arguments, build)
    if head.startswith(".") and not head.endswith(")"):
        return build((f"{head}()", function[1], *arguments))
    return term


def _map_or_filter(term: Term) -> Term:
    if len(term) != 3 or term[1] == NONE:
        return term
    head, function, source = term
    item = f"item{_ITEM}"
    builtin = type(function) is str and f"{function}()" in FOLDABLE
    applied = build((f"{function}()", item) if builtin else ("call", function, item))
    return build(("each", item, source, *((applied, TRUE) if head == "map()" else (item, applied))))


_SPELLINGS = operators.RULES | functions.RULES
_RULES: dict[str, Callable[[Term], Term]] = {
    "<": logic.less,
    "==": logic.equal,
    "is": logic.equal,
    "in": logic.member,
    "?": logic.choice,
    "and": logic.connective,
    "or": logic.connective,
    "not": lambda term: logic.negation(term[1]),
    "each": _each,
    "call": _call,
    "map()": _map_or_filter,
    "filter()": _map_or_filter,
}
