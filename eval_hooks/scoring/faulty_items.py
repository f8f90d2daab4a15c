"""Find the items whose code does not give their stated output, or not every time.

Right answers to such an item fail, or pass by chance, so it would skew a score unnoticed.
"""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.types import Sample
from cruxtune.core.version import __version__
from cruxtune.eval_hooks.scoring.rules import Trial, Verdict, own_trial
from cruxtune.eval_hooks.scoring.trial_drivers import run_repeatedly
from cruxtune.eval_hooks.scoring.trials import TIME_LIMIT_SECONDS, settle
from cruxtune.eval_hooks.scoring.user_cache import cache_folder
from cruxtune.eval_hooks.scoring.verdicts import Judgement
from cruxtune.programs.expressions import mask_strings
from cruxtune.sandbox.guest import evaluate
from cruxtune.sandbox.pool import Limits, Sandbox

OTHER_HASH_SEEDS = range(1, 8)
"""One other seed would miss the order of two strings in a set half the time."""

# Chance and the clock are only to be had from a module.
_MAY_VARY = re.compile(r"import|\b(?:eval|exec|id)\(")
# By name, in braces that open no dictionary, or as in `d.keys() - other`.
_MAY_MAKE_A_SET = re.compile(
    r"set\b|\bhash\b|\{(?!\s*+(?:\}|[\w'-]++\s*+:))"
    r"|[-&|^] ?[\w.]{1,40}\.(?:keys|items)\(|\.(?:keys|items)\(\) ?[-&|^]"
)
_SHOWN_CHARS = 60

_found: dict[str, Mapping[str, Judgement]] = {}
"""By the benchmark's hash. A run asks for the same items at every evaluation."""


def faulty_items(benchmark: Benchmark, sandbox: Sandbox) -> Mapping[str, Judgement]:
    """The fault of each item that has one. A benchmark with none is noted in the user's cache."""
    if benchmark.hash not in _found:
        name = f"{__version__}-{platform.python_version()}-{benchmark.hash[:32]}"
        note = cache_folder() / "sound-benchmarks" / name
        faults = {} if os.path.exists(note) else _check(benchmark.samples, sandbox)  # noqa: PTH110
        if not faults:
            with suppress(OSError):  # Then the next command checks again.
                note.parent.mkdir(parents=True, exist_ok=True)
                note.touch()
        _found[benchmark.hash] = faults
    return _found[benchmark.hash]


def _check(samples: Sequence[Sample], sandbox: Sandbox) -> dict[str, Judgement]:
    trials = {sample: own_trial(sample) for sample in samples}
    verdicts = settle(trials.items(), sandbox)
    ending = {sample: trial for sample, trial in trials.items() if verdicts[sample] != "timeout"}
    causes = dict.fromkeys(_vary_with_hash_seed(ending, verdicts, sandbox), "the order of a set")
    causes |= dict.fromkeys(_vary_between_runs(ending, verdicts, sandbox), "chance or the clock")
    faults = {s: Judgement("unrepeatable", f"depends on {cause}") for s, cause in causes.items()}
    failing = [sample for sample in ending if verdicts[sample] != "passed" and sample not in faults]
    payloads = ({"code": sample.code, "expression": sample.call} for sample in failing)
    outcomes = sandbox.map(evaluate, payloads, Limits(TIME_LIMIT_SECONDS))
    for sample, outcome in zip(failing, outcomes, strict=True):
        faults[sample] = (
            Judgement("wrong", _difference(str(outcome.value), sample.output))
            if outcome.status == "ok"
            else Judgement("error", f"fails ({_short(outcome.detail)})")
        )
    for sample in trials.keys() - ending.keys():
        faults[sample] = Judgement("timeout", f"takes more than {TIME_LIMIT_SECONDS:g} s")
    return {sample.id: faults[sample] for sample in samples if sample in faults}


def _vary_between_runs(
    trials: Mapping[Sample, Trial], verdicts: Mapping[Sample, Verdict], sandbox: Sandbox
) -> list[Sample]:
    suspects = [sample for sample, trial in trials.items() if _MAY_VARY.search(trial.program)]
    programs = (trials[sample].program for sample in suspects)
    outcomes = sandbox.map(run_repeatedly, programs, Limits(2 * TIME_LIMIT_SECONDS))
    return [
        sample
        for sample, outcome in zip(suspects, outcomes, strict=True)
        if outcome.status == "ok" and _is_mixed([verdicts[sample], *outcome.value])
    ]


def _vary_with_hash_seed(
    trials: Mapping[Sample, Trial], verdicts: Mapping[Sample, Verdict], sandbox: Sandbox
) -> list[Sample]:
    suspects = {s: t for s, t in trials.items() if _MAY_MAKE_A_SET.search(mask_strings(t.program))}
    seen = {sample: [verdicts[sample]] for sample in suspects}
    for seed in OTHER_HASH_SEEDS if suspects else ():
        with Sandbox(min(sandbox.workers, 1 + len(suspects) // 64), hash_seed=seed) as other:
            for sample, verdict in settle(suspects.items(), other).items():
                seen[sample].append(verdict)
    return [sample for sample, found in seen.items() if _is_mixed(found)]


def _is_mixed(verdicts: Sequence[str]) -> bool:
    return len({verdict == "passed" for verdict in verdicts}) > 1


def _difference(found: str, stated: str) -> str:
    """Long values are shown from a little before where they part."""
    shared = len(os.path.commonprefix([found, stated]))  # noqa: RUF071 (they are not paths)
    start = max(shared - _SHOWN_CHARS // 2, 0)
    found, stated = ("..." * bool(start) + _short(text[start:]) for text in (found, stated))
    return f"gives {found}, not {stated}"


def _short(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}..."
