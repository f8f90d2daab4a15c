"""Find the model's own turn in a text that was saved with its chat template."""

import re

from cruxtune.formats.replies.markers import Markers, is_mentioned

_BAR = "[|\uff5c]"  # DeepSeek's tokens have a full-width bar.


def _turn_of(role: str) -> str:
    return (
        rf"<\|im_start\|>(?:{role})(?:<\|im_sep\|>)?|<start_of_turn>(?:{role})|<\|turn>(?:{role})"
        rf"|<\|(?:start_header_id|header_start|start_of_role)\|>(?:{role})<\|\w+\|>"
        rf"|<\|start\|>(?:{role})|<{_BAR}(?i:{role})(?:_TOKEN)?{_BAR}>"
    )


_USER = rf"{_turn_of('user|system|developer')}|\[INST\]"
_ASSISTANT = rf"{_turn_of('assistant|model|chatbot')}|\[/INST\]"
# What is left of those once special tokens are stripped, and templates that have none.
_IN_WORDS = (
    r"(?m:^(?:assistant|model)\r?$)|assistant(?=\r?\n\r?\n)|(?=assistant(?:analysis|final))"
    r"|\b(?:Assistant|ASSISTANT):|(?m:^(?:###|@@) (?:Response|Assistant)\b:?)"
)
# gpt-oss also ends each channel with <|end|>, and then goes on.
_END = (
    r"</s>|<eos>|<pad>|<end_of_turn>|<turn\|>|<\|end\|>(?!\s*+(?:<\|start\|>|<\|channel\|>))"
    rf"|<{_BAR}(?i:im_end|eot(?:_id)?|eom_id|return|end.?of.?(?:text|sentence|turn_token)){_BAR}>"
)

_ASSISTANT_TOKENS = Markers(_ASSISTANT)
_ASSISTANT_MARKERS = Markers(f"{_ASSISTANT}|{_IN_WORDS}")
_END_MARKERS = Markers(f"{_END}|{_USER}")
_PADDING = re.compile(rf"(?:\s*+(?:<s>|<bos>|<{_BAR}begin.of.(?:text|sentence){_BAR}>|{_END}))*+")
_OPENS_WITH_ROLE = re.compile(rf"\s*+(?:{_USER}|{_ASSISTANT}|system|user)")
_NEXT_TURN = re.compile(rf"(?:\s*+(?:{_END}|<s>))++\s*+(?:{_USER})")


def assistant_turn(text: str, asked_at: int | None = None) -> str:
    """The turn that answers the question at `asked_at`, else the last one, else all of `text`."""
    text = text[_start_of_turn(text, asked_at) :]
    end = next((end for end in _END_MARKERS.find(text) if not is_mentioned(end)), None)
    return text[: end.start()] if end else text


def _start_of_turn(text: str, asked_at: int | None) -> int:
    if asked_at is not None and (marker := _ASSISTANT_MARKERS.first(text[asked_at:])):
        return asked_at + marker.end()
    start = _after_padding(text)
    if _OPENS_WITH_ROLE.match(text, start):
        markers = list(_ASSISTANT_TOKENS.find(text)) or list(_ASSISTANT_MARKERS.find(text))
    elif (end := _END_MARKERS.first(text[start:])) and _NEXT_TURN.match(end.string, end.start()):
        markers = []  # The reply comes first, and the model went on to make up further turns.
    else:
        markers = list(_ASSISTANT_TOKENS.find(text))
    return markers[-1].end() if markers else start


def _after_padding(text: str) -> int:
    padding = _PADDING.match(text)
    return padding.end() if padding else 0
