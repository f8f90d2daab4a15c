"""The model that writes functions in the paper's recipe."""

from typing import Annotated

from pydantic import Field, PositiveInt

from cruxtune.core.config.section import OPERATIONAL, Section


class RecipeConfig(Section):
    model: str = "codellama/CodeLlama-34b-hf"
    """A hub id, a folder, or the name of a model at `endpoint`."""
    endpoint: Annotated[str | None, OPERATIONAL] = None
    """The base URL of an OpenAI-compatible server. None loads the model here."""
    concurrency: Annotated[PositiveInt, OPERATIONAL] = 32
    """Requests in flight at `endpoint`."""
    temperature: Annotated[float, Field(gt=0, le=2)] = 1.0
    max_new_tokens: PositiveInt = 320
    """Room for one function and its inputs."""
