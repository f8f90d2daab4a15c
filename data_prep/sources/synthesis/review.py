"""Reject a function whose outputs hardly vary or echo an input, or that has a useless step."""

from collections.abc import Callable
from typing import Any

from cruxtune.core.filters import RejectedError
from cruxtune.data_prep.sources.synthesis.functions import Program
from cruxtune.data_prep.sources.synthesis.scope import copy, indent


def review(program: Program) -> list[str | None]:
    """The outputs, provided that they vary, are seldom an argument and depend on every step."""
    run = _with_a_step_left_out(program)
    outputs = [run(None, arguments) for arguments in program.arguments]
    if None in outputs:
        raise RejectedError("exception", "raises an exception")
    if len(set(outputs)) < 3 and set(outputs) != {"True", "False"}:
        raise RejectedError("constant", "gives much the same output for all inputs")
    calls = list(zip(program.arguments, outputs, strict=True))
    if 5 * sum(output in [*map(repr, arguments)] for arguments, output in calls) > 2 * len(calls):
        raise RejectedError("echo", "mostly returns an argument")
    for step in range(len(program.steps) - 1):
        if all(run(step, arguments) == output for arguments, output in calls):
            raise RejectedError("idle_step", "has a step that changes no output")
    return outputs


def _with_a_step_left_out(program: Program) -> Callable[[int | None, tuple[Any, ...]], str | None]:
    """One compilation serves for every step: each stands under a test of its number."""
    lines = [f"def f(_skipped, {', '.join(program.parameters)}):"]
    for number, step in enumerate(program.steps):
        lines += indent([f"if _skipped != {number}:", *indent(step)])
    namespace: dict[str, Any] = {}
    exec("\n".join(lines), namespace)

    def run(skipped: int | None, arguments: tuple[Any, ...]) -> str | None:
        try:
            return repr(namespace["f"](skipped, *map(copy, arguments)))
        except Exception:
            return None

    return run
