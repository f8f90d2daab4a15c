"""Simplify a function's statements, last to first, until nothing changes."""

from functools import lru_cache

from cruxtune.programs.canonical import control
from cruxtune.programs.canonical.calls import opened
from cruxtune.programs.canonical.dataflow import inline, renamed, unboxed, without_unneeded
from cruxtune.programs.canonical.expressions import build, substitute
from cruxtune.programs.canonical.terms import (
    BREAK,
    EMPTY_BLOCK,
    NO_NAMES,
    NONE,
    TRUE,
    Names,
    Term,
    effects,
    is_live,
    label,
    leaves,
    live_before,
    parts_of,
    returns,
    shape,
)

_ROUNDS = 12


def simplify_function(body: Term) -> Term:
    if not leaves(body):
        body = (*body, ("return", NONE))
    for round_ in range(_ROUNDS):
        # Most short functions soon come to one expression.
        if len(body) == 2 and body[1][0] == "return" and not opened(body[1]):
            break
        before, body = body, _block(body, NO_NAMES)
        if round_ and body == before:
            break  # The last round has already taken out what is unneeded.
        if label(body[-1]) != "return" or len(body) > 2:
            body = without_unneeded(body)
        if body == before:
            break
    return body


@lru_cache(maxsize=256)
def _block(block: Term, live: Names) -> Term:
    """Cached, since each round meets again the blocks that the last one left as they were."""
    rest: list[Term] = []
    for statement in reversed(block[1:]):
        rule = _RULES.get(statement[0])
        rest = rule(statement, rest, live) if rule else [statement, *rest]
    return ("block", *rest)


def _do(statement: Term, rest: list[Term], live: Names) -> list[Term]:
    if label(statement[1]) == "?":
        _, test, *arms = statement[1]
        return _if(("if", test, *(("block", ("do", arm)) for arm in arms)), rest, live)
    match statement[1]:
        case (".pop()", items, (".index()", searched, item)) if searched == items:
            statement = ("do", (".remove()", items, item))
    found = effects(statement)
    return [statement, *rest] if found.mutates or found.binds else rest


def _delete(statement: Term, rest: list[Term], live: Names) -> list[Term]:
    if label(statement[1]) == "[]":
        return [("do", build((".pop()", *statement[1][1:]))), *rest]
    return rest if type(statement[1]) is str else [statement, *rest]


def _hoisted(test: Term) -> tuple[Term, Term] | None:
    """The assignment that `test` makes with `:=`, and `test` without it."""
    if not effects(test).binds:
        return None
    parts = parts_of(test)
    if any(part[0] in ("each", "lambda") for part in parts):
        return None
    innermost = [part for part in parts if part[0] == ":="][-1]
    return ("set", *innermost[1:]), substitute(test, {innermost: innermost[1]})


def _assign(statement: Term, rest: list[Term], live: Names) -> list[Term]:
    _, name, value = statement
    match value:
        case _ if value == name:
            return rest
        case ("?", test, yes, no) if name in (yes, no):
            blocks = [
                EMPTY_BLOCK if v == name else ("block", ("set", name, v)) for v in (yes, no)
            ]  # fmt: skip
            return _if(("if", test, *blocks), rest, live)
        case ("+", first, ("list", element)) if first == name:
            return [("do", (".append()", name, element)), *rest]
        case ("lambda", header, ("block", *_) as body):
            body = simplify_function(body)
            value = ("lambda", header, body[1][1] if body[1][0] == "return" else body)
        case ("call", *_) if call := opened(statement):
            return call + rest
    return _variable(name, value, rest, live) if type(name) is str else [statement, *rest]


