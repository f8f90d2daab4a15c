"""The dependency ranges admit no release in which an adapter's private names may have moved."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[2]
ADAPTED = sorted(path.stem for path in CHECKOUT.glob("cruxtune/adapters/[!_]*.py"))
NEWEST_CHECKED = {
    "accelerate": (1, 16),
    "deepspeed": (0, 20),
    "torch": (2, 14),
    "transformers": (5, 27),
    "trl": (1, 20),
}
"""The last minor release of each library that is known to have the names."""


def specifiers(lines):
    return {canonicalize_name(r.name): r.specifier for r in map(Requirement, lines)}


PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
RANGES = specifiers(PROJECT["dependencies"])
PINS = specifiers(
    line for line in (CHECKOUT / "constraints.txt").read_text().splitlines() if line[0] != "#"
)


@pytest.mark.parametrize("library", ADAPTED)
def test_an_adapted_library_is_bounded_on_both_sides_and_below_its_next_minor_release(library):
    bounds = {bound.operator: bound.version for bound in RANGES[library]}
    major, minor = NEWEST_CHECKED[library]
    assert ">=" in bounds
    assert bounds.get("<") == f"{major}.{minor + 1}"


@pytest.mark.parametrize("library", ADAPTED)
def test_an_adapter_has_tests(library):
    assert Path(__file__).with_name(f"test_{library}.py").is_file()


@pytest.mark.parametrize("library", RANGES)
def test_the_pinned_version_lies_in_the_range(library):
    (pin,) = PINS[library]
    assert pin.version in RANGES[library]
