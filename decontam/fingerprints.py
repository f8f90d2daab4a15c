"""What is compared of each function: a hash of its canonical tree, and its token 3-grams."""

import keyword
import re
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

from cruxtune.programs.canonical.form import canonical_forms
from cruxtune.programs.canonical.lowering import BUILTINS
from cruxtune.programs.syntax import parse, salvage
from cruxtune.sandbox.guest import OutOfTime, cpu_limit

SECONDS_PER_PROGRAM = 5.0

_TOKEN = re.compile(r"""#.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\.?\w+|\S""")
_RESERVED = BUILTINS.union(keyword.kwlist)


class Fingerprint(NamedTuple):
    name: str | None
    """The function's name. None marks the plain tokens of a whole text."""
    tree: str
    shingles: list[int]


def fingerprint_batch(codes: list[str]) -> list[list[Fingerprint]]:
    """A driver, since hostile text can exhaust a parser: the fingerprints of each code."""
    batch = []
    for code in codes:
        try:
            with cpu_limit(SECONDS_PER_PROGRAM):
                batch.append(fingerprints(code))
        except (OutOfTime, RecursionError):
            batch.append([token_fingerprint(code)])
    return batch


def fingerprints(code: str) -> list[Fingerprint]:
    """One for each function. Broken code gives those that can be saved, and then its tokens."""
    whole = parse(code)
    module = whole or salvage(code)
    forms = canonical_forms(module) if module else []
    found = [_fingerprint(form.name, form.tree, form.tokens) for form in forms if form.tokens]
    return found if whole and found else [*found, token_fingerprint(code)]


def token_fingerprint(code: str) -> Fingerprint:
    """Needs no parser. Names, comments and the style of quotes are still left out."""
    tokens = [
        "`name" if token.isidentifier() and token not in _RESERVED else "`" + token.strip("'\"")
        for token in _TOKEN.findall(code)
        if not token.startswith("#")
    ]
    return _fingerprint(None, " ".join(tokens), tokens)


def main_fingerprint(found: list[Fingerprint], name: str = "f") -> Fingerprint:
    return next((fingerprint for fingerprint in found if fingerprint.name == name), found[-1])


def _fingerprint(name: str | None, tree: str, tokens: list[str]) -> Fingerprint:
    padded = ["", *tokens, "", ""] if len(tokens) < 2 else ["", *tokens, ""]
    grams = set(map(" ".join, zip(padded, padded[1:], padded[2:], strict=False)))
    shingles = sorted({crc32(gram.encode(errors="replace")) for gram in grams})
    digest = blake2b(tree.encode(errors="replace"), digest_size=12).hexdigest()
    return Fingerprint(name, digest, shingles)
