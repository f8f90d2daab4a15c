"""Run the programs that decide verdicts (trials): each distinct one once, on all cores."""

from collections.abc import Iterable, Iterator
from itertools import islice, tee
from typing import TypeVar, cast

from cruxtune.core.progress import progress
from cruxtune.eval_hooks.scoring.rules import VERDICTS, Trial, Verdict
from cruxtune.eval_hooks.scoring.trial_drivers import QUICK_SECONDS, run_alone, run_together
from cruxtune.programs.containment import may_share_process
from cruxtune.sandbox.pool import Limits, Outcome, Sandbox

TIME_LIMIT_SECONDS = 3.0
"""The leaderboard's limit, counted in CPU time so that a busy machine changes no verdict."""

_Key = TypeVar("_Key")
_BATCH = 64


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

    verdicts = _try_in_batches(filter(_may_share, new_trials()), sandbox)
    verdicts |= _try_alone([trial for trial in distinct if trial not in verdicts], sandbox)
    return {key: verdicts[r] if isinstance(r, Trial) else r for key, r in by_key.items()}


def _may_share(trial: Trial) -> bool:
    code, keyword, assertion = trial.program.rpartition("\nassert ")
    return may_share_process(code) and may_share_process(keyword + assertion)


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
