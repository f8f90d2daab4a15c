"""Put samples to a model as questions, and collect what it says."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from cruxtune.core.prompt_styles import CLOSING_TAG, PromptStyle, unfinished_assertion
from cruxtune.core.types import Sample, Task
from cruxtune.eval_hooks.extraction import extract
from cruxtune.eval_hooks.generations import name_ids
from cruxtune.inference.generator import Ending, Generator, Prompt, Sampling

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """What the model wrote. If it finished an assertion, the whole of that line."""
    answer: str
    """The value or call found in `text`, or "" if there is none."""
    ending: Ending


def stream_replies(
    generator: Generator,
    samples: Sequence[Sample],
    task: Task,
    sampling: Sampling,
    style: PromptStyle,
) -> Iterator[tuple[Sample, list[Reply]]]:
    """Yield each sample with its replies as soon as they are all in."""
    prompts = [Prompt(style.render(s, task), f"{task}/{s.id}", style.chat) for s in samples]
    lines = [unfinished_assertion(sample, task) for sample in samples]
    # A prompt that breaks off inside the assertion is answered by the rest of that line.
    continued = [
        not style.chat and prompt.text.endswith(line)
        for prompt, line in zip(prompts, lines, strict=True)
    ]
    # A chat model ends its own turn, and may well mention the closing tag before it answers.
    if not style.chat:
        sampling = replace(sampling, stop=(*sampling.stop, "\n" if all(continued) else CLOSING_TAG))
    with closing(generator.generate(prompts, sampling)) as stream:
        for index, completions in stream:
            sample, opening = samples[index], lines[index] if continued[index] else ""
            answers = {
                text: extract(opening + text, sample, task, continued=continued[index]) or ""
                for text in {completion.text for completion in completions}
            }
            yield sample, [Reply(opening + c.text, answers[c.text], c.ending) for c in completions]


def report_unasked(replies: Mapping[str, Sequence[Reply]]) -> None:
    unasked = [item for item, drawn in replies.items() if drawn[0].ending == "prompt_too_long"]
    if unasked:
        log.warning(
            "The prompt does not fit in the model's context for %s. These count as failed.",
            name_ids(unasked),
        )
