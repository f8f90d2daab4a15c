"""CRUXEval's two tasks: predict a call's output, or find an input that gives an output."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask, Sample
from cruxtune.eval_hooks.scoring.doubts import is_many, places_of, with_example
from cruxtune.eval_hooks.scoring.echo import echo_scores
from cruxtune.eval_hooks.scoring.generations import Generations
from cruxtune.eval_hooks.scoring.leaderboard import explain_differences, warn_of_inflation
from cruxtune.eval_hooks.scoring.rules import (
    RULES,
    Rules,
    Trial,
    Verdict,
    reference_ruling,
    strict_ruling,
)
from cruxtune.eval_hooks.scoring.verdicts import Doubt, Scored
from cruxtune.eval_hooks.tasks.protocol import Submission
from cruxtune.eval_hooks.tasks.sample_task import SampleTask
from cruxtune.formats.extraction import extract
from cruxtune.formats.lookup import (
    DEFAULT_FORMAT,
    example_format,
    format_name_at,
    prompt_style,
    recorded_format,
)
from cruxtune.formats.protocol import PromptStyle
from cruxtune.formats.question import Question, Reply
from cruxtune.formats.template import TemplateStyle
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Prediction(SampleTask):
    name: ClassVar[PredictionTask]
    answer_form: ClassVar[str]
    rule_sets = RULES
    companions = PREDICTION_TASKS

    given_style: PromptStyle | None = None
    """What `prompt` stands for, if that is known already."""

    @classmethod
    def at_step(cls, step: int, config: EvalConfig, train: TrainConfig) -> Self:
        prompt = format_name_at(step, trained=train.prompt, asked=config.prompt)
        task = super().at_step(step, config, train)
        return replace(task, prompt=prompt, given_style=example_format(prompt, train))

    @cached_property
    def style(self) -> PromptStyle:
        name = DEFAULT_FORMAT if self.prompt is None else self.prompt
        return self.given_style or prompt_style(name, chat=self.chat)

    @property
    def prompt_name(self) -> str:
        if self.prompt is None:
            return DEFAULT_FORMAT
        # Stored evaluations name a template that came through a pipe by its path.
        in_file = isinstance(self.style, TemplateStyle) and Path(self.prompt).is_file()
        return "template" if in_file else str(self.prompt)

    @property
    def max_new_tokens(self) -> int:
        return self.style.max_new_tokens

    @property
    def reasoning_tokens(self) -> int:
        return self.style.reasoning_tokens

    def review_model(self, model: str | Path) -> None:
        """Asked in another format than it trained on, a model scores too low."""
        if (trained := recorded_format(model)) and trained != self.prompt_name:
            title = example_format(trained).title
            log.warning(
                "%s was trained on %s. To ask for them, give --prompt %s.", model, title, trained
            )

    def question(self, item: Sample) -> Question:
        return self.style.ask(item, self.name)

    def ruling(self, generation: str, sample: Sample) -> tuple[str, dict[Rules, Verdict | Trial]]:
        answer = extract(generation, sample, self.name) or ""
        return answer, {
            "strict": strict_ruling(answer, sample, self.name),
            "reference": reference_ruling(generation, sample, self.name),
        }

    def doubts(self, scored: Scored, replies: Generations) -> Iterator[Doubt]:
        yield from super().doubts(scored, replies)
        total = sum(scored.kinds("strict").values())
        if is_many(len(places := places_of(scored, "strict", ["broke_rules"])), total):
            message = (
                f"{len(places):,} of {total:,} answers are not {self.answer_form}, and count as "
                f"failed. Is --task {self.name} right?"
            )
            yield with_example("broke_rules", message, places, replies)
        if self.rules == "reference":
            read = set(places_of(scored, "strict", ["passed", "wrong"]))
            unread = places_of(scored, "reference", ["unparsable", "broke_rules", "error"])
            if is_many(len(places := [place for place in unread if place in read]), total):
                message = (
                    f"The reference rules take each text as it is, and {len(places):,} of "
                    f"{total:,} hold more than their answer. Go by the strict rules, which "
                    "extract it."
                )
                yield with_example("not_extracted", message, places, replies)

    def measure(
        self, replies: Mapping[Sample, Sequence[Reply]], sandbox: Sandbox, folder: Path
    ) -> dict[str, Estimate]:
        return self.style.measure(
            replies, self.name, may_run=may_run, sandbox=sandbox, folder=folder
        )

    def baselines(self, benchmark: Benchmark, sandbox: Sandbox) -> dict[str, Estimate]:
        return echo_scores(benchmark.samples, self.name, sandbox)

    def review(self, scored: Scored, submitted: Submission | None = None) -> None:
        super().review(scored, submitted)
        warn_of_inflation(scored)
        if submitted:
            explain_differences(scored, submitted.published)


class InputPrediction(Prediction):
    name = "input"
    title = "input prediction"
    answer_form = "a whole call"


class OutputPrediction(Prediction):
    name = "output"
    title = "output prediction"
    answer_form = "a literal"


def both_predictions(**options: Any) -> list[Prediction]:
    """A template is read once for the two, since it may be a pipe."""
    first = InputPrediction(**options)
    return [first, OutputPrediction(**options, given_style=first.style)]


def may_run(call: str, sample: Sample) -> bool:
    return isinstance(strict_ruling(call, sample, "input"), Trial)
