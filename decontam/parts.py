"""A shard's part of the results: each row as kept, removed or rejected, and its own copy."""

import json
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from io import TextIOWrapper
from pathlib import Path
from typing import Any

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
from cruxtune.io.file_types.json_rows import plain_row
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


def write_part(shard: Shard, scan: Scan, judge: Judge, part: Path, shaped: Path | None) -> None:
    """With `shaped`, that folder gets a copy of each of the shard's files."""
    paths, done = {name: part / name for name in _FILES}, dict[str, Any](copied=[])
    is_plain = scan.is_plain(shard) and not judge.duplicates
    if is_plain and shaped:
        paths[KEPT], done["kept_in"] = shaped / shard.files[0].name, shard.files[0].name
    with ExitStack() as stack:
        outputs = {name: stack.enter_context(open_atomic(path)) for name, path in paths.items()}
        writer = _RowWriter(scan.matches(shard), judge, outputs)
        for file in shard.files:
            if is_plain:
                writer.copy_lines(file)
            elif not shaped:
                deque(writer.write_rows(file), maxlen=0)
            elif _copy(file, writer.write_rows(file), part, shaped):
                done["copied"].append(file.name)
        shard.check_unchanged()
    write_json(part / DONE, done | {"counts": writer.counts})


def _copy(file: CorpusFile, verdicts: Verdicts, part: Path, shaped: Path) -> bool:
    """Whether anything is left of the file. A copy gets its own name only once it is whole."""
    copy = make_folder(part / "unfinished") / file.path.name
    copy.unlink(missing_ok=True)
    file.copy(copy, verdicts)
    deque(verdicts, maxlen=0)
    if exists := copy.exists():
        make_folder((shaped / file.name).parent)
        copy.replace(shaped / file.name)
    return exists


@dataclass
class _RowWriter:
    matches: Iterator[list[RowMatch]]
    judge: Judge
    outputs: Mapping[str, TextIOWrapper]
    counts: Counter[str] = field(default_factory=Counter)

    def write_rows(self, file: CorpusFile) -> Verdicts:
        number = -1
        for number, entry in enumerate(file.entries()):
            if isinstance(entry, Rejection):
                self.counts["rejected"] += 1
                self.outputs[REJECTED].write(f"{json.dumps(entry.to_row())}\n")
                yield entry.line, None
            elif (found := next(self.matches, None)) is None:
                raise file.changed_error()
            else:
                yield entry.line, entry.fields if self._write(file, number, entry, found) else None
        self.counts["binary_files"] += number < 0 and file.kind == DOCUMENT

    def copy_lines(self, file: CorpusFile) -> None:
        """Each line of a plain file is a row, so only those with a match need be parsed."""
        keep, unmatched = self.outputs[KEPT].buffer.write, 0
        self.outputs[KEPT].reconfigure(write_through=True)  # Keeps bytes and text in order.
        with file.path.open("rb", BUFFER_BYTES) as lines:
            # If the two differ in length the file has changed, which its hash will show.
            for number, (line, found) in enumerate(zip(lines, self.matches, strict=False)):
                if not found:
                    keep(line)
                    unmatched += 1
                elif fields := plain_row(text := line.decode(errors="replace")):
                    self._write(file, number, Entry(number + 1, fields, fields, text), found)
                else:
                    raise file.changed_error()
        self.counts["kept"] += unmatched

    def _write(self, file: CorpusFile, number: int, entry: Entry, found: list[RowMatch]) -> bool:
        """Whether the row is kept."""
        reason = self.judge.reason(entry.content, found)
        if found:
            place = {"file": file.name, "line": entry.line, "id": entry_id(file, entry, number)}
            record = place | {"removed": bool(reason)} | self.judge.describe(entry.content, found)
            self.outputs[MATCHES].write(f"{json.dumps(record)}\n")
        if reason:
            self.counts.update(removed=1, duplicates=int(reason["level"] == "duplicate"))
            self.outputs[REMOVED].write(f"{json.dumps(_with_reason(entry.fields, reason))}\n")
        else:
            self.counts["kept"] += 1
            self.outputs[KEPT].write(entry.to_line())
        return not reason


def _with_reason(fields: Mapping[str, Any], reason: Mapping[str, Any]) -> dict[str, Any]:
    row = dict(fields)
    for name in filter(fields.__contains__, reason):
        free = name
        while free in row:
            free = f"original_{free}"
        row[free] = fields[name]
    return {**row, **reason}
