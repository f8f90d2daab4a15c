"""Compare two sets of scores on the same items, by the paired bootstrap."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from cruxtune.analysis.code_results import code_sides, shared_tasks, task_scores
from cruxtune.analysis.results import Results, read_results
from cruxtune.core.errors import InputError
from cruxtune.core.statistics import Difference, estimate_difference
from cruxtune.eval_hooks.scoring.generations import name_ids
from cruxtune.eval_hooks.scoring.rules import Rules
from cruxtune.eval_hooks.scoring.verdicts import item_score
from cruxtune.eval_hooks.tasks.code_writing.scored import CodeScored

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
    if sides := code_sides(Path(a), Path(b)):
        return _compare_code(*sides, k, subset=subset)
    left, right = read_results(Path(a)), read_results(Path(b))
    tasks = sorted(left.keys() & right.keys())
    if not tasks:
        raise InputError(
            f"{a} holds {next(iter(left))} prediction and {b} {next(iter(right))} prediction. "
            "Compare scores of the same task."
        )
    for task in left.keys() ^ right.keys():
        log.warning("Only one side has %s prediction, so it is left out.", task)
    rules = rules or _common_rules([side[task] for side in (left, right) for task in tasks])
    pairs = {task: _pairs(left[task], right[task], k, rules, subset=subset) for task in tasks}
    return Comparison(
        metric=f"pass@{k}",
        rules=rules,
        overall=_contrast([pair for task in tasks for pair in pairs[task]]),
        tasks={task: _contrast(pairs[task]) for task in tasks},
    )


def _compare_code(a: CodeScored, b: CodeScored, k: int, *, subset: bool) -> Comparison:
    tasks = shared_tasks(a, b, subset=subset)

    def contrast(*, calibrated: bool) -> Contrast:
        left, right = (task_scores(side, tasks, k, calibrated=calibrated) for side in (a, b))
        return _contrast(list(map(_Pair, left, right, tasks)))

    plain = contrast(calibrated=False)
    return Comparison(f"pass@{k}", "strict", plain, {"code": plain}, contrast(calibrated=True))


def _common_rules(sides: list[Results]) -> Rules:
    if len({side.rules for side in sides}) == 1:
        return sides[0].rules
    log.warning("The two were scored with different rules. Both are read under `reference`.")
    return "reference"


def _pairs(a: Results, b: Results, k: int, rules: Rules, *, subset: bool) -> list[_Pair]:
    items = _shared_items(a, b, subset=subset)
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
            f"{a.path} and {b.path} hold different items under {name_ids(different)}. "
            "Score both on one benchmark."
        )
    if rewritten := differing(items, a.functions, b.functions):
        log.warning("The two sides saw different code for %s.", name_ids(rewritten))
    for side, own, other in ((a, in_a, in_b), (b, in_b, in_a)):
        if alone := [item for item in own if item not in other]:
            problem = f"Only {side.path} has {name_ids(alone)}."
            if not subset:
                raise InputError(f"{problem} Add --subset to compare the items that both have.")
            log.warning("%s They are left out.", problem)
    return items


def differing(items: Iterable[str], a: Mapping[str, str], b: Mapping[str, str]) -> list[str]:
    """The `items` for which both sides recorded a hash, and not the same one."""
    return [item for item in items if item in a and item in b and a[item] != b[item]]


def item_scores(side: Results, items: Sequence[str], k: int, rules: Rules) -> list[float]:
    """Each item's pass@`k` in percent."""
    if rules not in side.by_rules:
        raise InputError(
            f"{side.path} holds only the leaderboard's verdicts. "
            "Run `cruxtune score` on it first, or use --rules reference."
        )
    results = side.by_rules[rules]
    if short := [item for item in items if len(results[item]) < k]:
        problem = f"In {side.path}, fewer than {k} generations count for {name_ids(short)}."
        if rules == "strict":
            raise InputError(f"{problem} Choose a smaller --k.")
        log.warning("%s The reference rules give them 100.", problem)
    return [item_score(results[item], k) for item in items]


def _contrast(pairs: list[_Pair]) -> Contrast:
    a, b = [pair.a for pair in pairs], [pair.b for pair in pairs]
    difference = estimate_difference(a, b, [pair.function for pair in pairs])
    return Contrast(**asdict(difference), a=fmean(a), b=fmean(b))
