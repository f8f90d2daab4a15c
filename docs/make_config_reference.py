"""Rewrite the list of keys in configuration.md from the config's docstrings: `make docs`."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from cruxtune.core.config.section import OPERATIONAL, Section
from cruxtune.core.config.tree import Config

PAGE = Path(__file__).with_name("configuration.md")
MARKER = "<!-- `make docs` writes the rest from the docstrings in cruxtune/core/config/. -->"

_TYPES = {
    "boolean": "`true` or `false`",
    "integer": "integer",
    "null": "`null`",
    "number": "number",
    "object": "mapping",
    "string": "text",
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def current_page() -> str:
    """The page as it should be: its introduction as it stands, and then every key."""
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return introduction + "\n\n".join([MARKER, *describe_section(Config())]) + "\n"


def describe_section(defaults: Section, path: str = "", operational: bool = False) -> Iterator[str]:
    """The Markdown blocks of a section, and then those of the sections inside it."""
    section = type(defaults)
    meanings = _key_docstrings(section)
    schemas = section.model_json_schema()["properties"]
    values = defaults.model_dump(mode="json")
    entries: list[str] = []
    inner: list[str] = []
    for name, field in section.model_fields.items():
        key = f"{path}.{name}" if path else name
        may_change = operational or OPERATIONAL in field.metadata
        if isinstance(default := getattr(defaults, name), Section):
            inner += describe_section(default, key, may_change)
        else:
            meaning = _prose(meanings.get(name), key)
            entries.append(_entry(key, schemas[name], values[name], may_change, meaning))
    yield f"{'#' * (2 + path.count('.'))} {path or 'Top-level keys'}"
    yield _wrap(_prose(section.__doc__, section.__name__))
    yield "\n".join(entries)
    yield from inner


def _entry(key: str, schema: dict[str, Any], default: object, may_change: bool, text: str) -> str:
    facts = [_type(schema), f"default `{_as_yaml(default)}`"]
    if may_change:
        facts.append("may change on a resume")
    if key.startswith("cluster."):
        facts.append(f"`{key.removeprefix('cluster.')}` in a profile")
    return f"- **`{key}`** ({'; '.join(facts)})\\\n{_wrap(text, indent='  ')}"


def _key_docstrings(section: type[Section]) -> dict[str, str]:
    """Python keeps no docstring of an attribute, and pydantic would read them at every import."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(section))).body
    (base,) = section.__bases__
    found = {} if base is Section else _key_docstrings(base)
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(docstring))):
                found[name] = docstring
    return found


def _type(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        *others, last = (f"`{choice}`" for choice in schema["enum"])
        return f"{', '.join(others)} or {last}"
    if schema["type"] == "array":
        return f"list of {_type(schema['items'])}"
    bounds = [f"{sign} {schema[bound]:,}" for bound, sign in _BOUNDS.items() if bound in schema]
    return f"{_TYPES[schema['type']]} {' and '.join(bounds)}".strip()


def _as_yaml(value: object) -> str:
    # In a list, since YAML ends a document that is one scalar with a line of dots.
    return yaml.safe_dump([value], default_flow_style=True).strip()[1:-1]


def _prose(docstring: str | None, owner: str) -> str:
    if not docstring:
        raise SystemExit(f"{owner} has no docstring. Write one where it is declared.")
    return re.sub(r"docs/(\w+\.md)", r"[\1](\1)", " ".join(docstring.split()))


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
