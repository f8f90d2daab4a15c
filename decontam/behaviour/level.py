"""The `behaviour` level: match code that gives the same results as a benchmark item.

A probe is a test input. Each function or script first runs on a few shared probes, which picks
candidate items. It then runs on each candidate's own probes. Where the results agree, the two are
compared once more, on probes made for the function.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import tee, zip_longest
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from cruxtune.decontam.behaviour.reverse_check import Suspect, Unit, confirmed
from cruxtune.decontam.behaviour.screens import build_screens
from cruxtune.decontam.behaviour.subjects import AGREEMENT, LIMITS, Subject, find_subjects
from cruxtune.decontam.behaviour.trials import STEPS, ProbeSet, Run, Trial, run_probes, run_together
from cruxtune.decontam.behaviour.units import is_one_unit, split_units
from cruxtune.decontam.behaviour.vocabulary import overlap, vocabularies, vocabulary
from cruxtune.decontam.corpus.screening import is_crowded
from cruxtune.decontam.fingerprint_pool import fingerprint_all
from cruxtune.decontam.fingerprints import TELLING_SHINGLES, main_fingerprint
from cruxtune.decontam.matches import Item
from cruxtune.sandbox.pool import Sandbox

AGREEMENT_WITH_SAME_PAIR = 0.5
"""For a function that comes with the item's very input and output."""
_SHORTEST_INPUT = 8
"""Characters. Any script may have a pair such as `[]` and `0`."""

Pairs = set[tuple[int, int]]
"""The number of a piece of code and of a benchmark item."""

_TRIAL = TypeAdapter(Trial)
_BATCH = 50
_BATCH_LIMITS = replace(LIMITS, cpu_seconds=2 * LIMITS.cpu_seconds)


class Match(NamedTuple):
    piece: int
    item: int
    score: float
    name: str
    """The function's, if it is one of many in the piece."""


