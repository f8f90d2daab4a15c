"""Comprehensions and generator expressions."""

from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.expressions import SCALARS, condition
from cruxtune.data_prep.sources.synthesis.kinds import Kind, matches
from cruxtune.data_prep.sources.synthesis.scope import (
    ATOM,
    Scope,
    Term,
    require,
    require_change,
    require_lively,
)
from cruxtune.data_prep.sources.synthesis.walks import Walk, for_walk


def comprehension(scope: Scope, subject: Term) -> Term:
    walk = for_walk(scope, subject)
    test, inner, _ = walk.fork() if scope.dice.chance(0.55) else ("", walk, walk)
    form, kind = scope.dice.weighted(_BUILDERS)(inner, bool(test))
    require(walk.is_used_by([form, test], scope))
    text = form.replace("…", f"{walk.head} if {test}" if test else walk.head)
    (values,) = scope.run([], text)
    require_lively(values, kind)
    require_change(subject.values, values)
    return Term(text, kind, values, ATOM, "comprehension")


# Each builder gives the expression, with … where the `for` clause goes, and its kind.


def _listed(walk: Walk, filtered: bool) -> tuple[str, Kind]:
    element = _element(walk, filtered)
    return f"[{element.text} …]", f"list<{element.kind}>"


def _either(walk: Walk, filtered: bool) -> tuple[str, Kind]:
    require(not filtered)
    test, taken, _ = walk.fork()
    choice = f"{taken.value(plain=0, wanted=walk.item.kind).text} if {test} else {walk.item.text}"
    if walk.item.kind == "char":
        return f"''.join({choice} …)", "str"
    return f"[{choice} …]", f"list<{walk.item.kind}>"


def _folded(walk: Walk, filtered: bool) -> tuple[str, Kind]:
    dice, element = walk.scope.dice, _element(walk, filtered)
    if element.kind == "int":
        return f"{dice.pick(('sum', 'sum', 'sum', 'max', 'min'))}({element.text} …)", "int"
    require(element.kind in ("char", "str"))
    glue = "" if walk.item.kind == "char" else dice.pick(("", " ", " ", "-", ",", ", "))
    inside = f"[{element.text} …]" if dice.chance(0.3) else f"{element.text} …"
    return f"{glue!r}.join({inside})", "str"


def _counted(walk: Walk, filtered: bool) -> tuple[str, Kind]:
    require(filtered)
    return walk.scope.dice.pick(("sum(1 …)", f"len([{walk.item.text} …])")), "int"


def _quantified(walk: Walk, filtered: bool) -> tuple[str, Kind]:
    require(not filtered)
    test = condition(walk.scope, walk.item)
    return f"{walk.scope.dice.pick(('any', 'all'))}({test.text} …)", "bool"


def _mapped(walk: Walk, filtered: bool) -> tuple[str, Kind]:
    key, element = walk.key or walk.item, _element(walk, filtered)
    require(key.text != element.text and matches(key.kind, SCALARS))
    return f"{{{key.text}: {element.text} …}}", f"dict<{key.kind},{element.kind}>"


def _element(walk: Walk, filtered: bool) -> Term:
    return walk.value(plain=0.6 if filtered else 0)


_BUILDERS = Odds(
    [(5, _listed), (2, _either), (4, _folded), (1, _counted), (1.5, _quantified), (2, _mapped)]
)
