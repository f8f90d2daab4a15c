"""Render a sample as an assertion, for training and evaluation alike, so the two cannot drift."""

from cruxtune.core.types import Example, Sample, Task


def assertion_example(sample: Sample, task: Task) -> Example:
    """`assert f(x) == y` for output prediction, `assert y == f(x)` for input prediction.

    A prompt ends where tokenizers split anyway: before the space after `==`, and before the
    call's parenthesis, which would otherwise merge with the first argument's bracket or quote.
    """
    head = f"{sample.code.rstrip()}\n\nassert "
    if task == "output":
        return Example(f"{head}{sample.call} ==", f" {sample.output}")
    return Example(f"{head}{sample.output} == {sample.function_name}", f"({sample.input})")
