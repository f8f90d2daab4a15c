"""A study's runs, and its arms: the finished runs that differ only in their seed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from cruxtune.analysis.curves import Curve, accuracy_curves, benchmark_curves, read_scores
from cruxtune.analysis.plateau.history import History, Part, read_histories, read_split_histories
from cruxtune.analysis.plateau.pooling import average, pool, score_at
from cruxtune.analysis.recovery import lost_scores, restore_scores
from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_file, hash_value, read_json
from cruxtune.core.run_folder.fine_tuning_samples import fine_tuning_samples
from cruxtune.core.run_folder.integrity import check_results, missing_results
from cruxtune.core.run_folder.layout import SETTINGS, RunFolder, StudyFolder
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.run_folder.stages import has_begun, has_ended
from cruxtune.core.run_folder.study_index import read_index
from cruxtune.core.run_folder.token_budget import epochs_per_step, settle_steps
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask

T = TypeVar("T")

CLEANING = ("decontam.", "plant.", "split.control")
"""The keys that act on a run only through the samples that they leave it."""


@dataclass(frozen=True)
class Member:
    folder: RunFolder
    values: dict[str, str]
    state: str
    curves: Sequence[Curve] = ()
    """Empty until the run is over, so that no comparison mixes in early scores."""
    damage: str = ""
    """Why a finished run is left out."""
    further_curves: Sequence[Curve] = ()
    """Those of `eval.benchmarks`."""

    @property
    def arm_name(self) -> str:
        return spell({key: value for key, value in self.values.items() if key != "seed"})

    @cached_property
    def config(self) -> Config:
        return load_config(self.folder.config)

    @cached_property
    def histories(self) -> dict[Part, History]:
        return read_histories(self.folder, without=_former_ends(self.folder))

    @cached_property
    def further_histories(self) -> dict[tuple[str, PredictionTask], History]:
        """Those of `eval.benchmarks`, by name and task."""
        names = self.config.eval.benchmarks
        return read_split_histories(self.folder, names, _former_ends(self.folder))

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
        return self.members[0].arm_name

    @property
    def label(self) -> str:
        """A grid of seeds alone has one arm, with no name."""
        return self.name or "all runs"

    @cached_property
    def histories(self) -> dict[Part, History]:
        """Each item's scores, as the mean over the seeds."""
        return self._pooled(lambda member: member.histories)

    @cached_property
    def further_histories(self) -> dict[tuple[str, PredictionTask], History]:
        return self._pooled(lambda member: member.further_histories)

    def history(self, split: str, task: PredictionTask) -> History | None:
        """Of one of the three splits, or of one of `eval.benchmarks`."""
        found = (*self.histories.items(), *self.further_histories.items())
        return next((history for part, history in found if part == (split, task)), None)

    @property
    def seeds(self) -> list[int]:
        return sorted({member.config.seed for member in self.members})

    @cached_property
    def samples(self) -> str:
        """The hash of its training data, with any replay."""
        replay = [self.folder.replay] if self.config.data.mix else []
        return " ".join(map(hash_file, [fine_tuning_samples(self.config, self.folder), *replay]))

    @cached_property
    def steps(self) -> int:
        """Of fine-tuning. Those of a reward come after them, and count towards no epoch."""
        return max(settle_steps(run.config, run.folder).train.max_steps for run in self.members)

    @cached_property
    def epochs_per_step(self) -> float:
        return epochs_per_step(self.config, self.folder)

    @property
    def tested(self) -> list[PredictionTask]:
        return [task for task in PREDICTION_TASKS if ("test", task) in self.histories]

    def curve(self, part: Part) -> list[Estimate]:
        history = self.histories[part]
        return [score_at(history, step) for step in history.steps]

    def last(self, part: Part) -> Estimate:
        history = self.histories[part]
        return score_at(history, history.steps[-1])

    def floor(self, part: tuple[str, PredictionTask]) -> float | None:
        curves = (*self.members[0].curves, *self.members[0].further_curves)
        return next(c.echo_floor for c in curves if (c.split, c.task) == part)

    def _pooled(self, read: Callable[[Member], Mapping[T, History]]) -> dict[T, History]:
        """Runs with one seed, such as on different hardware, count as one."""
        pooled = {}
        for part in read(self.members[0]):
            scored = (member for member in self.members if part in read(member))
            by_seed = {
                same[0].config.seed: average([read(member)[part] for member in same])
                for same in group(scored, lambda member: member.config.seed)
            }
            pooled[part] = pool(dict(sorted(by_seed.items())))
        return pooled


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
        return tuple(arm.seeds), arm.samples

    cleaned_apart = families(arms, CLEANING)
    return [same for family in cleaned_apart for same in group(family, training) if len(same) > 1]


def title_of(family: Sequence[Arm], question: str, *, alone: bool) -> str:
    """The question, and if other families ask it too, what tells this one from them."""
    first, *others = (arm.members[0].values for arm in family)
    shared = {k: v for k, v in first.items() if k != "seed" and all(o[k] == v for o in others)}
    which = spell(shared) or "; ".join(arm.name for arm in family)
    return question if alone else f"{question} ({which})"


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


def _former_ends(folder: RunFolder) -> set[int]:
    """The steps that a run which was made longer has evaluated, and the other seeds may not.

    They are where it ended, or where its reward began. A run that took over its training has them
    too, so they are told by the schedule and not by the record of extensions.
    """
    scheduled = settle_steps(load_config(folder.config), folder).evaluation_steps
    return set(sorted(folder.eval_steps())[:-1]).difference(scheduled)


def _member(folder: RunFolder, values: dict[str, str]) -> Member:
    if not has_ended(folder.train):
        return Member(folder, values, "unfinished" if has_begun(folder.train) else "not begun")
    try:
        check_results(folder, ignored=(folder.samples,))
        if lost := [*missing_results(folder, ignored=(folder.samples,)), *lost_scores(folder)]:
            return Member(folder, values, "damaged", damage=" ".join(lost))
        restore_scores(folder)
        extra = _former_ends(folder)
        scores = [m for m in read_scores(folder) if m.step not in extra]
    except InputError as error:
        return Member(folder, values, "damaged", damage=str(error))
    curves = accuracy_curves(scores)
    if not curves or curves[0].after.step < read_metrics(folder.metrics)[-1].step:
        return Member(folder, values, "not evaluated")
    return Member(folder, values, "finished", curves, further_curves=benchmark_curves(scores))
