"""Coverage-guided fuzzing of the code finder and the canonical form.

    pip install atheris
    python -m tests.decontam.fuzz CORPUS_FOLDER -max_total_time=600 -timeout=5 -max_len=2000

It runs outside the sandbox and without its time limits, so a hang is reported, not cut short.
"""

import sys
from contextlib import suppress
from pathlib import Path

if __name__ == "__main__":
    import atheris

    # The hook stays open for the imports below.
    atheris.instrument_imports(include=["cruxtune.decontam", "cruxtune.programs"]).__enter__()

from benchmarks.wrappings import WRAPPINGS, as_script
from cruxtune.decontam.copies import CopyIndex
from cruxtune.decontam.corpus.finder import find_code
from cruxtune.decontam.corpus.unwrapping import unwrap
from cruxtune.decontam.fingerprints import canonical_fingerprint, token_fingerprint
from cruxtune.programs.canonical.form import Scope, canonical_form
from cruxtune.programs.rewrite.rewriter import KINDS, rewrite
from tests.decontam.corpus import BENCHMARK

COPIES = CopyIndex(item.code for item in BENCHMARK.samples)


def check(text):
    """Nothing fails, and every span lies within the text."""
    code, prose, _ = unwrap(text)
    spans = [(view, *copy[3:]) for view in code + prose for copy in COPIES.find(view.text)]
    for view in code:
        token_fingerprint(view.text)
        # The detector reports code that is nested too deeply as not fully examined.
        with suppress(RecursionError):
            found = find_code(view.text)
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
        yield from (as_script(item), as_script(item, reading=True))
        yield from (found.code for kind in KINDS if (found := rewrite(item, [kind])))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed-{number}").write_text(seed)
    atheris.Setup(sys.argv, lambda data: check(data.decode(errors="replace")))
    atheris.Fuzz()
