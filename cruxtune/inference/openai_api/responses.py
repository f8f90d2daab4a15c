"""Read the completion in a response, or find that it holds a failure in spite of its status."""

import re
from collections.abc import Iterator
from typing import Any

import httpx2

from cruxtune.inference.generator import Completion, Ending, Sampling

_FAILED = re.compile("error|abort|cancel|fail|timeout|insufficient|malformed")
"""`finish_reason` has no fixed list. DeepSeek, for one, says `insufficient_system_resource`."""
_FILTERED = re.compile("filter|safety|sensitive|recitation|prohibited|blocklist|guardrail")
_CUT_OFF = re.compile("length|max_.*tokens|context_window")

_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking", "reasoning_details")
_PART_KINDS = {"text": "text", "output_text": "text", "refusal": "refusal"}
_PART_KEYS = ("text", "refusal", "thinking", "reasoning", "summary", "content")


def read_completion(response: httpx2.Response, sampling: Sampling) -> Completion | None:
    """None if the response holds an error, or is not whole."""
    try:
        content = response.json()
        choice = content["choices"][0]
        reason = str(choice.get("finish_reason") or "").lower()
        if content.get("error") or choice.get("error") or _FAILED.search(reason):
            return None
        chat = response.url.path.endswith("/chat/completions")
        said = _sort_parts(_message(choice, reason, chat))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    text = sampling.cut(said["text"])  # Some servers keep the stop string, and some ignore it.
    ending: Ending = "stop"
    if said["refusal"] or reason == "refusal":
        text, ending = said["refusal"] or text, "refused"
    elif _FILTERED.search(reason):
        ending = "filtered"
    elif text == said["text"] and _CUT_OFF.search(reason):
        ending = "length"
    elif text == said["text"] and not text.strip():
        if not reason:
            return None  # Nothing shows that the server finished.
        ending = "empty"
    # Reasoning that the server hides leaves only its count, or a reply cut off before it began.
    hidden = _counts_reasoning(content) or (chat and ending == "length" and not text)
    return Completion(text, ending, reasoning=said["reasoning"] or ("" if hidden else None))


def _message(choice: dict[str, Any], reason: str, chat: bool) -> Any:
    """Continued text is read as a message too. Only one that was cut short may be missing."""
    cut_short = _FILTERED.search(reason) or _CUT_OFF.search(reason)
    key = "message" if chat else "text"
    if cut_short and not choice.get(key):
        return choice
    return choice[key] if chat else {**choice, "content": choice[key]}


def _sort_parts(message: Any) -> dict[str, str]:
    """A message's text, reasoning and refusal."""
    said = {"text": "", "reasoning": "", "refusal": "".join(_texts(message.get("refusal")))}
    content = message.get("content")
    if not isinstance(content, str | list | dict | None):
        raise TypeError(content)
    for part in content if isinstance(content, list) else [content]:
        kind = str(part.get("type", "text")) if isinstance(part, dict) else "text"
        if "think" in kind or "reason" in kind or (isinstance(part, dict) and part.get("thought")):
            said["reasoning"] += "".join(_texts(part))
        elif kind in _PART_KINDS:
            said[_PART_KINDS[kind]] += "".join(_texts(part))
    # A server may send the same reasoning under two of these names.
    apart = ("".join(_texts(message.get(name))) for name in _REASONING_FIELDS)
    said["reasoning"] = next(filter(None, apart), said["reasoning"])
    return said


def _texts(part: Any) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, list):
        for inner in part:
            yield from _texts(inner)
    elif isinstance(part, dict):
        yield from _texts(next((part[key] for key in _PART_KEYS if part.get(key)), None))


def _counts_reasoning(content: dict[str, Any]) -> bool:
    match content.get("usage"):
        case {"completion_tokens_details": {"reasoning_tokens": int(count)}}:
            return count > 0
    return False
