"""Render a model's chat template, and find out from it what stands around the assistant's reply."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from cruxtune.core.errors import InputError
from cruxtune.inference.tokens import encodable

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase as Tokenizer

Messages = Sequence[Mapping[str, str]]

TODAY = datetime(2024, 7, 26)
"""What a template is told the date is. With the real one, its tokens would change overnight."""

_DATE_CALL = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_OPEN_THOUGHT = re.compile(r"(<(?:\w+:)?think>|\[THINK\])(\s*+)\Z")

# Placeholders, to be looked for in what the template makes of them.
_ASKED, _THOUGHT, _REPLY, _NEXT = "Aqz1", "Tqz2", "Rqz3", "Nqz4"
_USER = {"role": "user", "content": _ASKED}
_ASSISTANT = {"role": "assistant", "content": _REPLY}


class ConversationError(InputError):
    """These messages cannot be put into the template, though others may."""


class Around(NamedTuple):
    before: str
    after: str


class TurnEnd(NamedTuple):
    text: str
    """What the template writes between a reply and `token`. Mostly nothing."""
    token: int | None


def chat_template(tokenizer: "Tokenizer", thinking: bool | None = None) -> "ChatTemplate":
    """With `thinking` None, it is left to the template whether the model thinks."""
    if not tokenizer.chat_template:
        raise InputError(
            f"{tokenizer.name_or_path} has no chat template. Turn chat off, or choose an "
            "instruction-tuned model."
        )
    template = _cached(tokenizer, tokenizer.get_chat_template(), thinking)
    if thinking and not template.thought:
        raise InputError(
            f"The chat template of {tokenizer.name_or_path} has no place for a thought. Turn "
            "thinking off, or choose a reasoning model."
        )
    return template


def can_think(tokenizer: "Tokenizer") -> bool:
    return _cached(tokenizer, tokenizer.get_chat_template(), True).thought is not None


def thinking_switches(thinking: bool) -> dict[str, bool]:
    """A template's variables, under Qwen's name for the switch and under DeepSeek's."""
    return {"enable_thinking": thinking, "thinking": thinking}


@lru_cache(maxsize=16)
def _cached(tokenizer: "Tokenizer", source: str, thinking: bool | None) -> "ChatTemplate":
    return ChatTemplate(tokenizer, source, thinking)


class ChatTemplate:
    """A prompt always goes through the template, and the last reply never does.

    Templates rewrite a finished reply: they trim it, cut it at `</think>`, or drop the thought that
    their own prompt opens. The model must learn what follows the prompt that it will be sent.
    """

    def __init__(self, tokenizer: "Tokenizer", source: str, thinking: bool | None) -> None:
        self.tokenizer, self.thinking = tokenizer, thinking
        # transformers lets no function into a template, so its clock cannot be replaced.
        self._source = _DATE_CALL.sub(lambda call: _literal(TODAY.strftime(call[2])), source)
        self._switches = {} if thinking is None else thinking_switches(thinking)

    def encode_prompts(self, conversations: Sequence[Messages]) -> list[list[int]]:
        """Each conversation's tokens, up to where the model goes on.

        The template writes any start token itself. A control token inside a message stays text.
        """
        if not conversations:
            return []
        source = self._source
        if self.thinking is False and self.lead.strip():
            # Jinja drops a template's last line break.
            source = source.removesuffix("\n") + f"{{{{ {_literal(self.lead)} }}}}"
        safe = [[{**m, "content": encodable(m["content"])} for m in one] for one in conversations]
        tokens: list[list[int]] = self._apply(
            safe,
            chat_template=source,
            add_generation_prompt=True,
            sanitize_control_tokens=True,
            return_dict=False,
            tokenizer_kwargs={"verbose": False},
        )
        return tokens

    @cached_property
    def opened_thought(self) -> str:
        """Such as `<think>`, where the prompt ends with it."""
        opening = _OPEN_THOUGHT.search(self._prompt)
        return opening[0] if opening and self.thinking is not False else ""

    @cached_property
    def lead(self) -> str:
        """What stands between the template's prompt and a reply without a thought.

        That is nothing, a space, or an empty thought, which closes one that the prompt opened.
        """
        found = self._after_prompt(self._answered, _REPLY) or ""
        if self.thinking and self.thought and not found.strip():
            return "".join(self.thought)
        return found + _closing(self._prompt + found)

    @cached_property
    def thought(self) -> Around | None:
        """What stands between the prompt and a thought, and between that and the reply."""
        rendered = self._probe(_USER, {**_ASSISTANT, "reasoning_content": _THOUGHT})
        if (before := self._after_prompt(rendered, _THOUGHT)) is not None:
            return Around(before, rendered.partition(_THOUGHT)[2].partition(_REPLY)[0])
        if closing := _closing(self._prompt):
            return Around("", closing)
        return Around("<think>\n", "\n</think>\n\n") if "</think>" in self._source else None

    @cached_property
    def end(self) -> TurnEnd:
        """The first control token after a reply, which need not be the end-of-text token."""
        tail = self._answered.partition(_REPLY)[2]
        # GLM's turn ends only where the user's next one begins.
        continued = self._probe(_USER, _ASSISTANT, {"role": "user", "content": _NEXT})
        controls = {t: n for t, n in self.tokenizer.get_added_vocab().items() if t.strip()}
        for text in (tail, continued.partition(_REPLY)[2].partition(_NEXT)[0]):
            if found := [token for token in controls if token in text]:
                first = min(found, key=lambda token: (text.index(token), -len(token)))
                return TurnEnd(text.partition(first)[0], controls[first])
        return TurnEnd(tail.rstrip(), self.tokenizer.eos_token_id)

    @property
    def shows_replies(self) -> bool:
        return _REPLY in self._answered

    @cached_property
    def trims_replies(self) -> bool:
        return f"\t{_REPLY}\t" not in self._probe(_USER, {**_ASSISTANT, "content": f"\t{_REPLY}\t"})

    @cached_property
    def has_system_role(self) -> bool:
        return _NEXT in self._probe({"role": "system", "content": _NEXT}, _USER)

    @cached_property
    def _prompt(self) -> str:
        options = {"chat_template": self._source, "add_generation_prompt": True, "tokenize": False}
        return str(self._apply([_USER], **options))

    @cached_property
    def _answered(self) -> str:
        return self._probe(_USER, _ASSISTANT)

    def _after_prompt(self, rendered: str, placeholder: str) -> str | None:
        """From the prompt's end to `placeholder`, if `rendered` goes on from the prompt."""
        header = self._prompt.partition(_ASKED)[2]
        before, found, _ = rendered.partition(_ASKED)[2].partition(placeholder)
        return before.removeprefix(header) if found and before.startswith(header) else None

    def _probe(self, *messages: Mapping[str, str]) -> str:
        """Empty if the template refuses such a conversation."""
        try:
            return str(self._apply(list(messages), chat_template=self._source, tokenize=False))
        except ConversationError:
            return ""

    def _apply(self, conversations: Any, **options: Any) -> Any:
        options |= self._switches
        try:
            return self.tokenizer.apply_chat_template(conversations, **options)
        except Exception as error:  # A template's expressions can raise anything.
            raise ConversationError(
                f"The chat template of {self.tokenizer.name_or_path} fails: {error}"
            ) from None


def _closing(prompt: str) -> str:
    """What closes the thought that `prompt` ends by opening, if it does."""
    if not (opening := _OPEN_THOUGHT.search(prompt)):
        return ""
    tag, space = opening.groups()
    return f"{space}{tag[0]}/{tag[1:]}{space * 2}"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
