"""Cut examples into the tokens that the model is given, to show which of them are supervised."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from transformers import PreTrainedTokenizerBase

from cruxtune.core.config.tree import Config
from cruxtune.core.mixture import OUTCOMES
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.lookup import trained_format
from cruxtune.inference.tokens import decode_continuation
from cruxtune.sandbox.pool import Sandbox
from cruxtune.train.data.replay import encode_replay

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MarkedExample:
    """An example token by token, as text. The loss falls on `supervised`."""

    id: str
    task: PredictionTask | Literal["text", "chat"]
    prompt: tuple[str, ...]
    supervised: tuple[str, ...]
    overlong: bool
    masked: frozenset[int] = frozenset()
    """The places in `supervised` that get no loss after all: a chat's later questions."""
    source: str = ""
    """Its entry in `data.mix`."""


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


def mark_replay(
    config: Config, rows: Sequence[Mapping[str, Any]], tokenizer: PreTrainedTokenizerBase
) -> list[MarkedExample]:
    """The first example of each text or chat."""
    marked = []
    for row, encoded in zip(rows, encode_replay(rows, config.train, tokenizer), strict=True):
        for outcome in encoded.outcomes:
            log.warning("%s: %s.", OUTCOMES[outcome], row["id"])
        for example in encoded.examples[:1]:
            texts, first = _texts(tokenizer, example.input_ids), example.prompt_length
            masked = frozenset(place - first for place in example.masked)
            kind: Literal["text", "chat"] = "text" if "text" in row else "chat"
            marked.append(
                MarkedExample(row["id"], kind, texts[:first], texts[first:], False, masked)
            )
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
