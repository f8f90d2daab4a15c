"""The sandbox driver for the wide grammar, and for drills in either grammar."""

import re
import warnings
from contextlib import suppress
from typing import Any

from cruxtune.core.filters import RejectedError
from cruxtune.data_prep.execution.driver import LONGEST, Function
from cruxtune.data_prep.sources.synthesis import batch
from cruxtune.data_prep.sources.synthesis.basic import BASIC
from cruxtune.data_prep.sources.synthesis.batch import (
    DRAFT_SECONDS,
    GUIDING_INPUTS,
    Order,
    Pairs,
    Synthesised,
)
from cruxtune.data_prep.sources.synthesis.dice import Dice
from cruxtune.data_prep.sources.synthesis.drills import drill
from cruxtune.data_prep.sources.synthesis.functions import compose
from cruxtune.data_prep.sources.synthesis.grammar import LEVELS, Grammar
from cruxtune.data_prep.sources.synthesis.lessons import Lesson, method_lesson, rule_lesson
from cruxtune.data_prep.sources.synthesis.scope import DeadEndError, Draft, require
from cruxtune.data_prep.sources.synthesis.wide.grammar import wide_grammar
from cruxtune.data_prep.sources.synthesis.wide.inputs import stray
from cruxtune.data_prep.sources.synthesis.wide.names import DrillDraft, WideDraft
from cruxtune.data_prep.sources.synthesis.wide.presentation import Presented, present
from cruxtune.data_prep.sources.synthesis.wide.themes import WidePalette
from cruxtune.sandbox import guest

_LENGTHS = {"easy": 340, "medium": 420, "hard": 700}
"""About the most characters in a function with its assertion, where no filter limits them."""
_METHOD_SHARE = 0.45
"""Of the functions, those that set out to use one particular method."""
_TRIES = 5
_STRAY_SHARE = 0.3
_LONGEST_OUTPUT = 100
_STRING = re.compile(r"""b?'(?:[^'\\]|\\.)*'|b?"(?:[^"\\]|\\.)*\"""")
_UNORDERED = re.compile(r"\{[^{}:]*[^-{}:\d, ][^{}:]*\}")
"""A set of anything but integers, in an output whose strings have been blanked."""


def synthesise(payload: dict[str, Any]) -> list[Synthesised]:
    warnings.simplefilter("ignore")
    return batch.write_batch(payload, _write)


def _write(dice: Dice, order: Order) -> tuple[Function, Pairs]:
    if order.grammar == "basic" and order.difficulty != "drill":
        return batch.write_basic(dice, order)
    with guest.cpu_limit(DRAFT_SECONDS):
        presented, draft = _draft(dice, order)
    function = Function(presented.code, order.filters)
    pairs: dict[str, str] = {}
    for arguments in presented.arguments:
        call, output = _pair(function, presented, draft, arguments, pairs)
        pairs[call] = output
    if len(set(pairs.values())) < 2:
        raise RejectedError("constant", "gives the same output for all inputs")
    return function, list(pairs.items())[: order.inputs]


def _draft(dice: Dice, order: Order) -> tuple[Presented, Draft]:
    grammar = wide_grammar(order.filters) if order.grammar == "wide" else BASIC
    lesson = None
    if dice.chance(_METHOD_SHARE):
        lesson = method_lesson(dice, grammar)
    elif order.difficulty == "drill":
        lesson = rule_lesson(dice, grammar)
    # Choosing again at the first failure would favour the lessons that are easy to write.
    for _ in range(_TRIES):
        with suppress(DeadEndError):
            return _attempt(dice, order, grammar, lesson)
    raise DeadEndError


def _attempt(
    dice: Dice, order: Order, grammar: Grammar, lesson: Lesson | None
) -> tuple[Presented, Draft]:
    theme = dice.weighted(lesson.themes if lesson else grammar.themes)
    palette = WidePalette(dice, LEVELS[order.difficulty].size)
    inputs = max(order.inputs, GUIDING_INPUTS)
    if lesson and order.difficulty == "drill":
        draft: Draft = DrillDraft(grammar, theme, palette, inputs, order.filters)
        return present(drill(draft, lesson.rule), draft), draft
    draft = WideDraft(grammar, theme, palette, inputs, order.filters)
    draft.wish = wish = f".{lesson.method}(" if lesson else ""
    length = LONGEST if "length" in order.filters else _LENGTHS[order.difficulty]
    program = compose(draft, order.difficulty, length)
    require(wish in program.code or dice.chance(0.5))  # To insist would be slow.
    return present(program, draft), draft


def _pair(
    function: Function,
    presented: Presented,
    draft: Draft,
    arguments: tuple[Any, ...],
    taken: dict[str, str],
) -> tuple[str, str]:
    """An input that is not taken, with its output: `arguments`, or at times a stray input."""
    if draft.dice.chance(_STRAY_SHARE):
        strayed = stray(presented, draft, arguments)
        if strayed not in presented.arguments and (call := presented.call(strayed)) not in taken:
            try:
                return call, _output(function, call)
            except RejectedError:
                pass
    call = presented.call(arguments)
    return call, _output(function, call)


def _output(function: Function, call: str) -> str:
    output = function.run(call)
    if len(output) > _LONGEST_OUTPUT:
        raise RejectedError("long_output", "gives an output too long to work out by hand")
    # One more run under another hash seed would miss the order of two strings half the time.
    if "{" in output and _UNORDERED.search(_STRING.sub("s", output)):
        raise RejectedError("nondeterminism", "returns a set whose order depends on the hash seed")
    return output
