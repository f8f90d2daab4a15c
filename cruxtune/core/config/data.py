"""Where the training functions come from."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationError, WrapValidator, field_serializer, model_validator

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


class SourceConfig(Section):
    """The keys of one source, which stand under `data` or under an entry of `data.mix`."""

    source: Literal["synthesis", "recipe", "import", "text"] = "synthesis"
    """`synthesis` generates functions from a grammar, and needs no model.

    `recipe` prompts a model to write them, as the CRUXEval paper does. `import` reads your own
    functions from `data.file`. `text` reads texts or chats from it, in an entry of `data.mix`.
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
    `input`, `output` and `function_name`; those of a `text` source are `id`, `text` and `messages`.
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

    @property
    def needs_local_model(self) -> bool:
        return self.source == "recipe" and not self.recipe.endpoint


class MixEntry(SourceConfig):
    weight: Annotated[float, Field(ge=0, le=1e9)] | None = None

    def essentials(self) -> dict[str, Any]:
        """`source` is always among them, so that an entry with no other key counts too."""
        return {"source": self.source, **super().essentials()}


_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_NOT_INHERITED = ("mix", "file", "columns", "coverage")


class DataConfig(SourceConfig):
    """Where the training samples come from. See docs/data.md and docs/synthesis.md."""

    mix: dict[str, MixEntry] = Field(default={})
    """Several sources in place of one, by name. See docs/mixtures.md.

    Each entry takes the keys of `data`, and a `weight`: its share of the training examples. A key
    that an entry leaves out has the value that it has under `data`.
    """

    @property
    def sources(self) -> list[SourceConfig]:
        return list(self.mix.values()) or [self]

    @property
    def weights(self) -> dict[str, float]:
        """Those of the mixture's sources, as they were given."""
        return {name: entry.weight or 0 for name, entry in self.mix.items()}

    @property
    def shares(self) -> dict[str, float]:
        total = sum(self.weights.values())
        return {name: weight / total for name, weight in self.weights.items()}

    @model_validator(mode="before")
    @classmethod
    def _entries_inherit(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(mix := given.get("mix") or {}, dict):
            return given
        _refuse_misspelt_names(mix)
        shared = {key: value for key, value in given.items() if key not in _NOT_INHERITED}
        # The order in which sources are written changes no result.
        entries = {name: _inherit(mix[name], shared) for name in sorted(mix, key=str)}
        return given | {"mix": entries}

    @field_serializer("mix")
    def _without_inherited_keys(self, mix: dict[str, MixEntry]) -> dict[str, Any]:
        """So that an override of `data.seed` reaches the entries of a run's config.yaml too."""
        shared = self.model_dump(mode="json", exclude=set(_NOT_INHERITED))
        shared = SourceConfig().model_dump(mode="json") | shared
        return {
            name: {"source": entry.source} | _own(entry.model_dump(mode="json"), shared)
            for name, entry in mix.items()
        }

    @model_validator(mode="after")
    def _mixture_is_whole(self) -> Self:
        for name, entry in self.mix.items():
            _check_entry(name, entry)
        if self.mix and (self.file or self.columns):
            key = "data.file" if self.file else "data.columns"
            raise ValueError(f"{key} is not read beside data.mix. Move it into an entry")
        if self.mix and not any(e.weight for e in self.mix.values() if e.source != "text"):
            raise ValueError("data.mix needs a source of functions with a weight above 0")
        return self

    @model_validator(mode="after")
    def _file_goes_with_import(self) -> Self:
        if self.mix:
            return self
        if self.source == "text":
            raise ValueError(
                "Text is trained on beside functions. Put source=text in an entry of data.mix"
            )
        if self.source == "import" and not self.file:
            raise ValueError("data.source=import needs data.file, the functions to import")
        if self.source != "import" and self.file:
            raise ValueError("data.file is read only with data.source=import; set that too")
        return self


def is_weight(key: str) -> bool:
    """Whether a dotted key is the weight of a mixture's source."""
    return bool(re.fullmatch(r"(data\.)?mix\.[^.]+\.weight", key))


def _refuse_misspelt_names(mix: Mapping[Any, object]) -> None:
    """A weight under a misspelt name would add a source of functions, and leave the meant one."""
    bare = [name for name, own in mix.items() if isinstance(own, dict) and set(own) == {"weight"}]
    described = [str(name) for name in mix if name not in bare]
    for name in bare:
        if meant := get_close_matches(str(name), described, n=1):
            raise ValueError(
                f"data.mix.{name} has only a weight. Did you mean data.mix.{meant[0]}? "
                f"If it is another source, set data.mix.{name}.source too"
            )


def _inherit(entry: object, shared: Mapping[str, Any]) -> object:
    if not isinstance(entry, dict):
        return entry
    merged = {**shared, **entry}
    for key in ("filters", "recipe"):
        if isinstance(shared.get(key), dict) and isinstance(entry.get(key), dict):
            merged[key] = shared[key] | entry[key]
    return merged


def _own(entry: Mapping[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    """What `_inherit` needs to give `entry` again."""
    own = {key: value for key, value in entry.items() if value != shared.get(key)}
    return own | {key: _own(own[key], shared[key]) for key in ("filters", "recipe") if key in own}


def _check_entry(name: str, entry: MixEntry) -> None:
    key = f"data.mix.{name}"
    if not _NAME.fullmatch(name):
        raise ValueError(f"{key}: name a source with up to 64 letters, digits, `_` and `-`")
    if entry.weight is None:
        raise ValueError(f"{key} needs a weight, its share of the examples")
    if entry.source in ("import", "text") and not entry.file:
        raise ValueError(f"{key}.source={entry.source} needs {key}.file, the rows to read")
    if entry.source not in ("import", "text") and entry.file:
        raise ValueError(f"{key}.file is read only with {key}.source=import or text; set that too")
    if entry.coverage:
        raise ValueError(f"{key}.coverage is checked for all sources at once. Set data.coverage")
