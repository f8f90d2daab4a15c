"""The tokens of a prompt and of the assistant's turn, for training, evaluation and the reward."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cruxtune.core.errors import InputError
from cruxtune.core.types import Example
from cruxtune.inference.chat.template import ChatTemplate, Messages, chat_template
from cruxtune.inference.generator import Prompt
from cruxtune.inference.tokens import encode_continuations, encode_prompts

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase as Tokenizer

_THOUGHT = re.compile(r"\s*+<think>(.*?)</think>\s*+", re.DOTALL)


class Turn(NamedTuple):
    """One reply of the assistant. The loss falls on `thought` and `reply`."""

    history: Messages
    reply: str
    thought: str = ""
    given: str = ""
    """The start of the reply, before `reply`."""


def encode_asked(tokenizer: "Tokenizer", prompts: Sequence[Prompt]) -> list[list[int]]:
    """The tokens that a model is sent for each prompt, be it plain text or a user's message."""
    plain = iter(encode_prompts(tokenizer, [p.text for p in prompts if not p.chat]))
    chats = {
        mode: iter(
            chat_template(tokenizer, mode).encode_prompts(
                [_from_user(p.text) for p in prompts if p.chat and p.thinking == mode]
            )
        )
        for mode in {p.thinking for p in prompts if p.chat}
    }
    return [next(chats[p.thinking] if p.chat else plain) for p in prompts]


def encode_chat_examples(
    tokenizer: "Tokenizer", examples: Sequence[Example], *, thinking: bool
) -> list[tuple[list[int], list[int]]]:
    """As `encode_examples`, with each prompt as a user's message and its answer as the reply."""
    turns = []
    for example in examples:
        message = example.prompt.removesuffix(example.given)
        answer = example.answer if example.given else example.answer.lstrip()
        thought, reply = split_thought(answer) if thinking else ("", answer)
        turns.append(Turn(_from_user(message), reply, thought, example.given))
    return encode_turns(chat_template(tokenizer, thinking), turns)


def encode_turns(
    template: ChatTemplate, turns: Sequence[Turn]
) -> list[tuple[list[int], list[int]]]:
    """For each turn, the tokens that are given, and those to learn with the end-of-turn token.

    The two are encoded apart, since no token of a prompt can merge with the reply to it.
    """
    tokenizer, end, lead = template.tokenizer, end_of_turn(template), template.lead
    space = "" if lead.strip() else lead
    # It is given and not learnt, or the model would learn never to think.
    empty_thought = _markup(tokenizer, lead) if template.thinking and not space else []
    prompts = template.encode_prompts([turn.history for turn in turns])
    starts = encode_continuations(tokenizer, [turn.given and space + turn.given for turn in turns])
    replies = encode_continuations(
        tokenizer, [("" if t.given else space) + t.reply + template.end.text for t in turns]
    )
    encoded = []
    for turn, prompt, start, reply in zip(turns, prompts, starts, replies, strict=True):
        if turn.thought:
            encoded.append((prompt, [*_thought_tokens(template, turn.thought), *reply, end]))
        else:
            encoded.append((prompt + empty_thought + start, [*reply, end]))
    return encoded


def end_of_turn(template: ChatTemplate) -> int:
    """The token that training ends a reply with. Refuses a template that cannot be trained in."""
    name = template.tokenizer.name_or_path
    if not template.encode_prompts([_from_user("?")])[0] or not template.shows_replies:
        raise InputError(
            f"The chat template of {name} does not write out a user's message and the reply to "
            "it. Mend the template, or set train.chat=false."
        )
    if template.end.token is None:
        raise InputError(
            f"The chat template of {name} ends a reply with no special token, and the tokenizer "
            "has no end-of-text token. Set eos_token in its tokenizer_config.json."
        )
    return template.end.token


def split_thought(text: str) -> tuple[str, str]:
    """The thought in `<think>` tags that `text` opens with, if any, and the rest."""
    found = _THOUGHT.match(text)
    return (found[1].strip(), text[found.end() :]) if found else ("", text)


def _thought_tokens(template: ChatTemplate, thought: str) -> list[int]:
    assert template.thought
    tokenizer, (before, after) = template.tokenizer, template.thought
    closing = after.lstrip()
    (text,) = encode_continuations(tokenizer, [thought + after.removesuffix(closing)])
    return _markup(tokenizer, before) + text + _markup(tokenizer, closing)


def _markup(tokenizer: "Tokenizer", text: str) -> list[int]:
    return encode_continuations(tokenizer, [text], markup=True)[0]


def _from_user(text: str) -> Messages:
    return [{"role": "user", "content": text}]
