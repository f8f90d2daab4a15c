"""The sandbox driver that composes, reviews and executes a range of numbered functions."""

from typing import Any, NamedTuple

from cruxtune.core.filters import RejectedError
from cruxtune.data_prep.execution.driver import LONGEST, SHORTEST, Function
from cruxtune.data_prep.execution.operator_limits import OPERATOR_FILTERS
from cruxtune.data_prep.sources.synthesis.dice import Dice
from cruxtune.data_prep.sources.synthesis.functions import compose
from cruxtune.data_prep.sources.synthesis.review import review
from cruxtune.data_prep.sources.synthesis.scope import DeadEndError
from cruxtune.sandbox import guest

GUIDING_INPUTS = 5
"""Fewer could not show that a branch goes both ways. Those not asked for are dropped."""
_UNFILTERED_LENGTH = 700
_DRAFT_SECONDS = 2
"""A thousand times what a draft takes, so that only an endless loop meets it."""
_MAX_DRAFTS = 10_000


class Synthesised(NamedTuple):
    code: str
    pairs: list[tuple[str, str]]
    features: list[str]
    rejected: list[str]
    """The reason for each function that was rejected before this one."""


def synthesise(payload: dict[str, Any]) -> list[Synthesised]:
    """A function depends on the settings and its own number, never on the batch that it is in."""
    seed, inputs, difficulty = payload["seed"], payload["inputs"], payload["difficulty"]
    filters = frozenset(payload["filters"])
    return [
        _function(Dice(f"{seed} {difficulty} {number}"), inputs, difficulty, filters)
        for number in range(*payload["numbers"])
    ]


def _function(dice: Dice, inputs: int, difficulty: str, filters: frozenset[str]) -> Synthesised:
    rejected: list[str] = []
    for _ in range(_MAX_DRAFTS):
        try:
            code, calls = _draft(dice, inputs, difficulty, filters)
            function = Function(code, filters)
            if function.survey.bound_names - function.survey.read_names - {"f", "_"}:
                raise RejectedError("unused_variable", "never reads one of its variables")
            pairs = [(call, function.run(call)) for call in calls]
            return Synthesised(code, pairs, function.features, rejected)
        except DeadEndError:
            continue
        except RejectedError as error:
            rejected.append(error.reason)
        # A seed brings the same draft back on every retry, so one bad draft must not end a run.
        except (Exception, guest.OutOfTime):
            rejected.append("grammar_fault")
    raise RuntimeError(f"none of {_MAX_DRAFTS:,} drafts passed the filters")


def _draft(
    dice: Dice, inputs: int, difficulty: str, filters: frozenset[str]
) -> tuple[str, list[str]]:
    """The code and the inputs of a function that has passed the review."""
    lengths = range(SHORTEST, LONGEST + 1) if "length" in filters else range(_UNFILTERED_LENGTH)
    limited = not filters.isdisjoint(OPERATOR_FILTERS)
    with guest.cpu_limit(_DRAFT_SECONDS):
        program = compose(dice, max(inputs, GUIDING_INPUTS), difficulty, lengths[-1], limited)
        outputs = review(program)
    code, calls = program.code, program.inputs[:inputs]
    # The executor would find this too, but only after the costly parse.
    for call, output in zip(calls, outputs, strict=False):
        if len(f"{code}\nassert f({call}) == {output}") not in lengths:
            raise RejectedError("length", "is too short or too long")
    return code, calls
