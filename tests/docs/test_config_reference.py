"""docs/configuration.md is written from the config's docstrings, and keeps up with them."""

from typing import Annotated, Literal

import pytest
from pydantic import Field

from cruxtune.core.config.section import OPERATIONAL, Section
from docs.make_config_reference import PAGE, current_page, describe_section


class Oven(Section):
    """Where it is baked."""

    fan: bool = False
    """Blow air."""


class Bake(Section):
    """How to bake. See docs/runs.md."""

    minutes: Annotated[int, Field(ge=1, le=1200)] = 40
    """How long.

    Longer is darker.
    """
    trays: tuple[Literal["top", "low"], ...] = ("top",)
    """Which to use."""
    timer: Annotated[str | None, OPERATIONAL] = None
    """What rings."""
    oven: Annotated[Oven, OPERATIONAL] = Oven()


class Unexplained(Section):
    """The first key lacks a docstring, and must not be given the second's."""

    salt: int = 1
    sugar: int = 2
    """Spoons."""


def test_every_key_has_a_docstring_and_the_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == current_page(), "Run `make docs`."


def test_a_key_is_listed_with_its_type_default_freedom_on_a_resume_and_meaning():
    assert "\n".join(describe_section(Bake(), "bake")).splitlines() == [
        "## bake",
        "How to bake. See [runs.md](runs.md).",
        "- **`bake.minutes`** (integer ≥ 1 and ≤ 1,200; default `40`)\\",
        "  How long. Longer is darker.",
        "- **`bake.trays`** (list of `top` or `low`; default `[top]`)\\",
        "  Which to use.",
        "- **`bake.timer`** (text, or `null`; default `null`; may change on a resume)\\",
        "  What rings.",
        "### bake.oven",
        "Where it is baked.",
        "- **`bake.oven.fan`** (`true` or `false`; default `false`; may change on a resume)\\",
        "  Blow air.",
    ]


def test_a_key_without_a_docstring_is_refused_by_name():
    with pytest.raises(SystemExit, match=r"dough\.salt has no docstring"):
        list(describe_section(Unexplained(), "dough"))
