"""The sandbox's side of scoring: run programs that end in an assertion."""

import time

from cruxtune.sandbox.guest import OutOfTime, cpu_limit

QUICK_SECONDS = 0.01
REPEATS, REPEAT_SECONDS = 64, 0.05


def run_alone(program: str) -> str:
    """A driver: the verdict on one program. The sandbox's own limits end one that goes on."""
    try:
        code = compile(program, "<trial>", "exec", dont_inherit=True, optimize=0)
    except (SyntaxError, ValueError, RecursionError):
        return "unparsable"
    try:
        exec(code, {})
    except AssertionError as error:
        # One that the function itself raises lies deeper than the program's top level.
        top_level = error.__traceback__ and error.__traceback__.tb_next
        return "wrong" if top_level and not top_level.tb_next else "error"
    except (MemoryError, OutOfTime):
        raise
    except BaseException:
        return "error"
    return "passed"


def run_together(programs: list[str]) -> list[str | None]:
    """A driver: the verdict on each program that ends at once, and None for the others."""
    return [_run_quickly(program) for program in programs]


def run_repeatedly(program: str) -> list[str]:
    """A driver: the verdicts on many runs of a quick program, or on two of a slow one."""
    verdicts = [run_alone(program)]
    deadline = time.process_time() + REPEAT_SECONDS  # Its imports are done by now.
    while len(verdicts) < REPEATS and time.process_time() < deadline:
        verdicts.append(run_alone(program))
    return verdicts


def _run_quickly(program: str) -> str | None:
    try:
        with cpu_limit(QUICK_SECONDS):
            return run_alone(program)
    except (MemoryError, OutOfTime):
        return None
