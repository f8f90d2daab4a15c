"""Idioms: steps of several lines, whose holes the grammar fills with expressions of its own.

As in a rule, `$x` is the subject, `$role` an operand and `@name` a fresh variable. Besides, `@e` is
an item of the subject, `?test` a test of it, `?same` an expression of it that keeps its kind, and
`?value` one of any kind `V`. In an ending, `…` stands for the function's other parameters.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.endings import Ending
from cruxtune.data_prep.sources.synthesis.expressions import SCALARS, condition, derive
from cruxtune.data_prep.sources.synthesis.kinds import Kind, matches, resolve
from cruxtune.data_prep.sources.synthesis.roles import fill
from cruxtune.data_prep.sources.synthesis.rules import GROWTH, require_small
from cruxtune.data_prep.sources.synthesis.scope import (
    SUM,
    Scope,
    Step,
    Term,
    require,
    require_lively,
)
from cruxtune.data_prep.sources.synthesis.vocabulary import FRESH_NAMES
from cruxtune.data_prep.sources.synthesis.walks import plain_walk
from cruxtune.data_prep.sources.synthesis.wide.needs import needs

Listing = Mapping[tuple[str, str], Iterable[tuple[float, str, str]]]
"""By kinds of subject and family: a weight, a form, and the result as `@name:kind`.

A step with no result changes its subject. An ending's result is the kind that it returns.
"""

ARITHMETIC = "arithmetic"
"""The family of idioms that soon operate on two large integers, as `growth` does too."""
_HOLE = re.compile(r"[$@?][a-z]+")
_LARGEST = 999
"""Idioms count up to an integer subject."""


class Idiom(NamedTuple):
    kinds: str
    family: str
    weight: float
    form: str
    result: str
    needs: frozenset[str]


def read_idioms(*listings: Listing) -> list[Idiom]:
    return [
        Idiom(
            kinds, family, weight, form, result,
            needs(form, result) | ({"large_integers"} if family in (ARITHMETIC, GROWTH) else set()),
        )
        for listing in listings
        for (kinds, family), entries in listing.items()
        for weight, form, result in entries
    ]  # fmt: skip


class IdiomBook:
    def __init__(self, idioms: Iterable[Idiom], filters: frozenset[str]) -> None:
        self._idioms = [idiom for idiom in idioms if filters.isdisjoint(idiom.needs)]
        self._odds: dict[Kind, Odds[Idiom]] = {}

    def step(self, scope: Scope) -> Step:
        lines, result, names = self._write(scope)
        subject = scope.subject
        hole, _, kind = result.partition(":")
        name, kind = (names[hole], kind) if result else (subject.text, subject.kind)
        values, subjects = scope.run(lines, name, subject.text)
        require_lively(values, kind)
        after = scope.bind(name, Term(name, kind, values), focus=True)
        if result and subjects != subject.values:
            del after.variables[subject.text]  # The idiom has used it up.
        return Step(lines, after)

    def ending(self, scope: Scope) -> Ending:
        lines, kind, _ = self._write(scope)
        others = "".join(f", {term.text}" for _, term in scope.draft.parameters[1:])
        return Ending([line.replace("…", others) for line in lines], kind)

    def _write(self, scope: Scope) -> tuple[list[str], str, dict[str, str]]:
        """The lines, the result with its kind resolved, and the text put in each hole."""
        subject, idiom = scope.subject, self._choose(scope)
        if idiom.family == GROWTH:
            require_small(subject.values)
        if subject.kind == "int":
            require(min(subject.values) >= 0 and max(subject.values) <= _LARGEST)
        texts, value_kind = _item_holes(scope, idiom.form) if "?" in idiom.form else ({}, "")
        texts["$x"] = subject.text
        for hole in _HOLE.findall(idiom.form):
            if hole not in texts:
                texts[hole] = (
                    scope.draft.name(FRESH_NAMES[hole])
                    if hole[0] == "@"
                    else fill(scope, hole[1:], subject, computed=False).text
                )
        text = _HOLE.sub(lambda hole: texts[hole[0]], idiom.form)
        result = resolve(idiom.result, subject.kind).replace("V", value_kind)
        return text.replace("\t", "    ").split("\n"), result, texts

    def _choose(self, scope: Scope) -> Idiom:
        kind = scope.subject.kind
        if kind not in self._odds:
            fitting = (idiom for idiom in self._idioms if matches(kind, idiom.kinds))
            self._odds[kind] = Odds((idiom.weight, idiom) for idiom in fitting)
        require(self._odds[kind].options)
        return scope.dice.weighted(self._odds[kind])


def _item_holes(scope: Scope, form: str) -> tuple[dict[str, str], Kind]:
    """The text for `@e` and for each expression of it, and the kind of `?value`."""
    walk = plain_walk(scope, scope.subject)
    texts, kind = {"@e": walk.item.text}, ""
    if "?test" in form:
        texts["?test"] = condition(walk.scope, walk.item).text
    for hole, wanted in (("?same", walk.item.kind), ("?value", SCALARS)):
        if hole in form:
            term = derive(walk.scope, walk.item, "char str" if wanted == "char" else wanted)
            require(term.family != GROWTH)
            is_operand = f"{hole} +" in form or f"+ {hole}" in form
            texts[hole] = f"({term.text})" if is_operand and term.binding < SUM else term.text
            kind = term.kind
    return texts, kind
