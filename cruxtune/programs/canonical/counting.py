"""Turn a `while` loop into a `for` loop, or unroll it, by finding its induction variable."""

from cruxtune.programs.canonical.expressions import build, substitute
from cruxtune.programs.canonical.logic import negation, truth
from cruxtune.programs.canonical.terms import (
    BACKWARDS,
    BREAK,
    CONTINUE,
    EMPTY_BLOCK,
    FALSE,
    TRUE,
    ZERO,
    Term,
    constant,
    effects,
    integer,
    is_constant,
    label,
    names_in,
    parts_of,
)

_MOST_TURNS = 40
_EXITS = ("break", "return", "raise")


def driven(name: str, start: Term, loop: Term) -> list[Term] | None:
    """`name = start` and a `while` loop after which nothing needs `name`, in a plainer form."""
    _, test, body, orelse = loop
    fetch = ("set", name, start)
    if fetch in parts_of(body) and not _continues(body) and (inner := _without_last(fetch, body)):
        # A value that is fetched before the loop and at its end is fetched at its top.
        turn = ("if", test, inner, (*orelse, BREAK))
        return [("while", TRUE, ("block", fetch, turn), EMPTY_BLOCK)]
    if label(start) == "iter()":
        return _iterated(name, start, loop)
    if test == name and (emptied := _emptied(name, start, loop)):
        return emptied
    return _counted(name, start, loop) or _unrolled(name, start, loop)


def _without_last(statement: Term, block: Term) -> Term | None:
    """`block` less the `statement` that ends each of its paths to the next turn."""
    last = block[-1]
    if label(last) == "if":
        yes, no = (_without_last(statement, arm) for arm in last[2:])
        return yes and no and (*block[:-1], ("if", last[1], yes, no))
    return block[:-1] if last == statement else block if label(last) in _EXITS else None


def _iterated(name: str, start: Term, loop: Term) -> list[Term] | None:
    steps = [part for part in parts_of(loop) if part[:2] == ("next()", name)]
    if len(steps) != 1:
        return None
    _, test, body, orelse = substitute(loop, {steps[0]: name})
    if len(steps[0]) == 3:
        holders = [name, *(s[1] for s in body[1:] if s[0] == "set" and s[2] == name)]
        ends = {build((op, each, steps[0][2])): FALSE for each in holders for op in ("is", "==")}
        test, body = substitute(test, ends), substitute(body, ends)
    return [("for", name, start, body, orelse)] if test == TRUE else None


def _emptied(name: str, start: Term, loop: Term) -> list[Term] | None:
    _, _, body, orelse = loop
    if names_in(body).count(name) != 1:
        return None
    sources = {
        (".pop()", name, ZERO): start,
        (".popleft()", name): start,
        (".pop()", name): ("[:]", start, *BACKWARDS),
    }
    for step, source in sources.items():
        if (taken := substitute(body, {step: name})) != body:
            return [("for", name, source, taken, orelse)]
    return None


def _counted(name: str, start: Term, loop: Term) -> list[Term] | None:
    _, test, body, orelse = loop
    steps: set[Term] = set()
    body = _without_step(name, body, steps)
    if body is None or len(steps) != 1 or name in effects(body).binds:
        return None
    step = steps.pop()
    tests = list(test[1:]) if label(test) == "and" else [test]
    stop = _stop(name, tests[0], rising=(integer(step) or 1) > 0)
    if len(tests) > 1:
        body = ("block", ("if", truth(negation(("and", *tests[1:]))), (*orelse, BREAK), body))
    return stop and [("for", name, build(("range()", start, stop, step)), body, orelse)]


def _stop(name: str, test: Term, *, rising: bool) -> Term | None:
    negated = label(test) == "not"
    comparison = test[1] if negated else test
    if test == name and not rising:
        return ZERO
    if label(comparison) not in ("<", "=="):
        return None
    head, left, right = comparison
    on_left = name in names_in(left)
    counter, bound = (left, right) if on_left else (right, left)
    if counter[:2] == ("+", name):
        counter, bound = name, build(("-", bound, counter[2]))
    if counter != name:
        return None
    if head == "==":
        return bound if negated else None
    if on_left != (rising != negated):
        return None
    return build(("+", bound, constant(1 if rising else -1))) if negated else bound


def _without_step(name: str, block: Term, steps: set[Term]) -> Term | None:
    """`block` less the `name += step` that every path takes."""
    for index in range(len(block) - 1, 0, -1):
        statement, after = block[index], ("block", *block[index + 1 :])
        match statement:
            case ("set", target, ("+", source, step) as stepped) if target == source == name:
                steps.add(step)
                return *block[:index], *substitute(after, {name: stepped})[1:]
            case ("if", test, yes, no) if name in effects(statement).binds:
                if name in effects(after).reads:
                    return None
                yes, no = _without_step(name, yes, steps), _without_step(name, no, steps)
                return yes and no and (*block[:index], ("if", test, yes, no), *after[1:])
    return block if label(block[-1]) in _EXITS else None


def _unrolled(name: str, state: Term, loop: Term) -> list[Term] | None:
    """The statements that run, if constants alone decide which: a state machine, or one turn."""
    _, test, body, orelse = loop
    done: list[Term] = []
    seen: set[Term] = set()
    while is_constant(state) and state not in seen and len(seen) < _MOST_TURNS:
        seen.add(state)
        going = truth(substitute(test, {name: state}))
        if going != TRUE:
            return [*done, *orelse[1:]] if going == FALSE else None
        pending = list(body[:0:-1])
        while pending and (statement := pending.pop()) != CONTINUE:
            if statement == BREAK:
                return done
            if statement[:2] == ("set", name):
                state = substitute(statement[2], {name: state})
                continue
            if statement[0] == "if" and is_constant(
                taken := truth(substitute(statement[1], {name: state}))
            ):
                pending += statement[2 if taken == TRUE else 3][:0:-1]
                continue
            if statement[0] == "if" and (arms := _one_way_on(statement)):
                done.append(substitute(arms[0], {name: state}))
                pending += arms[1][:0:-1]
                continue
            if name in effects(statement).binds or effects(statement).jumps:
                return None
            done.append(substitute(statement, {name: state}))
            if statement[0] in ("return", "raise"):
                return done
    return None


def _one_way_on(branch: Term) -> tuple[Term, Term] | None:
    """A branch of which one arm returns, as a guard and the statements after it."""
    _, test, yes, no = branch
    if label(yes[-1]) == "return" and not effects(yes).jumps:
        return ("if", test, yes, EMPTY_BLOCK), no
    if label(no[-1]) == "return" and not effects(no).jumps:
        return ("if", test, EMPTY_BLOCK, no), yes
    return None


def _continues(body: Term) -> bool:
    return effects(body).jumps and CONTINUE in parts_of(body)
