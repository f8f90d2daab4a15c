"""The ways in which one JSON object holds a table of rows."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

_CONVERSATIONS = {"messages", "conversations", "conversation"}


class Table(NamedTuple):
    rows: list[Any]
    rebuild: Callable[[Mapping[int, Any]], object]
    """Gives the document with only some of the rows, which come by their places."""


def find_table(document: dict[str, Any]) -> Table | None:
    """None if the document is itself a row."""
    values = list(document.values())
    has_code = any(isinstance(value, str) and "def " in value for value in values)
    if has_code or any(_is_conversation(document.get(name)) for name in _CONVERSATIONS):
        return None
    lists = [k for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and not _has_code_only_beside(lists[0], document):  # {"data": [row, ...]}
        return Table(document[lists[0]], lambda kept: document | {lists[0]: list(kept.values())})
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return Table(
            [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)],
            lambda kept: {name: [row[name] for row in kept.values()] for name in document},
        )
    if not all(isinstance(value, dict) for value in values):
        return None
    if all(key.isdecimal() for value in values for key in value):  # {column: {"0": cell}}: pandas
        index = list(values[0])
        return Table(
            [{name: column.get(key) for name, column in document.items()} for key in index],
            lambda kept: {
                name: {index[i]: row[name] for i, row in kept.items()} for name in document
            },
        )
    ids = list(document)
    return Table(
        [{"id": key, **row} for key, row in document.items()],
        lambda kept: {
            ids[i]: {name: cell for name, cell in row.items() if name != "id" or name in values[i]}
            for i, row in kept.items()
        },
    )


def _has_code_only_beside(name: str, document: dict[str, Any]) -> bool:
    """Then the list of objects is one column among others, or the tests of a single task."""
    return "def " in repr(document | {name: None}) and "def " not in repr(document[name])


def _is_conversation(value: object) -> bool:
    """Whether it lists turns, as opposed to whole conversations."""
    turn = value[0] if isinstance(value, list) and value else None
    return isinstance(turn, dict) and ("role" in turn or "from" in turn)
