"""Write the parts of a corpus's shards on all cores, and join them into the result files."""

import os
import shutil
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TextIO

from cruxtune.core.files import (
    BUFFER_BYTES,
    hash_value,
    make_folder,
    open_atomic,
    read_json,
)
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.layout import (
    DONE,
    KEPT_CORPUS,
    PARTS,
)
from cruxtune.decontam.judge import Judge
from cruxtune.decontam.parts import is_written, part_files, write_part
from cruxtune.decontam.processes import in_processes
from cruxtune.decontam.scan import Scan
from cruxtune.io.corpus import Corpus


def write_partition(
    corpus: Corpus, scan: Scan, judge: Judge, out: Path, workers: int, *, own_shape: bool
) -> Counter[str]:
    """Write each shard's part that is missing, then join the parts. Returns counts of the rows."""
    shards = corpus.shards
    settings = hash_value([scan.key, corpus.hash, judge.config.essentials(), own_shape])
    parts = [out / PARTS / hash_value([settings, shard.hash])[:32] for shard in shards]
    shaped = make_folder(out / KEPT_CORPUS) if own_shape else None
    missing = [number for number, part in enumerate(parts) if not is_written(part, out)]

    def write(number: int, _: object) -> None:
        write_part(shards[number], scan, judge, parts[number], shaped)

    counts, awaited = Counter[str](), set(missing)
    with (
        closing(in_processes(write, missing, workers)) as written,
        progress("Writing shards", len(shards), done=len(shards) - len(missing)) as advance,
        ExitStack() as stack,
    ):
        wholes: dict[str, TextIO] = {}
        # Joining goes on beside writing.
        for number, part in enumerate(parts):
            if number in awaited:
                next(written)
                advance(1)
            counts.update(read_json(part / DONE)["counts"])
            for name, path in part_files(part, out).items():
                if parts == [path.parent]:  # The only part is the whole.
                    path.replace(out / name)
                    continue
                if name not in wholes:
                    wholes[name] = stack.enter_context(open_atomic(out / name))
                _append(path, wholes[name])
        next(written, None)  # Lets the processes end in good order.
    if shaped:
        corpus.copy_descriptions(shaped, settings)
    shutil.rmtree(out / PARTS)
    return counts


def _append(part: Path, whole: TextIO) -> None:
    with part.open("rb") as rows:
        shutil.copyfileobj(rows, whole.buffer, BUFFER_BYTES)
        if rows.tell() > BUFFER_BYTES:
            os.fsync(whole.fileno())  # Or all would wait for the disk at the end.
