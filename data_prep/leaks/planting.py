"""Make the copies of benchmark items that the strictness study hides in the data."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from random import Random

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.plant import CopyKind, PlantConfig
from cruxtune.core.files import hash_value
from cruxtune.core.types import Sample
from cruxtune.data_prep.leaks.leak import new_pairs
from cruxtune.programs.rewrite.rewriter import KINDS, behaving_alike, rewrite
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

RESTRUCTURINGS = 2
"""Rewrites that a restructured copy gets on top of its new names."""
_ATTEMPTS = 5


def plant_copies(
    benchmark: Benchmark,
    tested: Sequence[Sample],
    config: PlantConfig,
    *,
    workers: int | None = None,
) -> list[Sample]:
    """A copy of `config.share` of the `tested` items, each on the item's input and on new ones.

    Every sample has been run. It names its item in `leak`, and its kind of copy in `planted`.
    """
    ranked = sorted(tested, key=lambda item: hash_value(["plant", config.seed, item.id]))
    items = ranked[: max(1, round(config.share * len(ranked)))] if config.share else []
    if not items:
        return []
    kinds = dict(zip((item.id for item in items), cycle(config.kinds), strict=False))
    pairs = {item.id: [item] for item in items}
    for found in new_pairs(benchmark, items, config.inputs, config.seed, workers):
        pairs[found[0].id] += found
    with Sandbox(workers) as sandbox:
        copies = _copy_all(pairs, kinds, config.seed, sandbox)
    if missing := len(items) - len(copies):
        log.warning("%d item(s) have no copy that gives their output, and are left clean.", missing)
    counts = ", ".join(f"{n} {kind}" for kind, n in Counter(map(kinds.get, copies)).items())
    log.warning("Planting copies of %s's items in the data: %s.", benchmark.name, counts)
    samples = (sample for item in items for sample in copies.get(item.id, ()))
    return [
        replace(sample, id=f"planted_{n}", extra={"leak": sample.id, "planted": kinds[sample.id]})
        for n, sample in enumerate(samples)
    ]


def _copy_all(
    pairs: Mapping[str, list[Sample]], kinds: Mapping[str, CopyKind], seed: int, sandbox: Sandbox
) -> dict[str, list[Sample]]:
    """By item. A rewrite that changes the result on one of an item's pairs is drawn again."""
    copies: dict[str, list[Sample]] = {}
    for attempt in range(_ATTEMPTS):
        rewritten = (
            copy
            for item, own in pairs.items()
            if item not in copies
            for copy in _copy(own, kinds[item], seed * _ATTEMPTS + attempt)
        )
        sound = defaultdict(list)
        for copy in behaving_alike(rewritten, sandbox):
            sound[copy.id].append(copy)
        copies |= {item: found for item, found in sound.items() if len(found) == len(pairs[item])}
    return copies


def _copy(pairs: list[Sample], kind: CopyKind, seed: int) -> Iterable[Sample]:
    if kind == "verbatim":
        return pairs
    steps = ["rename"]
    if kind == "restructured":
        others = [step for step in KINDS if step != "rename"]
        Random(f"{seed} {pairs[0].id}").shuffle(others)
        fitting = [step for step in others if rewrite(pairs[0], [step], seed)]
        if not fitting:
            return []
        steps += fitting[:RESTRUCTURINGS]
    return filter(None, (rewrite(pair, steps, seed) for pair in pairs))
