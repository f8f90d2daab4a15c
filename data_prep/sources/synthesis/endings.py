"""The ways in which a function returns, early or at its end."""

from typing import Any, NamedTuple

from cruxtune.data_prep.sources.synthesis.comprehensions import comprehension
from cruxtune.data_prep.sources.synthesis.expressions import chain, condition, derive, fork
from cruxtune.data_prep.sources.synthesis.kinds import Kind, is_container
from cruxtune.data_prep.sources.synthesis.roles import fill
from cruxtune.data_prep.sources.synthesis.scope import (
    DeadEndError,
    Scope,
    Step,
    Term,
    block,
    require,
)
from cruxtune.data_prep.sources.synthesis.statements import tested
from cruxtune.data_prep.sources.synthesis.walks import for_walk

_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "int": (-1, -1, 0),
    "bool": (False, False, True),
    "float": (0.0, 0, -1.0),
    "list": ([],),
    "tuple": ((),),
    "dict": ({},),
}


class Ending(NamedTuple):
    lines: list[str]
    kind: Kind
    is_idle: bool = False
    """Whether it means to ignore what the steps have made."""


def as_it_is(scope: Scope) -> Ending:
    require(scope.subject.kind != "list<char>" or scope.dice.chance(0.3))
    return _returning(scope.subject)


def derived(scope: Scope) -> Ending:
    return _returning(chain(scope, scope.subject, scope.grammar.results))


def comprehended(scope: Scope) -> Ending:
    return _returning(comprehension(scope, scope.subject))


def verdict(scope: Scope) -> Ending:
    return _returning(condition(scope, tested(scope)))


def together(scope: Scope) -> Ending:
    """The subject in a tuple with what was set aside, or with something about it."""
    others = list(scope.unread) or [derive(scope, scope.subject, "int").text]
    items = [scope.focus, *others] if scope.dice.chance(0.6) else [*others, scope.focus]
    return Ending([f"return {', '.join(items)}"], "any")


def either(scope: Scope) -> Ending:
    """One of two results of the same kind."""
    dice = scope.dice
    test, holds, fails = fork(scope, tested(scope))
    first = chain(holds, holds.subject, scope.grammar.results)
    second = alternative(fails, first.kind)
    require(first.text != second)
    if len(test + first.text + second) < 50 and dice.chance(0.3):
        return Ending([f"return {first.text} if {test} else {second}"], first.kind)
    last = [f"return {second}"]
    last = block("else", last) if dice.chance(0.35) else last
    return Ending(block(f"if {test}", [f"return {first.text}"]) + last, first.kind)


def search(scope: Scope) -> Ending:
    """Return from inside a loop at the first item that passes a test."""
    walk, dice = for_walk(scope, scope.subject), scope.dice
    test, found, _ = walk.fork()
    require(0.4 * len(scope.origins) <= len(set(found.scope.origins)) < len(scope.origins))
    if dice.chance(0.35):
        answer = dice.chance(0.4)
        hit, miss, kind = str(answer), str(not answer), "bool"
    else:
        key = walk.key
        value = key if key and key.kind == "int" and dice.chance(0.5) else found.value(plain=0.6)
        hit, miss, kind = value.text, _default(scope, value.kind), value.kind
    body = block(f"if {test}", [f"return {hit}"])
    require(walk.is_used_by(body, scope))
    return Ending([*walk.around(body), f"return {miss}"], kind)


def early_return(scope: Scope) -> Step:
    """Let a few inputs leave at once. What they return waits until the ending's kind is known."""
    require(len(scope.origins) == scope.draft.inputs)
    subject = scope.subject
    empty = [row for row, value in enumerate(subject.values) if not value]
    if empty and is_container(subject.kind):
        test = scope.dice.pick(("not {}", "not {}", "len({}) == 0")).format(subject.text)
        stay = [row for row, value in enumerate(subject.values) if value]
        leaving, staying = scope.rows(empty), scope.rows(stay)
    else:
        test, leaving, staying = fork(scope, tested(scope))
    require(len(leaving.origins) < len(staying.origins))
    return Step([f"if {test}:"], staying, leaving)


def alternative(scope: Scope, kind: Kind) -> str:
    """Another result of `kind`: the subject, something made from it, or a constant."""
    subject, dice = scope.subject, scope.dice
    if subject.kind == kind and dice.chance(0.4):
        return subject.text
    if all(subject.values) and dice.chance(0.65 if len(scope.origins) < 3 else 0.95):
        try:
            return derive(scope, subject, kind).text
        except DeadEndError:
            pass
    return _default(scope, kind)


def _returning(term: Term) -> Ending:
    return Ending([f"return {term.text}"], term.kind)


def _default(scope: Scope, kind: Kind) -> str:
    if scope.dice.chance(0.08):
        return "None"
    if kind in ("str", "char"):
        return fill(scope, "label", scope.subject, computed=False).text
    return repr(scope.dice.pick(_DEFAULTS.get(kind.partition("<")[0], (None,))))
