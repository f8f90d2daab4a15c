"""Coverage-guided fuzzing of the code finder and the canonical form.

    pip install atheris
    python -m tests.decontam.fuzz CORPUS_FOLDER -max_total_time=600 -timeout=25 -max_len=700

It runs outside the sandbox and without its time limits, so a hang is reported, not cut short.
"""

import keyword
import re
import sys
from contextlib import suppress
from pathlib import Path
from random import Random

if __name__ == "__main__":
    import atheris

    # The hook stays open for the imports below.
    atheris.instrument_imports(include=["cruxtune.decontam", "cruxtune.programs"]).__enter__()

from benchmarks.wrappings import WRAPPINGS, as_script
from cruxtune.decontam.copies import CopyIndex
from cruxtune.decontam.corpus.finder import find_code
from cruxtune.decontam.corpus.screening import Items
from cruxtune.decontam.corpus.unwrapping import unwrap
from cruxtune.decontam.fingerprints import canonical_fingerprint, token_fingerprint
from cruxtune.programs.canonical.form import Scope, canonical_form
from cruxtune.programs.rewrite.rewriter import KINDS, rewrite
from tests.decontam.corpus import BENCHMARK

COPIES = CopyIndex([item.code for item in BENCHMARK.samples])
ITEMS = Items.of([item.code for item in BENCHMARK.samples])
EXPRESSIONS = """\
0; -1; ''; 'ab'; None; True; []; (); {}; 1e999; 2 ** 64; ...; b'x'; *X; -X; not X; X + X
X * 2; X % X; X < X < 3; X in X; X and X; X if X else X; X[0]; X[::-1]; X[X:]; [X, X]; (X,); {X: X}
{**X}; [X for X in X if X]; (X := X); (lambda X: X)(X); (lambda *X: 0); f'{X!r:>{X}}'; X(); X(X=X)
len(); range(); range(X, X, X); sorted(X, key=X); map(X); filter(None, X); zip(); enumerate(X, X)
next(iter(X), X); reversed(X); list(); sum(X, X); any(); str.upper(); getattr(X, 'X'); X.__add__()
X.join(); X.pop(); X.format(X); X.items(); X.copy(X); operator.add(X); reduce(X, X, X); input()
(yield X); (await X); self.f(X); isinstance(X, X); dict(X); int(); bool(X); X.append()"""
STATEMENTS = """\
X = X; X, X = X, X; X += X; X[X] = X; X.X = X; *X, X = X; () = X; X: int; del X; print(X)
return X; return; break; continue; raise X; assert X; global X; import operator; from X import *
exit(); X.append(X); X.sort(); if X:; while X:; while True:; for X in X:; for X, X in X:; def X(X):
class X:; with X as X:; async for X in X:; try:; match X:"""


def check(text):
    """Nothing fails, and every span lies within the text."""
    code, others, _ = unwrap(text)
    copies = zip(code + others, COPIES.find([view.text for view in code + others]), strict=True)
    spans = [(view, *copy[3:]) for view, found in copies for copy in found]
    for view in code:
        token_fingerprint(view.text)
        # The detector reports code that is nested too deeply as not fully examined.
        with suppress(RecursionError):
            found = find_code(view.text, ITEMS)
            scope = Scope(found.statements)
            for unit in found.units:
                spans.append((view, unit.start, unit.end))
                for function in unit.readings:
                    canonical_fingerprint(canonical_form(function, scope))
    for view, start, end in spans:
        assert 0 <= view.original(start) <= view.original(end) <= len(text)


def seeds():
    for item in BENCHMARK.samples:
        yield from (wrap(item.code) for wrap in WRAPPINGS.values())
        yield "".join(f"def g{n}(x):\n  return g{n + 1}('<p>')\n" for n in range(7)) + item.code
        yield from (as_script(item), as_script(item, reading=True))
        yield from (found.code for kind in KINDS if (found := rewrite(item, [kind])))


def mutate(data, size, seed):
    """Random bytes seldom leave code that parses, so most changes are in whole tokens or lines."""
    rng, text = Random(seed), data.decode(errors="replace")
    names = list(re.finditer(r"(?<![\w.])[a-z_]\w*\b(?!\()", text))
    names = [name for name in names if not keyword.iskeyword(name[0])]
    if not names or (choice := rng.random()) < 0.3:
        return atheris.Mutate(data, size)

    def fragment(choices):
        return re.sub("X", lambda _: rng.choice(names)[0], rng.choice(re.split("; |\n", choices)))

    name = rng.choice(names)
    if choice < 0.7:
        return (text[: name.start()] + fragment(EXPRESSIONS) + text[name.end() :]).encode()[:size]
    start = text.rfind("\n", 0, name.start()) + 1
    lines = [fragment(STATEMENTS)]
    if lines[0].endswith(":"):
        lines.append(
            "  case 1 | None: pass" if "match" in lines[0] else f"  {fragment(STATEMENTS)}"
        )
        lines += ["except X:", "  pass"] if lines[0] == "try:" else []
    indent = re.match(" *", text[start:])[0]
    return (text[:start] + "".join(f"{indent}{x}\n" for x in lines) + text[start:]).encode()[:size]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed-{number}").write_text(seed)
    atheris.Setup(
        sys.argv, lambda data: check(data.decode(errors="replace")), custom_mutator=mutate
    )
    atheris.Fuzz()
