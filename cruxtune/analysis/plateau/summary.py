"""A run's plateaus and gaps: the part of its analysis that a study lays side by side."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from cruxtune.analysis.plateau.gaps import Gaps, split_gap
from cruxtune.analysis.plateau.history import History, Part
from cruxtune.analysis.plateau.margin import MARGIN, check_margin
from cruxtune.analysis.plateau.verdict import Plateau, find_plateau
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask


@dataclass(frozen=True)
class Summary:
    margin: float
    plateaus: Mapping[Part, Plateau]
    gaps: Mapping[PredictionTask, Gaps]
    """Only the tasks that were evaluated both before and after some training."""

    def to_json(self) -> dict[str, Any]:
        return {
            "margin": self.margin,
            "plateaus": [
                {"split": split, "task": task, **asdict(plateau)}
                for (split, task), plateau in self.plateaus.items()
            ],
            "gaps": [{"task": task, **asdict(gaps)} for task, gaps in self.gaps.items()],
        }


def summarise(histories: Mapping[Part, History], margin: float = MARGIN) -> Summary:
    check_margin(margin)
    gaps = {
        task: split_gap({split: h for (split, own), h in histories.items() if own == task})
        for task in PREDICTION_TASKS
    }
    return Summary(
        margin,
        {part: find_plateau(history, margin) for part, history in histories.items()},
        {task: found for task, found in gaps.items() if found},
    )
