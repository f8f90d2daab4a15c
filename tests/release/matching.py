"""Say where today's result falls short of a release's. It may hold more, but never less."""

import json
import math
from pathlib import Path

from tests.release.outcomes import ANY


def assert_holds(today, released, *, tolerance=1e-9):
    found = list(_differences(json.loads(json.dumps(today)), released, tolerance, ""))
    assert not found, "\n".join(found)


def _differences(today, released, tolerance, place):
    if isinstance(released, dict) and isinstance(today, dict):
        for key, value in released.items():
            if key in today:
                yield from _differences(today[key], value, tolerance, f"{place}/{key}")
            else:
                yield f"{place}/{key} is gone"
    elif isinstance(released, list) and isinstance(today, list) and len(today) == len(released):
        for index, pair in enumerate(zip(today, released, strict=True)):
            yield from _differences(*pair, tolerance, f"{place}/{index}")
    elif released not in (ANY, today) and not _are_close(today, released, tolerance):
        yield f"{place} was {released!r} and is now {today!r}"


def _are_close(today, released, tolerance):
    numbers = isinstance(released, float) and isinstance(today, int | float)
    return numbers and math.isclose(today, released, rel_tol=tolerance, abs_tol=1e-12)


def broken_calls(today, released):
    """What would break a call that was written for the `released` parameters, flags or keys."""
    for name, was in released.items():
        if (now := today.get(name)) is None:
            yield f"{name} is gone"
            continue
        for trait in was.keys() - {"required", "choices"}:
            loosened = (was[trait], now.get(trait)) == ("keyword_only", "positional_or_keyword")
            if any(_differences(now, {trait: was[trait]}, 0, "")) and not loosened:
                yield f"{name} was {was} and is now {now}"
        if "choices" in now and not {*was.get("choices", ["any value"])} <= {*now["choices"]}:
            yield f"{name} now takes only {now['choices']}"
    for name, now in today.items():
        if now.get("required") and not released.get(name, {}).get("required"):
            yield f"{name} is now required"


def fingerprints(*folders):
    """Each file's time and bytes. Stored files date from 1970, so a rewrite shows."""
    files = (file for folder in folders for file in Path(folder).rglob("[!.]*") if file.is_file())
    return {str(file): (file.stat().st_mtime_ns, file.read_bytes()) for file in files}


def rewritten(before):
    def now(file):
        return (file.stat().st_mtime_ns, file.read_bytes()) if file.exists() else None

    return [name for name, was in before.items() if now(Path(name)) != was]
