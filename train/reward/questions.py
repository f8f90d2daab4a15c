"""Which questions each step of the reward asks: they follow from the seed and the train split."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.lookup import trained_format
from cruxtune.formats.question import Question
from cruxtune.inference.chat.turns import encode_asked
from cruxtune.inference.generator import Prompt
from cruxtune.inference.models import load_tokenizer
from cruxtune.io.samples import read_samples
from cruxtune.train.data.schedule import BatchSchedule


@dataclass(frozen=True)
class RewardQuestion:
    sample: Sample
    task: PredictionTask
    question: Question
    max_new_tokens: int
    thinking: bool | None = None

    @property
    def prompt(self) -> str:
        return self.question.prompt

    def posed(self, key: str = "") -> Prompt:
        return Prompt(self.prompt, key, self.question.chat, self.thinking)


@dataclass(frozen=True)
class Questions:
    pool: list[RewardQuestion]
    schedule: BatchSchedule

    def batch(self, step: int) -> list[RewardQuestion]:
        """Those of the update that follows `step` earlier ones of the reward."""
        return [self.pool[index] for index in self.schedule.batch(step)]


def choose_questions(config: Config, folder: RunFolder) -> Questions:
    """As many as the steps need, drawn from the whole split; if it has fewer, they come again."""
    reward, tasks = config.reward, config.train.formats
    count = len(tasks) * sum(1 for _ in _own_samples(folder))
    # Three numbers, so that the draw is unrelated to the order of any epoch.
    shuffled = np.random.RandomState([config.seed, 0, 1]).permutation(count)
    chosen = set(shuffled[: reward.steps * reward.prompts].tolist())
    pairs = ((sample, task) for sample in _own_samples(folder) for task in tasks)
    trained = trained_format(config.train)
    cap = config.eval.max_new_tokens + trained.reasoning_tokens + config.train.thinking_room
    drawn = [
        RewardQuestion(*pair, trained.ask(*pair), cap, config.train.thinking_switch)
        for n, pair in enumerate(pairs)
        if n in chosen
    ]
    tokenizer, limit = load_tokenizer(config.model), config.train.max_length
    pool = [q for q in drawn if len(encode_asked(tokenizer, [q.posed()])[0]) < limit]
    if not pool:
        raise InputError(
            f"The reward has nothing to ask: what it drew from {folder.train_samples} is leaked "
            f"on purpose, or longer than train.max_length={config.train.max_length} tokens. "
            "Give more functions or raise that limit, with another --out."
        )
    return Questions(pool, BatchSchedule(np.arange(len(pool)), reward.prompts, config.seed))


def _own_samples(folder: RunFolder) -> Iterator[Sample]:
    """Without the benchmark's functions that an experiment on leaks has put in."""
    return (sample for sample in read_samples(folder.train_samples) if not sample.extra.get("leak"))
