"""Near-duplicates among samples: within a training set, and between it and a heldout set."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, tee

from cruxtune.core.config.decontam import DecontamConfig
from cruxtune.core.types import Sample
from cruxtune.decontam.fingerprint_pool import fingerprint_all
from cruxtune.decontam.fingerprints import main_fingerprint
from cruxtune.decontam.minhash import SimilarityIndex
from cruxtune.decontam.pairs import text_digest
from cruxtune.sandbox.pool import Sandbox

Duplicates = Mapping[int, tuple[str, float]]
"""By a function's digest: the id of the sample that stays in its place, and their similarity."""

_QUERIES_AT_ONCE = 2000


def resembling(
    samples: Iterable[Sample],
    others: Sequence[Sample],
    config: DecontamConfig,
    *,
    workers: int | None = None,
) -> set[str]:
    """The ids of the `samples` whose similarity to one of `others` reaches `config.threshold`.

    `config.level` plays no part, so that heldout means the same at every level.
    """
    if not others:
        return set()
    functions: dict[int, int] = {}
    ids, numbers = [], array("I")

    def codes() -> Iterator[str]:
        for sample in samples:
            known = len(functions)
            ids.append(sample.id)
            numbers.append(functions.setdefault(text_digest(sample.code), known))
            if len(functions) > known:
                yield sample.code

    alike: set[int] = set()
    with Sandbox(workers) as sandbox:
        known = list(_shingles(dict.fromkeys(sample.code for sample in others), sandbox))
        index = SimilarityIndex(known, config.threshold)
        queries = _shingles(codes(), sandbox)
        for number, block in enumerate(iter(lambda: list(islice(queries, _QUERIES_AT_ONCE)), [])):
            first = number * _QUERIES_AT_ONCE
            alike.update(first + query for query, _, _ in index.neighbours(block))
    return {name for name, number in zip(ids, numbers, strict=True) if number in alike}


def find_duplicates(
    rows: Iterable[tuple[str, str]], threshold: float, sandbox: Sandbox
) -> Duplicates:
    """The functions to drop among `rows`, each of which is an id and its code.

    Functions are taken in the order of their digests, whatever order the rows came in, and each
    stays unless it is like one that stayed.
    """
    ids: dict[int, str] = {}

    def distinct() -> Iterator[tuple[int, str]]:
        for name, code in rows:
            is_new = (function := text_digest(code)) not in ids
            ids[function] = min(name, ids.get(function, name))
            if is_new:
                yield function, code

    numbered, ahead = tee(distinct())
    by_shingles: dict[bytes, list[int]] = defaultdict(list)
    everything = _shingles((code for _, code in ahead), sandbox)
    for (function, _), shingles in zip(numbered, everything, strict=True):
        by_shingles[shingles.tobytes()].append(function)
    # Functions with the same tokens are compared as one, or a large family would cost its square.
    families = sorted((sorted(members), key) for key, members in by_shingles.items())
    sets = [array("I", key) for _, key in families]
    leaders: dict[int, tuple[int, float]] = {}
    for later, earlier, similarity in SimilarityIndex(sets, threshold).neighbours(sets):
        if earlier < later and earlier not in leaders:
            leaders.setdefault(later, (earlier, similarity))
    duplicates = {}
    for place, (members, _) in enumerate(families):
        leader, similarity = leaders.get(place, (place, 1.0))
        stays = families[leader][0][0]
        duplicates.update({each: (ids[stays], similarity) for each in members if each != stays})
    return duplicates


def _shingles(codes: Iterable[str], sandbox: Sandbox) -> Iterator["array[int]"]:
    for found in fingerprint_all(codes, sandbox):
        yield array("I", main_fingerprint(found).shingles)
