"""CRUXEval's two tasks: predict a call's output, or find an input that gives an output."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.errors import name_ids
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask, Sample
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
from cruxtune.eval_hooks.scoring.trials import settle
from cruxtune.eval_hooks.scoring.verdicts import Scored
from cruxtune.eval_hooks.tasks.protocol import Submission, Unavailable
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
        return cls(prompt=prompt, rules=config.rules, given_style=example_format(prompt, train))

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

    def score(
        self,
        generations: Generations,
        benchmark: Benchmark,
        unavailable: Unavailable,
        sandbox: Sandbox,
    ) -> Scored:
        scored = super().score(generations, benchmark, unavailable, sandbox)
        _warn_of_broken_items(scored, benchmark.samples, sandbox)
        return scored

    def measure(
        self, replies: Mapping[Sample, Sequence[Reply]], sandbox: Sandbox, folder: Path
    ) -> dict[str, Estimate]:
        return self.style.measure(
            replies, self.name, may_run=may_run, sandbox=sandbox, folder=folder
        )

    def baselines(self, benchmark: Benchmark, sandbox: Sandbox) -> dict[str, Estimate]:
        return echo_scores(benchmark.samples, self.name, sandbox)

    def review(self, scored: Scored, submitted: Submission | None = None) -> None:
        kinds = scored.kinds("strict")
        if submitted and kinds["broke_rules"] > sum(kinds.values()) / 2:
            log.warning("Most answers are not %s. Is --task %s right?", self.answer_form, self.name)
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


def both_predictions(prompt: str | Path | None, chat: bool, rules: Rules) -> list[Prediction]:
    """A template is read once for the two, since it may be a pipe."""
    first = InputPrediction(prompt=prompt, chat=chat, rules=rules)
    return [first, OutputPrediction(prompt=prompt, chat=chat, rules=rules, given_style=first.style)]


def may_run(call: str, sample: Sample) -> bool:
    return isinstance(strict_ruling(call, sample, "input"), Trial)


def _warn_of_broken_items(scored: Scored, samples: Sequence[Sample], sandbox: Sandbox) -> None:
    """Errors are the item's fault, not the model's, if its own input does not pass either."""
    verdicts = scored.verdicts["strict"]
    suspects = (s for s in samples if "error" in verdicts[s.id] and "passed" not in verdicts[s.id])
    own = settle(((s.id, strict_ruling(s.call, s, "input")) for s in suspects), sandbox)
    if broken := [item for item, verdict in own.items() if verdict != "passed"]:
        log.warning(
            "The benchmark's own input fails for %s, so no answer may be able to pass. "
            "The sandbox offers only the standard library.",
            name_ids(broken),
        )
