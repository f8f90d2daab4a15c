"""The sandbox driver for the wide grammar, and for drills in either grammar."""

import re
import warnings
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
from cruxtune.data_prep.sources.synthesis.drills import choose_drill, drill
from cruxtune.data_prep.sources.synthesis.functions import compose
from cruxtune.data_prep.sources.synthesis.grammar import LEVELS
from cruxtune.data_prep.sources.synthesis.scope import Draft
from cruxtune.data_prep.sources.synthesis.wide.grammar import wide_grammar
from cruxtune.data_prep.sources.synthesis.wide.inputs import stray
from cruxtune.data_prep.sources.synthesis.wide.names import DrillDraft, WideDraft
from cruxtune.data_prep.sources.synthesis.wide.presentation import Presented, present
from cruxtune.data_prep.sources.synthesis.wide.themes import WidePalette
from cruxtune.sandbox import guest

_LENGTHS = {"easy": 340, "medium": 420, "hard": 700}
"""About the most characters in a function with its assertion, where no filter limits them."""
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
    palette = WidePalette(dice, LEVELS[order.difficulty].size)
    inputs = max(order.inputs, GUIDING_INPUTS)
    if order.difficulty == "drill":
        rule, theme = choose_drill(dice, grammar)
        draft: Draft = DrillDraft(grammar, theme, palette, inputs, order.filters)
        return present(drill(draft, rule), draft), draft
    draft = WideDraft(grammar, dice.weighted(grammar.themes), palette, inputs, order.filters)
    length = LONGEST if "length" in order.filters else _LENGTHS[order.difficulty]
    return present(compose(draft, order.difficulty, length), draft), draft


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
