"""The model that writes functions in the paper's recipe."""

from typing import Annotated

from pydantic import Field, PositiveInt

from cruxtune.core.config.endpoint import ServedConfig


class RecipeConfig(ServedConfig):
    """The model that writes the functions when `data.source` is `recipe`."""

    model: str = "codellama/CodeLlama-34b-hf"
    """A hub id, a folder, or the name that the server at `data.recipe.endpoint` knows it by."""
    temperature: Annotated[float, Field(gt=0, le=2)] = 1.0
    """The sampling temperature at which the functions are written."""
    max_new_tokens: PositiveInt = 320
    """The most tokens that the model may write for one function and its calls."""
