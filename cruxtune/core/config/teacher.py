"""The model whose step-by-step answers are trained on."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from cruxtune.core.config.endpoint import ServedConfig
from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.section import OPERATIONAL

QUESTIONS_AT_ONCE = 4096
"""How many a local teacher is given in one call."""

_PASSWORD_OR_QUERY = re.compile(r"[^/]*(//)?[^/]*@|[^?]*\?.")
_SECRET_FIELD = re.compile(r"(?i)api.?key|authorization|access.?token|password|secret")


class TeacherConfig(ServedConfig):
    """The model that writes the reasoning for `train.prompt=reasoning`. See docs/teacher.md."""

    model: Annotated[str, Field(min_length=1)] | None = None
    """A hub id, a folder, or the name that the server at `teacher.endpoint` knows it by."""
    revision: Annotated[str | None, OPERATIONAL] = None
    """A branch, tag or commit of a teacher on the hub. `null` takes `main`."""
    chat: bool = True
    """Ask in a user's message. `false` gives a base model text to continue."""
    thinking: bool | None = None
    """Whether the teacher's chat template lets it think. `null` leaves that to the template."""
    prefer: Literal["reply", "thought"] = "reply"
    """Which to train on if the teacher reasons both in its reply and in a thought before it.

    Where it reasons in only one of them, that one is taken.
    """
    items: PositiveInt | None = 10_000
    """How many samples of the train split to ask about, as a seeded subset. `null` takes all.

    Each is one question for each of `train.formats`. Only these samples are fine-tuned on.
    """
    attempts: Annotated[int, Field(ge=1, le=100)] = 2
    """The most replies to one question. It is asked again only while none is right."""
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.7
    """The teacher's sampling temperature."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.95
    """The top-p of its nucleus sampling."""
    max_new_tokens: Annotated[int, Field(ge=1, le=1_000_000)] = 2048
    """The most tokens in a reply, with any thought. One that is cut off is rejected and counted."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Seeds the choice of samples and the teacher's sampling."""
    reuse: Annotated[str | None, OPERATIONAL] = None
    """An earlier run with the same teacher, whose replies are taken in place of asking again."""

    @property
    def needs_local_model(self) -> bool:
        return bool(self.model) and not self.endpoint

    @property
    def loaded_as(self) -> ModelConfig:
        return ModelConfig(name=str(self.model), revision=self.revision)

    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        """Checked for the whole section, since an error about one key would show its value."""
        in_address = _PASSWORD_OR_QUERY.match(self.endpoint or "")
        if in_address or any(map(_SECRET_FIELD.search, self.add_fields)):
            place = "An endpoint with a password or query" if in_address else "A key in add_fields"
            raise ValueError(
                f"{place} would be stored with the run's config. Put the key in CRUXTUNE_API_KEY"
            )
        return self

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.thinking is not None and not self.chat:
            raise ValueError(
                "teacher.thinking is a switch of the chat template; set teacher.chat=true"
            )
        if self.attempts > 1 and not self.temperature:
            raise ValueError(
                "At teacher.temperature=0 every attempt gets the same reply. Set teacher.attempts=1"
            )
        return self
