"""Compare two sets of scores on the same items, item by item."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from cruxtune.analysis.results import Results, read_results
from cruxtune.core.errors import InputError, name_ids
from cruxtune.core.registry import TASKS
from cruxtune.core.statistics import Difference, estimate_difference, no_difference
from cruxtune.eval_hooks.scoring.rules import Rules
from cruxtune.eval_hooks.scoring.verdicts import CALIBRATED, item_score
from cruxtune.eval_hooks.tasks.protocol import task_class

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Contrast(Difference):
    """A's and B's figures in percent, and A minus B in points."""

    a: float
    b: float


@dataclass(frozen=True)
class Comparison:
    metric: str
    rules: Rules
    overall: Contrast
    """Over the items of every task that both sides have."""
    tasks: Mapping[str, Contrast]
    calibrated: Contrast | None = None
    """For code writing, the same with the prompts' imports and set-up put back."""

    def to_json(self) -> dict[str, Any]:
        tasks = {task: asdict(contrast) for task, contrast in self.tasks.items()}
        found = {**asdict(self.overall), "metric": self.metric, "rules": self.rules, "tasks": tasks}
        return found | {"calibrated": asdict(self.calibrated)} if self.calibrated else found


@dataclass(frozen=True, slots=True)
class _Pair:
    a: float
    b: float
    function: str


def compare(
    a: str | Path, b: str | Path, *, k: int = 1, rules: Rules | None = None, subset: bool = False
) -> Comparison:
    """Compare pass@`k` of `a` and `b`: each a scored file, an evaluation's folder or a run.

    `rules` defaults to those that both were scored with, else `reference`. Both sides must hold
    the same items, unless `subset` says to pair only those that they share.
    """
    if k < 1:
        raise InputError(f"k is {k}. It must be at least 1.")
    left, right = read_results(Path(a), TASKS), read_results(Path(b), TASKS)
    sides = {task: (left[task], right[task]) for task in _shared_tasks(a, left, b, right)}
    every_side = [side for both in sides.values() for side in both]
    if any("reference" not in side.by_rules for side in every_side):
        rules = "strict"  # The task has no other.
    rules = rules or _common_rules(every_side)
    items = {task: _shared_items(*both, subset=subset) for task, both in sides.items()}

    def pairs_under(rules: str) -> dict[str, list[_Pair]]:
        return {task: _pairs(*both, items[task], k, rules) for task, both in sides.items()}

    itself = all(one.path.samefile(other.path) for one, other in sides.values())
    contrast = partial(_contrast, itself=itself)
    pairs, calibrated = pairs_under(rules), CALIBRATED in every_side[0].by_rules
    return Comparison(
        metric=f"pass@{k}",
        rules=rules,
        overall=contrast(*pairs.values()),
        tasks={task: contrast(of_task) for task, of_task in pairs.items()},
        calibrated=contrast(*pairs_under(CALIBRATED).values()) if calibrated else None,
    )


def _shared_tasks(
    a: str | Path, left: Mapping[str, Results], b: str | Path, right: Mapping[str, Results]
) -> list[str]:
    """The first task that both sides have, with its companions, whose scores can be pooled."""
    shared = [task for task in TASKS if task in left and task in right]
    if not shared:
        held = [task_class(next(iter(side))).title for side in (left, right)]
        raise InputError(
            f"{a} holds {held[0]} and {b} {held[1]}. Compare scores of the same task. "
            "A run keeps its scores of one task in a folder under eval/step-N."
        )
    tasks = [task for task in shared if task in (shared[0], *task_class(shared[0]).companions)]
    for task in (task for task in TASKS if task in {*left, *right} and task not in tasks):
        title = task_class(task).title
        if task in shared:
            paths = left[task].path, right[task].path
            log.warning("%s is left out. For that, compare %s with %s.", title.capitalize(), *paths)
        else:
            log.warning("Only one side has %s, so it is left out.", title)
    return tasks


def _common_rules(sides: list[Results]) -> Rules:
    if len({side.rules for side in sides}) == 1:
        return sides[0].rules
    log.warning("The two were scored with different rules. Both are read under `reference`.")
    return "reference"


def _pairs(a: Results, b: Results, items: Sequence[str], k: int, rules: str) -> list[_Pair]:
    functions = a.functions or b.functions
    left, right = (item_scores(side, items, k, rules) for side in (a, b))
    scores = zip(left, right, items, strict=True)
    return [_Pair(x, y, functions.get(item, item)) for x, y, item in scores]


def _shared_items(a: Results, b: Results, *, subset: bool) -> list[str]:
    in_a, in_b = a.by_rules[a.rules], b.by_rules[b.rules]
    items = [item for item in in_a if item in in_b]
    if not items:
        raise InputError(f"{a.path} and {b.path} share no item. Score both on one benchmark.")
    if different := differing(items, a.outputs, b.outputs):
        raise InputError(
            f"{a.path} and {b.path} hold different items under {name_ids(different)}, as "
            "different versions of a benchmark do. Score both on one benchmark."
        )
    if rewritten := differing(items, a.functions, b.functions):
        log.warning("The two sides saw different code for %s.", name_ids(rewritten))
    for side, own, other in ((a, in_a, in_b), (b, in_b, in_a)):
        if alone := [item for item in own if item not in other]:
            problem = f"{_coverages(a, b)}Only {side.path} has {name_ids(alone)}."
            if not subset:
                raise InputError(f"{problem} Add --subset to compare the items that both have.")
            log.warning("%s They are left out.", problem)
    return items


def _coverages(a: Results, b: Results) -> str:
    if not (a.coverage or b.coverage):
        return ""
    first, second = (side.coverage or "all its tasks available" for side in (a, b))
    return f"A has {first} and B {second}; on one machine they would agree. "


def differing(items: Iterable[str], a: Mapping[str, str], b: Mapping[str, str]) -> list[str]:
    """The `items` for which both sides recorded a hash, and not the same one."""
    return [item for item in items if item in a and item in b and a[item] != b[item]]


def item_scores(side: Results, items: Sequence[str], k: int, rules: str) -> list[float]:
    """Each item's pass@`k` in percent."""
    if rules not in side.by_rules:
        raise InputError(
            f"{side.path} holds only the leaderboard's verdicts. "
            "Run `cruxtune score` on it first, or use --rules reference."
        )
    results = side.by_rules[rules]
    if short := [item for item in items if len(results[item]) < k]:
        problem = f"In {side.path}, fewer than {k} generations count for {name_ids(short)}."
        if rules != "reference":
            raise InputError(f"{problem} Choose a smaller --k.")
        log.warning("%s The reference rules give them 100.", problem)
    return [item_score(results[item], k) for item in items]


def _contrast(*of_tasks: list[_Pair], itself: bool) -> Contrast:
    pairs = [pair for of_task in of_tasks for pair in of_task]
    a, b = [pair.a for pair in pairs], [pair.b for pair in pairs]
    functions = [pair.function for pair in pairs]
    difference = no_difference(len(pairs)) if itself else estimate_difference(a, b, functions)
    return Contrast(**asdict(difference), a=fmean(a), b=fmean(b))
