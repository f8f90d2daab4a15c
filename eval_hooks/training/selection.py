"""See that the benchmark of `eval.best_by` is not the test set, or CRUXEval, by another name.

A score that has chosen the checkpoint overstates that checkpoint's accuracy.
"""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.programs.canonical.form import canonical_forms
from cruxtune.programs.syntax import parse

log = logging.getLogger(__name__)

CHANCE_OVERLAP = 0.05
"""The share of their functions that two unrelated sets may have in common, as one-liners do."""

_CRUXEVAL = "f9b624ab5594d6b92d623ee941a01844607a961304b9d82696997c8c0881ee80"
"""What `_is_cruxeval` compares, so that CRUXEval is known where no copy of it is at hand."""


def check_selection(
    config: EvalConfig, benchmarks: Sequence[Benchmark], test: Benchmark | None
) -> None:
    chooser = next((one for one in benchmarks if one.name == config.best_by), None)
    if chooser is None:
        return
    setting = f"eval.best_by is {chooser.name}"
    never = "A test set never chooses the best step. Set eval.best_by=heldout"
    if _is_cruxeval(chooser):
        raise InputError(f"{setting}, which is CRUXEval. {never}.")
    own = _functions(chooser)
    for barred in _test_sets(test):
        theirs = _functions(barred)
        shared = len(own & theirs)
        overlap = f"{shared:,} of its {len(own):,} functions are also in {barred.name}"
        if shared > CHANCE_OVERLAP * min(len(own), len(theirs)):
            raise InputError(
                f"{setting}, but {overlap}. {never}, or remove those with `cruxtune decontam`."
            )
        if shared:
            log.warning("%s, and %s. `cruxtune decontam` can remove those.", setting, overlap)


def _test_sets(test: Benchmark | None) -> Iterator[Benchmark]:
    """The run's own, and CRUXEval if the environment names it while the run is tested elsewhere."""
    if test:
        yield test
    if os.environ.get("CRUXTUNE_BENCHMARK") and not (test and _is_cruxeval(test)):
        with suppress(InputError):
            if _is_cruxeval(usual := load_benchmark()):
                yield usual


def _is_cruxeval(benchmark: Benchmark) -> bool:
    return hash_value(sorted({sample.code.strip() for sample in benchmark.samples})) == _CRUXEVAL


def _functions(benchmark: Benchmark) -> set[str]:
    """In their canonical form, which renaming and common rewrites leave as it is."""
    return {_canonical(*pair) for pair in {(s.code, s.function_name) for s in benchmark.samples}}


def _canonical(code: str, name: str) -> str:
    with suppress(RecursionError):
        if (module := parse(code)) and (forms := canonical_forms([module])[0]):
            return next((form for form in forms if form.name == name), forms[-1]).tree
    return code
