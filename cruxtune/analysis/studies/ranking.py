"""Rank a study's arms by heldout accuracy at their last step. The test split has no say."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import stdev

from cruxtune.analysis.plateau.history import History, evaluated_samples
from cruxtune.analysis.plateau.pooling import join_tasks, score_at
from cruxtune.analysis.studies.arms import Arm, Member, finished_arms, group
from cruxtune.analysis.studies.differences import history_difference, pairs_seeds
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask


@dataclass(frozen=True)
class Standing:
    arm: Arm
    history: History
    """On the heldout split, with the items of all its tasks together."""
    behind: Estimate | None
    """Its score minus that of the first arm, which has None."""

    @property
    def heldout(self) -> Estimate:
        return score_at(self.history, self.history.steps[-1])

    @property
    def by_seed(self) -> dict[int, float]:
        return {seed: _last(run) for seed, run in self.history.seeds.items()}

    @property
    def seed_deviation(self) -> float | None:
        return stdev(self.by_seed.values()) if len(self.by_seed) > 1 else None

    @property
    def within_noise(self) -> bool:
        """Whether the first arm's lead over this one could be chance."""
        return self.behind is not None and self.behind.high >= 0

    @property
    def best_run(self) -> Member:
        """The seed with the highest heldout score. The lowest seed wins a tie."""
        seed = max(self.by_seed, key=self.by_seed.__getitem__)
        return next(member for member in self.arm.members if member.config.seed == seed)


@dataclass(frozen=True)
class Ranking:
    members: Sequence[Member]
    """All of the study's runs, finished or not."""
    arms: Sequence[Arm]
    """The finished ones, in the order of the grid."""
    tasks: Sequence[PredictionTask]
    """Those that every arm has a heldout score on. A score is the mean over them."""
    groups: Sequence[Sequence[Standing]]
    """The arms that have the same heldout items, best first."""

    @property
    def winner(self) -> Standing | None:
        """None unless all arms were scored on the same heldout items."""
        return self.groups[0][0] if [*map(len, self.groups)] == [len(self.arms)] else None

    @property
    def unfinished(self) -> int:
        return len(self.members) - sum(len(arm.members) for arm in self.arms)

    @property
    def benchmarks(self) -> list[str]:
        """The names in any arm's `eval.benchmarks`."""
        return sorted({name for arm in self.arms for name in arm.config.eval.benchmarks})

    def last_score(self, arm: Arm, split: str) -> Estimate | None:
        history = _joined(arm, split, self.tasks)
        return score_at(history, history.steps[-1]) if history else None

    def planned_runs(self, arm: Arm) -> int:
        """Its runs in the grid, finished or not."""
        return sum(member.arm_name == arm.name for member in self.members)


def rank_arms(members: Sequence[Member]) -> Ranking:
    arms = finished_arms(members)
    scored = [arm for arm in arms if any(split == "heldout" for split, _ in arm.histories)]
    tasks = [t for t in PREDICTION_TASKS if all(("heldout", t) in arm.histories for arm in scored)]
    found = [(arm, history) for arm in scored if (history := _joined(arm, "heldout", tasks))]
    groups = [_standings(alike) for alike in group(found, lambda pair: _yardstick(*pair))]
    return Ranking(members, arms, tasks, groups)


def _joined(arm: Arm, split: str, tasks: Sequence[PredictionTask]) -> History | None:
    """None unless the arm has a score on each of the tasks."""
    found: dict[str, History] = {t: own for t in tasks if (own := arm.history(split, t))}
    return join_tasks(found) if tasks and len(found) == len(tasks) else None


def _yardstick(arm: Arm, history: History) -> Hashable:
    """Ids alone will not do: other data gives the same ids to other functions and inputs."""
    asked = evaluated_samples(arm.folder, "heldout", arm.histories).values()
    items = zip(history.items, history.functions, strict=True)
    return arm.config.eval.rules, frozenset(items), frozenset(asked)


def _standings(alike: Sequence[tuple[Arm, History]]) -> list[Standing]:
    """Arms that tie keep the order of the grid."""
    (first, best), *others = sorted(alike, key=lambda pair: -_last(pair[1]))
    return [
        Standing(first, best, None),
        *(
            Standing(arm, own, history_difference(own, best, pair_seeds=pairs_seeds(arm, first)))
            for arm, own in others
        ),
    ]


def _last(history: History) -> float:
    """Rounded, so that equal scores tie in whichever order they were summed."""
    return round(float(history.scores[:, -1].mean()), 9)
