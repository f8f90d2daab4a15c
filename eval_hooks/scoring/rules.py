"""The two rule sets, each of which gives an answer a verdict or the program that will decide it."""

import ast
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from cruxtune.core.types import PredictionTask, Sample
from cruxtune.eval_hooks.scoring.plain_answers import (
    HARMLESS_BUILTINS,
    is_plain_call,
    is_plain_value,
)
from cruxtune.programs.expressions import (
    NOT_LITERAL,
    global_names,
    is_call_of,
    literal_value,
    parse_expression,
    parse_statements,
    same_expression,
)

Rules = Literal["strict", "reference"]
Verdict = Literal["passed", "wrong", "error", "timeout", "unparsable", "broke_rules"]

RULES: tuple[Rules, ...] = get_args(Rules)
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@dataclass(frozen=True, slots=True)
class Trial:
    """A program that ends in an assertion, and passes if it runs to its end."""

    program: str


def strict_ruling(answer: str, sample: Sample, task: PredictionTask) -> Verdict | Trial:
    """Take only a literal for an output, and one plain call for an input."""
    node = parse_expression(answer)
    if node is None:
        return "broke_rules" if parse_statements(answer) else "unparsable"
    if task == "output":
        return _strict_output(answer, node, sample)
    if is_call_of(node, sample.function_name) and (
        is_plain_call(node, sample) or same_expression(node, sample.call)
    ):
        return _strict_trial(answer, sample)
    return "broke_rules"


def reference_ruling(generation: str, sample: Sample, task: PredictionTask) -> Verdict | Trial:
    """Judge as the leaderboard does. `broke_rules` marks what it drops from an item's list."""
    if task == "input" and f"{sample.function_name}(" not in generation:
        return "broke_rules"
    if task == "output" and sample.call in generation:
        return "broke_rules"
    if task == "input" and is_call_of(parse_expression(generation), sample.function_name):
        return _assertion(generation, sample)  # The usual case, spared a second parse.
    match parse_statements(f"assert _ == {generation}"):
        case None:
            return "unparsable"
        case [ast.Assert(ast.Compare(_, [_], [value]), None)]:
            if verdict := _compare_literals(literal_value(value), sample):
                return verdict
    return _assertion(generation, sample)


def own_trial(sample: Sample) -> Trial:
    """Passes if the item's own input gives its stated output."""
    return _strict_trial(sample.call, sample)


def _strict_output(answer: str, node: ast.expr, sample: Sample) -> Verdict | Trial:
    value = literal_value(node)
    if verdict := _compare_literals(value, sample):
        return verdict
    if _expected(sample.output) is not NOT_LITERAL:
        return "broke_rules"
    if same_expression(node, sample.output):
        return "passed"
    if not is_plain_value(node, sample):
        return "broke_rules"
    return _assertion(answer, sample) if _can_be_rebuilt(sample) else "wrong"


def _strict_trial(call: str, sample: Sample) -> Trial:
    if _expected(sample.output) is NOT_LITERAL and not _can_be_rebuilt(sample):
        return Trial(f"{sample.code}\nassert {sample.output!r} == repr({call})")
    # The same program as under the reference rules, so that one run serves both.
    return _assertion(call, sample)


def _assertion(answer: str, sample: Sample) -> Trial:
    return Trial(f"{sample.code}\nassert ({sample.output}) == {answer}")


def _compare_literals(value: object, sample: Sample) -> Verdict | None:
    if value is NOT_LITERAL or (expected := _expected(sample.output)) is NOT_LITERAL:
        return None
    return "passed" if expected == value else "wrong"


@lru_cache(maxsize=1024)
def _expected(output: str) -> object:
    return literal_value(parse_expression(output.strip()))


def _can_be_rebuilt(sample: Sample) -> bool:
    """Whether the output evaluates beside the code, as `frozenset({1})` does and `nan` does not."""
    output = parse_expression(sample.output)
    names = global_names(output) if output else None
    return names is not None and names <= HARMLESS_BUILTINS | _imported_names(sample.code)


def _imported_names(code: str) -> set[str]:
    return {
        alias.asname or alias.name
        for statement in parse_statements(code) or []
        if isinstance(statement, ast.Import | ast.ImportFrom)
        for alias in statement.names
    }
