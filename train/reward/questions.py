"""Which questions each step of the reward asks: they follow from the seed and the train split."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.mixture import SOURCE, apportion
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.lookup import trained_format
from cruxtune.formats.question import Question
from cruxtune.inference.chat.turns import encode_asked
from cruxtune.inference.generator import Prompt
from cruxtune.inference.models import load_tokenizer
from cruxtune.io.samples import read_samples
from cruxtune.train.data.mixed_schedule import MixedSchedule
from cruxtune.train.data.schedule import BatchSchedule, Indices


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
    schedule: BatchSchedule | MixedSchedule

    def batch(self, step: int) -> list[RewardQuestion]:
        """Those of the update that follows `step` earlier ones of the reward."""
        return [self.pool[index] for index in self.schedule.batch(step)]


def choose_questions(config: Config, folder: RunFolder) -> Questions:
    """As many as the steps need, drawn from the whole split; if it has fewer, they come again."""
    reward, tasks = config.reward, config.train.formats
    sources = np.repeat([_source(sample, config) for sample in _own_samples(folder)], len(tasks))
    # Replay has nothing to ask.
    weights = {name: w for name, w in config.data.weights.items() if w and name in sources}
    wanted = apportion(reward.steps * reward.prompts, weights or {"": 1})
    # Three numbers, so that the draw is unrelated to the order of any epoch.
    shuffled = np.random.RandomState([config.seed, 0, 1]).permutation(len(sources))
    chosen = {
        n
        for name, count in wanted.items()
        for n in shuffled[sources[shuffled] == name][:count].tolist()
    }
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
    groups = np.arange(len(pool))
    if not config.data.mix:
        return Questions(pool, BatchSchedule(groups, reward.prompts, config.seed))
    members = _members(pool, wanted, config)
    return Questions(pool, MixedSchedule(members, weights, groups, reward.prompts, config.seed))


def _members(
    pool: Sequence[RewardQuestion], wanted: Mapping[str, int], config: Config
) -> dict[str, Indices]:
    sources = np.array([_source(question.sample, config) for question in pool])
    for name in (name for name, count in wanted.items() if count and name not in sources):
        raise InputError(
            f"The reward has nothing to ask from data.mix.{name}: what it drew is longer than "
            f"train.max_length={config.train.max_length} tokens. Raise that, with another --out."
        )
    return {name: np.flatnonzero(sources == name) for name in wanted}


def _source(sample: Sample, config: Config) -> str:
    return sample.extra[SOURCE] if config.data.mix else ""


def _own_samples(folder: RunFolder) -> Iterator[Sample]:
    """Without the benchmark's functions that an experiment on leaks has put in."""
    return (sample for sample in read_samples(folder.train_samples) if not sample.extra.get("leak"))
