"""Write each row of a corpus as kept, removed or rejected, and the kept ones in their own shape."""

import json
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TextIO

from cruxtune.core.files import (
    BUFFER_BYTES,
    hash_value,
    make_folder,
    open_atomic,
    read_json,
    write_json,
)
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.layout import (
    DONE,
    KEPT,
    KEPT_CORPUS,
    MATCHES,
    PARTS,
    REJECTED,
    REMOVED,
)
from cruxtune.core.types import Rejection
from cruxtune.decontam.examiner import RowMatch
from cruxtune.decontam.judge import Judge
from cruxtune.decontam.processes import in_processes
from cruxtune.decontam.scan import Scan
from cruxtune.io.corpus import DOCUMENT, Corpus, CorpusFile, Entry, Shard
from cruxtune.io.file_types.records import Verdicts
from cruxtune.io.row_samples import row_id

_FILES = (KEPT, REMOVED, REJECTED, MATCHES)


def write_partition(
    corpus: Corpus, scan: Scan, judge: Judge, out: Path, workers: int, *, own_shape: bool
) -> Counter[str]:
    """Write each shard's part that is missing, then join the parts. Returns counts of the rows."""
    shards = corpus.shards
    settings = hash_value([scan.key, corpus.hash, judge.config.essentials(), own_shape])
    parts = [out / PARTS / hash_value([settings, shard.hash])[:32] for shard in shards]
    shaped = make_folder(out / KEPT_CORPUS) if own_shape else None
    missing = [number for number, part in enumerate(parts) if not _is_written(part, out)]

    def write(number: int, _: object) -> None:
        _write_part(shards[number], scan, judge, parts[number], shaped)

    def finished() -> Iterator[Path]:
        """Each part as soon as it is written, so that joining goes on beside writing."""
        awaited, done = set(missing), len(shards) - len(missing)
        written = in_processes(write, missing, workers)
        with closing(written), progress("Writing shards", len(shards), done=done) as advance:
            for number, part in enumerate(parts):
                if number in awaited:
                    next(written)
                    advance(1)
                counts.update(read_json(part / DONE)["counts"])
                yield part

    counts = Counter[str]()
    if len(parts) == 1:
        (part,) = finished()
        for name in _FILES:
            (part / name).replace(out / name)
    else:
        _join(finished(), out)
    shutil.rmtree(out / PARTS)
    return counts


def entry_id(file: CorpusFile, entry: Entry, number: int) -> str:
    """The row's own id, else one from its place. `number` counts the file's rows from 0."""
    return row_id(entry.fields) or (
        f"{file.name}:{entry.line}" if file.in_folder else f"row_{number}"
    )


def _is_written(part: Path, out: Path) -> bool:
    return all((part / name).exists() for name in (*_FILES, DONE)) and all(
        (out / KEPT_CORPUS / name).exists() for name in read_json(part / DONE)["copied"]
    )


def _write_part(shard: Shard, scan: Scan, judge: Judge, part: Path, shaped: Path | None) -> None:
    counts, copied, matches = Counter[str](), [], scan.matches(shard)
    is_plain = scan.is_plain(shard) and not judge.duplicates
    # A copy gets its own name only once it is whole.
    unfinished = make_folder(part / "unfinished")
    with ExitStack() as stack:
        outputs = {name: stack.enter_context(open_atomic(part / name)) for name in _FILES}
        for file in shard.files:
            entries = _matched_entries(file, scan.matches(shard)) if is_plain else file.entries()
            verdicts = _write_rows(file, entries, matches, judge, outputs, counts)
            copy = unfinished / file.path.name
            copy.unlink(missing_ok=True)
            if shaped and not is_plain:
                file.copy(copy, verdicts)
            for _ in verdicts:
                pass
            if shaped and is_plain:
                outputs[KEPT].flush()
                shutil.copyfile(outputs[KEPT].name, copy)
            if shaped and copy.exists():
                make_folder((shaped / file.name).parent)
                copy.replace(shaped / file.name)
                copied.append(file.name)
        shard.check_unchanged()
    write_json(part / DONE, {"counts": counts, "copied": copied})


def _matched_entries(file: CorpusFile, matches: Iterator[list[RowMatch]]) -> Iterator[Entry]:
    """The rows of a plain file. One with no match is only copied, so its fields are left empty."""
    with file.path.open("rb", buffering=BUFFER_BYTES) as lines:
        for number, line in enumerate(lines, start=1):
            try:
                fields = json.loads(line) if next(matches, None) else {}
            except ValueError:
                raise file.changed_error() from None
            yield Entry(number, fields, fields, line.decode(errors="replace"))


def _write_rows(
    file: CorpusFile,
    entries: Iterator[Entry | Rejection],
    matches: Iterator[list[RowMatch]],
    judge: Judge,
    outputs: Mapping[str, TextIO],
    counts: Counter[str],
) -> Verdicts:
    number = -1
    for number, entry in enumerate(entries):
        if isinstance(entry, Rejection):
            counts["rejected"] += 1
            outputs[REJECTED].write(f"{json.dumps(entry.to_row())}\n")
            yield entry.line, None
            continue
        if (found := next(matches, None)) is None:
            raise file.changed_error()
        reason = judge.reason(entry.content, found)
        if found:
            place = {"file": file.name, "line": entry.line, "id": entry_id(file, entry, number)}
            record = place | {"removed": bool(reason)} | judge.describe(entry.content, found)
            outputs[MATCHES].write(f"{json.dumps(record)}\n")
        if reason:
            counts.update(removed=1, duplicates=int(reason["level"] == "duplicate"))
            outputs[REMOVED].write(f"{json.dumps(_with_reason(entry.fields, reason))}\n")
        else:
            counts["kept"] += 1
            outputs[KEPT].write(entry.to_line())
        yield entry.line, None if reason else entry.fields
    counts["binary_files"] += number < 0 and file.kind == DOCUMENT


def _with_reason(fields: Mapping[str, Any], reason: Mapping[str, Any]) -> dict[str, Any]:
    row = dict(fields)
    for name in filter(fields.__contains__, reason):
        free = name
        while free in row:
            free = f"original_{free}"
        row[free] = fields[name]
    return {**row, **reason}


def _join(parts: Iterable[Path], out: Path) -> None:
    with ExitStack() as stack:
        wholes = {name: stack.enter_context(open_atomic(out / name)) for name in _FILES}
        for part in parts:
            for name, whole in wholes.items():
                with (part / name).open("rb") as rows:
                    shutil.copyfileobj(rows, whole.buffer, BUFFER_BYTES)
