"""Choose a rule before the function that will practise it, so that rare ones get their turn."""

import re
from functools import cache
from math import sqrt
from typing import NamedTuple

from cruxtune.data_prep.execution.survey import METHODS
from cruxtune.data_prep.sources.synthesis.dice import Dice, Odds
from cruxtune.data_prep.sources.synthesis.grammar import Grammar
from cruxtune.data_prep.sources.synthesis.kinds import matches
from cruxtune.data_prep.sources.synthesis.rules import Rule, RuleBook
from cruxtune.data_prep.sources.synthesis.themes import Theme

_FAVOURED = 12
"""How much likelier a theme is for the rules that have something to do on its values."""
_CALLED = re.compile(r"(?<!re)\.(\w+)\(")


class Lesson(NamedTuple):
    rule: Rule
    themes: Odds[Theme]
    """Those that the rule can work on."""
    method: str = ""
    """The one that the rule was chosen for."""


def rule_lesson(dice: Dice, grammar: Grammar) -> Lesson:
    books = grammar.expressions, grammar.tests, grammar.updates
    return dice.weighted(_by_rule(grammar.themes, *books))


def method_lesson(dice: Dice, grammar: Grammar) -> Lesson:
    """Each method of `str`, `list` and `dict` is equally likely, as in the paper's recipe."""
    books = grammar.expressions, grammar.tests, grammar.updates
    return dice.weighted(dice.pick(_by_method(grammar.themes, *books)))


@cache
def _by_method(themes: Odds[Theme], *books: RuleBook) -> list[Odds[Lesson]]:
    lessons: dict[str, list[tuple[float, Lesson]]] = {}
    for weight, lesson in _lessons(themes, *books):
        for method in METHODS.intersection(_CALLED.findall(lesson.rule.form)):
            lessons.setdefault(method, []).append((weight, lesson._replace(method=method)))
    return [Odds(lessons[method]) for method in sorted(lessons)]


@cache
def _by_rule(themes: Odds[Theme], *books: RuleBook) -> Odds[Lesson]:
    return Odds(_lessons(themes, *books))


@cache
def _lessons(themes: Odds[Theme], *books: RuleBook) -> list[tuple[float, Lesson]]:
    """Rare rules weigh more than in their books, and those with several calls less."""

    @cache
    def fitting(kinds: str, family: str) -> Odds[Theme]:
        return Odds(
            (theme.weight * (_FAVOURED if family in theme.favours.split() else 1), theme)
            for theme in themes.options
            if matches(theme.kind, kinds)
        )

    return [
        (
            sqrt(weight * fitting(kinds, "").bounds[-1]) / max(1, rule.form.count("(")) ** 2,
            Lesson(rule, fitting(kinds, rule.family)),
        )
        for book in books
        for kinds, weight, rule in book.rules
        if fitting(kinds, "").options and {"twin", "whole"}.isdisjoint(rule.roles)
    ]
