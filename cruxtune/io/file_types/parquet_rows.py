"""Rows in a Parquet file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cruxtune.io.file_types.arrow_rows import (
    batch_records,
    reading_as,
    verdicts_as_mask,
    write_kept,
)
from cruxtune.io.file_types.records import Record, Verdicts

_READ_BYTES, _GROUP_BYTES = 4 << 20, 16 << 20
_MOST_ROWS = 8192
"""A column of repeated texts takes far more room in memory than the file says."""


def read_parquet_rows(path: Path) -> Iterator[Record]:
    with reading_as("Parquet", path), _open(path) as file:
        yield from batch_records(_batches(file, _READ_BYTES))


def copy_parquet_rows(path: Path, target: Path, verdicts: Verdicts) -> None:
    from pyarrow.parquet import ParquetWriter

    keeps = verdicts_as_mask(verdicts)
    with _open(path) as file, ParquetWriter(target, file.schema_arrow, **_options(file)) as copy:
        write_kept(_batches(file, _GROUP_BYTES), keeps, copy)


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
