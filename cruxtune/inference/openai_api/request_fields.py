"""The fields that a user drops from every request to an endpoint, or adds to it."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cruxtune.core.errors import InputError, one_value_each, suggest

DROPPABLE = ("max_tokens", "temperature", "top_p", "seed", "stop")

_OWN_OPTIONS = {
    "max_tokens": "--max-new-tokens",
    "max_completion_tokens": "--max-new-tokens",
    "temperature": "--temperature",
    "top_p": "--top-p",
    "seed": "--seed",
}
_FIXED = ("model", "prompt", "messages", "n", "stream", "echo")
_PYTHON_CONSTANTS = {"True": True, "False": False, "None": None}


@dataclass(frozen=True)
class RequestFields:
    dropped: Collection[str] = ()
    added: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.dropped:
            if name not in DROPPABLE:
                raise InputError(f"Cannot drop the field '{name}'. {suggest(name, DROPPABLE)}")
        for name, value in self.added.items():
            if obstacle := self._obstacle(name, value):
                raise InputError(f"Cannot add the field '{name}'. {obstacle}")

    def _obstacle(self, name: str, value: object) -> str | None:
        if name in _OWN_OPTIONS:
            return f"It has its own setting: use {_OWN_OPTIONS[name]}, or that key of a config."
        if name in _FIXED:
            return "It would change what is asked or how the reply comes. Leave it out."
        if name in self.dropped:
            return "It is also dropped. Keep one of the two."
        try:
            json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            return f"Its value, {value!r}, is not JSON. Give a number, text, list or object."
        return None

    def apply(self, body: Mapping[str, Any]) -> dict[str, Any]:
        return {name: body[name] for name in body if name not in self.dropped} | dict(self.added)

    def advice(self, name: str, value: object) -> str:
        """What to do about a field that the server refuses."""
        refused = f"It refuses {name}={json.dumps(value)}."
        if name in self.added:
            return f"{refused} Change that added field, or leave it out."
        if name == "chat_template_kwargs":
            return f"{refused} Leave out --thinking and --no-thinking, or teacher.thinking."
        if _OWN_OPTIONS.get(name) == "--max-new-tokens":
            return f"{refused} Change --max-new-tokens (in a config, max_new_tokens)."
        return (
            f"{refused} To leave it to the server, give --drop-field {name} "
            "(in a config, data.recipe.drop_fields or teacher.drop_fields)."
        )

    @property
    def settings(self) -> dict[str, Any]:
        """As they are recorded with the results. Empty if requests are as usual."""
        dropped = sorted(set(self.dropped))
        found = {"drop_fields": dropped, "add_fields": json.loads(json.dumps(dict(self.added)))}
        return {key: value for key, value in found.items() if value}


AS_USUAL = RequestFields()


def split_fields(pairs: Iterable[str]) -> dict[str, str]:
    """Read `NAME=VALUE` arguments, leaving the values as text."""
    fields = []
    for pair in pairs:
        name, _, text = (part.strip() for part in pair.partition("="))
        if not name or not text:
            raise InputError(f"--add-field {pair} is not NAME=VALUE, such as --add-field top_k=0.")
        fields.append((name, text))
    return one_value_each(fields, "--add-field")


def typed(value: Any) -> Any:
    """A command line and a config hold only text. Each piece that is JSON is read as JSON."""
    if isinstance(value, Mapping):
        return {name: typed(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [typed(inner) for inner in value]
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        if value.startswith(("{", "[")):
            raise InputError(
                f"The added field's value {value[:80]} is not JSON. Put its names and text in "
                "double quotes, and the whole in single quotes."
            ) from None
        # As text, "False" would turn a setting on.
        return _PYTHON_CONSTANTS.get(value, value)
