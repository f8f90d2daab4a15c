"""Loops that work on the subject itself: rewriting its items, updating it or trimming it."""

from cruxtune.data_prep.sources.synthesis.expressions import condition
from cruxtune.data_prep.sources.synthesis.kinds import is_mutable, is_sequence, parts
from cruxtune.data_prep.sources.synthesis.roles import fill
from cruxtune.data_prep.sources.synthesis.scope import (
    ATOM,
    NAME,
    Scope,
    Step,
    Term,
    block,
    mentions,
    require,
    require_lively,
)
from cruxtune.data_prep.sources.synthesis.statements import rerun, update
from cruxtune.data_prep.sources.synthesis.walks import Walk, for_walk, plain_walk

_SOUGHT = "char part sep ends prefix suffix member extreme"
"""The roles in which an item of another sequence makes sense."""


def rewrite_items(scope: Scope) -> Step:
    """Assign to the items of the subject where they lie."""
    require(is_mutable(scope.subject.kind))
    walk = scope.draft.attempt(4, _walk_with_place, scope)
    test, inner, _ = walk.fork() if scope.dice.chance(0.65) else ("", walk, walk)
    if test and scope.dice.chance(0.3):
        value = fill(inner.scope, "unlike", inner.item)
    else:
        value = inner.value(plain=0, wanted=walk.item.kind)
    require(walk.item.binding < NAME or mentions(f"{test} {value.text}", walk.item.text))
    body = [f"{walk.place} = {value.text}"]
    return rerun(scope, walk.around(block(f"if {test}", body) if test else body))


def repeat(scope: Scope) -> Step:
    """Update the subject a number of times."""
    times = fill(scope, "times", scope.subject, computed=False)
    body = scope.draft.attempt(3, update, scope).lines
    lines = block(f"for _ in range({times.text})", body)
    require(scope.run(lines, scope.focus) != scope.run(body, scope.focus))
    return rerun(scope, lines)


def sweep(scope: Scope) -> Step:
    """Update the subject once for each item of another sequence."""
    require(is_sequence(scope.subject.kind))
    walk = plain_walk(scope, fill(scope, "other", scope.subject, computed=False))
    item = walk.item
    guarded, present = scope.dice.chance(0.55), scope.dice.chance(0.65)
    roles = "item new" if guarded and not present else _SOUGHT
    inner = walk.scope.bind(item.text, item._replace(roles=roles)).owing(item.text)
    if not guarded:
        return rerun(scope, walk.around(scope.draft.attempt(6, _update_with, inner, item.text)))
    found = [part in whole for part, whole in zip(item.values, inner.subject.values, strict=True)]
    require_lively(found, "bool")
    inner = inner.rows([row for row, hit in enumerate(found) if hit == present])
    body = scope.draft.attempt(6, _update_with, inner, item.text)
    test = f"{item.text} {'in' if present else 'not in'} {scope.focus}"
    return rerun(scope, walk.around(block(f"if {test}", body)))


def trim(scope: Scope) -> Step:
    """Drop items from one end for as long as a test holds."""
    name, end = scope.focus, scope.dice.pick((0, -1))
    test = _test_of_end(scope, end, f"{name}[{end}]")
    if scope.subject.kind == "str":
        drop = f"{name} = {name}[{':-1' if end else '1:'}]"
    else:
        drop = f"{name}.pop({'' if end else 0})"
    return rerun(scope, block(f"while {name} and {test}", [drop]), share=0.4)


def scan(scope: Scope) -> Step:
    """Step an index forward for as long as a test holds, and set it aside."""
    require(not scope.unread)
    name, index = scope.focus, scope.draft.name("i i pos start count")
    test = _test_of_end(scope, 0, f"{name}[{index}]")
    lines = [f"{index} = 0", *block(f"while {index} < len({name}) and {test}", [f"{index} += 1"])]
    (counts,) = scope.run(lines, index)
    require_lively(counts, "int")
    return Step(
        lines, scope.bind(index, Term(index, "int", counts, roles="cut index")).owing(index)
    )


def _test_of_end(scope: Scope, end: int, text: str) -> str:
    subject = scope.subject
    require(is_sequence(subject.kind) and all(subject.values))
    item = Term(text, parts(subject.kind)[1], [value[end] for value in subject.values], ATOM)
    test = condition(scope, item).text
    require(" or " not in test)
    return test


def _update_with(scope: Scope, name: str) -> list[str]:
    lines = update(scope).lines
    require(mentions(lines[0], name))
    return lines


def _walk_with_place(scope: Scope) -> Walk:
    walk = for_walk(scope, scope.subject)
    require(walk.place)
    return walk
