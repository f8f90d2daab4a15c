"""What an example format implements, so that training and evaluation cannot drift apart."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import Example, PredictionTask, Sample
from cruxtune.formats.extraction import CLOSING_TAG, extract, unfinished_assertion
from cruxtune.formats.question import Question, Reply
from cruxtune.inference.chat.turns import encode_chat_examples
from cruxtune.inference.tokens import encode_examples
from cruxtune.sandbox.pool import Sandbox

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


@dataclass(frozen=True, slots=True)
class Rendered:
    """One sample's examples."""

    examples: Mapping[PredictionTask, Example]
    """Empty if the format drops the sample."""
    status: str = "whole"
    """Or `shortened`, or one of the format's `drop_reasons`."""
    dropped: Sequence[str] = ()
    """The reason for each example that is left out, if the format `drops_examples`."""


class DropReason(NamedTuple):
    of_one: str
    """Ends "The sample is not trained on: ..."."""
    of_many: str
    """Ends "Dropped 3 of 100 samples for ..."."""


@dataclass(frozen=True)
class Lengths:
    """An example's mean tokens over synthesised functions, with SmolLM2's tokenizer."""

    prompt: int
    answer: int
    shared: int
    """All of it, when its function is written once for all the function's examples."""


@dataclass(frozen=True, kw_only=True)
class PromptStyle(ABC):
    """A way to ask for a sample's input or output. By default the reply holds an assertion."""

    chat: bool = False
    """Ask in a user's message, and not in text to continue."""

    @abstractmethod
    def prompt(self, sample: Sample, task: PredictionTask) -> str: ...

    @property
    def max_new_tokens(self) -> int:
        """The default of `evaluate`. A chat reply repeats the call, so it is longer."""
        return 256 if self.chat else 128

    @property
    def reasoning_tokens(self) -> int:
        """What a reply may take in a run beyond `eval.max_new_tokens`, the room for its answer."""
        return 0

    def prefill(self, prompt: str, sample: Sample, task: PredictionTask) -> str:
        """The start of the reply, if `prompt` ends with it."""
        line = unfinished_assertion(sample, task)
        return line if not self.chat and prompt.endswith(line) else ""

    def recognises(self, prompt: str, sample: Sample, task: PredictionTask) -> bool:
        """Whether `prompt`, which may have more before it, asks in this style."""
        return prompt.endswith(self.prompt(sample, task))

    def stop(self, *, continued: bool) -> str:
        """What ends a reply. It is `continued` if it has a prefill."""
        return "\n" if continued else CLOSING_TAG

    def extract(
        self, reply: str, sample: Sample, task: PredictionTask, *, continued: bool
    ) -> str | None:
        """The value or the whole call that `reply` gives as its answer."""
        return extract(reply, sample, task, continued=continued)

    def ask(self, sample: Sample, task: PredictionTask, prompt: str | None = None) -> Question:
        """`prompt` stands in for this style's own, where the model has been asked already."""
        prompt = self.prompt(sample, task) if prompt is None else prompt
        prefill = self.prefill(prompt, sample, task)
        return Question(
            prompt,
            partial(self.extract, sample=sample, task=task, continued=bool(prefill)),
            chat=self.chat,
            # A chat model ends its own turn, and may mention the closing tag before it answers.
            stop=() if self.chat else (self.stop(continued=bool(prefill)),),
            prefill=prefill,
        )

    def measure(
        self,
        replies: Mapping[Sample, Sequence[Reply]],
        task: PredictionTask,
        *,
        may_run: Callable[[str, Sample], bool],
        sandbox: Sandbox,
        folder: Path,
    ) -> dict[str, Estimate]:
        """Metrics of the reasoning in `replies`, in percent. Details may be kept in `folder`.

        `may_run` says whether the strict rules would run a call that a reply proposes.
        """
        return {}


@dataclass(frozen=True, kw_only=True)
class ExampleFormat(PromptStyle):
    """A prompt style that a model can also be trained in. `core/registry.py` lists them."""

    title: ClassVar[str]
    """Ends "The model trains on ..."."""
    counts_tokens: ClassVar[bool] = False
    """Whether `render` needs the tokenizer."""
    drops_examples: ClassVar[bool] = False
    """Whether it drops and counts single examples, and not whole samples."""

    train: TrainConfig = field(default_factory=TrainConfig)
    """Holds the format's own settings."""

    @abstractmethod
    def render(
        self,
        samples: Sequence[Sample],
        tasks: Sequence[PredictionTask],
        tokenizer: "PreTrainedTokenizerBase | None",
        sandbox: Sandbox,
    ) -> list[Rendered]:
        """Each sample's examples, whose prompts are those of `prompt` and then what is `given`.

        In a chat, an example's answer is the assistant's whole turn.
        """

    @property
    @abstractmethod
    def lengths(self) -> Lengths:
        """For `plan`, which works before any example is made."""

    @property
    def drop_reasons(self) -> Mapping[str, DropReason]:
        return {}

    def encode(
        self, tokenizer: "PreTrainedTokenizerBase", examples: Sequence[Example]
    ) -> list[tuple[list[int], list[int]]]:
        """Each prompt's tokens as evaluation sends them, and those that the loss falls on."""
        if self.chat:
            return encode_chat_examples(tokenizer, examples, thinking=self.train.thinking)
        return encode_examples(tokenizer, examples)

    def summary(self, statuses: Mapping[str, int]) -> dict[str, object]:
        """What to add to the train stage's `summary.json`, given the samples of each status."""
        return {}