class BehaviourMatcher:
    """The benchmark's items with their probes, which are found once. It can be pickled."""

    def __init__(self, items: Sequence[Item], sandbox: Sandbox) -> None:
        subjects = list(find_subjects([item.sample for item in items], sandbox))
        self._subjects = {subject.item: subject for subject in subjects}
        self._screens = list(build_screens(subjects, sandbox))
        self._words = {subject.item: vocabulary(subject.callee.code) for subject in subjects}
        self._idioms = _idioms(subjects, sandbox)
        self._by_result: dict[int, list[Subject]] = {}
        for subject in subjects:
            if subject.probes[0].stated and not subject.tests:
                self._by_result.setdefault(subject.probes[0].result, []).append(subject)
        probed = Counter(items[subject.item].benchmark for subject in subjects)
        sizes = Counter(item.benchmark for item in items)
        self.coverage: dict[str, Any] = {
            "items": len(items),
            "probed_items": len(subjects),
            "telling_items": sum(not subject.is_trivial for subject in subjects),
            "by_benchmark": {name: [probed[name], size] for name, size in sizes.items()},
        }

    def match(
        self,
        pieces: Mapping[int, tuple[str, str]],
        alike: Pairs,
        same_pair: Pairs,
        sandbox: Sandbox,
    ) -> tuple[list[Match], int]:
        """The matches of `pieces`, and how many of them could not be run.

        Each piece is a function, a script or a source file, with an input of its own or "". One
        that is `alike` in text to an item, or has the `same_pair` in a row, is tried on that item's
        probes whatever the screen says.
        """
        resembled, paired = self._by_piece(alike), self._by_piece(same_pair)
        source_files = {piece for piece, (code, _) in pieces.items() if is_crowded(code)}
        found: list[Match] = []
        candidates: dict[Unit, set[int]] = {}
        for unit, trial in self._screen(list(_units(pieces, sandbox)), sandbox):
            passed = {i for r in trial.runs for i in self._screens[r.probes].candidates(r.results)}
            in_file = unit.piece in source_files
            weak = {item for item in passed if self._needs_its_words(item, in_file=in_file)}
            repeated = self._repeated_by(trial)
            worded = self._worded_like(unit.code, weak | repeated)
            found += (Match(unit.piece, item, 1.0, unit.name) for item in repeated & worded)
            paired[unit.piece] |= {item for item in repeated if self._has_long_pair(item)}
            candidates[unit] = (passed - weak) | (weak & worded) | resembled[unit.piece]
            candidates[unit] -= self._idioms if in_file else set()
            candidates[unit] |= paired[unit.piece]
        matching, suspects = [], []
        for tried in self._try(candidates, sandbox):
            if tried.subject.is_solved_by(tried.run.results):
                matching.append(tried)
            elif tried.subject.item in paired[tried.unit.piece]:
                matching += [tried] if tried.score >= AGREEMENT_WITH_SAME_PAIR else []
            elif tried.score >= AGREEMENT:
                suspects.append(tried)
        for unit, subject, _, score in matching + confirmed(suspects, sandbox):
            found.append(Match(unit.piece, subject.item, score, unit.name))
        best = {match[:2]: match for match in sorted(found)}
        return list(best.values()), len(pieces.keys() - {unit.piece for unit in candidates})

    def _by_piece(self, pairs: Pairs) -> dict[int, set[int]]:
        items = defaultdict(set)
        for piece, item in pairs:
            if item in self._subjects:
                items[piece].add(item)
        return items

    def _repeated_by(self, trial: Trial) -> set[int]:
        """The items whose very input a script assigns, and whose output it then gives."""
        return {
            subject.item
            for outcome in trial.outcomes
            for subject in self._by_result.get(outcome, ())
            if set(subject.arguments) <= set(trial.arguments)
        }

    def _needs_its_words(self, item: int, *, in_file: bool) -> bool:
        """Many functions act like a trivial item, and in a source file like one with no tests."""
        subject = self._subjects[item]
        return subject.is_trivial or (in_file and not subject.tests)

    def _has_long_pair(self, item: int) -> bool:
        return len(self._subjects[item].probes[0].input) >= _SHORTEST_INPUT

    def _worded_like(self, code: str, items: set[int]) -> set[int]:
        found = vocabularies(code) if items else set()
        return {item for item in items if any(overlap(each, self._words[item]) for each in found)}

    def _screen(self, units: list[Unit], sandbox: Sandbox) -> Iterator[tuple[Unit, Trial]]:
        """Each unit that can be run."""
        probes = [screen.packed for screen in self._screens]
        batches = [units[i : i + _BATCH] for i in range(0, len(units), _BATCH)]
        payloads = ({"codes": [u.code for u in batch], "probes": probes} for batch in batches)
        alone = []
        outcomes = sandbox.map(run_together, payloads, _BATCH_LIMITS)
        for batch, outcome in zip(batches, outcomes, strict=True):
            for unit, runs in zip_longest(batch, outcome.value or ()):
                if runs is None:
                    alone.append(unit)
                else:
                    yield unit, Trial([Run(*fields) for fields in runs], [], [])
        trials = _run(((unit.code, probes) for unit in alone), STEPS, sandbox)
        yield from ((unit, trial) for unit, trial in zip(alone, trials, strict=True) if trial)

    def _try(self, candidates: dict[Unit, set[int]], sandbox: Sandbox) -> Iterator[Suspect]:
        pending = [
            (unit, [self._subjects[item] for item in sorted(items)])
            for unit, items in candidates.items()
            if items
        ]
        jobs = ((unit.code, [s.packed for s in subjects]) for unit, subjects in pending)
        for (unit, subjects), trial in zip(pending, _run(jobs, 2 * STEPS, sandbox), strict=True):
            for run in trial.runs if trial else ():
                subject = subjects[run.probes]
                yield Suspect(unit, subject, run, subject.agreement(run.results))


def _idioms(subjects: Sequence[Subject], sandbox: Sandbox) -> set[int]:
    """The items that some function of a source file may well equal by chance."""
    everything = fingerprint_all((subject.callee.code for subject in subjects), sandbox)
    return {
        subject.item
        for subject, found in zip(subjects, everything, strict=True)
        if subject.is_trivial
        or len(main_fingerprint(found, subject.callee.name).shingles) < TELLING_SHINGLES
    }


def _units(pieces: Mapping[int, tuple[str, str]], sandbox: Sandbox) -> Iterator[Unit]:
    large = (code for code, _ in pieces.values() if not is_one_unit(code))
    outcomes = sandbox.map(split_units, large, replace(_BATCH_LIMITS, memory_mib=1024))
    for piece, (code, own) in pieces.items():
        if is_one_unit(code):
            yield Unit(piece, code, own)
        else:
            parts = dict(next(outcomes).value or ())
            yield from (Unit(piece, part, own, name) for part, name in parts.items())


def _run(
    jobs: Iterable[tuple[str, list[ProbeSet]]], steps: int, sandbox: Sandbox
) -> Iterator[Trial | None]:
    asked, sent = tee(jobs)
    payloads = ({"code": code, "probes": probes, "steps": steps} for code, probes in sent)
    outcomes = sandbox.map(run_probes, payloads, LIMITS, ahead=256)
    for (_, probes), outcome in zip(asked, outcomes, strict=True):
        yield _read_trial(outcome.value, probes)


def _read_trial(reply: object, probes: list[ProbeSet]) -> Trial | None:
    """A program can garble its own reply, which must not stop the scan of the others."""
    with suppress(ValidationError):
        trial = _TRIAL.validate_python(reply)
        return trial if all(run.fits(probes) for run in trial.runs) else None
    return None
