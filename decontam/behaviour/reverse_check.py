"""Compare a suspect with its item once more, on probes that are made for the suspect's code.

An item's probes cannot reach a branch that only the suspect has, and a function for lists may
happen to treat the item's strings just as the item does.
"""

import ast
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from cruxtune.decontam.behaviour.annotations import declared_values
from cruxtune.decontam.behaviour.probes import Probe, answer_probes, find_probes
from cruxtune.decontam.behaviour.results import NO_RESULT
from cruxtune.decontam.behaviour.subjects import AGREEMENT, LIMITS, Subject
from cruxtune.decontam.behaviour.trials import STEPS, Run, pack_probes
from cruxtune.programs.inputs import Verbatim, argument_value
from cruxtune.programs.syntax import parse_arguments
from cruxtune.sandbox.pool import Sandbox

_PROBES = TypeAdapter(list[Probe])


class Unit(NamedTuple):
    """What is run: a piece of code, or one function from it."""

    piece: int
    code: str
    input: str
    """One of its own, or ""."""
    name: str = ""
    """The function's, if it was taken from a larger piece."""


class Suspect(NamedTuple):
    """A unit, with its results on one item's probes and how far they agree with the item's."""

    unit: Unit
    subject: Subject
    run: Run
    score: float


def confirmed(suspects: Sequence[Suspect], sandbox: Sandbox) -> list[Suspect]:
    searches = sandbox.map(find_probes, map(_probe_search, suspects), LIMITS)
    found = [_read_probes(outcome.value) for outcome in searches]
    questions = (
        suspect.subject.payload
        | {"probes": pack_probes([_in_item_order(p.input, suspect.run) for p in probes])}
        | {"trivial": "", "steps": 10 * STEPS}
        for suspect, probes in zip(suspects, found, strict=True)
    )
    answers = sandbox.map(answer_probes, questions, LIMITS)
    return [
        suspect
        for suspect, probes, outcome in zip(suspects, found, answers, strict=True)
        if not _differs(probes, [answer for answer, _ in outcome.value or ()])
    ]


def _differs(probes: list[Probe], answers: list[int]) -> bool:
    pairs = [(probe.result, answer) for probe, answer in zip(probes, answers, strict=False)]
    same = [result == answer for result, answer in pairs if answer != NO_RESULT]
    differs_on_own = bool(pairs) and probes[0].stated and probes[0].result != answers[0]
    return differs_on_own or sum(same) < AGREEMENT * len(same) or _has_wider_domain(pairs)


def _has_wider_domain(pairs: list[tuple[int, int]]) -> bool:
    """Whether the function returns many distinct results on inputs where the item fails.

    A copy that only catches the item's errors returns one fallback value, and still matches.
    """
    beyond = {result for result, answer in pairs if answer == NO_RESULT}
    return len(beyond) >= max(3, len(pairs) / 3)


def _read_probes(reply: object) -> list[Probe]:
    """Only literals, since these probes will be evaluated beside a benchmark function."""
    with suppress(ValidationError):
        probes = _PROBES.validate_python(reply.get("probes") if isinstance(reply, dict) else None)
        return [probe for probe in probes if _is_literal(probe.input)]
    return []


def _is_literal(text: str) -> bool:
    call = parse_arguments(text)
    return bool(call and not any(isinstance(argument_value(a), Verbatim) for a in call.args))


def _probe_search(suspect: Suspect) -> dict[str, object]:
    """The payload for `find_probes`, which starts from the function's own input if that fits.

    Otherwise it starts from one of the item's, with a new value for any argument that the function
    annotates with another type.
    """
    code, start = suspect.unit.code, suspect.unit.input
    call, wiring = parse_arguments(start), suspect.run.wiring
    if suspect.run.is_script or not call or len(call.args) + len(call.keywords) != len(wiring):
        values = _values(suspect.subject.probes[0].input)
        given = ["None" if index is None else values[index] for index in wiring]
        for place, (kind, value) in declared_values(code, suspect.run.entry).items():
            index = wiring[place] if place < len(wiring) else None
            if index is not None and not suspect.subject.types[index].startswith(kind):
                given[place] = value
        start = ", ".join(given)
    return {"code": code, "name": suspect.run.entry, "inputs": [start]}


def _in_item_order(text: str, run: Run) -> str:
    """The suspect's arguments in the item's order."""
    pairs = zip(run.wiring, _values(text), strict=False)
    return ", ".join(value for _, value in sorted(pair for pair in pairs if pair[0] is not None))


def _values(text: str) -> list[str]:
    call = parse_arguments(text)
    return [ast.unparse(value) for value in call.args] if call else []
