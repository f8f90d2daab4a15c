"""Read a user's generations file, and check it against the items that it answers."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError, name_ids
from cruxtune.core.text import decode_file

Generations = Mapping[str, Sequence[str]]

_SHAPE = 'It should hold one JSON object, such as {"sample_0": ["answer", ...], ...}.'


def read_object(path: Path) -> dict[str, Any]:
    """The JSON object in a file from anywhere."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        content = dict(pairs)
        if len(content) < len(pairs):
            repeats = [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]
            raise InputError(f"{path} repeats {name_ids(repeats)}. Keep one list for each id.")
        return content

    try:
        content = json.loads(decode_file(path.read_bytes(), path), object_pairs_hook=refuse_repeats)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise InputError(f"{path} is empty. {_SHAPE}") from None
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno} is not JSON: {error.msg}. {_SHAPE}"
        ) from None
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path} has another shape than expected. {_SHAPE}")
    return content


def generations_in(content: Mapping[str, Any], path: Path) -> dict[str, list[str]]:
    """The generations of a plain file, a leaderboard's scored file or a `scored.json`."""
    items = content.get("raw_generations", content)
    if not isinstance(items, dict) or not items:
        raise InputError(f"{path} holds no generations. {_SHAPE}")
    generations = {}
    for item, found in items.items():
        texts = found if isinstance(found, list) else [found]
        for text in texts:
            if not isinstance(text, str | None):
                raise InputError(
                    f"{path}: '{item}' holds {json.dumps(text)[:40]}, which is not text. "
                    f"Write each answer as a string of Python source. {_SHAPE}"
                )
        # Harnesses write null where a request failed, which is an answer that fails.
        generations[item] = [text or "" for text in texts]
    return generations


def id_problems(generations: Generations, ids: Collection[str]) -> list[str]:
    """A phrase for each way in which `generations` does not answer exactly the items `ids`."""
    missing = [item for item in ids if not generations.get(item)]
    unknown = [item for item in generations if item not in ids]
    return [
        *([f"no generations for {name_ids(missing)}"] if missing else []),
        *([f"generations for {name_ids(unknown)} that the benchmark lacks"] if unknown else []),
    ]
