"""Normalise conditions, so that they use only `<`, `==`, `in`, `is`, `not` and `and`."""

from cruxtune.programs.canonical.terms import (
    EMPTY_STRING,
    FALSE,
    TRUE,
    ZERO,
    Term,
    constant,
    integer,
    is_constant,
    label,
    shape,
    value_of,
)

_PREDICATES = (
    "isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace "
    "istitle isupper startswith endswith"
)
BOOLEAN = frozenset(
    {"<", "==", "in", "is", "not", "bool()", "all()", "any()", "isinstance()", "#True", "#False"}
    | {f".{name}()" for name in _PREDICATES.split()}
)
_EMPTY = (EMPTY_STRING, ("list",), ("dict",), ("tuple",))


def is_boolean(term: Term) -> bool:
    head = label(term)
    return head in BOOLEAN or (head in ("and", "or") and all(map(is_boolean, term[1:])))


def truth(term: Term) -> Term:
    """`term` where only its truth matters."""
    match label(term):
        case "bool()" | "len()" if len(term) == 2:
            return truth(term[1])
        case "int()" | "neg" if len(term) == 2 and is_boolean(term[1]):
            return truth(term[1])
        case ":=" if term[1] == "_":
            return truth(term[2])
        case "and":
            return conjunction([truth(part) for part in term[1:]])
        case "or":
            return _invert(conjunction([_invert(truth(part)) for part in term[1:]]))
        case "list" | "tuple" | "dict" | "set{}":
            return constant(len(term) > 1)
        case "?":
            return _truth_of_choice(term)
    return constant(bool(value_of(term))) if is_constant(term) else term


def _truth_of_choice(term: Term) -> Term:
    test, yes, no = term[1], truth(term[2]), truth(term[3])
    if is_constant(yes) or is_constant(no):
        return truth(choice(("?", test, boolean(yes), boolean(no))))
    return term


def negation(term: Term) -> Term:
    return boolean(_invert(truth(term)))


def boolean(test: Term) -> Term:
    return test if is_boolean(test) else ("bool()", test)


def _invert(test: Term) -> Term:
    if label(test) == "not":
        return test[1]
    return FALSE if test == TRUE else TRUE if test == FALSE else ("not", test)


def conjunction(tests: list[Term]) -> Term:
    flat = [part for test in tests for part in (test[1:] if label(test) == "and" else [test])]
    parts = [part for part in dict.fromkeys(flat) if part != TRUE]
    for part in parts:
        denied = _invert(part)
        if all(p in parts for p in (denied[1:] if label(denied) == "and" else [denied])):
            return FALSE
    if FALSE in parts:
        return FALSE
    return ("and", *parts) if len(parts) > 1 else parts[0] if parts else TRUE


def connective(term: Term) -> Term:
    """`and` and `or` as values, which they are unless every operand is a bool."""
    if is_boolean(term):
        return boolean(truth(term))
    head, first, *rest = term
    if is_constant(first):
        if bool(value_of(first)) == (head == "or"):
            return first
        return connective((head, *rest)) if len(rest) > 1 else rest[0]
    return first if set(rest) == {first} else term


def less(term: Term) -> Term:
    _, left, right = term
    if left == right:
        return FALSE
    if (bound := integer(left)) is not None:
        return negation(less(("<", right, constant(bound + 1))))
    if label(left) == "len()" and (bound := integer(right)) is not None and bound <= 1:
        return negation(left) if bound == 1 else FALSE
    return term


def equal(term: Term) -> Term:
    head, left, right = term
    if left == right:
        return TRUE
    if is_constant(left) or (not is_constant(right) and shape(right) < shape(left)):
        left, right = right, left
    if right in (TRUE, FALSE) and is_boolean(left):
        return left if right == TRUE else negation(left)
    if right in _EMPTY or (right == ZERO and label(left) in ("len()", "%")):
        return negation(left)
    if right == ("#-1",) and label(left) in (".find()", ".rfind()"):
        return "<", left, ZERO
    if right == ("#1",) and label(left) == "%" and left[2] == ("#2",):
        return boolean(left)
    if label(left) == label(right) in ("tuple", "list") and len(left) == len(right) == 2:
        return equal((head, left[1], right[1]))
    return head, left, right


def member(term: Term) -> Term:
    _, item, container = term
    if label(container) == ".keys()":
        return "in", item, container[1]
    if label(container) not in ("list", "tuple", "set{}") or len(container) == 1:
        return term
    if len(container) == 2:
        return equal(("==", item, container[1]))
    return "in", item, ("tuple", *sorted(container[1:], key=shape))


def choice(term: Term) -> Term:
    """`yes if test else no`, with the choice pushed as far inside as it goes."""
    test, yes, no = truth(term[1]), term[2], term[3]
    if label(test) == "not":
        test, yes, no = test[1], no, yes
    if label(yes) == "?" and (yes[1] == test or (label(test) == "and" and yes[1] in test)):
        yes = yes[2]
    if yes == no or is_constant(test):
        return no if test == FALSE else yes
    if is_boolean(yes) and is_boolean(no) and (is_constant(yes) or is_constant(no)):
        fixed, other, when = (yes, no, test) if is_constant(yes) else (no, yes, _invert(test))
        if fixed == TRUE:
            return negation(conjunction([_invert(when), _invert(truth(other))]))
        return boolean(conjunction([_invert(when), truth(other)]))
    if merged := merge_nested("?", test, yes, no):
        return choice(("?", *merged))
    if label(yes) and label(yes) == label(no) and len(yes) == len(no) and yes[0] != "each":
        differing = [index for index in range(1, len(yes)) if yes[index] != no[index]]
        if len(differing) == 1:
            index = differing[0]
            return *yes[:index], choice(("?", test, yes[index], no[index])), *yes[index + 1 :]
    return "?", test, yes, no


def merge_nested(head: str, test: Term, yes: Term, no: Term) -> tuple[Term, Term, Term] | None:
    """Two choices that share an outcome, as one choice on both tests."""
    for positive, inner, shared in ((True, yes, no), (False, no, yes)):
        if label(inner) == "block" and len(inner) == 2:
            inner = inner[1]
        if label(inner) == head and shared in inner[2:]:
            outer = test if positive else _invert(test)
            if inner[3] == shared:
                return conjunction([outer, inner[1]]), inner[2], shared
            return conjunction([outer, _invert(inner[1])]), inner[3], shared
    return None
