"""The ways in which a function returns, early or at its end."""

from cruxtune.data_prep.synthesis.comprehensions import (
    comprehension,
    loop_condition,
    loop_value,
    narrow,
)
from cruxtune.data_prep.synthesis.expressions import chain, condition, constant, derive, sides
from cruxtune.data_prep.synthesis.kinds import Kind, is_container
from cruxtune.data_prep.synthesis.roles import fill
from cruxtune.data_prep.synthesis.scope import Scope, Step, Term, indent, require
from cruxtune.data_prep.synthesis.statements import tested
from cruxtune.data_prep.synthesis.walks import for_walk

_RESULTS = "str int any bytes list<* dict<*"


def as_it_is(scope: Scope) -> list[str]:
    require(scope.subject.kind != "list<char>" or scope.dice.chance(0.3))
    return [f"return {scope.focus}"]


def derived(scope: Scope) -> list[str]:
    return [f"return {chain(scope, scope.subject, _RESULTS).text}"]


def comprehended(scope: Scope) -> list[str]:
    return [f"return {comprehension(scope, scope.subject).text}"]


def verdict(scope: Scope) -> list[str]:
    return [f"return {condition(scope, tested(scope)).text}"]


def together(scope: Scope) -> list[str]:
    """The subject in a tuple with what was set aside, or with something about it."""
    others = list(scope.unread) or [derive(scope, scope.subject, "int").text]
    require(scope.unread or scope.dice.chance(0.5))
    items = [scope.focus, *others] if scope.dice.chance(0.6) else [*others, scope.focus]
    return [f"return {', '.join(items)}"]


def either(scope: Scope) -> list[str]:
    """One of two results of the same kind."""
    dice = scope.dice
    test = condition(scope, tested(scope))
    holds, fails = (scope.rows(rows) for rows in sides(scope, test))
    first = chain(holds, holds.subject, _RESULTS)
    if first.kind == scope.subject.kind and dice.chance(0.4):
        second = fails.subject
    elif len(fails.origins) < len(holds.origins) and dice.chance(0.5):
        second = _default(fails, first.kind)
    else:
        second = derive(fails, fails.subject, first.kind)
    require(first.text != second.text)
    if len(test.text + first.text + second.text) < 50 and dice.chance(0.3):
        return [f"return {first.text} if {test.text} else {second.text}"]
    last = [f"return {second.text}"]
    last = ["else:", *indent(last)] if dice.chance(0.35) else last
    return [f"if {test.text}:", f"    return {first.text}", *last]


def search(scope: Scope) -> list[str]:
    """Return from inside a loop at the first item that passes a test."""
    walk = for_walk(scope, scope.subject)
    test = loop_condition(walk)
    holds, _ = sides(walk.scope, test)
    found = narrow(walk, holds, test.text)
    hits, inputs = len(set(found.scope.origins)), len(scope.origins)
    require(0.4 * inputs <= hits < inputs)
    if scope.dice.chance(0.35):
        answer = scope.dice.chance(0.4)
        value, default = constant(scope, answer, "bool"), constant(scope, not answer, "bool")
    else:
        value = loop_value(found, plain=0.6)
        if walk.key and walk.key.kind == "int" and scope.dice.chance(0.5):
            value = walk.key
        default = _default(scope, value.kind)
    require(set(found.scope.after_reading(value.text).unread) <= set(scope.unread))
    body = [f"if {test.text}:", f"    return {value.text}"]
    return [f"{walk.head}:", *indent(body), f"return {default.text}"]


def early_return(scope: Scope) -> Step:
    """Deal with a few inputs at once, and carry on with the rest."""
    require(len(scope.origins) == scope.draft.inputs)
    test = condition(scope, tested(scope))
    leave, stay = sides(scope, test)
    require(len(leave) < len(stay))
    gone, subject = scope.rows(leave), scope.subject
    if is_container(subject.kind) and all(gone.subject.values) and scope.dice.chance(0.45):
        value = derive(gone, gone.subject, subject.kind)
    else:
        value = subject if scope.dice.chance(0.5) else _default(gone, subject.kind)
    return Step([f"if {test.text}:", f"    return {value.text}"], scope.rows(stay))


def _default(scope: Scope, kind: Kind) -> Term:
    if kind in ("str", "char") and scope.dice.chance(0.85):
        return fill(scope, "label", scope.subject, computed=False)
    value = {"int": scope.dice.pick((-1, -1, 0)), "list": [], "dict": {}}.get(kind[:4].strip("<"))
    return constant(scope, None if scope.dice.chance(0.1) else value, kind)
