"""Rows in a Parquet file."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.io.file_types.records import Record, Verdicts, typed_record

_READ_BYTES, _GROUP_BYTES = 4 << 20, 16 << 20
_MOST_ROWS = 8192
"""A column of repeated texts takes far more room in memory than the file says."""


def read_parquet_rows(path: Path) -> Iterator[Record]:
    import pyarrow

    try:
        with _open(path) as file:
            rows = (row for batch in _batches(file, _READ_BYTES) for row in batch.to_pylist())
            for number, row in enumerate(rows, start=1):
                yield typed_record(number, row)
    except (OSError, UnicodeDecodeError, pyarrow.ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None


def copy_parquet_rows(path: Path, target: Path, verdicts: Verdicts) -> None:
    """The kept rows never leave Arrow, so their types and the file's metadata stay as they are."""
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    keeps: Iterator[bool] = (fields is not None for _, fields in verdicts)
    first = list(islice(keeps, 1))  # The reader has the message for a damaged file.
    keeps = chain(first, keeps)
    with _open(path) as file, ParquetWriter(target, file.schema_arrow, **_options(file)) as copy:
        for batch in _batches(file, _GROUP_BYTES):
            kept = batch.filter(pyarrow.array(islice(keeps, len(batch)), pyarrow.bool_()))
            if len(kept):
                copy.write_batch(kept)


def _open(path: Path) -> Any:
    from pyarrow.parquet import ParquetFile

    # Without a buffer, each column of a row group is read whole.
    return ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)


def _batches(file: Any, size: int) -> Iterator[Any]:
    """Of about `size` bytes each."""
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        rows = min(_MOST_ROWS, 1 + size * group.num_rows // max(1, group.total_byte_size))
        yield from file.iter_batches(rows, [index], use_threads=False)


def _options(file: Any) -> dict[str, Any]:
    if not file.num_row_groups:
        return {}
    group = file.metadata.row_group(0)
    columns = [group.column(index) for index in range(group.num_columns)]
    codecs = {c.path_in_schema: c.compression.replace("UNCOMPRESSED", "NONE") for c in columns}
    distinct = set(codecs.values())
    return {
        "compression": distinct.pop() if len(distinct) == 1 else codecs,
        "use_deprecated_int96_timestamps": any(c.physical_type == "INT96" for c in columns),
    }
