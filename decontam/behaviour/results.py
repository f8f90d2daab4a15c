"""Reduce a result to a number, which is the same for results that a test would take as equal."""

from math import isfinite
from zlib import crc32

from cruxtune.decontam.behaviour.metering import FAILED

NO_RESULT = 0

_DIGITS = 9
"""Another order of operations changes a float's last digits."""
_COMMONEST = frozenset({"True", "False", "None", "0", "1", "-1", "''", "[]", "()", "{}"})
_SHORT = 5


def digest(result: object) -> int:
    if result is FAILED:
        return NO_RESULT
    try:
        text = repr(result)
        if type(result) is not str and ("." in text or "{" in text):
            text = _spelling(result)
        return crc32(text.encode()) or 1
    except Exception:
        return NO_RESULT


def rarity(result: object) -> int:
    """From 0 to 2, how unlikely an unrelated function is to return just this."""
    text = _spelling(result)
    return 0 if text in _COMMONEST else 1 if len(text) <= _SHORT else 2


def _spelling(value: object) -> str:
    """Like `repr`, but 2.0 is 2, a `Counter` is a dict, and dicts and sets have no order."""
    match value:
        case float() if isfinite(value):
            rounded = round(float(f"{value:.{_DIGITS}g}"), _DIGITS)
            return repr(int(value) if value.is_integer() else _whole(rounded))
        case list():
            return f"[{', '.join(map(_spelling, value))}]"
        case tuple():
            return f"({', '.join(map(_spelling, value))}{',' * (len(value) == 1)})"
        case dict():
            pairs = (f"{_spelling(key)}: {_spelling(item)}" for key, item in value.items())
            return f"{{{', '.join(sorted(pairs))}}}"
        case set() | frozenset() if value:
            return f"{{{', '.join(sorted(map(_spelling, value)))}}}"
    return repr(value)


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number
