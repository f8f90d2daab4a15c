"""The figure that every study has: each arm's last test score, beside its echo floor."""

from collections.abc import Iterator, Sequence

from cruxtune.analysis.models.charts import forest
from cruxtune.analysis.page.parts import Cell, Figure, Table
from cruxtune.analysis.studies.arms import Arm
from cruxtune.core.types import PREDICTION_TASKS


def last_scores(arms: Sequence[Arm]) -> Iterator[Figure]:
    """Nothing until an arm has been tested."""
    scores, floors = {}, {}
    rows: list[list[Cell]] = []
    for task in PREDICTION_TASKS:
        if tested := {arm.label: arm for arm in arms if task in arm.tested}:
            title = f"{task.capitalize()} prediction"
            last = {name: arm.last(("test", task)) for name, arm in tested.items()}
            scores[title] = {"pass@1": last}
            floors[title] = {name: arm.floor(("test", task)) for name, arm in tested.items()}
            rows += ([name, task, last[name], floors[title][name]] for name in tested)
    if rows:
        yield Figure(
            "last-scores",
            "Each arm's last test score with its 95% interval. The dotted line is the echo floor, "
            "the most that copying from the question scores.",
            forest(scores, "pass@1 (%)", floors=floors),
            Table("last-scores", ["arm", "task", "pass@1", "echo floor"], rows),
        )
