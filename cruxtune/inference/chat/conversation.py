"""The tokens of a whole conversation, and which of them are the assistant's."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from cruxtune.inference.chat.template import (
    ChatTemplate,
    ConversationError,
    Messages,
    can_think,
    chat_template,
)
from cruxtune.inference.chat.turns import Turn, encode_turns, split_thought

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase as Tokenizer

__all__ = ["ConversationError", "encode_conversation"]

Span = tuple[int, int]


def encode_conversation(tokenizer: "Tokenizer", messages: Messages) -> tuple[list[int], list[Span]]:
    """The tokens up to the end of the last reply, and each reply's span, with its end of turn.

    The last reply follows the very prompt that the model would be sent for it. If it has a thought,
    that prompt lets the model think. Earlier replies lose their thoughts, as they do in a chat.
    """
    template = chat_template(tokenizer, thinking=False)
    if not template.has_system_role:
        messages = _without_system_role(messages)
    replies = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
    if not replies or all(message["role"] != "user" for message in messages[: replies[-1]]):
        raise ConversationError("The conversation has no reply of the assistant to a user.")
    last = messages[replies[-1]]
    history, reply, thought = list(messages[: replies[-1]]), last["content"], ""
    if can_think(tokenizer):
        thought, reply = split_thought(reply)
        thought = thought or (last.get("reasoning_content") or "").strip()
        template = chat_template(tokenizer, thinking=bool(thought))
        for place in replies[:-1]:
            history[place] = _said(split_thought(history[place]["content"])[1])
    reply = reply.strip() if template.trims_replies else reply
    ((prompt, answer),) = encode_turns(template, [Turn(history, reply, thought)])
    earlier = _earlier_replies(template, history, prompt) if replies[1:] else []
    return prompt + answer, [*earlier, (len(prompt), len(prompt) + len(answer))]


def _without_system_role(messages: Messages) -> Messages:
    """The system's message opens the user's first, as Gemma's makers advise."""
    if [message["role"] for message in messages[:2]] != ["system", "user"]:
        return messages
    system, user, *rest = messages
    return [{"role": "user", "content": f"{system['content']}\n\n{user['content']}"}, *rest]


def _earlier_replies(template: ChatTemplate, history: Messages, tokens: list[int]) -> list[Span]:
    """They are where the tokens differ from those of the same conversation with other replies.

    That takes a special token after each. In a template without, none is found.
    """
    if template.end.text.strip():
        return []
    changed = [
        _said("^" if m["content"].lstrip().startswith("~") else "~")
        if m["role"] == "assistant"
        else m
        for m in history
    ]
    special = {n for n, token in template.tokenizer.added_tokens_decoder.items() if token.special}
    (others,) = template.encode_prompts([changed])
    spans = list(_differences(tokens, others, {*special, template.end.token}))
    return spans if len(spans) == sum(m["role"] == "assistant" for m in history) else []


def _differences(
    tokens: list[int], others: list[int], ends: Collection[int | None]
) -> Iterator[Span]:
    """From each token that differs to the next of `ends`, where the two agree again."""
    own, other = iter(enumerate(tokens)), iter(others)
    for (start, token), counterpart in zip(own, other, strict=False):
        if token != counterpart:
            last = start if token in ends else next((n for n, t in own if t in ends), None)
            if last is None or not any(t in ends for t in other):
                return
            yield start, last + 1


def _said(text: str) -> dict[str, str]:
    return {"role": "assistant", "content": text}
