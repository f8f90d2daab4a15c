"""Rows of a data set on the Hugging Face hub, through `datasets`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cruxtune.core.errors import InputError, suggest
from cruxtune.io.file_types.records import Record, typed_record

SECONDS_TO_ANSWER = 5


class HubUnreachableError(InputError):
    """Neither the hub nor its local cache gave a data set."""


def read_hub_rows(source: str, split: str) -> Iterator[Record]:
    """Read `owner/name:split`, or of `owner/name` the given split or its only one."""
    name, _, chosen = source.partition(":")
    splits = _load(name)
    if not chosen and len(splits) == 1:
        (chosen,) = splits
    if (chosen := chosen or split) not in splits:
        raise InputError(
            f"{name} has no split '{chosen}'; name one as {name}:SPLIT. {suggest(chosen, splits)}"
        )
    for number, row in enumerate(splits[chosen], start=1):
        yield typed_record(number, row)


def _load(name: str) -> Any:
    fault = _probe(name)
    import datasets

    try:
        with _offline(bool(fault)):
            return datasets.load_dataset(name)
    except Exception as error:  # `datasets` passes on whatever its many back ends raise.
        raise HubUnreachableError(
            f"{name} is not a file here, and the hub did not give it ({fault or _brief(error)})."
        ) from None


def _probe(name: str) -> str | None:
    """Why the hub will not serve the data set, if so.

    Left to itself, `datasets` retries for minutes, with time-outs that the environment may have
    made endless. The thread bounds a name look-up too, which no HTTP time-out covers.
    """
    from huggingface_hub import HfApi

    faults: list[str | None] = [f"no answer within {SECONDS_TO_ANSWER} s"]

    def ask() -> None:
        try:
            HfApi().dataset_info(name, timeout=SECONDS_TO_ANSWER + 1)
        except Exception as error:
            faults.append(_brief(error))
        else:
            faults.append(None)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(SECONDS_TO_ANSWER)
    return faults[-1]


@contextmanager
def _offline(wanted: bool) -> Iterator[None]:
    """Make `datasets` use only its cache; it reads the variable for that just once, on import."""
    from datasets import config
    from huggingface_hub import constants

    before = config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE
    if wanted:
        config.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE = True
    try:
        yield
    finally:
        config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE = before


def _brief(error: Exception) -> str:
    if status := getattr(getattr(error, "response", None), "status_code", None):
        hint = "; check the id, and log in if it is private" if status in (401, 403, 404) else ""
        return f"HTTP {status}{hint}"
    return str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
