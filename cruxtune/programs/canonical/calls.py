"""Inline calls of local functions, and turn tail recursion into a loop."""

from collections.abc import Callable, Sequence
from functools import partial

from cruxtune.programs.canonical.terms import (
    BREAK,
    COMPOUND,
    EMPTY_BLOCK,
    NONE,
    TRUE,
    Term,
    label,
    names_in,
    returns,
)

_MOST_CALLS = 4
"""Of one function. Unbounded, functions that call each other grow exponentially."""


def with_calls_opened(block: Term) -> Term:
    """`block` with its own functions inlined wherever a call is a whole statement.

    This comes before all else, since only then is it plain what a closure reads and assigns.
    """
    for index in range(len(block) - 1, 0, -1):
        match block[index]:
            case ("set", str(name), ("lambda", header, ("block", *_) as body)):
                function = ("lambda", header, as_loop(name, header[1:], body))
                rest = ("block", *block[index + 1 :])
                if name not in names_in(function) and names_in(rest).count(name) <= _MOST_CALLS:
                    block = (*block[: index + 1], *_open_all(name, function, rest)[1:])
    return block


def opened(statement: Term) -> list[Term] | None:
    """The statements that do what this one does by calling a function of several statements."""
    match statement[-1]:
        case ("call", ("lambda", (_, *names), ("block", *body)), *given):
            if len(names) != len(given):
                return None
            passed = [("set", *pair) for pair in zip(names, given, strict=True)]
            if statement[0] == "return":
                return [*passed, *body, ("return", NONE)]
            ended = _ending(body, lambda before, value: [*before, (*statement[:-1], value)])
            return ended and [*passed, *ended]
    return None


def as_loop(name: str, parameters: Sequence[str], body: Term) -> Term:
    """`body`, as a loop if all its calls of `name` are tail calls."""
    if name not in names_in(body):
        return body
    turn = _ending(body[1:], partial(_next_turn, name, parameters))
    if turn is None or name in names_in(("block", *turn)):
        return body
    return "block", ("while", TRUE, ("block", *turn), EMPTY_BLOCK), ("return", f"{name}'")


def _open_all(name: str, function: Term, term: Term) -> Term:
    if label(term) not in COMPOUND:
        return term
    parts = []
    for part in term[1:]:
        match part:
            case ("set" | "do" | "return", *_, ("call", called, *given)) if called == name:
                parts += opened((*part[:-1], ("call", function, *given))) or [part]
            case _:
                parts.append(_open_all(name, function, part))
    return term[0], *parts


def _ending(
    statements: Sequence[Term], end: Callable[[Sequence[Term], Term], list[Term]]
) -> list[Term] | None:
    """`statements` with `end` for each path's last ones and its result, unless a loop returns."""
    for index, statement in enumerate(statements):
        before, after = statements[:index], statements[index + 1 :]
        if statement[0] == "return":
            return end(before, statement[1])
        if statement[0] == "if" and (not after or returns(statement)):
            yes, no = (_ending([*arm[1:], *after], end) for arm in statement[2:])
            if yes is None or no is None:
                return None
            return [*before, ("if", statement[1], ("block", *yes), ("block", *no))]
        if returns(statement):
            return None
    return end(statements, NONE)


def _next_turn(
    name: str, parameters: Sequence[str], before: Sequence[Term], value: Term
) -> list[Term]:
    if value == NONE and before and before[-1][0] == "do" and before[-1][1][:2] == ("call", name):
        before, value = before[:-1], before[-1][1]
    if value[:2] != ("call", name) or len(value) - 2 != len(parameters):
        return [*before, ("set", f"{name}'", value), BREAK]
    return [*before, *in_turn(dict(zip(parameters, value[2:], strict=True)))]


def in_turn(values: dict[str, Term]) -> list[Term]:
    """A parallel assignment as single ones, in an order in which none disturbs another."""
    steps: list[Term] = []
    pending = {name: value for name, value in values.items() if value != name}
    while pending:
        read = {n for name, value in pending.items() for n in names_in(value) if n != name}
        free = next((name for name in pending if name not in read), None)
        if free is None:
            return [*steps, ("set", ("tuple", *pending), ("tuple", *pending.values()))]
        steps.append(("set", free, pending.pop(free)))
    return steps
