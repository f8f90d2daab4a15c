"""Normalise branches, loops and exception handlers. Each rule returns statements."""

from cruxtune.programs.canonical.counting import driven
from cruxtune.programs.canonical.expressions import (
    build,
    comprehension,
    iterate,
)
from cruxtune.programs.canonical.logic import choice, conjunction, merge_nested, negation, truth
from cruxtune.programs.canonical.terms import (
    BACKWARDS,
    BREAK,
    CONTINUE,
    EMPTY_BLOCK,
    EMPTY_STRING,
    FALSE,
    NONE,
    TRUE,
    ZERO,
    Term,
    constant,
    effects,
    is_constant,
    label,
    leaves,
    names_in,
)

_CATCH_ALL = (NONE, "Exception", "BaseException")
_NOTHING = (("range()", ZERO), ("list",), ("tuple",), ("dict",), EMPTY_STRING)
_STOP = ("block", BREAK)
_MOST_UNROLLED = 4
_PARTS = ("[]", ".get()", ".setdefault()")
"""These give an object that another one still holds."""


def branch(test: Term, yes: Term, no: Term) -> list[Term]:
    """An `if` whose test is not negated, or a conditional expression where that can say it."""
    test = truth(test)
    if label(test) == "not":
        test, yes, no = test[1], no, yes
    if is_constant(test) or (yes == no and not effects(test).mutates):
        return list((no if test == FALSE else yes)[1:])
    if label(yes[-1]) == "raise" or label(no[-1]) == "raise":
        return list((no if label(yes[-1]) == "raise" else yes)[1:])
    if merged := merge_nested("if", test, yes, no):
        return branch(*merged)
    if len(yes) == len(no) == 2 and yes[1][:-1] == no[1][:-1]:
        head = yes[1][0]
        # Calls must share their receiver, or it would no longer show which object is changed.
        if head in ("set", "return") or (head == "do" and yes[1][1][:2] == no[1][1][:2]):
            value = choice(("?", test, yes[1][-1], no[1][-1]))
            if head != "do" or label(value) != "?":
                return [(*yes[1][:-1], value)]
    return [("if", test, yes, no)]


def for_loop(variable: str, source: Term, body: Term, orelse: Term) -> list[Term]:
    source, body = iterate(variable, source, _without_final(CONTINUE, body))
    if source in _NOTHING or (body == EMPTY_BLOCK and not effects(source).mutates):
        return list(orelse[1:])
    if body == _STOP and orelse == EMPTY_BLOCK:
        return []
    if not effects(body).jumps:
        if source == ("range()", constant(1)):
            source = ("tuple", ZERO)
        if _is_short_list(source):
            turns = [s for item in source[1:] for s in (("set", variable, item), *body[1:])]
            return [*turns, *orelse[1:]]
        if found := _search(variable, source, body):
            return [found, *orelse[1:]]
        return [("for", variable, source, body, EMPTY_BLOCK), *orelse[1:]]
    return [("for", variable, source, body, orelse)]


def _is_short_list(source: Term) -> bool:
    is_list = label(source) in ("list", "tuple") and "star" not in map(label, source[1:])
    return is_list and len(source) - 1 <= _MOST_UNROLLED


def _search(variable: str, source: Term, body: Term) -> Term | None:
    """A loop that returns the same for whichever item passes its test, as `any`."""
    match body:
        case ("block", ("if", test, ("block", ("return", _)) as found, ("block",))):
            pass
        case ("block", ("if", failed, ("block",), ("block", ("return", _)) as found)):
            test = negation(failed)
        case _:
            return None
    if variable in names_in(found):
        return None
    return "if", build(("any()", comprehension(variable, source, test))), found, EMPTY_BLOCK


