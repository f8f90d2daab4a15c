"""Run a function on its inputs and apply the filters. All of this belongs inside the sandbox."""

import ast
import builtins
import warnings
from types import CodeType
from typing import Any

from cruxtune.core.filters import RejectedError
from cruxtune.data_prep.execution.chance import watching_chance
from cruxtune.data_prep.execution.operator_limits import (
    OPERATOR_FILTERS,
    OperatorLimits,
    add_operator_checks,
)
from cruxtune.data_prep.execution.static_filters import (
    check_function,
    check_names,
    imported_modules,
    may_depend_on_hashes,
)
from cruxtune.data_prep.execution.survey import Survey
from cruxtune.programs.containment import is_self_contained, may_share_process
from cruxtune.programs.syntax import PARSE_ERRORS
from cruxtune.sandbox import guest

SECONDS = 2
"""CPU time for one pair."""
SHORTEST, LONGEST = 75, 300
"""The paper's bounds on the characters of a function with its assertion."""
MAX_OUTPUT_CHARS = 100_000

_SIMPLE_LITERALS = (str, int, bool, type(None))
_PARSER_DEPTH = 100


class Function:
    """A program that has passed the filters on its text, compiled once for all its inputs."""

    def __init__(self, code: str, filters: frozenset[str], name: str = "f") -> None:
        self.code, self.filters, self.name = code, filters, name
        self._limits = OperatorLimits(filters)
        self._builtins = vars(builtins) | self._limits.names()
        try:
            tree = ast.parse(code)
            self.survey = Survey(tree)
            check_function(self.survey, name, filters)
            self._watched = imported_modules(self.survey) if "nondeterminism" in filters else []
            self.features = self.survey.features(name)
            if not filters.isdisjoint(OPERATOR_FILTERS):
                add_operator_checks(self.survey)
            self.compiled = compile(tree, "<function>", "exec")
        except PARSE_ERRORS as error:
            raise RejectedError("syntax", f"the code does not parse: {_describe(error)}") from None

    @property
    def suspect(self) -> bool:
        """Whether another hash seed could change a result."""
        return may_depend_on_hashes(self.survey)

    def run(self, arguments: str, seconds: float = SECONDS) -> str:
        """The `repr` of the result, or `RejectedError`. Each call loads the code afresh."""
        self._limits.breach = None
        try:
            with watching_chance(self._watched):
                value, output = _evaluate(
                    self.compiled, self.name, arguments, self._builtins, seconds
                )
        finally:
            if self._limits.breach:
                raise self._limits.breach
        if len(output) > MAX_OUTPUT_CHARS:
            raise RejectedError("too_large", f"the output has {len(output):,} characters")
        if "non_literal" in self.filters and not _is_literal(value, output):
            raise RejectedError("non_literal", f"returns {output[:80]}, which is not a literal")
        if "length" in self.filters:
            length = len(f"{self.code}\nassert {self.name}({arguments}) == {output}")
            if not SHORTEST <= length <= LONGEST:
                detail = f"has {length} characters with its assertion, not {SHORTEST} to {LONGEST}"
                raise RejectedError("length", detail)
        return output


def judge(payload: dict[str, Any]) -> dict[str, Any] | None:
    """A driver for one untrusted function. Each result is an output or `[reason, detail]`.

    None means that the inputs could disturb one another, and each needs a process of its own.
    """
    warnings.simplefilter("ignore")
    inputs = payload["inputs"]
    try:
        function = Function(payload["code"], frozenset(payload["filters"]), payload["name"])
    except RejectedError as error:
        return {"results": [error.args] * len(inputs), "features": [], "suspect": False}
    calls = [_checked_call(function, arguments) for arguments in inputs]
    surveys = [call for call in calls if isinstance(call, Survey)]
    # The function is parsed again, since its own tree has the operator checks in it by now.
    if len(inputs) > 1 and not (
        may_share_process(function.code) and all(is_self_contained(s.tree) for s in surveys)
    ):
        return None
    results: list[object] = []
    for arguments, call in zip(inputs, calls, strict=True):
        try:
            if isinstance(call, RejectedError):
                raise call
            results.append(function.run(arguments, payload["seconds"]))
        except RejectedError as error:
            if error.reason == "memory" and len(inputs) > 1:
                return None  # What the inputs before it left behind may be the cause.
            results.append(error.args)
    suspect = any(map(may_depend_on_hashes, [function.survey, *surveys]))
    return {"results": results, "features": function.features, "suspect": suspect}


def replay(programs: list[tuple[str, str, list[str]]]) -> list[list[str | None]]:
    """A driver: the outputs of each (code, function name, inputs), run with no rewriting."""
    warnings.simplefilter("ignore")
    replayed = []
    for code, name, inputs in programs:
        compiled = compile(code, "<function>", "exec")
        outputs: list[str | None] = []
        for arguments in inputs:
            try:
                outputs.append(_evaluate(compiled, name, arguments, vars(builtins), SECONDS)[1])
            except RejectedError:
                outputs.append(None)
        replayed.append(outputs)
    return replayed


def _checked_call(function: Function, arguments: str) -> Survey | RejectedError:
    try:
        call = ast.parse(f"f({arguments})", mode="eval").body
    except PARSE_ERRORS as error:
        return RejectedError("bad_input", f"the input does not parse: {_describe(error)}")
    # `1) + f(2` parses too, and `1) # ` would comment out the rest of an assertion.
    is_call = isinstance(call, ast.Call) and isinstance(call.func, ast.Name)
    last_line = f"f({arguments})".encode(errors="replace").splitlines()[-1]
    if not is_call or call.end_col_offset != len(last_line):
        return RejectedError("bad_input", "the input is not the arguments of one call")
    survey = Survey(call)
    survey.nodes(ast.Name).remove(call.func)  # type: ignore[attr-defined]
    try:
        check_names(survey, function.survey, function.filters)
    except RejectedError as error:
        return RejectedError(error.reason, f"the input {error.detail}")
    return survey


def _evaluate(
    compiled: CodeType, name: str, arguments: str, builtin_names: dict[str, Any], seconds: float
) -> tuple[object, str]:
    namespace = {"__name__": "program", "__builtins__": builtin_names.copy()}
    try:
        with guest.cpu_limit(seconds):
            exec(compiled, namespace)
            if name in namespace:
                value = eval(f"{name}({arguments})", namespace)
                return value, repr(value)
    except guest.OutOfTime:
        raise RejectedError("timeout", f"runs for more than {seconds} s") from None
    except MemoryError:
        raise RejectedError("memory", "runs out of memory") from None
    except BaseException as error:
        detail = f"raises {_describe(error)}"
        if isinstance(error, NameError) and error.name == arguments.strip():
            detail += ". An input is Python source, so put text in quotes"
        raise RejectedError("exception", detail) from None
    raise RejectedError("no_function", f"the code defines no top-level function {name}")


def _is_literal(value: object, output: str) -> bool:
    """Whether `output`, read as a literal, gives the value back."""
    if type(value) in _SIMPLE_LITERALS:
        return True
    if not guest.is_plain(value):
        return False
    # Of plain values only these lack a literal: infinities, frozen sets, cycles and deep nests.
    doubtful = "inf" in output or "nan" in output or "frozenset" in output or "..." in output
    if not doubtful and len(output) < 2 * _PARSER_DEPTH:
        return True
    try:
        return bool(ast.literal_eval(output) == value)
    except PARSE_ERRORS:
        return False


def _describe(error: BaseException) -> str:
    message = str(error).replace("<unknown>, ", "")[:200]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
