"""What is compared of each function: a hash of its canonical tree, and hashes of its tokens."""

import ast
import gc
import keyword
import re
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

from cruxtune.programs.canonical.form import Form, canonical_forms
from cruxtune.programs.canonical.lowering import BUILTINS
from cruxtune.programs.syntax import parse, salvage
from cruxtune.sandbox.guest import OutOfTime, cpu_limit

SECONDS_PER_PROGRAM = 5.0
TELLING_SHINGLES = 16
"""Code with fewer is an idiom, such as counting, which many a source file has by chance."""

_BATCH = 50
_NO_MODULE = ast.Module([], [])
_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\.?\w+|\S""")
_RESERVED = BUILTINS.union(keyword.kwlist)
_TOKEN_BITS = 2**32 - 8
"""A token of weight n stands for n shingles, which the last three bits of its hash number."""


class Fingerprint(NamedTuple):
    name: str | None
    """The function's name. None marks the plain tokens of a whole text."""
    tree: str
    shingles: list[int]


def fingerprint_batch(codes: list[str]) -> list[list[Fingerprint]]:
    """A driver, since hostile text can exhaust a parser: the fingerprints of each code."""
    gc.disable()  # Terms hold no cycles, and the process ends with the batch.
    return [
        found
        for start in range(0, len(codes), _BATCH)
        for found in _within_limit(codes[start : start + _BATCH])
    ]


def _within_limit(codes: list[str]) -> list[list[Fingerprint]]:
    try:
        with cpu_limit(SECONDS_PER_PROGRAM):
            return fingerprints(codes)
    except (OutOfTime, RecursionError):
        if len(codes) == 1:
            return [[token_fingerprint(codes[0])]]
    return [found for code in codes for found in _within_limit([code])]


def fingerprints(codes: list[str]) -> list[list[Fingerprint]]:
    """One for each function. Broken code gives those that parse, and one of its raw tokens."""
    # Each step is taken for all codes in turn, which is a sixth quicker than each code in turn.
    wholes = list(map(parse, codes))
    modules = [whole or salvage(code) for code, whole in zip(codes, wholes, strict=True)]
    forms = canonical_forms([module or _NO_MODULE for module in modules])
    batch = [list(map(canonical_fingerprint, each)) for each in forms]
    for code, whole, found in zip(codes, wholes, batch, strict=True):
        if not (whole and found):
            found.append(token_fingerprint(code))
    return batch


def token_fingerprint(code: str) -> Fingerprint:
    """Token 3-grams, which need no parser. Names, comments and quotes are still left out."""
    tokens = [
        "`name" if token.isidentifier() and token not in _RESERVED else "`" + token.strip("'\"")
        for token in _TOKEN.findall(code)
        if not token.startswith("#")
    ]
    padded = ["", *tokens, "", ""] if len(tokens) < 2 else ["", *tokens, ""]
    grams = set(map(" ".join, zip(padded, padded[1:], padded[2:], strict=False)))
    shingles = sorted({crc32(gram.encode(errors="replace")) for gram in grams})
    return Fingerprint(None, _digest(" ".join(tokens)), shingles)


def main_fingerprint(found: list[Fingerprint], name: str = "f") -> Fingerprint:
    return next((fingerprint for fingerprint in found if fingerprint.name == name), found[-1])


def canonical_fingerprint(form: Form) -> Fingerprint:
    tree = _digest(form.tree)
    # The tree is a token too, so that a tiny function is like another only if it is the same.
    shingles = {int(tree[:8], 16)}.union(
        *map(_weighted_shingles, form.tokens, form.tokens.values())
    )
    return Fingerprint(form.name, tree, sorted(shingles))


@lru_cache(maxsize=1 << 14)
def _weighted_shingles(token: str, weight: int) -> range:
    first = crc32(token.encode(errors="replace")) & _TOKEN_BITS
    return range(first, first + weight)


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()
