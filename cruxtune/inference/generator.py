"""What is asked of a model and what comes back, whether it runs here or behind an endpoint."""

import hashlib
import json
from collections.abc import Generator as Stream
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from cruxtune.core.errors import InputError

MAX_SAMPLES = 10_000
MAX_NEW_TOKENS = 1_000_000


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    key: str = ""
    """Seeds this prompt's samples, so that they do not depend on what else is being asked."""
    chat: bool = False
    """Send `text` as a user's message in the model's chat template, not as text to continue."""
    thinking: bool | None = None
    """Whether a chat model may think before it replies. None leaves that to its template."""


@dataclass(frozen=True, slots=True)
class Sampling:
    """How tokens are chosen. There is no top-k and no penalty, whatever the model's defaults."""

    samples: int = 1
    temperature: float = 0.0
    """0 takes the likeliest token."""
    top_p: float = 0.95
    max_new_tokens: int = 128
    stop: tuple[str, ...] = ()
    """A completion ends before the first of these, or at the model's end-of-text token."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, valid, bounds in (
            ("samples", 1 <= self.samples <= MAX_SAMPLES, f"from 1 to {MAX_SAMPLES:,}"),
            ("temperature", 0 <= self.temperature <= 100, "from 0 to 100"),
            ("top_p", 0 < self.top_p <= 1, "above 0 and at most 1"),
            ("max_new_tokens", 1 <= self.max_new_tokens <= MAX_NEW_TOKENS, "from 1 to a million"),
            ("stop", all(self.stop), "strings that are not empty"),
        ):
            if not valid:
                raise InputError(f"{name} is {getattr(self, name)}; it must be {bounds}.")

    def seed_of(self, prompt: Prompt, sample: int) -> int:
        """A 64-bit seed of one sample's own."""
        identity = json.dumps([self.seed, prompt.key, sample]).encode()
        return int.from_bytes(hashlib.blake2b(identity, digest_size=8).digest())

    def cut(self, text: str) -> str:
        """`text` up to the first stop string."""
        return text[: min((text.find(s) for s in self.stop if s in text), default=len(text))]


Ending = Literal["stop", "length", "prompt_too_long", "refused", "filtered", "empty"]

UNANSWERED: Mapping[Ending, str] = {
    "prompt_too_long": "the prompt does not fit in the model's context",
    "refused": "the model refused to answer",
    "filtered": "the server's content filter blocked the text",
    "empty": "the server sent no text",
}
"""The endings that leave no answer, whatever the text, each with its cause."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    ending: Ending = "stop"
    """`length` if the token cap or the context cut it off. A prompt is never cut: one that
    leaves no room in the context gets an empty text and `prompt_too_long`."""
    tokens: tuple[int, ...] = field(default=(), compare=False, repr=False)
    """All that were drawn, with the one that ended the text. An endpoint gives none."""
    reasoning: str | None = None
    """What a server sent apart from the text. Empty if the model reasoned and the server hid it."""


Completions = Stream[tuple[int, list[Completion]], None, None]


class Generator(Protocol):
    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> Completions:
        """Yield each prompt's index with all its samples, as they are finished, in any order."""
