"""The keys of a model that writes data for a run, here or behind an endpoint."""

import re
from typing import Annotated, Self

from pydantic import Field, JsonValue, PositiveInt, model_validator

from cruxtune.core.config.section import OPERATIONAL, Section

_PASSWORD_OR_QUERY = re.compile(r"[^/]*(//)?[^/]*@|[^?]*\?.")
_SECRET_FIELD = re.compile(r"(?i)api.?key|authorization|access.?token|password|secret")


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
