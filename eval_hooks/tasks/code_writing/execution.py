"""Run programs against their problems' tests, under the sandbox's wide profile."""

import os
import secrets
import site
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from cruxtune.core.errors import InputError
from cruxtune.core.progress import progress
from cruxtune.eval_hooks.scoring.verdicts import Judgement
from cruxtune.eval_hooks.tasks.code_writing.harness import run_tests
from cruxtune.eval_hooks.tasks.code_writing.problems import Problem
from cruxtune.sandbox.pool import Limits, Outcome, Sandbox

CodeVerdict = Literal[
    "passed", "wrong", "error", "no_code", "timeout", "denied", "missing_library", "evaded"
]
CODE_VERDICTS: tuple[CodeVerdict, ...] = get_args(CodeVerdict)

CHECK_LIMITS = Limits(cpu_seconds=3, wall_seconds=10, memory_mib=4096, output_bytes=64 << 20)
UNITTEST_LIMITS = replace(CHECK_LIMITS, cpu_seconds=60, wall_seconds=240)


@contextmanager
def code_sandbox(workers: int | None = None) -> Iterator[Sandbox]:
    """A sandbox that offers the installed libraries. Below the full level this refuses."""
    with Sandbox(workers, libraries=library_folders()) as sandbox:
        sandbox.require_full_level()
        yield sandbox


def library_folders() -> list[str]:
    """Those in `CRUXTUNE_CODE_LIBRARIES`, then this environment's own."""
    named = os.environ.get("CRUXTUNE_CODE_LIBRARIES", "").split(os.pathsep)
    folders = [Path(name).expanduser().absolute() for name in named if name]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(
                f"CRUXTUNE_CODE_LIBRARIES names {folder}, which is not a folder. "
                "Make it with `pip install --target`, or unset the variable."
            )
    installed = {*site.getsitepackages(), site.getusersitepackages()}
    return [*map(str, folders), *(entry for entry in sys.path if entry in installed)]


def judge(
    programs: Sequence[tuple[Problem, str]], sandbox: Sandbox, label: str, time_share: float = 1
) -> list[Judgement]:
    """A judgement for each program, which has `time_share` of the usual time."""
    # A program can write to the reply's pipe, but would have to dig this out of memory first.
    token = secrets.token_hex(8)
    judgements = {}
    with progress(label, len(programs)) as advance:
        for uses_unittest, usual in ((False, CHECK_LIMITS), (True, UNITTEST_LIMITS)):
            own = {n: p for n, p in enumerate(programs) if p[0].uses_unittest == uses_unittest}
            shared = {"token": token, "uses_unittest": uses_unittest}
            payloads = (
                {
                    "program": program,
                    "test": problem.test,
                    "entry_point": problem.entry_point,
                    **shared,
                }
                for problem, program in own.values()
            )
            limits = replace(
                usual,
                cpu_seconds=usual.cpu_seconds * time_share,
                wall_seconds=(usual.wall_seconds or 0) * time_share,
            )
            for number, outcome in zip(own, sandbox.map(run_tests, payloads, limits), strict=True):
                judgements[number] = _judgement(outcome, token)
                advance(1)
    return [judgements[number] for number in range(len(programs))]


def _judgement(outcome: Outcome, token: str) -> Judgement:
    match outcome:
        case Outcome("ok", [signed, verdict, str(detail)]) if (
            signed == token and verdict in CODE_VERDICTS
        ):
            return Judgement(verdict, detail)
        case Outcome("ok"):
            return Judgement("evaded", "forged its result")
        case Outcome("crash") if not outcome.detail.startswith("died"):
            return Judgement("evaded", outcome.detail)
    return Judgement("timeout" if outcome.status == "timeout" else "error", outcome.detail)
