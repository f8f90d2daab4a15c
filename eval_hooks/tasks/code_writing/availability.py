"""Which problems can be scored here: those whose own canonical solution passes.

That is decided once for a machine and its libraries and kept in the user's cache, so that every
model meets the same tasks. Each result folder has its own record of the decision.
"""

import fcntl
import logging
import os
import platform
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.core.files import hash_value, read_json, write_json
from cruxtune.core.version import __version__
from cruxtune.eval_hooks.scoring.user_cache import cache_folder
from cruxtune.eval_hooks.scoring.verdicts import Judgement
from cruxtune.eval_hooks.tasks.code_writing.execution import CodeVerdict, judge
from cruxtune.eval_hooks.tasks.code_writing.problems import Problem
from cruxtune.eval_hooks.tasks.protocol import Unavailable
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

_MOST_NAMED = 30
_TIME_SHARE = 0.5
"""A task whose canonical solution only just makes the limit would fail good answers by chance."""
_MAY_BE_LOAD: tuple[CodeVerdict, ...] = ("wrong", "error", "timeout")
_CAUSES: dict[str, str] = {
    "missing_library": "a library is missing",
    "denied": "the sandbox denies a call",
    "timeout": "too slow",
    "evaded": "its tests do not all run",
}


def settle_availability(
    benchmark: Benchmark[Problem], sandbox: Sandbox, record: Path
) -> Unavailable:
    """The decision in `record`, which is made if there is none and is never changed."""
    here = _environment(sandbox)
    if not record.exists():
        unavailable = find_unavailable(benchmark.samples, sandbox)
        if len(unavailable) == len(benchmark.samples):
            raise InputError(
                f"No task of {benchmark.name} can be scored here, since no canonical solution "
                f"passes. {' '.join(describe_causes(unavailable))}"
            )
        failures = {problem: asdict(found) for problem, found in unavailable.items()}
        write_json(record, {"environment": here, "unavailable": failures})
    stored = read_json(record)
    unavailable = {problem: Judgement(**found) for problem, found in stored["unavailable"].items()}
    if stored["environment"] != here:
        counted = [problem for problem in benchmark.samples if problem.id not in unavailable]
        if lost := find_unavailable(counted, sandbox):
            raise CruxtuneError(
                f"{record} counts tasks that can no longer pass here, which would lower the score. "
                f"{' '.join(describe_causes(lost))} Go back to the libraries or the machine that "
                "it was made with."
            )
    return unavailable


def find_unavailable(problems: Sequence[Problem], sandbox: Sandbox) -> Unavailable:
    """Run the canonical solutions that have not been run in this environment before."""
    cache = cache_folder() / f"availability-{_environment(sandbox)}.json"
    with _taking_turns(cache):
        known = read_json(cache) if os.path.exists(cache) else {}  # noqa: PTH110
        if new := [problem for problem in problems if problem.identity not in known]:
            log.info("Running %d canonical solutions, once; see %s.", len(new), cache)
            known |= {
                problem.identity: asdict(j) for problem, j in _run_canonical(new, sandbox).items()
            }
            try:
                write_json(cache, known)
            except (OSError, InputError):
                log.warning("Cannot write %s. Set CRUXTUNE_CACHE to a folder of yours.", cache)
    found = {problem.id: Judgement(**known[problem.identity]) for problem in problems}
    return {
        problem: judgement for problem, judgement in found.items() if judgement.verdict != "passed"
    }


def by_cause(unavailable: Unavailable) -> dict[str, list[str]]:
    """The tasks under each cause, the commonest first."""
    causes: dict[str, list[str]] = {}
    for problem, found in unavailable.items():
        causes.setdefault(_CAUSES.get(found.verdict, "it fails its own tests"), []).append(problem)
    return dict(sorted(causes.items(), key=lambda pair: -len(pair[1])))


def describe_causes(unavailable: Unavailable) -> list[str]:
    """A sentence for each cause."""
    sentences = []
    for cause, problems in by_cause(unavailable).items():
        more = f" and {len(problems) - _MOST_NAMED:,} more" if len(problems) > _MOST_NAMED else ""
        named = ", ".join(problems[:_MOST_NAMED])
        sentences.append(f"{cause.capitalize()} ({len(problems):,}): {named}{more}.")
    libraries = {j.detail for j in unavailable.values() if j.verdict == "missing_library"}
    if libraries:
        sentences.append(f"The missing modules: {', '.join(sorted(libraries))}.")
    return sentences


def _run_canonical(problems: Sequence[Problem], sandbox: Sandbox) -> dict[Problem, Judgement]:
    """A failure that a busy moment could explain is tried again, once the others are over."""

    def run(some: Sequence[Problem], label: str) -> dict[Problem, Judgement]:
        programs = [(problem, problem.prompt + problem.canonical_solution) for problem in some]
        return dict(zip(some, judge(programs, sandbox, label, _TIME_SHARE), strict=True))

    first = run(problems, "Canonical solutions")
    return first | run([t for t in problems if first[t].verdict in _MAY_BE_LOAD], "Second tries")


def _environment(sandbox: Sandbox) -> str:
    """A hash of what a canonical solution's verdict can depend on. Folders' names hold versions."""
    folders = [*(sandbox.libraries or ()), "/usr/bin"]
    installed = [sorted(p.name for p in Path(folder).glob("[!_.]*")) for folder in folders]
    system = [platform.python_version(), platform.machine(), platform.release()]
    # A test can trip over a character in its folder's path. A job's number there does no harm.
    system.append(re.sub(r"\d+", "", tempfile.gettempdir()))
    return hash_value([__version__, *system, installed])[:16]


@contextmanager
def _taking_turns(cache: Path) -> Iterator[None]:
    """Commands that start together wait for one decision, where the folder can be locked."""
    with ExitStack() as stack:
        with suppress(OSError):
            cache.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(cache.with_suffix(".lock").open("a")), fcntl.LOCK_EX)
        yield
