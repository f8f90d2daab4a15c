"""One shape for each way to branch, loop or handle errors. Each rule returns statements."""

from cruxtune.programs.canonical.expressions import build, comprehension, iterate, substitute
from cruxtune.programs.canonical.logic import choice, conjunction, merge_nested, negation, truth
from cruxtune.programs.canonical.terms import (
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
    integer,
    is_constant,
    label,
    names_in,
)

_CATCH_ALL = (NONE, "Exception", "BaseException")
_NOTHING = (("range()", ZERO), ("list",), ("tuple",), ("dict",), EMPTY_STRING)
_STOP = ("block", BREAK)


def branch(test: Term, yes: Term, no: Term) -> list[Term]:
    """An `if` whose test is not negated, or a conditional expression where that can say it."""
    test = truth(test)
    if label(test) == "not":
        test, yes, no = test[1], no, yes
    if is_constant(test) or (yes == no and not effects(test).mutates):
        return list((no if test == FALSE else yes)[1:])
    if merged := merge_nested("if", test, yes, no):
        return branch(*merged)
    if len(yes) == len(no) == 2 and yes[1][:-1] == no[1][:-1]:
        head = yes[1][0]
        if head in ("set", "return") or (head == "do" and label(yes[1][1]) == label(no[1][1])):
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
        if label(source) in ("list", "tuple") and len(source) == 2:
            return [("set", variable, source[1]), *body[1:], *orelse[1:]]
        return [("for", variable, source, body, EMPTY_BLOCK), *orelse[1:]]
    return [("for", variable, source, body, orelse)]


def while_loop(test: Term, body: Term, orelse: Term) -> list[Term]:
    test, body = truth(test), _without_final(CONTINUE, body)
    if len(body) == 2 and body[1][0] == "if" and _STOP in body[1][2:] and orelse == EMPTY_BLOCK:
        _, guard, yes, no = body[1]
        guard, body = (guard, yes) if no == _STOP else (truth(negation(guard)), no)
        return while_loop(conjunction([test, guard]), body, orelse)
    if test == FALSE or (body == EMPTY_BLOCK and not effects(test).mutates):
        return list(orelse[1:])
    if body[-1] == BREAK and not effects(body[:-1]).jumps:
        return branch(test, body[:-1], orelse)
    return [("while", test, body, orelse)]


def attempt(body: Term, *handlers: Term) -> list[Term]:
    """A `try` without the handlers that only raise again, give up or end an iteration."""
    real = [
        (head, caught, block)
        for head, caught, block in handlers
        if caught != "StopIteration"
        and not (len(block) == 2 and block[1][0] == "raise")
        and not (caught in _CATCH_ALL and block in (EMPTY_BLOCK, ("block", ("return", NONE))))
    ]
    return [("try", body, *real)] if real and body != EMPTY_BLOCK else list(body[1:])


def absorb(name: str, start: Term, loop: Term, *, needed_later: bool) -> list[Term] | None:
    """`name = start` and the loop that counts or collects with it, as one statement."""
    if loop[0] == "for":
        return _collection(name, start, loop)
    if loop[0] != "while" or needed_later:
        return None
    _, test, body, orelse = loop
    if label(start) == "iter()" and test == TRUE:
        return [("for", name, start, substitute(body, {("next()", name): name}), orelse)]
    steps: set[Term] = set()
    body = _without_step(name, body, steps)
    if body is None or len(steps) != 1 or name in effects(body).binds:
        return None
    step = steps.pop()
    stop = _stop(name, test, rising=(integer(step) or 1) > 0)
    return stop and [("for", name, build(("range()", start, stop, step)), body, orelse)]


def _stop(name: str, test: Term, *, rising: bool) -> Term | None:
    negated = label(test) == "not"
    comparison = test[1] if negated else test
    if test == name and not rising:
        return ZERO
    if label(comparison) not in ("<", "==") or name not in comparison[1:]:
        return None
    head, left, right = comparison
    bound = right if left == name else left
    if head == "==":
        return bound if negated else None
    if (left == name) != (rising != negated):
        return None
    return build(("+", bound, constant(1 if rising else -1))) if negated else bound


def _without_step(name: str, block: Term, steps: set[Term]) -> Term | None:
    """`block` less the `name += step` that every path takes after its last use of `name`."""
    for index in range(len(block) - 1, 0, -1):
        match statement := block[index]:
            case ("set", target, ("+", source, step)) if target == source == name:
                steps.add(step)
                return *block[:index], *block[index + 1 :]
            case ("if", test, yes, no) if name in effects(statement).binds:
                yes, no = _without_step(name, yes, steps), _without_step(name, no, steps)
                return yes and no and (*block[:index], ("if", test, yes, no), *block[index + 1 :])
        if name in effects(statement).reads:
            break
    return block if label(block[-1]) in ("break", "return", "raise") else None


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
