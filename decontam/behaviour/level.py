"""The `behaviour` level: match functions that return the same results as a benchmark item.

A probe is a test input. Each function first runs on a few shared probes, which picks candidate
items. It then runs on each candidate's own probes. Where the results agree, the two are compared
once more, on probes made for the function.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import tee, zip_longest
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from cruxtune.decontam.behaviour.annotations import declared_values
from cruxtune.decontam.behaviour.probes import Probe, answer_probes, find_probes
from cruxtune.decontam.behaviour.screens import (
    LIMITS,
    Subject,
    build_screens,
    find_subjects,
    program_payload,
)
from cruxtune.decontam.behaviour.trials import (
    NO_RESULT,
    STEPS,
    ProbeSet,
    Run,
    pack_probes,
    run_probes,
    run_together,
)
from cruxtune.decontam.behaviour.vocabulary import overlap, vocabulary
from cruxtune.decontam.matches import BEHAVIOUR, Item, Match
from cruxtune.programs.inputs import Verbatim, argument_value
from cruxtune.programs.syntax import parse_arguments
from cruxtune.sandbox.pool import Sandbox

AGREEMENT = 0.9
"""The share of probes with equal results. Rewrites often differ on an edge case or two."""
AGREEMENT_WITH_SAME_PAIR = 0.5
"""For a function that comes with the item's very input and output."""

Pairs = set[tuple[int, int]]
"""The number of a function and of a benchmark item."""

_RUNS, _PROBES = TypeAdapter(list[Run]), TypeAdapter(list[Probe])
_BATCH = 50
_BATCH_LIMITS = replace(LIMITS, cpu_seconds=2 * LIMITS.cpu_seconds)


class _Suspect(NamedTuple):
    """A function, with its results on one item's probes and how far they agree with the item's."""

    function: int
    subject: Subject
    run: Run
    score: float


