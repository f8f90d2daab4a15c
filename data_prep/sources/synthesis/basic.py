"""The default grammar: tidy functions on text, lists and dicts, in which every step matters."""

from cruxtune.data_prep.sources.synthesis import (
    accumulators,
    container_rules,
    endings,
    loops,
    statement_rules,
    statements,
    text_rules,
)
from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.grammar import LEVELS, Grammar, Level, StepWriter
from cruxtune.data_prep.sources.synthesis.roles import ROLES
from cruxtune.data_prep.sources.synthesis.rules import RuleBook
from cruxtune.data_prep.sources.synthesis.themes import THEMES


def weighted_steps(level: Level) -> list[tuple[float, StepWriter]]:
    return [
        (5, statements.assign),
        (1.3, statements.assign_comprehension),
        (2.2, statements.measure),
        (3.5, statements.update),
        (1.2, statements.update_copy),
        (1.5, statements.unpack),
        (2.6, statements.branch),
        (0.3, statements.guarded_update),
        (2, endings.early_return),
        (7 * level.loops, accumulators.accumulate),
        (1.2 * level.loops, accumulators.accumulate_while),
        (1.5 * level.loops, loops.rewrite_items),
        (0.5 * level.loops, accumulators.separate),
        (2 * level.loops, loops.sweep),
        (0.5 * level.loops, loops.repeat),
        (0.5 * level.loops, loops.scan),
        (0.8 * level.loops, loops.trim),
        (1.2 * level.loops, statements.while_update),
    ]


BASIC = Grammar(
    themes=Odds((theme.weight, theme) for theme in THEMES),
    roles=ROLES,
    max_parameters=3,
    expressions=RuleBook.of(text_rules.EXPRESSIONS, container_rules.EXPRESSIONS),
    tests=RuleBook.of(text_rules.TESTS, container_rules.TESTS),
    updates=RuleBook.of(statement_rules.UPDATES),
    while_loops=RuleBook.of(statement_rules.WHILE_LOOPS),
    unpackings=RuleBook.of(statement_rules.UNPACKINGS),
    steps={name: Odds(weighted_steps(level)) for name, level in LEVELS.items()},
    endings=Odds(
        [
            (6, endings.derived),
            (1.5, endings.comprehended),
            (1, endings.verdict),
            (0.15, endings.together),
            (2, endings.either),
            (1.8, endings.search),
        ]
    ),
    lone_endings=(endings.comprehended, endings.either, endings.search),
    results="str int any bytes list<* dict<*",
)
