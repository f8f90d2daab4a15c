"""How much work a config asks of some hardware, in parameters and tokens."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.formats.lookup import trained_format
from cruxtune.formats.protocol import Lengths
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.io.rows import hash_source, is_hub_id
from cruxtune.train.planning.architecture import Architecture
from cruxtune.train.planning.hardware import Hardware

BENCHMARK_ITEMS = 800
NF4_BYTES = 4.127 / 8
"""For one weight, with its share of the scales under double quantisation."""


@dataclass(frozen=True)
class Workload:
    config: Config
    model: Architecture
    hardware: Hardware
    bf16: bool
    benchmark_sizes: Mapping[str, int] = field(default_factory=dict, hash=False)
    """The items in each of `eval.benchmarks` that can be read here."""
    replay_tokens: Mapping[str, float] = field(default_factory=dict, hash=False)
    """In an example of each of a mixture's sources of text."""

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """With other values, unchecked, for keys such as `train.zero_stage`."""
        config = self.config
        for key, value in settings.items():
            name, own = key.split(".")
            section = getattr(config, name).model_copy(update={own: value})
            config = config.model_copy(update={name: section})
        return replace(self, config=config)

    @property
    def width(self) -> int:
        """Bytes in one value of the forward pass."""
        return 2 if self.bf16 else 4

    @property
    def trained(self) -> int:
        return self.config.train.lora_rank * self.model.adapter_per_rank or self.model.parameters

    @property
    def frozen(self) -> int:
        return self.model.parameters if self.config.train.lora_rank else 0

    @property
    def quantised(self) -> int:
        return self.model.linear if self.config.train.is_quantized else 0

    @property
    def frozen_bytes(self) -> int:
        return round(NF4_BYTES * self.quantised) + self.width * (self.frozen - self.quantised)

    @property
    def dequantised_bytes(self) -> int:
        """What one pass writes and reads again, as it expands each quantised matrix to use it."""
        return 2 * self.width * self.quantised

    @property
    def weight_bytes(self) -> int:
        """One whole copy of the weights, as they are loaded."""
        train = self.config.train
        width = self.width if train.zero_stage or train.lora_rank else 4
        return self.frozen_bytes + width * self.trained

    @property
    def moment_bytes(self) -> int:
        """In fp32. Adam has two moments, and Muon one for each linear layer but the head."""
        train = self.config.train
        # The reward's optimiser is always Adam.
        if train.optimizer != "muon" or self.config.reward.steps:
            return 8 * self.trained
        return 8 * self.trained - 4 * (self.trained if train.lora_rank else self.model.linear)

    @property
    def checkpoint_bytes(self) -> int:
        """The trained weights in fp32, and the optimiser's moments."""
        return 4 * self.trained + self.moment_bytes

    @property
    def lengths(self) -> Lengths:
        return trained_format(self.config.train).lengths

    @property
    def example_tokens(self) -> int:
        mean = self.lengths
        tokens = mean.shared if self.config.train.shared_prefix else mean.prompt + mean.answer
        shares = self.config.data.shares
        return tokens + round(sum(shares[n] * (t - tokens) for n, t in self.replay_tokens.items()))

    @property
    def fine_tuning_steps(self) -> int:
        train = self.config.train
        if train.max_tokens is None:
            return train.max_steps
        return max(train.max_tokens // (train.batch_size * self.example_tokens), 1)

    @property
    def step_tokens(self) -> int:
        """What one rank trains on in one step."""
        return math.ceil(self.config.train.batch_size * self.example_tokens / self.hardware.ranks)

    @property
    def rewarded_items(self) -> int:
        """The questions that one rank answers in a step of the reward, if there is one."""
        reward = self.config.reward
        return math.ceil(reward.prompts / self.hardware.ranks) if reward.steps else 0

    @property
    def rewarded_tokens(self) -> int:
        """What it then trains on, if every question gets both right and wrong answers."""
        samples, mean = self.config.reward.samples, self.lengths
        prompts = 1 if self.config.train.shared_prefix else samples
        return self.rewarded_items * (prompts * mean.prompt + samples * mean.answer)

    @property
    def evaluated_items(self) -> list[int]:
        """For each split that training pauses to evaluate, the items that one rank answers."""
        wanted = self.config.eval
        test = BENCHMARK_ITEMS if wanted.test_items is None else wanted.test_items
        sizes = (self.benchmark_sizes.get(name, BENCHMARK_ITEMS) for name in wanted.benchmarks)
        others = (min(size, wanted.benchmark_items or size) for size in sizes)
        splits = (wanted.train_items, wanted.heldout_items, test, *others)
        counts = splits if wanted.mode == "inline" else ()
        return [math.ceil(count / self.hardware.ranks) for count in counts if count]


def count_benchmark_items(config: Config) -> dict[str, int]:
    """Of the local files. A run can be planned on a machine that does not have them."""
    sizes = {}
    for name, source in config.eval.benchmarks.items():
        with suppress(InputError):
            if not is_hub_id(source):
                sizes[name] = _count_items(source, hash_source(source))
    return sizes


@lru_cache(maxsize=16)
def _count_items(source: str, _hash: str) -> int:
    """Cached by content, since all runs of a study ask."""
    return len(load_benchmark(source).samples)
