"""Comprehensions and generator expressions."""

from cruxtune.data_prep.synthesis.dice import Odds
from cruxtune.data_prep.synthesis.expressions import condition, derive, sides
from cruxtune.data_prep.synthesis.kinds import matches
from cruxtune.data_prep.synthesis.scope import (
    ATOM,
    Scope,
    Term,
    mentions,
    require,
    require_change,
    require_lively,
)
from cruxtune.data_prep.synthesis.walks import Walk, for_walk

ELEMENTS = "int char str list<int>"


def comprehension(scope: Scope, subject: Term) -> Term:
    walk = for_walk(scope, subject)
    clause = walk.head
    filtered = scope.dice.chance(0.55)
    if filtered:
        test = loop_condition(walk)
        clause += f" if {test.text}"
        walk = narrow(walk, sides(walk.scope, test)[0], test.text)
    element = loop_value(walk, plain=0.6 if filtered else 0)
    form, kind = scope.dice.weighted(_BUILDERS)(walk, element, filtered)
    require(not walk.key or walk.key.text not in walk.scope.unread or mentions(form, walk.key.text))
    text = form.replace("…", clause)
    values = scope.run([], text)
    require_lively(values, kind)
    require_change(subject.values, values)
    return Term(text, kind, values, ATOM, "comprehension")


def loop_condition(walk: Walk) -> Term:
    """A test of the item, or of its index or key."""
    scope = walk.scope
    if walk.key and scope.dice.chance(0.4 if walk.key.text in scope.unread else 0.15):
        return condition(scope, walk.key)
    return condition(scope, walk.item)


def loop_value(walk: Walk, *, plain: float, wanted: str = ELEMENTS) -> Term:
    """Something made from the item; with probability `plain`, the item or its key as it is."""
    scope = walk.scope
    if not scope.dice.chance(plain):
        return derive(scope, walk.item, wanted)
    if walk.key and walk.key.text in scope.unread and scope.dice.chance(0.6):
        return walk.key
    return walk.item


def narrow(walk: Walk, rows: list[int], test: str) -> Walk:
    """The walk as seen from one side of a test."""
    require(rows)
    scope = walk.scope.after_reading(test).rows(rows)
    item = walk.item._replace(values=[walk.item.values[row] for row in rows])
    return walk._replace(scope=scope, item=item, key=walk.key and scope.variables[walk.key.text])


def _listed(walk: Walk, element: Term, filtered: bool) -> tuple[str, str]:
    return f"[{element.text} …]", f"list<{element.kind}>"


def _either(walk: Walk, element: Term, filtered: bool) -> tuple[str, str]:
    require(not filtered and element.kind == walk.item.kind and element.binding > 1)
    test = loop_condition(walk)
    choice = f"{element.text} if {test.text} else {walk.item.text}"
    if element.kind == "char":
        return f"''.join({choice} …)", "str"
    return f"[{choice} …]", f"list<{element.kind}>"


def _folded(walk: Walk, element: Term, filtered: bool) -> tuple[str, str]:
    dice = walk.scope.dice
    if element.kind == "int":
        return f"{dice.pick(('sum', 'sum', 'sum', 'max', 'min'))}({element.text} …)", "int"
    require(element.kind in ("char", "str"))
    glue = "" if walk.item.kind == "char" else dice.pick(("", " ", " ", "-", ",", ", "))
    inside = f"[{element.text} …]" if dice.chance(0.3) else f"{element.text} …"
    return f"{glue!r}.join({inside})", "str"


def _counted(walk: Walk, element: Term, filtered: bool) -> tuple[str, str]:
    require(filtered and element.text == walk.item.text)
    return walk.scope.dice.pick(("sum(1 …)", f"len([{element.text} …])")), "int"


def _quantified(walk: Walk, element: Term, filtered: bool) -> tuple[str, str]:
    require(not filtered)
    test = condition(walk.scope, walk.item)
    return f"{walk.scope.dice.pick(('any', 'all'))}({test.text} …)", "bool"


def _mapped(walk: Walk, element: Term, filtered: bool) -> tuple[str, str]:
    key = walk.key or walk.item
    require(key.text != element.text and matches(key.kind, "int char str"))
    return f"{{{key.text}: {element.text} …}}", f"dict<{key.kind},{element.kind}>"


_BUILDERS = Odds(
    [(5, _listed), (1.5, _either), (4, _folded), (1, _counted), (1, _quantified), (2, _mapped)]
)
