"""Draw answers from the model that is being trained, and reward them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from transformers import PreTrainedTokenizerBase

from cruxtune.core.config.tree import Config
from cruxtune.eval_hooks.reward import strict_rewards
from cruxtune.eval_hooks.training.generation_mode import generation_mode, never
from cruxtune.eval_hooks.training.stopwatch import spent_on
from cruxtune.inference.chat.turns import encode_asked
from cruxtune.inference.generator import Sampling
from cruxtune.sandbox.pool import Sandbox
from cruxtune.train.reward.questions import RewardQuestion


@dataclass(frozen=True)
class Group:
    """The answers to one question."""

    place: int
    """Of the question in its step."""
    id: str
    """Its sample's."""
    prompt: list[int]
    completions: list[list[int]]
    """The tokens as drawn, with the one that ended each. Their text might encode to others."""
    rewards: list[float]


@dataclass(frozen=True)
class Rollouts:
    """Asks as evaluation does, with the same tokens, stop strings and extraction."""

    config: Config
    tokenizer: PreTrainedTokenizerBase
    sandbox: Sandbox

    @spent_on("rollouts")
    def draw(
        self,
        model: Any,
        optimizer: Any,
        step: int,
        questions: Sequence[tuple[int, RewardQuestion]],
        should_stop: Callable[[], bool] = never,
    ) -> list[Group]:
        """Every rank must call this, with its share of the step's questions and their places."""
        wanted = self.config.eval
        prompts = [asked.posed(f"reward/{step}/{place}") for place, asked in questions]
        with generation_mode(model, self.tokenizer, optimizer, wanted, should_stop) as generator:
            drawn = dict(generator.generate(prompts, self._sampling(questions)))
        answers = [
            (
                asked.question.reply(completion.text, completion.ending).answer,
                asked.sample,
                asked.task,
            )
            for index, (_, asked) in enumerate(questions)
            for completion in drawn[index]
        ]
        rewards = iter(strict_rewards(answers, self.sandbox))
        sent = encode_asked(self.tokenizer, prompts)
        return [
            Group(
                place,
                asked.sample.id,
                sent[index],
                [list(completion.tokens) for completion in drawn[index]],
                [next(rewards) for _ in drawn[index]],
            )
            for index, (place, asked) in enumerate(questions)
        ]

    def _sampling(self, questions: Sequence[tuple[int, RewardQuestion]]) -> Sampling:
        if not questions:
            return Sampling()
        (_, first), reward = questions[0], self.config.reward
        return Sampling(
            samples=reward.samples,
            temperature=reward.temperature,
            top_p=1,  # The loss takes the answers to come from the whole distribution.
            max_new_tokens=first.max_new_tokens,
            stop=first.question.stop,
            seed=self.config.seed,
        )
