"""How much work a config asks of some hardware, in parameters and tokens."""

import math
from dataclasses import dataclass

from cruxtune.core.config.tree import Config
from cruxtune.train.architecture import Architecture
from cruxtune.train.hardware import Hardware

# Means over synthesised functions, in the tokens of SmolLM2.
PROMPT_TOKENS = 60
ANSWER_TOKENS = 12
SHARED_EXAMPLE_TOKENS = 27
"""An example's tokens when its function is written once for all its examples."""
BENCHMARK_ITEMS = 800


@dataclass(frozen=True)
class Workload:
    config: Config
    model: Architecture
    hardware: Hardware
    bf16: bool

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
    def weight_bytes(self) -> int:
        """One whole copy of the weights, as they are loaded."""
        train = self.config.train
        width = self.width if train.zero_stage or train.lora_rank else 4
        return width * (self.frozen + self.trained)

    @property
    def checkpoint_bytes(self) -> int:
        """The trained weights and Adam's two moments, all in fp32."""
        return 12 * self.trained

    @property
    def example_tokens(self) -> int:
        shared = self.config.train.shared_prefix
        return SHARED_EXAMPLE_TOKENS if shared else PROMPT_TOKENS + ANSWER_TOKENS

    @property
    def step_tokens(self) -> int:
        """What one rank trains on in one step."""
        return math.ceil(self.config.train.batch_size * self.example_tokens / self.hardware.ranks)

    @property
    def micro_batches(self) -> int:
        return math.ceil(self.step_tokens / self.config.train.micro_batch_tokens)

    @property
    def evaluated_items(self) -> list[int]:
        """For each split that training pauses to evaluate, the items that one rank answers."""
        wanted = self.config.eval
        test = BENCHMARK_ITEMS if wanted.test_items is None else wanted.test_items
        counts = (wanted.train_items, wanted.heldout_items, test) if wanted.mode == "inline" else ()
        return [math.ceil(count / self.hardware.ranks) for count in counts if count]
