"""A study's runs, and its arms: the finished runs that differ only in their seed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from cruxtune.analysis.curves import Curve, accuracy_curves, read_scores
from cruxtune.analysis.plateau.history import History, Part, read_histories
from cruxtune.analysis.recovery import lost_scores, restore_scores
from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_file, hash_value, read_json
from cruxtune.core.run_folder.integrity import check_results, missing_results
from cruxtune.core.run_folder.layout import SETTINGS, RunFolder, StudyFolder
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.run_folder.stages import has_begun, has_ended
from cruxtune.core.run_folder.study_index import read_index
from cruxtune.core.statistics import Estimate, estimate_gain, estimate_mean
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask

T = TypeVar("T")


@dataclass(frozen=True)
class Member:
    folder: RunFolder
    values: dict[str, str]
    state: str
    curves: Sequence[Curve] = ()
    """Empty until the run is over, so that no comparison mixes in early scores."""
    damage: str = ""
    """Why a finished run is left out."""

    @cached_property
    def config(self) -> Config:
        return load_config(self.folder.config)

    @cached_property
    def benchmark(self) -> str:
        """Its hash. Like `weights`, it can differ between runs whose settings are the same."""
        return str(read_provenance(self.folder)["benchmark"]["hash"])

    @cached_property
    def weights(self) -> object:
        """The commit or the hash of the model that training began with."""
        began = read_json(self.folder.train / SETTINGS)
        return began.get("model.revision") or began.get("model weights")


@dataclass(frozen=True)
class Arm:
    members: Sequence[Member]

    @property
    def config(self) -> Config:
        return self.members[0].config

    @property
    def folder(self) -> RunFolder:
        """Of its first run. All of them have the same data."""
        return self.members[0].folder

    @property
    def name(self) -> str:
        return spell({k: v for k, v in self.members[0].values.items() if k != "seed"})

    @cached_property
    def histories(self) -> dict[Part, History]:
        """Each item's scores, as the mean over the seeds."""
        runs = [read_histories(member.folder) for member in self.members]
        return {part: _pool([run[part] for run in runs if part in run]) for part in runs[0]}

    @property
    def tested(self) -> list[PredictionTask]:
        return [task for task in PREDICTION_TASKS if ("test", task) in self.histories]

    def curve(self, part: Part) -> list[Estimate]:
        history = self.histories[part]
        return [estimate_mean(column, history.functions) for column in history.scores.T]

    def floor(self, part: Part) -> float | None:
        return next(c.echo_floor for c in self.members[0].curves if (c.split, c.task) == part)


def read_members(study: StudyFolder) -> list[Member]:
    return [_member(*run) for run in read_index(study)]


def finished_arms(members: Iterable[Member]) -> list[Arm]:
    finished = (member for member in members if member.curves)
    return [Arm(runs) for runs in group(finished, lambda m: _settings_but(m, ()))]


def families(arms: Iterable[Arm], varied: tuple[str, ...]) -> list[list[Arm]]:
    """The groups of two or more arms that differ only in keys which start with one of `varied`."""
    groups = group(arms, lambda arm: _settings_but(arm.members[0], varied))
    return [family for family in groups if len(family) > 1]


def twins(arms: Iterable[Arm]) -> list[list[Arm]]:
    """The groups of arms whose different cleaning left them the very same training."""

    def training(arm: Arm) -> Hashable:
        seeds = frozenset(member.config.seed for member in arm.members)
        return seeds, hash_file(arm.folder.train_samples)

    cleaned_apart = families(arms, ("decontam.", "plant.", "split.control"))
    return [same for family in cleaned_apart for same in group(family, training) if len(same) > 1]


def title_of(family: Sequence[Arm], question: str, *, alone: bool) -> str:
    """The question, and if other families ask it too, the values that this one's arms share."""
    first, *others = (arm.members[0].values for arm in family)
    shared = {k: v for k, v in first.items() if k != "seed" and all(o[k] == v for o in others)}
    return question if alone or not shared else f"{question} ({spell(shared)})"


def last_difference(
    arm: Arm, other: Arm, part: Part, items: Callable[[str], bool] = lambda item: True
) -> Estimate | None:
    """`arm` minus `other` at their last steps, on those of `items` that both were asked."""
    ours, theirs = arm.histories[part], other.histories[part]
    asked = {pair: row for row, pair in enumerate(zip(theirs.items, theirs.functions, strict=True))}
    rows = [
        (row, asked[pair])
        for row, pair in enumerate(zip(ours.items, ours.functions, strict=True))
        if pair in asked and items(pair[0])
    ]
    if not rows:
        return None
    own, matching = map(list, zip(*rows, strict=True))
    functions = [ours.functions[row] for row in own]
    return estimate_gain(theirs.scores[matching, -1], ours.scores[own, -1], functions)


def points(estimate: Estimate) -> str:
    value, low, high = estimate.value, estimate.low, estimate.high
    return f"{value:+z.1f} points (95% interval {low:z.1f} to {high:z.1f})"


def spell(values: dict[str, str]) -> str:
    return ", ".join(value if key == "arm" else f"{key}={value}" for key, value in values.items())


def group(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def _settings_but(member: Member, varied: tuple[str, ...]) -> str:
    settings = member.config.essentials().items()
    fixed = {k: v for k, v in settings if k != "seed" and not k.startswith(varied)}
    return hash_value([fixed, member.benchmark, member.weights])


def _member(folder: RunFolder, values: dict[str, str]) -> Member:
    if not has_ended(folder.train):
        return Member(folder, values, "unfinished" if has_begun(folder.train) else "not begun")
    try:
        check_results(folder, ignored=(folder.samples,))
        if lost := [*missing_results(folder, ignored=(folder.samples,)), *lost_scores(folder)]:
            return Member(folder, values, "damaged", damage=" ".join(lost))
        restore_scores(folder)
        curves = accuracy_curves(read_scores(folder))
    except InputError as error:
        return Member(folder, values, "damaged", damage=str(error))
    if not curves or curves[0].after.step < read_metrics(folder.metrics)[-1].step:
        return Member(folder, values, "not evaluated")
    return Member(folder, values, "finished", curves)


def _pool(histories: Sequence[History]) -> History:
    """Seeds may end at other steps and track other train items. Their last steps count as one."""
    columns = [*range(min(len(history.steps) for history in histories) - 1), -1]
    rows = defaultdict(list)
    functions: dict[str, str] = {}
    for history in histories:
        functions |= dict(zip(history.items, history.functions, strict=True))
        for item, scores in zip(history.items, history.scores[:, columns], strict=True):
            rows[item].append(scores)
    steps = np.mean([np.array(history.steps)[columns] for history in histories], axis=0)
    means = np.array([np.mean(rows[item], axis=0) for item in functions])
    return History(tuple(map(round, steps)), tuple(functions), tuple(functions.values()), means)
