"""The model that writes functions in the paper's recipe."""

from typing import Annotated

from pydantic import Field, JsonValue, PositiveInt

from cruxtune.core.config.section import OPERATIONAL, Section


class RecipeConfig(Section):
    """The model that writes the functions when `data.source` is `recipe`."""

    model: str = "codellama/CodeLlama-34b-hf"
    """A hub id, a folder, or the name that the server at `data.recipe.endpoint` knows it by."""
    endpoint: Annotated[str | None, OPERATIONAL] = None
    """The base URL of an OpenAI-compatible server. `null` loads the model on this machine."""
    concurrency: Annotated[PositiveInt, OPERATIONAL] = 32
    """How many requests are sent to the endpoint at once."""
    drop_fields: tuple[str, ...] = ()
    """Fields to leave out of every request to the endpoint, such as `[seed, top_p]`."""
    add_fields: dict[str, JsonValue] = Field(default={})
    """Fields to send in every request to the endpoint, such as `{top_k: 0}`."""
    temperature: Annotated[float, Field(gt=0, le=2)] = 1.0
    """The sampling temperature at which the functions are written."""
    max_new_tokens: PositiveInt = 320
    """The most tokens that the model may write for one function and its calls."""
