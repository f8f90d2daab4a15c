"""Write a value on one line, the same in every run, without running the program's own methods."""

import re
from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

LONGEST = 200
"""Characters of a value in a trace. A longer one keeps its two ends."""
DEEPEST = 12
INDEXED = "#"
"""Opens a value that is written with the position of each item."""

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
SEQUENCES = frozenset({str, list, tuple})
VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_CONTAINERS: tuple[Any, ...] = (list, dict, tuple, set, frozenset, deque, *VIEWS)
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def show(value: Any, inside: tuple[int, ...] = ()) -> str:
    """A literal's `repr`, with sets in order. `inside` are the ids of the enclosing values."""
    kind = type(value)
    if kind in SCALARS:
        # Python refuses to write an integer of thousands of decimal digits.
        return hex(value) if kind is int and value.bit_length() > 10_000 else repr(value)
    if id(value) in inside or len(inside) > DEEPEST:
        return "..."
    if (kind is list or kind is tuple) and (text := _flat(value)):
        return text
    inside = (*inside, id(value))
    for base in _CONTAINERS:
        if issubclass(kind, base):
            text = _contents(value, base, inside)
            if kind is base and base in (list, dict, tuple, set):
                return text or "set()"
            return f"{kind.__name__}({text})"
    return _other(value, kind, inside)


def abridge(text: str) -> str:
    return text if len(text) <= LONGEST else f"{text[:40]} ... {text[-20:]}"


def indexed(value: Any, text: str) -> str:
    """`value` with its positions, or else empty. `text` is what `show` made of it.

    The numbers in a string stand between its characters, as a slice counts: `#'0a1b2'`.
    """
    if type(value) not in SEQUENCES or len(text) > LONGEST:
        return ""
    if type(value) is str:
        return INDEXED + repr("".join([f"{i}{c}" for i, c in enumerate(value)]) + str(len(value)))
    inside = (id(value),)
    items = ", ".join([f"{i}:{show(item, inside)}" for i, item in enumerate(value)])
    return f"{INDEXED}{text[0]}{items}{text[-1]}"


def _flat(value: Sequence[object]) -> str:
    """The `repr` of a short sequence of scalars, which is several times as fast. Or else empty."""
    try:
        text = repr(value) if SCALARS.issuperset(map(type, value)) else ""
    except ValueError:
        return ""
    return text if len(text) < 3000 else ""  # A longer one may hold an integer to write in hex.


def _contents(value: Any, base: Any, inside: tuple[int, ...]) -> str:
    if base is dict:
        # An OrderedDict keeps its order apart from the dict's.
        pairs = (OrderedDict if isinstance(value, OrderedDict) else base).items(value)
        return "{" + ", ".join([f"{show(k, inside)}: {show(v, inside)}" for k, v in pairs]) + "}"
    items = [show(item, inside) for item in base.__iter__(value)]
    if base is tuple:
        return f"({', '.join(items)}{',' * (len(items) == 1)})"
    if base in (set, frozenset):
        return "{" + ", ".join(sorted(items, key=lambda t: (len(t), t))) + "}" if items else ""
    return f"[{', '.join(items)}]"


def _other(value: Any, kind: type, inside: tuple[int, ...]) -> str:
    if issubclass(kind, type | ModuleType):
        return f"<{value.__name__}>"
    if kind.__module__ == "program" and not issubclass(kind, BaseException):
        fields = ", ".join(f"{name}={show(field, inside)}" for name, field in _fields(value))
        return f"{kind.__name__}({fields})"
    if issubclass(kind, BaseException) or callable(value) or hasattr(kind, "__next__"):
        return f"<{kind.__name__}>"  # The wording of errors changes with the version of Python.
    try:
        return " ".join(_ADDRESS.sub("", repr(value)).splitlines())
    except Exception:
        return f"<{kind.__name__}>"


def _fields(value: object) -> Iterator[tuple[str, object]]:
    state: Any = object.__getstate__(value)
    for part in state if isinstance(state, tuple) else (state,):  # Its dict, and its slots.
        yield from ((name, v) for name, v in (part or {}).items() if not name.endswith("__"))
