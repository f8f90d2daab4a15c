"""Accuracy by the method that an item calls, its length, its executed steps and its output type."""

import ast
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise

from cruxtune.analysis.line_counter import SECONDS, count_lines
from cruxtune.core.statistics import Estimate, estimate_mean
from cruxtune.core.types import Sample
from cruxtune.data_prep.card import output_type
from cruxtune.data_prep.execution.survey import METHODS, Survey
from cruxtune.programs.containment import may_share_process
from cruxtune.programs.syntax import parse
from cruxtune.sandbox.pool import Limits, Sandbox

Groups = dict[str, dict[str, list[str]]]
"""Item ids by facet and label. An item stands under every method that it calls."""

NO_METHOD, UNKNOWN = "no method", "unknown"

# Fixed edges, unlike quantiles, let splits, runs and models be compared group by group.
_LENGTH_EDGES = (0, 75, 100, 125, 150, 200, 300)
_STEP_EDGES = (0, 3, 5, 10, 20, 50)
_BATCH = 32


def group_items(samples: Iterable[Sample], sandbox: Sandbox) -> Groups:
    """Ranges come in order, and methods and types commonest first. Length is in characters."""
    items = list(samples)
    return {
        "method": _commonest_first((s.id, name) for s in items for name in _methods(s.code)),
        "code length": _in_ranges({s.id: len(s.code) for s in items}, _LENGTH_EDGES),
        "executed steps": _in_ranges(executed_steps(items, sandbox), _STEP_EDGES),
        "output type": _commonest_first((s.id, output_type(s.output)) for s in items),
    }


def accuracy_by_group(
    groups: Groups, scores: Mapping[str, float], functions: Mapping[str, Hashable]
) -> dict[str, dict[str, Estimate]]:
    """The mean of `scores`, in percent, in each group that has any.

    `functions` says which items share a function. An item that it lacks stands alone.
    """
    return {
        facet: {
            label: estimate_mean([scores[i] for i in ids], [functions.get(i, i) for i in ids])
            for label, members in labels.items()
            if (ids := [item for item in members if item in scores])
        }
        for facet, labels in groups.items()
    }


def executed_steps(samples: Sequence[Sample], sandbox: Sandbox) -> dict[str, int | None]:
    """The lines of its code that each sample's call runs, or None where the call fails."""
    # A process costs more than most calls, so those that cannot disturb another share one.
    tame = [s for s in samples if may_share_process(s.code) and may_share_process(s.call)]
    steps = _count([tame[at : at + _BATCH] for at in range(0, len(tame), _BATCH)], sandbox)
    # A call that failed among others may only have lacked the memory that they held.
    steps |= _count([[sample] for sample in samples if steps.get(sample.id) is None], sandbox)
    return {sample.id: steps.get(sample.id) for sample in samples}


def _count(batches: list[list[Sample]], sandbox: Sandbox) -> dict[str, int | None]:
    payloads = ([(sample.code, sample.call) for sample in batch] for batch in batches)
    outcomes = sandbox.map(count_lines, payloads, Limits(2 * SECONDS))
    return {
        sample.id: lines
        for batch, outcome in zip(batches, outcomes, strict=True)
        if outcome.status == "ok" and _are_counts(outcome.value, len(batch))
        for sample, lines in zip(batch, outcome.value, strict=True)
    }


def _are_counts(reply: object, size: int) -> bool:
    """A program can replace its driver's reply."""
    return isinstance(reply, list) and [isinstance(n, int | None) for n in reply] == [True] * size


def _methods(code: str) -> list[str]:
    tree = parse(code)
    if tree is None:
        return [UNKNOWN]
    survey = Survey(tree)
    called = {c.func.attr for c in survey.nodes(ast.Call) if isinstance(c.func, ast.Attribute)}
    return sorted(called & METHODS) or [NO_METHOD]


def _commonest_first(labelled: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for item, label in labelled:
        groups[label].append(item)
    return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])))


def _in_ranges(values: Mapping[str, int | None], edges: Sequence[int]) -> dict[str, list[str]]:
    labels = [*(f"{low} to {high - 1}" for low, high in pairwise(edges)), f"{edges[-1]} or more"]
    groups: dict[str, list[str]] = {label: [] for label in (*labels, UNKNOWN)}
    for item, value in values.items():
        groups[UNKNOWN if value is None else labels[bisect_right(edges, value) - 1]].append(item)
    return {label: items for label, items in groups.items() if items}