class BehaviourMatcher:
    """The benchmark's items with their probes, which are found once for all functions."""

    def __init__(self, items: Sequence[Item], sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        subjects = list(find_subjects([item.sample for item in items], sandbox))
        self._subjects = {subject.item: subject for subject in subjects}
        self._screens = list(build_screens(subjects, sandbox))
        self._trivial = {s.item: vocabulary(s.sample.code) for s in subjects if s.is_trivial}
        telling = len(subjects) - len(self._trivial)
        self.coverage = {"probed_items": len(subjects), "telling_items": telling}

    def match(
        self, functions: Mapping[int, tuple[str, str]], alike: Pairs, same_pair: Pairs
    ) -> tuple[list[Match], int]:
        """The matches of `functions`, and how many of them could not be run.

        Each function comes as its code and an input of its own, or "". A function that is `alike`
        in text to an item, or has the `same_pair` in a row, is tried on that item's probes whatever
        the screen says.
        """
        codes = {function: code for function, (code, _) in functions.items()}
        candidates: dict[int, set[int]] = defaultdict(set)
        for function, item in alike | same_pair:
            if function in functions and item in self._subjects:
                candidates[function].add(item)
        not_run = 0
        for function, runs in self._screen(codes):
            not_run += runs is None
            passed = {i for r in runs or () for i in self._screens[r.probes].candidates(r.results)}
            candidates[function] |= self._plausible(passed, codes[function])
        matching, suspects = [], []
        for tried in self._try(codes, candidates):
            if (tried.function, tried.subject.item) in same_pair:
                matching += [tried] if tried.score >= AGREEMENT_WITH_SAME_PAIR else []
            elif tried.score >= AGREEMENT:
                suspects.append(tried)
        cleared = self._false_matches(suspects, functions)
        matching += [suspect for index, suspect in enumerate(suspects) if index not in cleared]
        return [Match(m.function, m.subject.item, BEHAVIOUR, m.score) for m in matching], not_run

    def _plausible(self, items: set[int], code: str) -> set[int]:
        """Many functions act like a trivial item, so their vocabularies must overlap too."""
        trivial = items & self._trivial.keys()
        words = vocabulary(code) if trivial else frozenset()
        return items - {item for item in trivial if not overlap(words, self._trivial[item])}

    def _screen(self, codes: Mapping[int, str]) -> Iterator[tuple[int, list[Run] | None]]:
        probes, numbers = [screen.packed for screen in self._screens], list(codes)
        batches = [numbers[i : i + _BATCH] for i in range(0, len(numbers), _BATCH)]
        payloads = ({"codes": [codes[n] for n in batch], "probes": probes} for batch in batches)
        alone = []
        outcomes = self._sandbox.map(run_together, payloads, _BATCH_LIMITS)
        for batch, outcome in zip(batches, outcomes, strict=True):
            for function, runs in zip_longest(batch, outcome.value or ()):
                if runs is None:
                    alone.append(function)
                else:
                    yield function, [Run(*fields) for fields in runs]
        yield from zip(alone, self._run((codes[n], probes) for n in alone), strict=True)

    def _run(self, jobs: Iterable[tuple[str, list[ProbeSet]]]) -> Iterator[list[Run] | None]:
        asked, sent = tee(jobs)
        payloads = ({"code": code, "probes": probes} for code, probes in sent)
        outcomes = self._sandbox.map(run_probes, payloads, LIMITS, ahead=256)
        for (_, probes), outcome in zip(asked, outcomes, strict=True):
            yield _read_runs(outcome.value, probes)

    def _try(self, codes: Mapping[int, str], candidates: dict[int, set[int]]) -> Iterator[_Suspect]:
        pending = [
            (function, [self._subjects[item] for item in sorted(items)])
            for function, items in candidates.items()
            if items
        ]
        jobs = ((codes[function], [s.packed for s in subjects]) for function, subjects in pending)
        for (function, subjects), runs in zip(pending, self._run(jobs), strict=True):
            for run in runs or ():
                subject = subjects[run.probes]
                yield _Suspect(function, subject, run, subject.agreement(run.results))

    def _false_matches(
        self, suspects: list[_Suspect], functions: Mapping[int, tuple[str, str]]
    ) -> set[int]:
        """The indices of the suspects that differ from their item on probes made for their code.

        An item's probes cannot reach a branch that only the suspect has, and a function for lists
        may happen to treat the item's strings just as the item does.
        """
        searches = (_probe_search(suspect, *functions[suspect.function]) for suspect in suspects)
        trials = []
        for index, outcome in enumerate(self._sandbox.map(find_probes, searches, LIMITS)):
            own = _read_probes(outcome.value, "own")
            if probes := own + _read_probes(outcome.value, "probes"):
                trials.append((index, suspects[index], probes, bool(own)))
        questions = (
            program_payload(suspect.subject.sample)
            | {"probes": pack_probes([_in_item_order(p.input, suspect.run) for p in probes])}
            | {"trivial": "", "steps": 10 * STEPS}
            for _, suspect, probes, _ in trials
        )
        cleared = set()
        answers = self._sandbox.map(answer_probes, questions, LIMITS)
        for (index, _, probes, has_own), outcome in zip(trials, answers, strict=True):
            pairs = [(p.result, a) for p, (a, _) in zip(probes, outcome.value or (), strict=False)]
            same = [result == answer for result, answer in pairs if answer != NO_RESULT]
            differs_on_own = has_own and any(result != answer for result, answer in pairs[:1])
            if differs_on_own or sum(same) < AGREEMENT * len(same) or _has_wider_domain(pairs):
                cleared.add(index)
        return cleared


def _has_wider_domain(pairs: list[tuple[int, int]]) -> bool:
    """Whether the function returns many distinct results on inputs where the item fails.

    A copy that only catches the item's errors returns one fallback value, and still matches.
    """
    beyond = {result for result, answer in pairs if answer == NO_RESULT}
    return len(beyond) >= max(3, len(pairs) / 3)


def _read_runs(reply: object, probes: list[ProbeSet]) -> list[Run] | None:
    """A program can garble its own reply, which must not stop the scan of the others."""
    with suppress(ValidationError):
        runs = _RUNS.validate_python(reply)
        return runs if all(run.fits(probes) for run in runs) else None
    return None


def _read_probes(reply: object, key: str) -> list[Probe]:
    """Only literals, since these probes will be evaluated beside a benchmark function."""
    with suppress(ValidationError):
        probes = _PROBES.validate_python(reply.get(key) if isinstance(reply, dict) else None)
        return [probe for probe in probes if _is_literal(probe.input)]
    return []


def _is_literal(text: str) -> bool:
    call = parse_arguments(text)
    return bool(call and not any(isinstance(argument_value(a), Verbatim) for a in call.args))


def _probe_search(suspect: _Suspect, code: str, start: str) -> dict[str, str]:
    """The payload for `find_probes`, which starts from the function's own input if that fits.

    Otherwise it starts from one of the item's, with a new value for any argument that the function
    annotates with another type.
    """
    call, wiring = parse_arguments(start), suspect.run.wiring
    if call is None or len(call.args) + len(call.keywords) != len(wiring):
        values = _values(suspect.subject.probes[0].input)
        given = ["None" if index is None else values[index] for index in wiring]
        for place, (kind, value) in declared_values(code, suspect.run.entry).items():
            index = wiring[place] if place < len(wiring) else None
            if index is not None and not suspect.subject.types[index].startswith(kind):
                given[place] = value
        start = ", ".join(given)
    return {"code": code, "name": suspect.run.entry, "input": start}


def _in_item_order(text: str, run: Run) -> str:
    """The suspect's arguments in the item's order."""
    pairs = zip(run.wiring, _values(text), strict=False)
    return ", ".join(value for _, value in sorted(pair for pair in pairs if pair[0] is not None))


def _values(text: str) -> list[str]:
    call = parse_arguments(text)
    return [ast.unparse(value) for value in call.args] if call else []
