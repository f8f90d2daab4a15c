"""Choose the heldout split: whole functions, so that no pair of one is trained on."""

import hashlib
import heapq
from pathlib import Path

from cruxtune.core.config.split import SplitConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl
from cruxtune.core.samples import sample_from_row
from cruxtune.core.types import Sample


def choose_heldout(kept: Path, config: SplitConfig) -> list[Sample]:
    """All the samples of the functions in `kept` whose code hashes lowest, in file order.

    A function's rank depends only on its code and the seed, so runs at two decontamination levels
    hold out the same functions, but for those that one of them removed.
    """
    ranks = [_rank(row["code"], config.seed) for row in read_jsonl(kept)]
    functions = set(ranks)
    if len(functions) < 2:
        raise InputError(
            f"{kept} has {len(functions)} distinct function(s); training needs one and heldout "
            "another. Give more data, or a lower decontam.level."
        )
    count = min(config.heldout_functions, max(1, len(functions) // 5))
    highest = heapq.nsmallest(count, functions)[-1]
    rows = zip(read_jsonl(kept), ranks, strict=True)
    return [sample_from_row(row) for row, rank in rows if rank <= highest]


def _rank(code: str, seed: int) -> int:
    text = f"{seed}:{code.strip()}".encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=7).digest())
