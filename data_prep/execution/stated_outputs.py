"""Compare the output that a row states with the one that its code gives."""

import json
import math
from contextlib import suppress
from typing import Any

from cruxtune.programs.expressions import NOT_LITERAL, literal_value, parse_expression


def says_the_same(stated: str, output: str) -> bool:
    """Other quotes or spaces are no correction, but `1` for `True` is."""
    if stated == output:
        return True
    claimed, true = _value(stated), _value(output)
    return claimed is not NOT_LITERAL and type(claimed) is type(true) and bool(claimed == true)


def agrees(stated: str, output: str) -> bool:
    """Whether `stated` is that output in any usual notation: as Python, JSON or bare text."""
    if stated == output:
        return True
    if (true := _value(output)) is NOT_LITERAL:
        return False
    claims = [stated, _value(stated)]
    with suppress(ValueError, RecursionError):
        claims.append(json.loads(stated))
    return any(_is_close(claimed, true) for claimed in claims)


def _value(source: str) -> object:
    return literal_value(parse_expression(source.strip()))


def _is_close(claimed: Any, true: Any) -> bool:
    """JSON has no tuples and only strings for keys, and people round floats."""
    if isinstance(claimed, (list, tuple)) and isinstance(true, (list, tuple)):
        return len(claimed) == len(true) and all(map(_is_close, claimed, true))
    if isinstance(claimed, dict) and isinstance(true, dict):
        by_text = {str(key): value for key, value in claimed.items()}
        return len(claimed) == len(true) and all(
            _is_close(by_text.get(str(key), NOT_LITERAL), value) for key, value in true.items()
        )
    if isinstance(claimed, float) and isinstance(true, float):
        return math.isclose(claimed, true, rel_tol=1e-6)
    return bool(claimed == true)
