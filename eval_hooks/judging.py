"""Settle trials in the sandbox: each distinct one once, and the slow ones side by side."""

import builtins
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import cast

from cruxtune.core.progress import progress
from cruxtune.eval_hooks.honesty import HARMLESS_BUILTINS
from cruxtune.eval_hooks.rules import VERDICTS, Trial, Verdict
from cruxtune.eval_hooks.trials import QUICK_SECONDS, run_alone, run_together
from cruxtune.sandbox.pool import Limits, Outcome, Sandbox

TIME_LIMIT_SECONDS = 3.0
"""The leaderboard's limit, counted in CPU time so that a busy machine changes no verdict."""

_BATCH = 64
_WORD = re.compile(r"[^\W\d]\w*")
# With `try`, a program could swallow the interruption that ends its short first try.
_WAYS_OUT = {"import", "try"} | {
    name for name in vars(builtins) if name.islower() and name not in HARMLESS_BUILTINS
}


def settle(trials: Iterable[Trial], sandbox: Sandbox) -> dict[Trial, Verdict]:
    """The verdict on each of `trials`.

    A process costs far more than most programs do. So those that cannot affect each other get a
    short first try in batches, and the rest, and any that were slow, get a process and the full
    time each. A batch never holds a slow program for long, so time-outs spread over all workers.
    """
    distinct = list(dict.fromkeys(trials))
    with progress("Scoring", len(distinct)) as advance:
        verdicts = _try_in_batches(list(filter(_is_contained, distinct)), sandbox, advance)
        rest = [trial for trial in distinct if trial not in verdicts]
        programs = (trial.program for trial in rest)
        outcomes = sandbox.map(run_alone, programs, Limits(TIME_LIMIT_SECONDS), ahead=len(rest))
        for trial, outcome in zip(rest, outcomes, strict=True):
            verdicts[trial] = _verdict(outcome)
            advance(1)
    return verdicts


def _is_contained(trial: Trial) -> bool:
    """Whether the program has no word with which to reach anything outside its own globals."""
    text = unicodedata.normalize("NFKC", trial.program)  # As Python reads identifiers.
    return "__" not in text and "_frame" not in text and _WAYS_OUT.isdisjoint(_WORD.findall(text))


def _try_in_batches(
    trials: list[Trial], sandbox: Sandbox, advance: Callable[[int], object]
) -> dict[Trial, Verdict]:
    batches = [trials[start : start + _BATCH] for start in range(0, len(trials), _BATCH)]
    payloads = ([trial.program for trial in batch] for batch in batches)
    outcomes = sandbox.map(run_together, payloads, Limits(_BATCH * QUICK_SECONDS))
    verdicts: dict[Trial, Verdict] = {}
    for batch, outcome in zip(batches, outcomes, strict=True):
        if outcome.status == "ok":
            settled = {t: v for t, v in zip(batch, outcome.value, strict=True) if v is not None}
            verdicts |= settled
            advance(len(settled))
    return verdicts


def _verdict(outcome: Outcome) -> Verdict:
    if outcome.status == "ok" and outcome.value in VERDICTS:
        return cast(Verdict, outcome.value)
    return "timeout" if outcome.status == "timeout" else "error"
