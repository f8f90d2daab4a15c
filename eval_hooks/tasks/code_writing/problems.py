"""Load the problems of HumanEval, BigCodeBench, or a file with the columns of either."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value
from cruxtune.core.types import Rejection
from cruxtune.io.benchmarks import label_of, usual_split
from cruxtune.io.file_types.hub_rows import HubUnreachableError
from cruxtune.io.rows import Row, is_table, read_rows

EXAMPLES = "openai/openai_humaneval or bigcode/bigcodebench"

_TEST_CLASS = re.compile(r"^class TestCases\b", re.MULTILINE)
_CHECK_FUNCTION = re.compile(r"^def check\(", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Problem:
    id: str
    prompt: str
    """Imports, set-up, and the function down to the end of its docstring."""
    canonical_solution: str
    """The rest of that function."""
    test: str
    entry_point: str
    code_prompt: str = ""
    """BigCodeBench's `prompt` without the docstring."""
    instruct_prompt: str = ""

    @property
    def uses_unittest(self) -> bool:
        """BigCodeBench's tests are a class `TestCases`, and HumanEval's a function `check`."""
        return bool(_TEST_CLASS.search(self.test))

    @property
    def function(self) -> str:
        return self.id

    @property
    def identity(self) -> str:
        return hash_value(self.to_row())[:16]

    def to_row(self) -> dict[str, str]:
        names = ("prompt", "canonical_solution", "test", "entry_point", "code_prompt")
        row = {name: getattr(self, name) for name in (*names, "instruct_prompt")}
        return {"task_id": self.id, **row}


def has_instructions(benchmark: Benchmark[Problem]) -> bool:
    return all(problem.instruct_prompt for problem in benchmark.samples)


def read_code_rows(source: str | Path) -> Iterator[Row | Rejection]:
    """Rows that hold the bodies of functions, whose first line must keep its indentation."""
    if is_table(source):
        raise InputError(
            f"{source} is neither JSON nor Parquet, and the cells of a table lose their "
            "indentation. Save it as JSON Lines."
        )
    return read_rows(source, split=usual_split(source))


def load_code_benchmark(source: str | Path | None) -> Benchmark[Problem]:
    """Read every problem, or none."""
    if not source:
        raise InputError(f"--task code needs --benchmark: a file, or a hub id such as {EXAMPLES}.")
    problems: dict[str, Problem] = {}
    try:
        for row in read_code_rows(source):
            place = f"{source}, line {row.line}"
            if isinstance(row, Rejection):
                raise InputError(f"{place}: {row.detail}. Mend or delete that task.")
            problem = _problem(row.fields, place)
            if problems.setdefault(problem.id, problem) is not problem:
                raise InputError(
                    f"{place} repeats the task_id {problem.id}. Give each task its own."
                )
    except HubUnreachableError as error:
        raise InputError(f"{error} Give the benchmark as a file.") from None
    if not problems:
        raise InputError(f"{source} holds no task. Give HumanEval or BigCodeBench.")
    return Benchmark(label_of(str(source)), tuple(problems.values()))


def _problem(fields: Mapping[str, Any], place: str) -> Problem:
    texts = {name: value for name, value in fields.items() if isinstance(value, str) and value}
    if "complete_prompt" in texts:
        texts["prompt"] = texts["complete_prompt"]
    needed = ("task_id", "prompt", "canonical_solution", "test", "entry_point")
    if lacking := [name for name in needed if name not in texts]:
        raise InputError(
            f"{place} has no {', '.join(lacking)}, so it is not a code-writing task. "
            f"Give a file of HumanEval or BigCodeBench, or a hub id such as {EXAMPLES}."
        )
    if not (_TEST_CLASS.search(texts["test"]) or _CHECK_FUNCTION.search(texts["test"])):
        raise InputError(
            f"{place}: the test defines neither `check(candidate)` nor a class `TestCases`. "
            "Mend or delete that task."
        )
    optional = ("code_prompt", "instruct_prompt")
    return Problem(*(texts.get(name, "") for name in (*needed, *optional)))
