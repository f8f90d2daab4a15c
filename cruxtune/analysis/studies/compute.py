"""The compute that an arm took, and the figure of accuracy against it."""

from collections.abc import Sequence
from itertools import cycle
from statistics import fmean

from cruxtune.analysis.page.parts import Cell, Figure, Table
from cruxtune.analysis.page.style import PALETTE, add_legend, draw_floor, new_figure
from cruxtune.analysis.plateau.history import Part
from cruxtune.analysis.studies.arms import Arm, Member
from cruxtune.analysis.studies.differences import same_items
from cruxtune.analysis.studies.drawing import draw_band
from cruxtune.core.run_folder.metrics import read_metrics

TOLERANCE = 0.1
"""Arms whose compute differs by more than this share are not called equal."""


def compute(arm: Arm) -> list[float]:
    """In tokens trained on, at each evaluation, as the mean over the seeds."""
    count = len(next(iter(arm.histories.values())).steps)
    by_seed = [[*spent[: count - 1], spent[-1]] for spent in map(_spent, arm.members)]
    return [fmean(column) for column in zip(*by_seed, strict=True)]


def compute_terms(family: Sequence[Arm]) -> str:
    """The opening of a sentence that compares these arms."""
    spent = [compute(arm)[-1] for arm in family]
    if max(spent) > (1 + TOLERANCE) * min(spent):
        return f"With unequal compute ({min(spent):,.0f} to {max(spent):,.0f} tokens)"
    return "At equal compute"


def compute_figure(name: str, family: Sequence[Arm], parts: Sequence[Part]) -> Figure:
    # A row for each task, unless that would leave one wide panel in each.
    columns = len({split for split, _ in parts}) if len(parts) > 2 else len(parts)
    rows = len(parts) // columns
    figure, panels = new_figure(columns, rows, height=0.6 + 2.8 * rows, sharey=True)
    spent = [compute(arm) for arm in family]
    unit, size = ("millions", 1e6) if max(map(max, spent)) > 5e6 else ("thousands", 1e3)
    data: list[list[Cell]] = []
    for panel, part in zip(panels, parts, strict=True):
        for arm, tokens, colour in zip(family, spent, cycle(PALETTE), strict=False):
            curve = arm.curve(part)
            draw_band(panel, [n / size for n in tokens], curve, label=arm.name, colour=colour)
            data += ([arm.name, *part, round(n), at] for n, at in zip(tokens, curve, strict=True))
            if (floor := arm.floor(part)) is not None and not same_items(family, part):
                draw_floor(panel, floor, colour)
        if (floor := family[0].floor(part)) is not None and same_items(family, part):
            draw_floor(panel, floor)
        panel.set(title=f"{part[0]}, {part[1]} prediction", xlabel=f"compute ({unit} of tokens)")
    for panel in panels[::columns]:
        panel.set_ylabel("pass@1 (%)")
    add_legend(figure)
    table = Table(name, ["arm", "split", "task", "compute", "pass@1"], data)
    return Figure(name, "Accuracy against compute, with 95% intervals.", figure, table)


def _spent(member: Member) -> list[float]:
    # Training adds two backward passes to the forward one, or only one past frozen weights.
    forward = 1 / 2 if member.config.train.lora_rank else 1 / 3
    costs = {"tokens_trained": 1, "tokens_generated": forward, "tokens_prompted": forward}
    totals = [row for row in read_metrics(member.folder.metrics) if row.metric in costs]
    spent = []
    for point in member.curves[0].points:
        latest = {row.metric: row.value for row in totals if row.step <= point.step}
        spent.append(sum(costs[name] * total for name, total in latest.items()))
    return spent
