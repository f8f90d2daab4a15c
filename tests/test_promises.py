"""What users' programs and stored runs rely on, and that the docs describe it."""

import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

import cruxtune
from cruxtune.core.config.load import dump_config
from cruxtune.core.config.tree import Config

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def dotted(tree, prefix=""):
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


DEFAULTS = dict(dotted(yaml.safe_load(dump_config(Config()))))


def test_no_default_has_changed():
    pinned = yaml.safe_load((CHECKOUT / "tests/core/defaults.yaml").read_text())
    assert dict(dotted(pinned)) == DEFAULTS


def test_every_config_key_is_in_the_docs():
    text = "".join(page.read_text() for page in PAGES)
    # A site's profile holds the cluster's keys without their section.
    keys = [key.removeprefix("cluster.") for key in DEFAULTS]
    assert [key for key in keys if f"`{key}`" not in text] == []


@pytest.mark.parametrize("name", cruxtune.__all__)
def test_a_public_name_is_importable_and_documented(name):
    assert getattr(cruxtune, name).__name__ == name
    assert f"`{name}`" in (CHECKOUT / "docs/api.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)(?:#[\w-]*)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def prose(page):
    """The page without its code blocks, where a comment would look like a heading."""
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    """GitHub's: the heading in lower case without punctuation, numbered from its second use."""
    headings = re.findall(r"(?m)^#+ +(.+)", prose(page))
    names = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{name}-{n}" if n else name for name, uses in names.items() for n in range(uses)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_headings_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+\.md)?#([^)]*)\)", prose(page))
    dangling = [
        f"{target}#{anchor}"
        for target, anchor in links
        if anchor not in anchors(page.parent / target if target else page)
    ]
    assert dangling == []


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"](docs/{page.name})" not in readme.read_text()] == []
