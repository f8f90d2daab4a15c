"""Where the training functions come from."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationError, WrapValidator, model_validator

from cruxtune.core.config.filters import FilterConfig
from cruxtune.core.config.recipe import RecipeConfig
from cruxtune.core.config.section import OPERATIONAL, Section

Grammar = Literal["basic", "wide"]
Difficulty = Literal["drill", "easy", "medium", "hard"]
DIFFICULTIES: tuple[Difficulty, ...] = get_args(Difficulty)
"""From the easiest up."""
Shares = Annotated[dict[Difficulty, Annotated[float, Field(gt=0, le=1e9)]], Field(min_length=1)]


def _one_or_a_mix(given: object, validate: Callable[[object], Any]) -> Any:
    try:
        value = validate(given)
    except ValidationError:
        raise ValueError(
            "It should be drill, easy, medium or hard, or give some of these a share above 0"
        ) from None
    # The order in which shares are written changes no sample.
    return value if isinstance(value, str) else {n: value[n] for n in DIFFICULTIES if n in value}


class DataConfig(Section):
    """Where the training samples come from. See docs/data.md and docs/synthesis.md."""

    source: Literal["synthesis", "recipe", "import"] = "synthesis"
    """`synthesis` generates functions from a grammar, and needs no model.

    `recipe` prompts a model to write them, as the CRUXEval paper does. `import` reads your own
    functions from `data.file`.
    """
    functions: Annotated[int, Field(ge=1, le=20_000_000)] = 140_000
    """How many distinct functions to synthesise. It has no effect on an import.

    With `recipe` it is the number of prompts, so fewer functions are left after the filters.
    """
    inputs: Annotated[int, Field(ge=1, le=20)] = 5
    """How many inputs each generated function gets. Each input makes one sample."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Seeds the generated functions and their inputs, which do not depend on `workers`."""
    grammar: Grammar = "basic"
    """What synthesised functions are made of.

    `basic` writes tidy functions on text, lists and dicts. `wide` adds most of the rest of everyday
    Python, steps that do nothing, and unfamiliar names and inputs.
    """
    difficulty: Annotated[Difficulty | Shares, WrapValidator(_one_or_a_mix)] = "medium"
    """How many statements and loops a synthesised function has, and how long its inputs are.

    A `drill` has one operation. A mapping such as `{drill: 0.3, easy: 0.7}` mixes difficulties in
    those shares, and gives each sample a `difficulty` field.
    """
    file: str | None = None
    """What `data.source=import` reads: a data file, a folder or a data set on the hub."""
    columns: dict[str, str] = Field(default={})
    """Says which column of `data.file` holds a field, as in `{code: body}`.

    It is needed only for column names that are not recognised. The fields are `id`, `code`,
    `input`, `output` and `function_name`.
    """
    correct_outputs: Annotated[bool, OPERATIONAL] = False
    """Import `data.file` even if most of its stated outputs are not what the code gives.

    Without this, such a file is refused, because it has probably been misread.
    """
    coverage: Annotated[str | None, OPERATIONAL] = None
    """A file of functions, with or without inputs, that the data card checks the data against.

    The card then says how many of them use only operations that the data has, and what is missing.
    """
    filters: FilterConfig = FilterConfig()
    recipe: RecipeConfig = RecipeConfig()

    @property
    def difficulty_shares(self) -> dict[Difficulty, float]:
        return self.difficulty if isinstance(self.difficulty, dict) else {self.difficulty: 1}

    @model_validator(mode="after")
    def _file_goes_with_import(self) -> Self:
        if self.source == "import" and not self.file:
            raise ValueError("data.source=import needs data.file, the functions to import")
        if self.source != "import" and self.file:
            raise ValueError("data.file is read only with data.source=import; set that too")
        return self
