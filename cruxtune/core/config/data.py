"""Where the training functions come from."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from cruxtune.core.config.filters import FilterConfig
from cruxtune.core.config.recipe import RecipeConfig
from cruxtune.core.config.section import Section

Difficulty = Literal["easy", "medium", "hard"]


class DataConfig(Section):
    source: Literal["synthesis", "recipe", "import"] = "synthesis"
    """A grammar that needs no model, the paper's recipe of prompting one, or `file`."""
    functions: Annotated[int, Field(ge=1, le=20_000_000)] = 140_000
    """How many distinct functions to generate."""
    inputs: Annotated[int, Field(ge=1, le=20)] = 5
    """Inputs for each generated function."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Fixes the generated functions, whatever the number of workers."""
    difficulty: Difficulty = "medium"
    """How many steps and loops a synthesised function has, and how long its inputs are."""
    file: str | None = None
    """What to import: a file, a folder of `.py` files or a hub data set."""
    columns: dict[str, str] = Field(default={})
    """The columns of `file` that have unusual names, as in `code: program`."""
    filters: FilterConfig = FilterConfig()
    recipe: RecipeConfig = RecipeConfig()

    @model_validator(mode="after")
    def _file_goes_with_import(self) -> Self:
        if self.source == "import" and not self.file:
            raise ValueError("data.source=import needs data.file, the functions to import")
        if self.source != "import" and self.file:
            raise ValueError("data.file is read only with data.source=import; set that too")
        return self
