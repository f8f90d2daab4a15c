"""Put the wide grammar together, without the parts that the chosen filters would reject."""

from functools import cache

from cruxtune.data_prep.sources.synthesis import endings, themes
from cruxtune.data_prep.sources.synthesis.basic import BASIC, weighted_steps
from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.grammar import LEVELS, Grammar, Level, StepWriter
from cruxtune.data_prep.sources.synthesis.rules import Listed, Listing, RuleBook
from cruxtune.data_prep.sources.synthesis.wide import (
    container_rules,
    function_idioms,
    library_rules,
    loop_idioms,
    number_idioms,
    number_rules,
    statement_rules,
    steps,
    text_rules,
    tricks,
)
from cruxtune.data_prep.sources.synthesis.wide.idioms import IdiomBook, read_idioms
from cruxtune.data_prep.sources.synthesis.wide.needs import needs
from cruxtune.data_prep.sources.synthesis.wide.roles import ROLES
from cruxtune.data_prep.sources.synthesis.wide.themes import THEMES

_Rules = list[tuple[Listed, frozenset[str]]]


def _extended(book: RuleBook, *listings: Listing) -> _Rules:
    """Each rule with the filters that would reject it."""
    rules = book.rules + RuleBook.of(*listings).rules
    return [(each, needs(each.rule.form, each.rule.result)) for each in rules]


# These are compiled on import, which a sandbox worker does once for all its batches.
_MODULES = (text_rules, number_rules, container_rules, library_rules)
_EXPRESSIONS = _extended(BASIC.expressions, *(module.EXPRESSIONS for module in _MODULES))
_TESTS = _extended(BASIC.tests, *(module.TESTS for module in _MODULES))
_UPDATES = _extended(BASIC.updates, statement_rules.UPDATES)
_UNPACKINGS = _extended(BASIC.unpackings, statement_rules.UNPACKINGS)
_LOOPS = read_idioms(loop_idioms.STEPS, number_idioms.STEPS)
_DEFINITIONS = read_idioms(function_idioms.STEPS)
_ENDINGS = read_idioms(loop_idioms.ENDINGS, number_idioms.ENDINGS)
_RECURSIONS = read_idioms(function_idioms.RECURSIONS)


@cache
def wide_grammar(filters: frozenset[str]) -> Grammar:
    def book(rules: _Rules) -> RuleBook:
        return RuleBook(rule for rule, needed in rules if filters.isdisjoint(needed))

    loops, definitions, idiom_endings, recursions = (
        IdiomBook(idioms, filters) for idioms in (_LOOPS, _DEFINITIONS, _ENDINGS, _RECURSIONS)
    )

    def more_steps(level: Level) -> list[tuple[float, StepWriter]]:
        return [
            (2, steps.assign),
            (0.7, steps.helper),
            (0.2, steps.small_class),
            (0.6, steps.raising),
            (0.4, steps.switch),
            (2.5, tricks.unchecked),
            (0.9, tricks.forgotten),
            (2.5, tricks.dead_branch),
            (1.1, tricks.alias),
            (5 * level.loops, loops.step),
            (1.2 * level.loops, definitions.step),
        ]

    return Grammar(
        themes=Odds(
            (theme.weight, theme)
            for theme in (*themes.THEMES, *THEMES)
            if filters.isdisjoint(needs(theme.kind))
        ),
        roles=ROLES,
        max_parameters=5,
        expressions=book(_EXPRESSIONS),
        tests=book(_TESTS),
        updates=book(_UPDATES),
        while_loops=BASIC.while_loops,
        unpackings=book(_UNPACKINGS),
        steps={
            name: Odds(weighted_steps(level) + more_steps(level)) for name, level in LEVELS.items()
        },
        endings=Odds(
            [
                (7, endings.derived),
                (1.5, endings.comprehended),
                (1, endings.verdict),
                (0.4, endings.together),
                (2, endings.either),
                (1.5, endings.search),
                (0.5, steps.verdict_in_words),
                (0.7, idiom_endings.ending),
                (0.4, tricks.argument),
            ]
        ),
        lone_endings=(
            *[*BASIC.lone_endings] * 3,
            *[endings.derived] * 3,
            steps.verdict_in_words,
            idiom_endings.ending,
            recursions.ending,
        ),
        results="str char int float any bytes list<* dict<* tuple<* pair<* set<int>",
    )
