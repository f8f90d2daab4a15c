"""The sandbox driver that composes, reviews and executes a range of numbered functions."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cruxtune.core.filters import RejectedError
from cruxtune.data_prep.execution.driver import LONGEST, SHORTEST, Function
from cruxtune.data_prep.execution.operator_limits import OPERATOR_FILTERS
from cruxtune.data_prep.sources.synthesis.basic import BASIC
from cruxtune.data_prep.sources.synthesis.dice import Dice, Odds
from cruxtune.data_prep.sources.synthesis.functions import compose
from cruxtune.data_prep.sources.synthesis.grammar import LEVELS
from cruxtune.data_prep.sources.synthesis.review import review
from cruxtune.data_prep.sources.synthesis.scope import DeadEndError, Draft
from cruxtune.data_prep.sources.synthesis.themes import Palette
from cruxtune.sandbox import guest

GUIDING_INPUTS = 5
"""Fewer could not show that a branch goes both ways. Those not asked for are dropped."""
_UNFILTERED_LENGTH = 700
DRAFT_SECONDS = 2
"""A thousand times what a draft takes, so that only an endless loop meets it."""
_MAX_DRAFTS = 10_000
_GOLDEN_RATIO = (5**0.5 - 1) / 2
"""Its multiples spread evenly, so any run of functions has the difficulties in their shares."""

Pairs = list[tuple[str, str]]


class Order(NamedTuple):
    """What one function is to be like."""

    grammar: str
    difficulty: str
    inputs: int
    filters: frozenset[str]


Writer = Callable[[Dice, Order], tuple[Function, Pairs]]
"""Makes one attempt at a function."""


class Synthesised(NamedTuple):
    code: str
    pairs: Pairs
    features: list[str]
    rejected: list[str]
    """The reason for each function that was rejected before this one."""
    difficulty: str = ""


def synthesise(payload: dict[str, Any]) -> list[Synthesised]:
    return write_batch(payload, write_basic)


def write_batch(payload: dict[str, Any], write: Writer) -> list[Synthesised]:
    """A function depends on the settings and its own number, never on the batch that it is in."""
    seed, grammar, filters = payload["seed"], payload["grammar"], frozenset(payload["filters"])
    difficulties = Odds((share, name) for name, share in payload["shares"].items())
    stream = seed if grammar == "basic" else f"{seed} {grammar}"
    functions = []
    for number in range(*payload["numbers"]):
        difficulty = difficulties.at(number * _GOLDEN_RATIO % 1)
        order = Order(grammar, difficulty, payload["inputs"], filters)
        functions.append(_first_to_pass(write, Dice(f"{stream} {difficulty} {number}"), order))
    return functions


def write_basic(dice: Dice, order: Order) -> tuple[Function, Pairs]:
    code, calls = _draft(dice, order)
    function = Function(code, order.filters)
    if function.survey.bound_names - function.survey.read_names - {"f", "_"}:
        raise RejectedError("unused_variable", "never reads one of its variables")
    return function, [(call, function.run(call)) for call in calls]


def _first_to_pass(write: Writer, dice: Dice, order: Order) -> Synthesised:
    rejected: list[str] = []
    for _ in range(_MAX_DRAFTS):
        try:
            function, pairs = write(dice, order)
            return Synthesised(function.code, pairs, function.features, rejected, order.difficulty)
        except DeadEndError:
            continue
        except RejectedError as error:
            rejected.append(error.reason)
        # A seed brings the same draft back on every retry, so one bad draft must not end a run.
        except (Exception, guest.OutOfTime):
            rejected.append("grammar_fault")
    raise RuntimeError(f"none of {_MAX_DRAFTS:,} drafts passed the filters")


def _draft(dice: Dice, order: Order) -> tuple[str, list[str]]:
    """The code and the inputs of a function that has passed the review."""
    _, difficulty, inputs, filters = order
    lengths = range(SHORTEST, LONGEST + 1) if "length" in filters else range(_UNFILTERED_LENGTH)
    # This grammar keeps to all the limits on operators, or to none.
    limits = filters & OPERATOR_FILTERS and OPERATOR_FILTERS
    with guest.cpu_limit(DRAFT_SECONDS):
        theme, palette = dice.weighted(BASIC.themes), Palette(dice, LEVELS[difficulty].size)
        draft = Draft(BASIC, theme, palette, max(inputs, GUIDING_INPUTS), limits)
        program = compose(draft, difficulty, lengths[-1])
        outputs = review(program)
    code, calls = program.code, program.inputs[:inputs]
    # The executor would find this too, but only after the costly parse.
    for call, output in zip(calls, outputs, strict=False):
        if len(f"{code}\nassert f({call}) == {output}") not in lengths:
            raise RejectedError("length", "is too short or too long")
    return code, calls
