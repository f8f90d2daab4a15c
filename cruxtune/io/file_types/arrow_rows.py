"""Rows in Arrow's record batches, and in the `.arrow` files that `datasets` saves."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.io.file_types.records import Record, Verdicts, typed_record

_ROWS_AT_ONCE = 256


def read_arrow_rows(path: Path) -> Iterator[Record]:
    with reading_as("Arrow", path), _open(path) as (_, _, batches):
        yield from batch_records(batches)


def copy_arrow_rows(path: Path, target: Path, verdicts: Verdicts) -> None:
    keeps = verdicts_as_mask(verdicts)
    with _open(path) as (schema, new_writer, batches), new_writer(target, schema) as copy:
        write_kept(batches, keeps, copy)


@contextmanager
def reading_as(kind: str, path: Path) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (OSError, ValueError, OverflowError, pyarrow.ArrowException) as error:
        raise InputError(f"Cannot read {path} as {kind}: {error}") from None


def batch_records(batches: Iterable[Any]) -> Iterator[Record]:
    rows = (
        row
        for batch in batches
        for start in range(0, len(batch), _ROWS_AT_ONCE)
        for row in batch.slice(start, _ROWS_AT_ONCE).to_pylist()
    )
    return (typed_record(number, row) for number, row in enumerate(rows, start=1))


def verdicts_as_mask(verdicts: Verdicts) -> Iterator[bool]:
    """The first is drawn at once, since the reader has the message for a damaged file."""
    keeps = (fields is not None for _, fields in verdicts)
    return chain(list(islice(keeps, 1)), keeps)


def write_kept(batches: Iterable[Any], keeps: Iterator[bool], writer: Any) -> None:
    """The kept rows never leave Arrow, so their types stay as they are.

    They are sliced out, since Arrow cannot filter the `string_view` columns that Polars writes.
    """
    import pyarrow

    for batch in batches:
        start, kept = 0, []
        for keep, run in groupby(islice(keeps, len(batch))):
            length = len(list(run))
            if keep:
                kept.append(batch.slice(start, length))
            start += length
        if kept:
            writer.write_table(pyarrow.Table.from_batches(kept).combine_chunks())


@contextmanager
def _open(path: Path) -> Iterator[tuple[Any, Any, Iterator[Any]]]:
    """The schema, the writer for the file's layout, and the batches.

    `datasets` saves Arrow's stream layout, and pandas and Polars its file layout.
    """
    from pyarrow import OSFile, ipc

    with OSFile(str(path)) as file:
        signature = file.read(6)
        file.seek(0)
        if signature == b"ARROW1":
            reader, new_writer = ipc.open_file(file), ipc.new_file
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = reader = ipc.open_stream(file)
            new_writer = ipc.new_stream
        yield reader.schema, new_writer, map(_validated, batches)


def _validated(batch: Any) -> Any:
    """Arrow trusts a file's offsets, and would crash on damaged ones."""
    batch.validate(full=True)
    return batch
