"""Rows in a Parquet file."""

from collections.abc import Iterator
from pathlib import Path

from cruxtune.core.errors import InputError
from cruxtune.io.file_types.records import Record, typed_record


def read_parquet_rows(path: Path) -> Iterator[Record]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(1024) for row in batch.to_pylist())
            for number, row in enumerate(rows, start=1):
                yield typed_record(number, row)
    except (OSError, UnicodeDecodeError, pyarrow.ArrowException) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
