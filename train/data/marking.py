"""Cut examples into the tokens that the model is given, to show which of them are supervised."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from transformers import PreTrainedTokenizerBase

from cruxtune.core.config.tree import Config
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.lookup import trained_format
from cruxtune.inference.tokens import decode_continuation
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MarkedExample:
    """An example token by token, as text. The loss falls on `supervised`."""

    id: str
    task: PredictionTask
    prompt: tuple[str, ...]
    supervised: tuple[str, ...]
    overlong: bool


def mark_examples(
    config: Config, samples: Sequence[Sample], tokenizer: PreTrainedTokenizerBase
) -> list[MarkedExample]:
    """`samples` in each trained format."""
    example_format, marked = trained_format(config.train), []
    with Sandbox(1) as sandbox:
        rendered = example_format.render(samples, config.train.formats, tokenizer, sandbox)
    for sample, one in zip(samples, rendered, strict=True):
        if not one.examples:
            reason = example_format.drop_reasons[one.status]
            log.warning("%s is not trained on: %s.", sample.id, reason.of_one)
            continue
        encoded = example_format.encode(tokenizer, list(one.examples.values()))
        for task, parts in zip(one.examples, encoded, strict=True):
            prompt, answer = (_texts(tokenizer, part) for part in parts)
            overlong = len(prompt) + len(answer) > config.train.max_length
            marked.append(MarkedExample(sample.id, task, prompt, answer, overlong))
    return marked


def _texts(tokenizer: PreTrainedTokenizerBase, tokens: list[int]) -> tuple[str, ...]:
    # Decoded as the text grows, since a token may hold only part of a character.
    pieces, shown = [], ""
    for end in range(1, len(tokens) + 1):
        text = decode_continuation(tokenizer, tokens[:end])
        text = text if end == len(tokens) else text.rstrip("\N{REPLACEMENT CHARACTER}")
        pieces.append(text[len(shown) :])
        shown = text
    return tuple(pieces)
