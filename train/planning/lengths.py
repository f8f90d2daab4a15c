"""How many tokens an example is expected to take, before any is made."""

from dataclasses import dataclass

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.config.tree import Config
from cruxtune.eval_hooks.tasks.replies import step_style


@dataclass(frozen=True)
class Lengths:
    """Means over synthesised functions, in the tokens of SmolLM2."""

    prompt: int
    answer: int
    shared: int
    """An example's tokens when its function is written once for all its examples."""


_ASSERTION = Lengths(60, 12, 27)
_TRACE = {
    64: Lengths(67, 47, 62),
    96: Lengths(69, 54, 70),
    128: Lengths(69, 58, 74),
    256: Lengths(69, 63, 80),
    512: Lengths(69, 65, 82),
}
"""By `train.trace_tokens`."""


def lengths(train: TrainConfig) -> Lengths:
    if train.prompt == "assertion":
        return _ASSERTION
    return _TRACE[min(_TRACE, key=lambda budget: abs(budget - train.trace_tokens))]


def reply_tokens(config: Config) -> int:
    """The most tokens that the hooks let the trained model write."""
    return step_style(1, config.eval, config.train).max_new_tokens
