"""The keys of a model that writes data for a run, here or behind an endpoint."""

from typing import Annotated

from pydantic import Field, JsonValue, PositiveInt

from cruxtune.core.config.section import OPERATIONAL, Section


class ServedConfig(Section):
    model: str | None
    endpoint: Annotated[str | None, OPERATIONAL] = None
    """The base URL of an OpenAI-compatible server. `null` loads the model on this machine."""
    concurrency: Annotated[PositiveInt, OPERATIONAL] = 32
    """How many requests are sent to the endpoint at once."""
    drop_fields: tuple[str, ...] = ()
    """Fields to leave out of every request to the endpoint, such as `[seed, top_p]`."""
    add_fields: dict[str, JsonValue] = Field(default={})
    """Fields to send in every request to the endpoint, such as `{top_k: 0}`."""
