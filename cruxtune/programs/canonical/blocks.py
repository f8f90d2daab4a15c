"""Simplify a function's statements, last to first, until nothing changes."""

from cruxtune.programs.canonical import control
from cruxtune.programs.canonical.dataflow import inline, renamed, without_unneeded
from cruxtune.programs.canonical.terms import (
    EMPTY_BLOCK,
    NO_NAMES,
    NONE,
    Names,
    Term,
    effects,
    label,
    leaves,
    live_before,
    shape,
)

_ROUNDS = 8


def simplify_function(body: Term) -> Term:
    body = (*body, ("return", NONE))
    for _ in range(_ROUNDS):
        before, body = body, _block(body, NO_NAMES)
        if effects(body).binds:
            body = without_unneeded(body)
        # Most short functions come to one expression in the first round.
        if body == before or (label(body[1]) == "return" and not _opened(body[1][1])):
            break
    return body


def _block(block: Term, live: Names) -> Term:
    rest: list[Term] = []
    for statement in reversed(block[1:]):
        rule = _RULES.get(statement[0])
        rest = rule(statement, rest, live) if rule else [statement, *rest]
    return ("block", *rest)


def _jump(statement: Term, rest: list[Term], live: Names) -> list[Term]:
    if statement[0] == "return" and (call := _opened(statement[1])):
        return list(call[1:])
    return [statement]


def _opened(value: Term) -> Term | None:
    """The block that does what a call of a helper with several statements does."""
    match value:
        case ("call", ("lambda", (_, *names), body), *arguments) if len(names) == len(arguments):
            passed = (("set", *pair) for pair in zip(names, arguments, strict=True))
            return "block", *passed, *body[1:]
    return None


def _do(statement: Term, rest: list[Term], live: Names) -> list[Term]:
    if label(statement[1]) == "?":
        _, test, *arms = statement[1]
        return _if(("if", test, *(("block", ("do", arm)) for arm in arms)), rest, live)
    found = effects(statement)
    return [statement, *rest] if found.mutates or found.binds else rest


def _delete(statement: Term, rest: list[Term], live: Names) -> list[Term]:
    return rest if type(statement[1]) is str else [statement, *rest]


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
        case ("call", *_) if (call := _opened(value)) and shape(call).count("return") == 1:
            if call[-1][0] == "return":
                return [*call[1:-1], ("set", name, call[-1][1]), *rest]
    return _variable(name, value, rest, live) if type(name) is str else [statement, *rest]


def _variable(name: str, value: Term, rest: list[Term], live: Names) -> list[Term]:
    if name not in live_before(rest, live):
        return [("do", value), *rest] if effects(value).mutates else rest
    if name in effects(value).reads and name not in live:
        # In `text = text.lower()` a new variable begins, which could as well have another name.
        name, rest = renamed(name, rest)
    if (inlined := inline(name, value, rest, live)) is not None:
        return inlined
    statement = ("set", name, value)
    place = 0
    while place < len(rest) and _commute(statement, rest[place]):
        place += 1
    if place < len(rest):
        needed_later = name in live_before(rest[place + 1 :], live)
        if merged := control.absorb(name, value, rest[place], needed_later=needed_later):
            return [*rest[:place], *merged, *rest[place + 1 :]]
    # An assignment goes as late as it can, and among its like in an order that ignores names.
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
    after = live_before(rest, live)
    again = effects(statement).reads if header[0] == "while" else effects(body).reads - {header[1]}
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
    **dict.fromkeys(("return", "raise", "break", "continue"), _jump),
    "do": _do,
    "del": _delete,
    "set": _assign,
    "if": _if,
    "for": _loop,
    "while": _loop,
    "try": _try,
}
