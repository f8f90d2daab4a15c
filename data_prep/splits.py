"""Choose the heldout split, and the part of the rest that a smaller run or a control trains on."""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from cruxtune.core.config.split import SplitConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl
from cruxtune.core.mixture import SOURCE, equal_parts
from cruxtune.core.types import Sample
from cruxtune.io.samples import sample_from_row


def choose_heldout(kept: Path, config: SplitConfig, barred: Collection[str] = ()) -> list[Sample]:
    """All the samples of the functions in `kept` whose code hashes lowest, in file order.

    A function's rank depends only on its code and the seed, so runs at two decontamination levels
    hold out the same functions, but for those that one of them removed. `barred` codes never are.
    """
    ranks = [_rank(row["code"], config.seed) for row in read_jsonl(kept)]
    functions = set(ranks) - {_rank(code, config.seed) for code in barred}
    if len(functions) < 2:
        raise InputError(
            f"{kept} has {len(functions)} distinct function(s); training needs one and heldout "
            "another. Give more data, or a lower decontam.level."
        )
    count = min(config.heldout_functions, max(1, len(functions) // 5))
    lowest = set(heapq.nsmallest(count, functions))
    rows = zip(read_jsonl(kept), ranks, strict=True)
    return [sample_from_row(row) for row, rank in rows if rank in lowest]


def choose_mixed_heldout(kept: Path, config: SplitConfig) -> list[Sample]:
    """As `choose_heldout`, in equal parts from a mixture's sources, and at most a fifth of each.

    A function that one source holds out is held out with its samples from all the others.
    """
    ranks, functions = [], defaultdict(set)
    for row in read_jsonl(kept):
        ranks.append(_rank(row["code"], config.seed))
        functions[row[SOURCE]].add(ranks[-1])
    most = {name: max(1, len(own) // 5) for name, own in functions.items() if len(own) > 1}
    if not most:
        return choose_heldout(kept, config)
    counts = equal_parts(config.heldout_functions, most)
    lowest = {rank for name in most for rank in heapq.nsmallest(counts[name], functions[name])}
    rows = zip(read_jsonl(kept), ranks, strict=True)
    return [sample_from_row(row) for row, rank in rows if rank in lowest]


def draw_functions(samples: Iterable[Sample], config: SplitConfig) -> set[str]:
    """The ids of all samples of some random functions. A larger draw holds a smaller one."""
    ranks = {sample.id: _rank(sample.code, f"size {config.seed}") for sample in samples}
    functions = set(ranks.values())
    if len(functions) < (count := config.functions_to_train(len(functions))):
        raise InputError(
            f"split.train_functions is {count:,}, but decontamination and the heldout split leave "
            f"{len(functions):,}. Lower it or give more functions, with another --out."
        )
    lowest = set(heapq.nsmallest(count, functions))
    return {name for name, rank in ranks.items() if rank in lowest}


def draw_samples(
    samples: Iterable[Sample], count: int, seed: int, *, whole_functions: bool
) -> set[str]:
    """The ids of `count` random samples. `whole_functions` divides one function at most."""
    ranked = sorted(
        (_rank(sample.code if whole_functions else sample.id, f"control {seed}"), sample.id)
        for sample in samples
    )
    return {name for _, name in ranked[:count]}


def _rank(code: str, seed: int | str) -> int:
    text = f"{seed}:{code.strip()}".encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=7).digest())
