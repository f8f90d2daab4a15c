"""Drills: functions that apply one rule of the grammar to their arguments, and nothing else."""

from functools import cache
from math import sqrt

from cruxtune.data_prep.sources.synthesis.dice import Dice, Odds
from cruxtune.data_prep.sources.synthesis.functions import Program, finished, opening
from cruxtune.data_prep.sources.synthesis.grammar import Grammar
from cruxtune.data_prep.sources.synthesis.kinds import matches
from cruxtune.data_prep.sources.synthesis.rules import Rule, RuleBook
from cruxtune.data_prep.sources.synthesis.scope import Draft
from cruxtune.data_prep.sources.synthesis.themes import Theme

_FAVOURED = 8
"""How much likelier a theme is for the rules that have something to do on its values."""


def choose_drill(dice: Dice, grammar: Grammar) -> tuple[Rule, Theme]:
    """The rule comes first, so that how often it is drilled does not depend on the themes."""
    books = grammar.expressions, grammar.tests, grammar.updates
    rule, themes = dice.weighted(_syllabus(grammar.themes, *books))
    return rule, dice.weighted(themes)


def drill(draft: Draft, rule: Rule) -> Program:
    scope = opening(draft)
    terms = rule.operands(scope, scope.subject, computed=False)
    rule.run(scope, terms)
    text, _ = rule.write(scope, terms)
    if rule.is_statement:
        return finished(draft, [[text], [f"return {scope.focus}"]])
    # On one line, most drills would be too short for the length filter.
    if draft.dice.chance(0.7 if "length" in draft.filters else 0.1):
        name = draft.name(rule.names or "result res out answer")
        return finished(draft, [[f"{name} = {text}"], [f"return {name}"]])
    return finished(draft, [[f"return {text}"]])


@cache
def _syllabus(themes: Odds[Theme], *books: RuleBook) -> Odds[tuple[Rule, Odds[Theme]]]:
    """Rare rules come up more often than in longer functions, and compound ones less often."""

    @cache
    def fitting(kinds: str, family: str) -> Odds[Theme]:
        return Odds(
            (theme.weight * (_FAVOURED if family in theme.favours.split() else 1), theme)
            for theme in themes.options
            if matches(theme.kind, kinds)
        )

    return Odds(
        (sqrt(weight) / max(1, rule.layout.count("(")) ** 2, (rule, fitting(kinds, rule.family)))
        for book in books
        for kinds, weight, rule in book.rules
        if fitting(kinds, rule.family).options and {"twin", "whole"}.isdisjoint(rule.roles)
    )
