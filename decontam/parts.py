"""A shard's part of the results: each row as kept, removed or rejected, and its own copy."""

import json
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from cruxtune.core.files import (
    BUFFER_BYTES,
    make_folder,
    open_atomic,
    read_json,
    write_json,
)
from cruxtune.core.run_folder.layout import (
    DONE,
    KEPT,
    KEPT_CORPUS,
    MATCHES,
    REJECTED,
    REMOVED,
)
from cruxtune.core.types import Rejection
from cruxtune.decontam.examiner import RowMatch
from cruxtune.decontam.judge import Judge
from cruxtune.decontam.scan import Scan
from cruxtune.io.corpus import DOCUMENT, CorpusFile, Entry, Shard
from cruxtune.io.file_types.records import Verdicts
from cruxtune.io.row_samples import row_id

_FILES = (KEPT, REMOVED, REJECTED, MATCHES)


def entry_id(file: CorpusFile, entry: Entry, number: int) -> str:
    """The row's own id, else one from its place. `number` counts the file's rows from 0."""
    return row_id(entry.fields) or (
        f"{file.name}:{entry.line}" if file.in_folder else f"row_{number}"
    )


def part_files(part: Path, out: Path) -> dict[str, Path]:
    """The kept rows of a plain shard are its copy too, and are written only there."""
    files = {name: part / name for name in _FILES}
    if copy := read_json(part / DONE).get("kept_in"):
        files[KEPT] = out / KEPT_CORPUS / copy
    return files


def is_written(part: Path, out: Path) -> bool:
    if not (part / DONE).exists():
        return False
    copies = (out / KEPT_CORPUS / name for name in read_json(part / DONE)["copied"])
    return all(map(Path.exists, (*part_files(part, out).values(), *copies)))


def _write_plain_part(
    shard: Shard, scan: Scan, judge: Judge, part: Path, shaped: Path | None
) -> None:
    (file,), counts = shard.files, Counter[str]()
    paths = {name: part / name for name in _FILES} | ({KEPT: shaped / file.name} if shaped else {})
    with ExitStack() as stack:
        outputs = {name: stack.enter_context(open_atomic(path)) for name, path in paths.items()}
        entries = _matched_entries(file, scan.matches(shard))
        deque(_write_rows(file, entries, scan.matches(shard), judge, outputs, counts), maxlen=0)
        shard.check_unchanged()
    write_json(part / DONE, {"counts": counts, "copied": [], "kept_in": shaped and file.name})


def write_part(shard: Shard, scan: Scan, judge: Judge, part: Path, shaped: Path | None) -> None:
    if scan.is_plain(shard) and not judge.duplicates:
        _write_plain_part(shard, scan, judge, part, shaped)
        return
    counts, copied, matches = Counter[str](), [], scan.matches(shard)
    # A copy gets its own name only once it is whole.
    unfinished = make_folder(part / "unfinished")
    with ExitStack() as stack:
        outputs = {name: stack.enter_context(open_atomic(part / name)) for name in _FILES}
        for file in shard.files:
            verdicts = _write_rows(file, file.entries(), matches, judge, outputs, counts)
            copy = unfinished / file.path.name
            if shaped:
                copy.unlink(missing_ok=True)
                file.copy(copy, verdicts)
            deque(verdicts, maxlen=0)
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