def _variable(name: str, value: Term, rest: list[Term], live: Names) -> list[Term]:
    if not is_live(name, rest, live):
        acts = label(value) != "lambda" and effects(value).mutates
        return [("do", value), *rest] if acts else rest
    if name in effects(value).reads and name not in live:
        # In `text = text.lower()` a new variable begins, which could as well have another name.
        name, rest = renamed(name, rest)
    if (inlined := inline(name, value, rest, live)) is not None:
        return inlined
    is_box = label(value) in ("list", "dict") and len(value) > 1 and name not in live
    if is_box and (apart := unboxed(name, value, rest)):
        return apart
    statement = ("set", name, value)
    place = 0
    while place < len(rest) and _commute(statement, rest[place]):
        place += 1
    if place < len(rest):
        needed_later = is_live(name, rest[place + 1 :], live)
        if merged := control.absorb(name, value, rest[place], needed_later=needed_later):
            return [*rest[:place], *merged, *rest[place + 1 :]]
    # An assignment moves as late as it can. Independent ones are sorted without their names.
    while place and rest[place - 1][0] == "set" and shape(rest[place - 1]) >= shape(statement):
        place -= 1
    return [*rest[:place], statement, *rest[place:]]


def _commute(first: Term, second: Term) -> bool:
    a, b = effects(first), effects(second)
    return not (
        a.mutates
        or b.jumps
        or second[0] in ("return", "raise")
        or a.binds & b.reads
        or (a.binds | a.reads) & (b.binds | b.mutates)
    )


def _if(statement: Term, rest: list[Term], live: Names) -> list[Term]:
    """What follows an early exit becomes its `else`, and a final `return` goes into each arm."""
    _, test, yes, no = statement
    if hoisted := _hoisted(test):
        return _assign(hoisted[0], _if(("if", hoisted[1], yes, no), rest, live), live)
    if not (rest and (leaves(yes) or leaves(no))):
        after = live_before(rest, live) | (live if effects(statement).jumps else NO_NAMES)
        simplified = control.branch(test, _block(yes, after), _block(no, after))
        if len(simplified) != 1 or simplified[0][0] != "if" or not _only_returns(rest):
            return simplified + rest
        _, test, yes, no = simplified[0]
    yes, no = (arm if leaves(arm) else (*arm, *rest) for arm in (yes, no))
    return control.branch(test, _block(yes, live), _block(no, live))


def _only_returns(statements: list[Term]) -> bool:
    return bool(statements) and statements[0][0] == "return"


def _loop(statement: Term, rest: list[Term], live: Names) -> list[Term]:
    *header, body, orelse = statement
    if header[0] == "while" and _hoisted(header[1]):
        turn = ("block", ("if", header[1], body, (*orelse, BREAK)))
        return _loop(("while", TRUE, turn, EMPTY_BLOCK), rest, live)
    after = live_before(rest, live)
    found = effects(body)
    if not (found.mutates or found.binds & after or returns(body)):
        whole = effects(statement)
        if not (whole.mutates or whole.jumps or whole.binds & after or returns(orelse)):
            return rest
    again = effects(statement).reads if header[0] == "while" else found.reads - {header[1]}
    blocks = _block(body, after | again | effects(orelse).reads), _block(orelse, after)
    if header[0] == "while":
        return control.while_loop(header[1], *blocks) + rest
    return control.for_loop(header[1], header[2], *blocks) + rest


def _try(statement: Term, rest: list[Term], live: Names) -> list[Term]:
    _, body, *handlers = statement
    after = live_before(rest, live) | (live if effects(statement).jumps else NO_NAMES)
    handlers = [(head, caught, _block(block, after)) for head, caught, block in handlers]
    simplified = control.attempt(body, *handlers)
    if len(simplified) != 1 or label(simplified[0]) != "try" or simplified[0][1] != body:
        return simplified + rest
    # Here an expression that only raises has an effect.
    body = ("block", *(("check", s[1]) if _is_idle(s) else s for s in body[1:]))
    after = after.union(*(effects(handler).reads for handler in handlers))
    return [("try", _block(body, after), *simplified[0][2:]), *rest]


def _is_idle(statement: Term) -> bool:
    return statement[0] == "do" and not effects(statement).mutates and statement[1][0] != "print()"


_RULES = {
    "return": lambda statement, rest, live: opened(statement) or [statement],
    **dict.fromkeys(("raise", "break", "continue"), lambda statement, rest, live: [statement]),
    "do": _do,
    "del": _delete,
    "set": _assign,
    "if": _if,
    "for": _loop,
    "while": _loop,
    "try": _try,
}
