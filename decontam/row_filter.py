"""Decontamination as a filter, for pipelines that run on `datasets` or datatrove."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from cruxtune.core.config.decontam import DecontamConfig
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.types import Sample
from cruxtune.decontam.arguments import DEFAULTS, checked_config, listed_fields, load_benchmarks
from cruxtune.decontam.behaviour.coverage import coverage_warnings
from cruxtune.decontam.blind_spots import cut_short_warning
from cruxtune.decontam.examiner import Examiner
from cruxtune.decontam.judge import Judge
from cruxtune.decontam.matches import Item, list_items
from cruxtune.decontam.pairs import Pairs, read_pairs
from cruxtune.decontam.store import scan_key
from cruxtune.io.row_texts import is_within, missing_field_error, row_texts
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)


class DecontamFilter:
    """Keeps the rows that `decontaminate` would keep, whose arguments it takes.

        clean = dataset.filter(DecontamFilter().batch, batched=True, num_proc=8)

    It holds only its settings and the benchmarks' items, as one text. So it pickles alike in every
    session, and `datasets` reuses its cache exactly when the result would be the same.
    """

    def __init__(
        self,
        *,
        level: str = DEFAULTS.level,
        threshold: float = DEFAULTS.threshold,
        benchmarks: Sequence[str | Path] = (),
        fields: Sequence[str] = (),
    ) -> None:
        config, loaded = checked_config(level, threshold), load_benchmarks(benchmarks)
        items = [
            (i.benchmark, s.id, s.code, s.input, s.output, s.function_name, dict(s.extra))
            for i in list_items(loaded)
            for s in [i.sample]
        ]
        chosen = listed_fields(fields)
        self._settings = json.dumps([scan_key(loaded, chosen), config.essentials(), chosen, items])

    def __call__(self, row: Mapping[str, Any]) -> bool:
        """Whether to keep one row. `batch` is much faster."""
        return self.batch({name: [value] for name, value in row.items()})[0]

    def batch(self, columns: Mapping[str, Sequence[Any]]) -> list[bool]:
        """Whether to keep each row of a batch, as `datasets` gives it with `batched=True`."""
        if hasattr(columns, "to_pydict"):  # In its Arrow format.
            columns = columns.to_pydict()
        names = list(columns)
        values = zip(*(columns[name] for name in names), strict=True)
        rows = [dict(zip(names, cells, strict=True)) for cells in values]
        return [reason is None for reason in self.reasons(rows)]

    def reasons(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any] | None]:
        """For each row, the fields that `removed.jsonl` would add, or None if it is kept."""
        examiner, judge = _prepared(self._settings)
        plain = [_without_arrays(dict(row)) for row in rows]
        _check_fields(plain, judge.fields)
        pairs = read_pairs(plain, judge.items) if examiner.behaviour else Pairs()
        examined = examiner.examine(plain, pairs, _sandbox(os.getpid()))
        if count := examined.counts["rows_cut_short"]:
            log.warning("%s", cut_short_warning(count))
        found = dict(examined.matches)
        return [judge.reason(row, found.get(place, [])) for place, row in enumerate(plain)]

    def datatrove_step(self, exclusion_writer: Any = None, batch_size: int = 1000) -> Any:
        """A datatrove filter. A document's row is its `text` and its metadata."""
        try:
            from cruxtune.decontam.datatrove_step import DecontamStep
        except ModuleNotFoundError as error:
            raise CruxtuneError(
                f"{error.name} is not installed. Run: pip install 'cruxtune[datatrove]'"
            ) from None
        return DecontamStep(self.reasons, exclusion_writer, batch_size)


@lru_cache(maxsize=4)
def _prepared(settings: str) -> tuple[Examiner, Judge]:
    """Once in each process, however often the engine copies the filter."""
    _, essentials, fields, listed = json.loads(settings)
    config = DecontamConfig(**essentials)
    items = [Item(benchmark, Sample(*sample)) for benchmark, *sample in listed]
    examiner = Examiner(items, fields, _sandbox(os.getpid()), run=config.level == "behaviour")
    if examiner.behaviour:
        for warning in coverage_warnings(examiner.behaviour.coverage):
            log.warning("%s", warning)
    return examiner, Judge(items, config, fields)


@cache
def _sandbox(process: int) -> Sandbox:
    """The engine has a process for each core, and a forked one cannot use its parent's sandbox."""
    return Sandbox(1)


def _without_arrays(value: Any) -> Any:
    """In its NumPy and pandas formats, `datasets` gives arrays for lists."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _without_arrays(item) for key, item in value.items()}
    # A list of token ids can be long.
    is_nested = isinstance(value, list) and value and not isinstance(value[0], int | float)
    return list(map(_without_arrays, value)) if is_nested else value


def _check_fields(rows: Sequence[dict[str, Any]], fields: Sequence[str]) -> None:
    """A batch is too little to tell that no row has a nested field, but it shows the columns."""
    columns = {name for row in rows for name in row}
    for field in fields if rows else ():
        if not any(is_within(field, name) for name in columns):
            raise missing_field_error(field, columns)
        if not any(row_texts(row, [field]) for row in rows):
            _warn_of_no_text(field)


@cache
def _warn_of_no_text(field: str) -> None:
    log.warning(
        "A batch has no text in '%s', so nothing was examined there. Check the name.", field
    )
