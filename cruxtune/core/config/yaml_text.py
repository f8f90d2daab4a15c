"""Parse YAML with its scalars left as text, so that each key's own type decides what they mean.

YAML's guesses are traps in a config: `1e-5` is a string, `010` is eight and `no` is False.
"""

import json
import re
from pathlib import Path

import yaml

from cruxtune.core.errors import InputError
from cruxtune.core.text import decode_file, not_utf8

MAX_BYTES = 1 << 18

_YAML_OPENERS = ("[", "{", '"', "'")
_UNREADABLE = "\ufdd0"
"""A noncharacter, for bytes in an unknown code page. They do no harm in a comment."""


class TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012


TextLoader.add_implicit_resolver(
    "tag:yaml.org,2002:null", re.compile("^(~|null|Null|NULL|)$"), None
)


def parse_yaml(path: Path) -> yaml.MappingNode:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 10} KiB. Is it really a config?")
    text = decode_file(raw, path, unreadable=_UNREADABLE)
    try:
        node = yaml.compose(text, TextLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = f"{path}, line {mark.line + 1}" if mark else path
        fix = "Indent with spaces." if "'\\t'" in str(error.problem) else "Correct the YAML there."
        raise InputError(f"{where}: {error.problem}. {fix}") from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} cannot be read as YAML. Is it really a config?") from None
    for token in yaml.scan(text) if _UNREADABLE in text else ():
        if isinstance(token, yaml.ScalarToken) and _UNREADABLE in token.value:
            raise not_utf8(path, token.start_mark.line + 1)
    if not isinstance(node, yaml.MappingNode):
        raise InputError(f"{path} holds no settings. Write them as `key: value` lines.")
    return node


def parse_override(override: str) -> tuple[str, yaml.Node]:
    """Split `key=value`. Only lists, mappings, quoted text and null are read as YAML."""
    key, equals, text = (part.strip() for part in override.partition("="))
    if not equals or not key:
        raise InputError(f"Override '{override}' is not key=value, such as train.max_steps=100.")
    if text not in ("~", "null") and not text.startswith(_YAML_OPENERS):
        return key, yaml.ScalarNode("tag:yaml.org,2002:str", text)
    try:
        node = yaml.compose(text, TextLoader)
    except (yaml.YAMLError, RecursionError):
        raise InputError(
            f"Override: the value of {key} is not valid YAML. Check its brackets and quotes."
        ) from None
    assert node is not None
    return key, node


def spell_override(key: str, value: object) -> str:
    """What `parse_override` reads back. Text needs quotes only where it could pass for YAML."""
    is_text = isinstance(value, str) and value == value.strip() and value not in ("", "~", "null")
    is_plain = is_text and not str(value).startswith(_YAML_OPENERS)
    return f"{key}={value if is_plain else json.dumps(value, ensure_ascii=False)}"
