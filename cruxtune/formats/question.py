"""One item as it is put to a model, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass

from cruxtune.inference.generator import Ending, Sampling


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """The question's prefill, and then what the model wrote."""
    answer: str
    """The part of `text` that is scored, or "" if there is none."""
    ending: Ending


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

    def reply(self, completion: str, ending: Ending = "stop") -> Reply:
        text = self.prefill + completion
        return Reply(text, self.extract(text) or "", ending)

    def answer(self, completion: str) -> str:
        """The answer in a completion that may run on past its stop string."""
        return self.reply(Sampling(stop=self.stop).cut(completion)).answer
