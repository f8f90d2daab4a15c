"""Put code-writing tasks to a model, as code to continue or as a chat message."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from cruxtune.core.config.code_writing import CodePrompt
from cruxtune.eval_hooks.tasks.code_writing.extraction import function_body
from cruxtune.eval_hooks.tasks.code_writing.tasks import CodeBenchmark, Problem
from cruxtune.eval_hooks.tasks.replies import Reply
from cruxtune.inference.generator import Generator, Prompt, Sampling

# Each of these shows that the function is over. Endpoints take no more than four.
_AFTER_FUNCTION = ("\ndef ", "\nclass ", "\nif ", "\nprint(")
_REQUEST = "Write the whole function, with the imports that it needs, in one Python code block."


def has_instructions(benchmark: CodeBenchmark) -> bool:
    return all(task.instruct_prompt for task in benchmark.tasks)


def as_asked(benchmark: CodeBenchmark, prompt: CodePrompt, *, chat: bool) -> CodeBenchmark:
    """The benchmark under a label that says how it is asked."""
    notes = ["instruct"] * (prompt == "instruct") + ["chat"] * chat
    return replace(benchmark, notes=(*notes, *benchmark.notes))


def render(task: Problem, prompt: CodePrompt, *, chat: bool) -> str:
    if prompt == "instruct":
        return f"{task.instruct_prompt.strip()}\n\n" + (_REQUEST if chat else "```python\n")
    if chat:
        return f"Finish this code.\n\n```python\n{task.prompt.strip()}\n```\n\n{_REQUEST}"
    # Many tokenizers join a line break to the indentation after it, so the model writes both.
    return task.prompt.rstrip("\n")


def stream_code(
    generator: Generator,
    tasks: Sequence[Problem],
    sampling: Sampling,
    prompt: CodePrompt,
    *,
    chat: bool,
) -> Iterator[tuple[str, list[Reply]]]:
    """Yield each task's id with its replies. A reply's `answer` is the generation to score."""
    prompts = [Prompt(render(task, prompt, chat=chat), f"code/{task.id}", chat) for task in tasks]
    if not chat:
        sampling = replace(sampling, stop=_AFTER_FUNCTION if prompt == "complete" else ("\n```",))

    def generation(text: str, task: Problem) -> str:
        if chat:
            return text
        if prompt == "instruct":
            return f"```python\n{text}\n```"
        body = text.removeprefix("\n") if task.prompt.endswith("\n") else text
        return function_body(body, task) or body

    with closing(generator.generate(prompts, sampling)) as stream:
        for index, completions in stream:
            task = tasks[index]
            yield task.id, [Reply(c.text, generation(c.text, task), c.ending) for c in completions]
