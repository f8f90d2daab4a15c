"""Each model's score by kind of item, where the benchmark that the files answer is at hand."""

import os
from dataclasses import dataclass
from pathlib import Path

from cruxtune.analysis.breakdown import accuracy_by_group, group_items
from cruxtune.analysis.comparison import differing
from cruxtune.analysis.models.lineup import Lineup
from cruxtune.core.benchmark import Benchmark
from cruxtune.core.errors import InputError, name_ids
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PredictionTask
from cruxtune.eval_hooks.tasks.sample_task import short_hash
from cruxtune.io.benchmarks import load_benchmark, load_run_benchmark
from cruxtune.sandbox.pool import Sandbox


@dataclass(frozen=True)
class GroupScore:
    task: PredictionTask
    model: str
    facet: str
    group: str
    pass_at_1: Estimate


def matching_benchmark(lineup: Lineup, source: str | Path | None) -> Benchmark | str:
    """The benchmark at `source`, else a run's copy, else `CRUXTUNE_BENCHMARK`; or why not.

    Only one that the user names here has to match. The hub is never asked unprompted.
    """
    if source:
        benchmark = load_benchmark(source)
        if fault := _mismatch(lineup, benchmark):
            raise InputError(f"{source} {fault}. Give the --benchmark that the files answer.")
        return benchmark
    runs = (entry.source.run for entry in lineup.entries if entry.source.run)
    if run := next((run for run in runs if run.benchmark.is_file()), None):
        benchmark = load_run_benchmark(run)
    elif os.environ.get("CRUXTUNE_BENCHMARK"):
        benchmark = load_benchmark()
    else:
        return "Scores by kind of item need the benchmark. Give it with --benchmark."
    if fault := _mismatch(lineup, benchmark):
        return f"There are no scores by kind of item: {benchmark.name} {fault}. Give --benchmark."
    return benchmark


def group_scores(lineup: Lineup, benchmark: Benchmark) -> list[GroupScore]:
    functions = dict(zip(lineup.items, lineup.functions, strict=True))
    with Sandbox() as sandbox:
        groups = group_items((s for s in benchmark.samples if s.id in functions), sandbox)
    return [
        GroupScore(entry.task, entry.label, facet, group, estimate)
        for entry in lineup.entries
        for facet, estimates in accuracy_by_group(
            groups, dict(zip(lineup.items, entry.scores, strict=True)), functions
        ).items()
        for group, estimate in estimates.items()
    ]


def _mismatch(lineup: Lineup, benchmark: Benchmark) -> str | None:
    functions = {sample.id: short_hash(sample.code) for sample in benchmark.samples}
    outputs = {sample.id: short_hash(sample.output) for sample in benchmark.samples}
    for results in (entry.source.results for entry in lineup.entries):
        ids = results.by_rules[results.rules]
        if missing := [item for item in ids if item not in functions]:
            return f"lacks {name_ids(missing)} of {results.path}"
        different = differing(ids, results.functions, functions)
        if different := different or differing(ids, results.outputs, outputs):
            return f"holds other items than {results.path} under {name_ids(different)}"
        # Without hashes, having just the same ids is all the evidence there is.
        if not results.functions and len(ids) < len(functions):
            return f"has {len(functions):,} items where {results.path} has {len(ids):,}"
    return None
