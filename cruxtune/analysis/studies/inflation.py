"""How far each decontamination level leaves the test score above that of a run with no leak."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from cruxtune.analysis.overlap import benchmark_neighbours
from cruxtune.analysis.studies.arms import Arm, families, group
from cruxtune.analysis.studies.differences import last_difference
from cruxtune.core.config.decontam import LEVELS
from cruxtune.core.files import read_json, read_jsonl
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PredictionTask

VARIED = ("decontam.level", "decontam.threshold", "split.control", "plant.")


@dataclass(frozen=True)
class Rung:
    label: str
    arm: Arm
    control: Arm | None


@dataclass(frozen=True)
class Ladder:
    rungs: Sequence[Rung]
    """From the weakest level to the strictest."""
    reference: Arm
    """A run with nothing planted if one has finished, else the strictest."""
    touched: Mapping[str, str]
    """By benchmark id, the kind of copy planted. With no planting, the level that matched."""

    @property
    def planted(self) -> bool:
        return self.rungs[0].arm.config.plant.share > 0

    @property
    def against_unplanted(self) -> bool:
        return self.planted and not self.reference.config.plant.share

    def difference(
        self, arm: Arm | None, task: PredictionTask, items: str, against: Arm | None = None
    ) -> Estimate | None:
        """`items` is `touched`, `clean`, `all` or a kind of copy."""
        against = against or self.reference
        if arm is None or arm is against:
            return None

        def belongs(item: str) -> bool:
            kind = self.touched.get(item)
            return items in ("all", "touched" if kind else "clean", kind)

        return last_difference(arm, against, ("test", task), belongs)


def ladders(arms: Sequence[Arm]) -> Iterator[Ladder]:
    for family in families((arm for arm in arms if arm.config.eval.test_items != 0), VARIED):
        family.sort(key=_strictness)
        unplanted = [arm for arm in family if not arm.config.plant.share]
        planted = (arm for arm in family if arm.config.plant.share)
        for compared in group(planted, lambda arm: arm.config.plant) or [unplanted]:
            real = [arm for arm in compared if not arm.config.split.control]
            unplanted_arms = [arm for arm in unplanted if not arm.config.split.control]
            rungs = [Rung(_label(arm, real), arm, _control(arm, compared)) for arm in real]
            if any(rung.control or rung.arm is not (unplanted_arms or real)[-1] for rung in rungs):
                yield Ladder(rungs, (unplanted_arms or real)[-1], _touched(real[-1]))


def copies_left(arm: Arm) -> Counter[str]:
    """By kind, the items of which a planted sample is in the training data."""
    if not arm.config.plant.share:
        return Counter()
    rows = read_jsonl(arm.folder.train_samples)
    return Counter({row["leak"]: row["planted"] for row in rows if "planted" in row}.values())


def _strictness(arm: Arm) -> tuple[int, float]:
    return LEVELS.index(arm.config.decontam.level), -arm.config.decontam.threshold


def _label(arm: Arm, arms: Sequence[Arm]) -> str:
    level, threshold = arm.config.decontam.level, arm.config.decontam.threshold
    several = len({other.config.decontam.threshold for other in arms}) > 1
    return f"{level} {threshold:g}" if several else level


def _control(arm: Arm, arms: Sequence[Arm]) -> Arm | None:
    controls = (other for other in arms if other.config.split.control)
    return next((other for other in controls if _strictness(other) == _strictness(arm)), None)


def _touched(strictest: Arm) -> dict[str, str]:
    folder, config = strictest.folder, strictest.config
    if config.plant.share:
        return {row["leak"]: row["planted"] for row in read_jsonl(folder.planted)}
    return {
        item["benchmark_id"]: near["level"]
        for item in benchmark_neighbours(read_json(folder.decontam_summary))
        if (near := item["before"])
        and (near["level"] != "minhash" or near["score"] >= config.decontam.threshold)
    }
