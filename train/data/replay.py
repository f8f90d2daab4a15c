"""Encode the texts and chats of a mixture, which are trained on against forgetting."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

from transformers import PreTrainedTokenizerBase

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.mixture import Outcome
from cruxtune.core.types import Example
from cruxtune.inference.chat.conversation import ConversationError, encode_conversation
from cruxtune.inference.tokens import encode_example, encode_examples, encode_prompt
from cruxtune.train.data.packing import Encoded

_Spans = list[tuple[int, int]]


@dataclass(frozen=True)
class EncodedRow:
    examples: list[Encoded]
    outcomes: list[Outcome]


def encode_replay(
    rows: Sequence[Mapping[str, Any]], train: TrainConfig, tokenizer: PreTrainedTokenizerBase
) -> Iterator[EncodedRow]:
    """The loss falls on all of a text, and on the assistant's turns of a chat."""
    texts = [Example("", row["text"]) for row in rows if "text" in row]
    encoded = iter(encode_examples(tokenizer, texts))
    for row in rows:
        if "text" in row:
            yield _text(row["id"], *next(encoded), train.max_length)
        else:
            yield _chat(row["id"], row["messages"], train, tokenizer)


def _text(name: str, start: list[int], tokens: list[int], limit: int) -> EncodedRow:
    """Every piece opens with the start token, or with the token before it if there is none."""
    first = len(start) or 1
    pieces = [
        (start or tokens[place - 1 : place]) + tokens[place : place + limit - first]
        for place in range(0 if start else 1, len(tokens), limit - first)
    ]
    examples = [Encoded(name, 0, piece, first) for piece in pieces]
    return EncodedRow(examples, ["divided"] if len(pieces) > 1 else [])


def _chat(
    name: str,
    messages: list[dict[str, str]],
    train: TrainConfig,
    tokenizer: PreTrainedTokenizerBase,
) -> EncodedRow:
    outcomes: list[Outcome] = []
    if tokenizer.chat_template:
        try:
            tokens, spans = encode_conversation(tokenizer, messages)
        except ConversationError:
            return EncodedRow([], ["refused"])
    else:
        tokens, spans = _plain_conversation(tokenizer, messages)
        outcomes.append("untemplated")
    if not (kept := [span for span in spans if span[1] <= train.max_length]):
        return EncodedRow([], ["overlong"])
    if len(kept) < len(spans):
        outcomes.append("shortened")
    between = (range(end, start) for (_, end), (start, _) in pairwise(kept))
    example = Encoded(name, 0, tokens[: kept[-1][1]], kept[0][0], masked=[*chain(*between)])
    return EncodedRow([example], outcomes)


def _plain_conversation(
    tokenizer: PreTrainedTokenizerBase, messages: list[dict[str, str]]
) -> tuple[list[int], _Spans]:
    """Lines such as `User: ...`, with the stop token after each of the assistant's."""
    tokens, spans, unread = encode_prompt(tokenizer, ""), [], ""
    start = len(tokens)
    for message in messages:
        if message["role"] == "assistant":
            turn = Example(f"{unread}Assistant:", f" {message['content']}")
            prompt, answer = encode_example(tokenizer, turn)
            tokens += prompt[start:] + answer
            spans.append((len(tokens) - len(answer), len(tokens)))
            unread = "\n\n"
        else:
            unread += f"{message['role'].capitalize()}: {message['content']}\n\n"
    return tokens, spans
