"""One item as it is put to a model, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass

from cruxtune.formats.replies.thoughts import thought_opened_by, without_thoughts
from cruxtune.inference.generator import UNANSWERED, Ending, Sampling


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """The question's prefill, and then what the model wrote."""
    answer: str
    """The part of `text` that is scored, or "" if there is none."""
    ending: Ending
    reasoning: str | None = None
    """What a server sent apart from the text. It is kept, and never scored."""

    @property
    def cut_off(self) -> bool:
        """By the token cap or the end of the context."""
        return self.ending in ("length", "prompt_too_long")


@dataclass(frozen=True)
class Question:
    prompt: str
    extract: Callable[[str], str | None] = str.strip
    """Finds the answer in the text of a reply."""
    chat: bool = False
    """The prompt is a user's message, and not text to continue."""
    stop: tuple[str, ...] = ()
    prefill: str = ""
    """The start of the reply, where the prompt ends with it, as in `assert f(1) ==`."""

    def reply(
        self, completion: str, ending: Ending = "stop", reasoning: str | None = None
    ) -> Reply:
        said = self._without_thoughts(completion, cut_off=ending == "length")
        answer = None if ending in UNANSWERED else self.extract(self.prefill + said)
        return Reply(self.prefill + completion, answer or "", ending, reasoning)

    def answer(self, completion: str) -> str:
        """The answer in a completion that may run on past its stop string."""
        said = self._without_thoughts(completion, cut_off=False)  # A draft may hold that string.
        return self.extract(self.prefill + Sampling(stop=self.stop).cut(said)) or ""

    def _without_thoughts(self, completion: str, *, cut_off: bool) -> str:
        if self.prefill and not self.chat:
            return completion  # It goes on from the middle of a line of code.
        said = without_thoughts(thought_opened_by(self.prompt, cut_off=cut_off) + completion)
        return said.lstrip() if self.prefill else said
