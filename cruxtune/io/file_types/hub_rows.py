"""Rows of a data set on the Hugging Face hub, through `datasets`."""

from collections.abc import Iterator
from typing import Any

from cruxtune.core.errors import InputError, suggest
from cruxtune.io.file_types.records import Record, typed_record


class HubUnreachableError(InputError):
    """Neither the hub nor its local cache gave a data set."""


def read_hub_rows(source: str, split: str) -> Iterator[Record]:
    for number, row in enumerate(load_split(source, split), start=1):
        yield typed_record(number, row)


def load_split(source: str, split: str) -> Any:
    """Load `owner/name:split`, or of `owner/name` the given split or its only one."""
    name, _, chosen = source.partition(":")
    splits = _load(name)
    if not chosen and len(splits) == 1:
        (chosen,) = splits
    if (chosen := chosen or split) not in splits:
        raise InputError(
            f"{name} has no split '{chosen}'; name one as {name}:SPLIT. {suggest(chosen, splits)}"
        )
    return splits[chosen]


def _load(name: str) -> Any:
    """The data set, from the cache if the hub is down. How long to try is up to `datasets`."""
    import datasets

    try:
        return datasets.load_dataset(name)
    except Exception as error:  # `datasets` passes on whatever its many back ends raise.
        cause = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
        if isinstance(error, datasets.exceptions.DatasetNotFoundError):
            cause += "; check the id, and log in if it is private"
        raise HubUnreachableError(
            f"{name} is not a file here, and the hub did not give it ({cause})."
        ) from None
