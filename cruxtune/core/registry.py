"""The example formats and the tasks, by name. Adding one takes a module and a line here.

Each is imported when it is first used, so that the config and `--help` know the names at no cost.
"""

from typing import TYPE_CHECKING, Literal

FORMATS = {
    "assertion": "cruxtune.formats.assertion:AssertionFormat",
    "trace": "cruxtune.formats.trace.format:TraceFormat",
    "fine-trace": "cruxtune.formats.trace.fine:FineTraceFormat",
    "reasoning": "cruxtune.formats.reasoning:ReasoningFormat",
}

SAMPLE_TASKS = {
    "input": "cruxtune.eval_hooks.tasks.prediction:InputPrediction",
    "output": "cruxtune.eval_hooks.tasks.prediction:OutputPrediction",
}
"""Tasks whose items are samples, so that a run can ask them of its train and heldout splits."""

TASKS = {
    **SAMPLE_TASKS,
    "code": "cruxtune.eval_hooks.tasks.code_writing.task:CodeWriting",
}

# pydantic and typer take their choices from a Literal, which a type checker cannot compute.
if TYPE_CHECKING:
    FormatName = str
    EvalPrompt = str
    SampleTaskName = str
    TaskName = str
else:
    FormatName = Literal[*FORMATS]
    EvalPrompt = Literal["auto", *FORMATS]
    SampleTaskName = Literal[*SAMPLE_TASKS]
    TaskName = Literal[*TASKS]
