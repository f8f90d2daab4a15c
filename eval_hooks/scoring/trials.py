"""Settle trials in the sandbox: each distinct one once, and the slow ones side by side."""

import builtins
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from typing import TypeVar, cast

from cruxtune.core.progress import progress
from cruxtune.eval_hooks.scoring.plain_answers import HARMLESS_BUILTINS
from cruxtune.eval_hooks.scoring.rules import VERDICTS, Trial, Verdict
from cruxtune.eval_hooks.scoring.trial_drivers import QUICK_SECONDS, run_alone, run_together
from cruxtune.sandbox.pool import Limits, Outcome, Sandbox

TIME_LIMIT_SECONDS = 3.0
"""The leaderboard's limit, counted in CPU time so that a busy machine changes no verdict."""

_Key = TypeVar("_Key")
_BATCH = 64
_WORD = re.compile(r"[^\W\d]\w*")
# With `try`, a program could swallow the interruption that ends its short first try.
_WAYS_OUT = {"import", "try"} | {
    name for name in vars(builtins) if name.islower() and name not in HARMLESS_BUILTINS
}


def settle(
    rulings: Iterable[tuple[_Key, Verdict | Trial]], sandbox: Sandbox
) -> dict[_Key, Verdict]:
    """The verdict for each key, once the trials among `rulings` have been run.

    A process costs far more than most programs do. So those that cannot affect each other get a
    short first try in batches, and the rest, and any that were slow, get a process and the full
    time each. A batch never holds a slow program for long, so time-outs spread over all workers.
    """
    by_key: dict[_Key, Verdict | Trial] = {}
    distinct: dict[Trial, None] = {}

    def new_trials() -> Iterator[Trial]:
        """Lazily, so that the sandbox works while the later rulings are still being made."""
        for key, ruling in rulings:
            by_key[key] = ruling
            if isinstance(ruling, Trial) and ruling not in distinct:
                distinct[ruling] = None
                yield ruling

    verdicts = _try_in_batches(filter(_is_contained, new_trials()), sandbox)
    verdicts |= _try_alone([trial for trial in distinct if trial not in verdicts], sandbox)
    return {key: verdicts[r] if isinstance(r, Trial) else r for key, r in by_key.items()}


def _is_contained(trial: Trial) -> bool:
    """Whether the program has no word with which to reach anything outside its own globals."""
    text = unicodedata.normalize("NFKC", trial.program)  # As Python reads identifiers.
    return "__" not in text and "_frame" not in text and _WAYS_OUT.isdisjoint(_WORD.findall(text))


def _try_in_batches(trials: Iterator[Trial], sandbox: Sandbox) -> dict[Trial, Verdict]:
    sent, batches = tee(iter(lambda: list(islice(trials, _BATCH)), []))
    payloads = ([trial.program for trial in batch] for batch in sent)
    outcomes = sandbox.map(run_together, payloads, Limits(_BATCH * QUICK_SECONDS))
    return {
        trial: verdict
        for outcome, batch in zip(outcomes, batches, strict=True)
        if outcome.status == "ok"
        for trial, verdict in zip(batch, outcome.value, strict=True)
        if verdict is not None
    }


def _try_alone(trials: list[Trial], sandbox: Sandbox) -> dict[Trial, Verdict]:
    if not trials:
        return {}
    programs = (trial.program for trial in trials)
    # All are queued at once: with a shorter queue, workers would idle behind a time-out.
    outcomes = sandbox.map(run_alone, programs, Limits(TIME_LIMIT_SECONDS), ahead=len(trials))
    verdicts = {}
    with progress("Scoring", len(trials)) as advance:
        for trial, outcome in zip(trials, outcomes, strict=True):
            verdicts[trial] = _verdict(outcome)
            advance(1)
    return verdicts


def _verdict(outcome: Outcome) -> Verdict:
    if outcome.status == "ok" and outcome.value in VERDICTS:
        return cast(Verdict, outcome.value)
    return "timeout" if outcome.status == "timeout" else "error"
