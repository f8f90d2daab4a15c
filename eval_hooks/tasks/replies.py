"""Put samples to a model as questions, and collect what it says."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.eval_hooks.scoring.generations import name_ids
from cruxtune.formats.extraction import extract, extract_from_trace
from cruxtune.formats.prompt_styles import (
    CLOSING_TAG,
    PromptStyle,
    prompt_style,
    unfinished_assertion,
)
from cruxtune.formats.prompts import CALL, TRACE_STOP
from cruxtune.inference.generator import Ending, Generator, Prompt, Sampling

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """What the model wrote. If it finished an assertion, the whole of that line."""
    answer: str
    """The value or call found in `text`, or "" if there is none."""
    ending: Ending


@dataclass(frozen=True)
class Question:
    """One sample as it is put to a model, and the way to read what comes back."""

    sample: Sample
    task: PredictionTask
    style: PromptStyle

    @cached_property
    def prompt(self) -> str:
        return self.style.render(self.sample, self.task)

    @cached_property
    def opening(self) -> str:
        """The line inside which the prompt breaks off, if it does."""
        if self.style.traced:
            return CALL + self.sample.function_name if self.task == "input" else ""
        line = unfinished_assertion(self.sample, self.task)
        return line if not self.style.chat and self.prompt.endswith(line) else ""

    @property
    def stop(self) -> tuple[str, ...]:
        # A chat model ends its own turn, and may well mention the closing tag before it answers.
        if self.style.chat:
            return ()
        return (TRACE_STOP if self.style.traced else "\n" if self.opening else CLOSING_TAG,)

    @property
    def max_new_tokens(self) -> int:
        return self.style.max_new_tokens

    def answer(self, completion: str) -> str:
        """The value or call in `completion` before its stop string, or "" if there is none."""
        return self.read(Sampling(stop=self.stop).cut(completion))

    def read(self, completion: str) -> str:
        text, sample, task = self.opening + completion, self.sample, self.task
        if self.style.traced:
            return extract_from_trace(text, sample, task) or ""
        return extract(text, sample, task, continued=bool(self.opening)) or ""


def trained_question(config: Config, sample: Sample, task: PredictionTask) -> Question:
    """`sample` in the format that a run trains on, with the room that its evaluation gives."""
    return Question(sample, task, _style(config.train.prompt, config.eval, config.train))


def step_style(step: int, wanted: EvalConfig, train: TrainConfig) -> PromptStyle:
    """How the hooks ask at `step`.

    An untrained model has never seen a trace. Asked for one it scores nothing, and learning the
    format would pass for a gain in reasoning.
    """
    as_trained = train.prompt if step else "assertion"
    return _style(as_trained if wanted.prompt == "auto" else wanted.prompt, wanted, train)


def _style(name: str, wanted: EvalConfig, train: TrainConfig) -> PromptStyle:
    """A trace gets its room on top of the answer's."""
    style = prompt_style(name)
    return replace(style, max_new_tokens=wanted.max_new_tokens + style.traced * train.trace_tokens)


def stream_replies(
    generator: Generator,
    samples: Sequence[Sample],
    task: PredictionTask,
    sampling: Sampling,
    style: PromptStyle,
) -> Iterator[tuple[Sample, list[Reply]]]:
    """Yield each sample with its replies as soon as they are all in."""
    questions = [Question(sample, task, style) for sample in samples]
    prompts = [Prompt(q.prompt, f"{task}/{q.sample.id}", style.chat) for q in questions]
    # A template may break off inside the assertion for only some of the samples.
    stops = {question.stop for question in questions}
    stop = stops.pop() if len(stops) == 1 else (CLOSING_TAG,)
    sampling = replace(sampling, stop=(*sampling.stop, *stop))
    with closing(generator.generate(prompts, sampling)) as stream:
        for index, completions in stream:
            asked = questions[index]
            answers = {text: asked.read(text) for text in {c.text for c in completions}}
            replies = [
                Reply(asked.opening + c.text, answers[c.text], c.ending) for c in completions
            ]
            yield asked.sample, replies


def report_unasked(replies: Mapping[str, Sequence[Reply]]) -> None:
    unasked = [item for item, drawn in replies.items() if drawn[0].ending == "prompt_too_long"]
    if unasked:
        log.warning(
            "The prompt does not fit in the model's context for %s. These count as failed.",
            name_ids(unasked),
        )
