"""What a server's error says is wrong with a request. Each server has its own words for it."""

import re
from collections.abc import Iterable, Iterator

import httpx2

from cruxtune.inference.generator import Completion
from cruxtune.inference.openai_api.context import Overflow

_BAD_REQUEST = (400, 413, 422)
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|model[ _]len|maximum allowed length"
    r"|(prompt|input) is too long|`inputs` (tokens|must have less)|input token count"
)
_CONTEXT_TOKENS = re.compile(r"(?:context (?:length|window)(?: is| of)? \(?|must be <= )(\d{1,9})")
_PROMPT_TOKENS = re.compile(
    r"\b(\d{1,9}) (?:in the messages|in your prompt|input tokens|tokens from the input|`inputs`)"
)
_FILTERED = re.compile(
    r"content[ _](filter|policy|management policy)|(input|prompt) was flagged|data_inspection"
)
_UNKNOWN = re.compile(r"unsupported|not (supported|permitted|allowed)|unrecogni[sz]ed|unknown")
_TOO_LARGE = re.compile(r"too (large|high)|at most|less than|greater than|exceed|range")


def is_transient(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def outcome_of(response: httpx2.Response) -> Completion | Overflow | None:
    """What became of the prompt, if the error is about the prompt and so would come again."""
    message = _message(response, (*_BAD_REQUEST, 403))
    if _FILTERED.search(message):
        return Completion("", "filtered")
    if "output limit was reached" in message:  # OpenAI, when reasoning takes every token.
        return Completion("", "length", reasoning="")
    if _OVERFLOW.search(message):
        context, prompt = _CONTEXT_TOKENS.search(message), _PROMPT_TOKENS.search(message)
        return Overflow(int(context[1]) - int(prompt[1]) if context and prompt else None)
    return None


def wants_max_completion_tokens(response: httpx2.Response) -> bool:
    """Not if the cap is only too large, since the server might ignore the other name silently."""
    message = _message(response)
    unknown = "max_tokens" in message and _UNKNOWN.search(message)
    return bool("max_completion_tokens" in message or unknown) and not _TOO_LARGE.search(message)


def refused_fields(response: httpx2.Response, sent: Iterable[str]) -> list[str]:
    """The settings that the error mentions, in a spelling such as `top_p`, `top-p` or `topP`."""
    message = _message(response)

    def mentioned(name: str) -> bool:
        spellings = "[_ -]?".join(map(re.escape, name.lower().split("_")))
        return bool(re.search(rf"\b{spellings}\b", message))

    return [
        name for name in sent if name not in ("model", "prompt", "messages") and mentioned(name)
    ]


def _message(response: httpx2.Response, statuses: tuple[int, ...] = _BAD_REQUEST) -> str:
    """The error's words in lower case, or "" if its status is another."""
    status = response.status_code
    try:
        content = response.json()
        if response.is_success:
            # A gateway that has already sent 200 gives the real status in the error.
            content = content["error"]
            code = str(content.get("code"))
            status = 400 if code.startswith("context_") else int(code)
        text = " ".join(_strings(content))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        text = response.text
    return text.lower() if status in statuses else ""


def _strings(content: object) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for inner in content:
            yield from _strings(inner)
    elif isinstance(content, dict):
        # Under `input`, FastAPI repeats the request, whose prompt may hold any words.
        yield from _strings([content[key] for key in content if key != "input"])
