"""The section that compares direct answers, traces and the reward for the compute they took."""

from collections.abc import Iterator, Sequence
from itertools import cycle, product
from statistics import fmean

from cruxtune.analysis.page.parts import Block, Cell, Figure, Section, Table
from cruxtune.analysis.page.style import PALETTE, add_legend, draw_floor, new_figure
from cruxtune.analysis.plateau.history import Part
from cruxtune.analysis.studies.arms import (
    Arm,
    Member,
    families,
    last_difference,
    points,
    title_of,
)
from cruxtune.analysis.studies.drawing import draw_band
from cruxtune.core.registry import FORMATS
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.core.statistics import Estimate, estimate_gain

VARIED = (
    "train.prompt", "train.trace_tokens", "train.max_steps", "train.max_tokens",
    "train.batch_size", "reward.", "eval.every",
)  # fmt: skip
TOLERANCE = 0.1
"""Arms whose compute differs by more than this share are not called equal."""


def methods_answers(arms: Sequence[Arm]) -> Iterator[tuple[str, Section]]:
    found = [family for family in families(arms, VARIED) if len(set(map(_method, family))) > 1]
    for family in found:
        family.sort(key=_method)
        if parts := [part for part in family[0].histories if part[0] != "train"]:
            blocks: list[Block] = [
                "Compute is counted in tokens trained on. A token that the reward only reads or "
                "generates counts a third, or with an adapter half. Evaluation is not counted, "
                "though a trace takes longer to write than an answer.",
                _figure(family, parts),
                _table(family, parts),
            ]
            title = title_of(family, "Do traces and the reward help?", alone=len(found) == 1)
            yield _finding(family, parts), Section(title, blocks)


def _method(arm: Arm) -> tuple[int, bool]:
    return list(FORMATS).index(arm.config.train.prompt), arm.config.reward.steps > 0


def _compute(arm: Arm) -> list[float]:
    """At each evaluation, as the mean over the seeds."""
    count = len(next(iter(arm.histories.values())).steps)
    by_seed = [[*spent[: count - 1], spent[-1]] for spent in map(_spent, arm.members)]
    return [fmean(column) for column in zip(*by_seed, strict=True)]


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


def _finding(family: Sequence[Arm], parts: Sequence[Part]) -> str:
    first, *others = family
    split, spent = parts[-1][0], [_compute(arm)[-1] for arm in family]
    clauses = [
        f"{arm.name} scores {points(change)} on {task} prediction"
        for arm, (own, task) in product(others, parts)
        if own == split and (change := last_difference(arm, first, (split, task)))
    ]
    terms = "At equal compute"
    if max(spent) > (1 + TOLERANCE) * min(spent):
        terms = f"With unequal compute ({min(spent):,.0f} to {max(spent):,.0f} tokens)"
    return f"{terms}, against {first.name} on the {split} split, {', and '.join(clauses)}."


def _figure(family: Sequence[Arm], parts: Sequence[Part]) -> Figure:
    rows = len({task for _, task in parts})
    columns = len(parts) // rows
    figure, panels = new_figure(columns, rows, height=0.4 + 2.8 * rows, sharey=True)
    spent = [_compute(arm) for arm in family]
    unit, size = ("millions", 1e6) if max(map(max, spent)) > 5e6 else ("thousands", 1e3)
    data: list[list[Cell]] = []
    for panel, part in zip(panels, parts, strict=True):
        for arm, tokens, colour in zip(family, spent, cycle(PALETTE), strict=False):
            curve = arm.curve(part)
            draw_band(panel, [n / size for n in tokens], curve, label=arm.name, colour=colour)
            data += ([arm.name, *part, round(n), at] for n, at in zip(tokens, curve, strict=True))
        if (floor := family[0].floor(part)) is not None:
            draw_floor(panel, floor)
        panel.set(title=f"{part[0]}, {part[1]} prediction", xlabel=f"compute ({unit} of tokens)")
    for panel in panels[::columns]:
        panel.set_ylabel("pass@1 (%)")
    add_legend(figure)
    table = Table("compute-curves", ["arm", "split", "task", "compute", "pass@1"], data)
    return Figure("compute-curves", "Accuracy against compute, with 95% intervals.", figure, table)


def _table(family: Sequence[Arm], parts: Sequence[Part]) -> Table:
    first = family[0]
    rows: list[list[Cell]] = [
        [
            *reversed(part),
            arm.name,
            round(_compute(arm)[-1]),
            arm.last(part),
            None if arm is first else last_difference(arm, first, part),
            _reward_gain(arm, part),
        ]
        for part, arm in product(parts, family)
    ]
    header = ["task", "split", "arm", "compute", "pass@1", f"minus {first.name}", "reward's gain"]
    caption = "At the last step. The reward's gain is since the end of that arm's fine-tuning."
    return Table("methods", header, rows, caption, dict.fromkeys(header[-2:], "+.1f"))


def _reward_gain(arm: Arm, part: Part) -> Estimate | None:
    history, steps = arm.histories[part], arm.config.reward.steps
    if not steps or (tuned := history.steps[-1] - steps) not in history.steps:
        return None
    return estimate_gain(history.at(tuned), history.scores[:, -1], history.functions)