def while_loop(test: Term, body: Term, orelse: Term) -> list[Term]:
    test, body = truth(test), _without_final(CONTINUE, body)
    if len(body) == 2 and body[1][0] == "if" and _STOP in body[1][2:] and orelse == EMPTY_BLOCK:
        _, guard, yes, no = body[1]
        guard, body = (guard, yes) if no == _STOP else (truth(negation(guard)), no)
        return while_loop(conjunction([test, guard]), body, orelse)
    if test == TRUE and len(body) == 2 and body[1][0] == "if":
        _, guard, yes, no = body[1]
        for going, turn, end in ((guard, yes, no), (negation(guard), no, yes)):
            end = end[:-1] if end[-1] == BREAK else end if label(end[-1]) == "return" else None
            if end and not effects(end).jumps:
                return while_loop(going, turn, end)
    if orelse != EMPTY_BLOCK and not effects(body).jumps:
        return [*while_loop(test, body, EMPTY_BLOCK), *orelse[1:]]
    if test == FALSE or (body == EMPTY_BLOCK and not effects(test).mutates):
        return list(orelse[1:])
    if body[-1] == BREAK and not effects(body[:-1]).jumps:
        return branch(test, body[:-1], orelse)
    if leaves(body) and not effects(body).jumps:
        return branch(test, body, orelse)
    return [("while", test, body, orelse)]


def attempt(body: Term, *handlers: Term) -> list[Term]:
    """A `try` without the handlers that only raise again, give up or end an iteration."""
    real = [
        (head, caught, block)
        for head, caught, block in handlers
        if caught != "StopIteration"
        and label(block[-1]) != "raise"
        and not (caught in _CATCH_ALL and block in (EMPTY_BLOCK, ("block", ("return", NONE))))
    ]
    return [("try", body, *real)] if real and body != EMPTY_BLOCK else list(body[1:])


def absorb(name: str, start: Term, loop: Term, *, needed_later: bool) -> list[Term] | None:
    """`name = start` and the loop that counts or collects with it, or the call that edits it."""
    if loop[0] == "for":
        return _collection(name, start, loop)
    if loop[0] == "do" and type(start) is not str:
        return _changed_in_place(name, start, loop[1])
    return driven(name, start, loop) if loop[0] == "while" and not needed_later else None


def _changed_in_place(name: str, start: Term, call: Term) -> list[Term] | None:
    if call[1:2] != (name,) or names_in(call).count(name) > 1 or label(start) in _PARTS:
        return None
    match call:
        case (".sort()", _, *options):
            return [("set", name, build(("sorted()", start, *options)))]
        case (".reverse()", _):
            return [("set", name, build(("[:]", start, *BACKWARDS)))]
        case (".extend()", _, more):
            return [("set", name, build(("+", start, more)))]
        case (".append()", _, item):
            return [("set", name, build(("+", start, ("list", item))))]
    return None


def _collection(name: str, start: Term, loop: Term) -> list[Term] | None:
    items = _collected(name, start, loop)
    if items is None or name in names_in(items):
        return None
    if start == EMPTY_STRING:
        return [("set", name, build((".join()", start, items[1])))]
    gather = {"list": "list()", "dict": "dict()", "#0": "sum()", "set()": "set()"}[start[0]]
    return [("set", name, build((gather, items[1])))]


def _collected(name: str, start: Term, statement: Term) -> Term | None:
    """What `statement` adds to `name`: one element, or a starred comprehension."""
    match statement, start:
        case ("for", variable, source, ("block", inner), ("block",)), _:
            test = TRUE
            if inner[0] == "if" and EMPTY_BLOCK in inner[2:] and len(inner[2] + inner[3]) == 3:
                test = inner[1] if inner[3] == EMPTY_BLOCK else negation(inner[1])
                inner = (inner[2][1:] + inner[3][1:])[0]
            element = _collected(name, start, inner)
            return element and ("star", comprehension(variable, source, element, test))
        case (("do", (".append()", target, element)), ("list",)) | (
            ("do", (".add()", target, element)),
            ("set()",),
        ) if target == name:
            return element
        case ("set", ("[]", target, key), value), ("dict",) if target == name:
            return "tuple", key, value
        case ("set", target, total), ("#0",) | ("#''",) if target == name:
            return _addend(name, total)
    return None


def _addend(name: str, total: Term) -> Term | None:
    """What `total` adds to `name`."""
    if label(total) != "+":
        return None
    if total[1] == name:
        return total[2]
    first = _addend(name, total[1])
    return first and ("+", first, total[2])


def _without_final(jump: Term, block: Term) -> Term:
    last = block[-1]
    if last == jump:
        return block[:-1]
    if label(last) == "if" and effects(last).jumps:
        yes, no = _without_final(jump, last[2]), _without_final(jump, last[3])
        return *block[:-1], *branch(last[1], yes, no)
    return block
