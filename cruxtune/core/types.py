"""The values that pass between stages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

PredictionTask = Literal["input", "output"]
Split = Literal["train", "heldout", "test"]

PREDICTION_TASKS: tuple[PredictionTask, ...] = ("input", "output")
SPLITS: tuple[Split, ...] = ("train", "heldout", "test")

STAND_IN = "stand-in"
"""The name of a benchmark that was generated because the real one could not be had."""


@dataclass(frozen=True, slots=True)
class Sample:
    """A function, one input, and what it returns."""

    id: str
    code: str
    input: str
    """The source text between the call's parentheses."""
    output: str
    """The `repr` of the result."""
    function_name: str = "f"
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The row's other fields, which pass through every stage."""

    @property
    def call(self) -> str:
        return f"{self.function_name}({self.input})"

    @property
    def function(self) -> str:
        return self.code

    @property
    def identity(self) -> list[str]:
        return [self.id, self.code, self.call, self.output]

    def to_row(self) -> dict[str, Any]:
        row = {"id": self.id, "code": self.code, "input": self.input, "output": self.output}
        if self.function_name != "f":
            row["function_name"] = self.function_name
        return {**row, **self.extra}


@dataclass(frozen=True, slots=True)
class Rejection:
    """A row that was not taken, and why."""

    line: int
    reason: str
    """A short fixed name, so that reasons can be counted."""
    detail: str
    fields: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def to_row(self) -> dict[str, Any]:
        return {**self.fields, "line": self.line, "reason": self.reason, "detail": self.detail}


@dataclass(frozen=True, slots=True)
class Example:
    """Text as the model sees it. Loss falls on `answer` and the stop token after it."""

    prompt: str
    answer: str
    given: str = ""
    """The end of `prompt` that the model would have written. In a chat it opens the reply."""
