"""The section that answers how strict decontamination must be."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product, takewhile
from math import ceil

from cruxtune.analysis.page.parts import Block, Cell, Figure, Section, Table
from cruxtune.analysis.page.style import COLOURS, GREY, add_legend, new_figure
from cruxtune.analysis.studies.arms import Arm, points, title_of, twins
from cruxtune.analysis.studies.drawing import draw_whiskers
from cruxtune.analysis.studies.inflation import Ladder, copies_left, ladders
from cruxtune.core.files import read_json
from cruxtune.core.types import PredictionTask

_GROUPS = ("touched", "clean")
_NEARLY_ALL = 0.9


def strictness_answers(arms: Sequence[Arm], shown: Sequence[Arm]) -> Iterator[tuple[str, Section]]:
    """A ladder is left out if all its arms are among those `shown` in another section."""
    found = [
        ladder
        for ladder in ladders(arms)
        if any(rung.control or rung.arm not in shown for rung in ladder.rungs)
    ]
    for ladder in found:
        compared = [rung.arm for rung in ladder.rungs]
        title = title_of(compared, "How strict must decontamination be?", alone=len(found) == 1)
        blocks: list[Block] = [_method(ladder), _figure(ladder), _inflation_table(ladder)]
        if any(rung.control for rung in ladder.rungs):
            blocks.append(_control_table(ladder))
        if ladder.planted:
            blocks.append(_kinds_table(ladder))
        finding = " ".join(_finding(ladder, task) for task in ladder.reference.tested)
        yield finding + _unseen(ladder.rungs[0].arm), Section(title, blocks)


def _unseen(weakest: Arm) -> str:
    """A preset's steps suit its own data, and imported data may be far larger."""
    if (epochs := weakest.steps * weakest.epochs_per_step) >= _NEARLY_ALL:
        return ""
    return (
        f" Training covered only {100 * epochs:.2g}% of the data, so it missed many of the leaked "
        f"samples, and inflation is understated. One epoch is "
        f"{ceil(1 / weakest.epochs_per_step):,} steps."
    )


def _baseline(ladder: Ladder) -> str:
    several = len(ladder.reference.seeds) > 1
    if ladder.against_unplanted:
        return f"{'the runs' if several else 'a run'} with nothing planted"
    return f"the {'runs' if several else 'run'} at level {ladder.rungs[-1].label}"


def _method(ladder: Ladder) -> str:
    tested = ladder.reference.histories["test", ladder.reference.tested[0]].items
    touched = sum(item in ladder.touched for item in tested)
    cause = "had a copy planted in" if ladder.planted else "have a match in"
    return (
        f"Of the {len(tested):,} tested items, {touched:,} {cause} the data before decontamination "
        f"and are touched; the others are clean. Inflation is pass@1 at the last step minus that "
        f"of {_baseline(ladder)}, item by item, in points with a 95% interval. A level's control "
        "drops as many samples, but at random. All levels share that one baseline, so its luck "
        "shifts them alike: the clean items show how far runs differ with no leak to help them."
    )


def _finding(ladder: Ladder, task: PredictionTask) -> str:
    left = [
        (rung, found)
        for rung in ladder.rungs
        if (found := ladder.difference(rung.arm, task, "touched"))
    ]
    if not left:
        return _against_control(ladder, task)
    weakest, effect = left[0]
    opening = (
        f"On {task} prediction, touched items score {points(effect)} at level {weakest.label}, "
        f"against {_baseline(ladder)}"
    )
    quiet = list(takewhile(lambda pair: pair[1].low <= 0, reversed(left)))
    if len(quiet) == len(left):
        return f"{opening}: no level shows inflation at this size."
    if not quiet:
        return f"{opening}, and still {points(left[-1][1])} at {left[-1][0].label}."
    rung, rest = quiet[-1]
    if twins([rung.arm, ladder.reference]):
        whose = "those runs'" if len(rung.arm.seeds) > 1 else "that run's"
        return f"{opening}. Level {rung.label} leaves just {whose} samples, and so no inflation."
    where = f"At {rung.label}" if len(quiet) == 1 else f"From {rung.label} up"
    ending = f"{where}, inflation no longer shows: {points(rest)} there"
    if copies := copies_left(rung.arm).total():
        ending += f", though {copies:,} of the {len(ladder.touched):,} copies get through"
    return f"{opening}. {ending}."


def _against_control(ladder: Ladder, task: PredictionTask) -> str:
    """A single level is its own baseline, and has only its control to be set against."""
    rung = ladder.rungs[-1]
    if gap := ladder.difference(rung.control, task, "touched", rung.arm):
        return (
            f"On {task} prediction, touched items score {points(gap)} in the control, against "
            f"level {rung.label}."
        )
    return f"On {task} prediction no tested item has a match in the data."


def _figure(ladder: Ladder) -> Figure:
    tasks, rungs = ladder.reference.tested, ladder.rungs
    figure, panels = new_figure(2, len(tasks), height=0.4 + 2.9 * len(tasks), sharey=True)
    places = range(len(rungs))
    rows: list[list[Cell]] = []
    for panel, (task, items) in zip(panels, product(tasks, _GROUPS), strict=True):
        real = [ladder.difference(rung.arm, task, items) for rung in rungs]
        controls = [ladder.difference(rung.control, task, items) for rung in rungs]
        rows += ([task, items, r.label, *at] for r, *at in zip(rungs, real, controls, strict=True))
        panel.axhline(0, color=GREY, linewidth=0.8)
        left, right = ([place + shift for place in places] for shift in (-0.12, 0.12))
        draw_whiskers(panel, left, real, color=COLOURS["test"], label="decontaminated")
        label = "control: as many samples dropped at random"
        draw_whiskers(panel, right, controls, color=GREY, markerfacecolor="white", label=label)
        panel.set_xticks(places, [rung.label for rung in rungs], rotation=20)
        panel.set(title=f"{items} items, {task} prediction", xlim=(-0.5, len(rungs) - 0.5))
    for panel in panels[::2]:
        panel.set_ylabel("inflation of pass@1 (points)")
    add_legend(figure)
    caption = f"What each level leaves of the leak, against {_baseline(ladder)}."
    header = ["task", "items", "level", "inflation", "control's inflation"]
    return Figure("inflation", caption, figure, Table("inflation-and-controls", header, rows))


def _inflation_table(ladder: Ladder) -> Table:
    named = [(rung.label, rung.arm) for rung in ladder.rungs]
    if ladder.against_unplanted:
        named.append(("nothing planted", ladder.reference))
    rows: list[list[Cell]] = [
        [
            task,
            label,
            read_json(arm.folder.split_summary)["train"],
            arm.last(("test", task)),
            *(ladder.difference(arm, task, items) for items in (*_GROUPS, "all")),
        ]
        for task, (label, arm) in product(ladder.reference.tested, named)
    ]
    inflations = [f"inflation, {items}" for items in (*_GROUPS, "all")]
    header = ["task", "level", "samples", "pass@1", *inflations]
    caption = "The samples in the training data, the test score, and its inflation."
    return Table("inflation", header, rows, caption, dict.fromkeys(inflations, "+.1f"))


def _control_table(ladder: Ladder) -> Table:
    rows: list[list[Cell]] = [
        [
            task,
            rung.label,
            rung.control.last(("test", task)),
            *(ladder.difference(rung.control, task, items, rung.arm) for items in _GROUPS),
        ]
        for task, rung in product(ladder.reference.tested, ladder.rungs)
        if rung.control
    ]
    gaps = [f"control minus level, {items}" for items in _GROUPS]
    caption = "A control has its level's amount of data, so less data does not explain a gap."
    header = ["task", "level", "control's pass@1", *gaps]
    return Table("controls", header, rows, caption, dict.fromkeys(gaps, "+.1f"))


def _kinds_table(ladder: Ladder) -> Table:
    planted, kinds = Counter(ladder.touched.values()), ladder.rungs[0].arm.config.plant.kinds
    header, rows = ["task", "level"], []
    for kind in kinds:
        header += [f"{kind}: left of {planted[kind]}", f"{kind}: inflation"]
    left = {rung.label: copies_left(rung.arm) for rung in ladder.rungs}
    for task, rung in product(ladder.reference.tested, ladder.rungs):
        row: list[Cell] = [task, rung.label]
        for kind in kinds:
            row += [left[rung.label][kind], ladder.difference(rung.arm, task, kind)]
        rows.append(row)
    caption = "By kind of copy: those left in the training data, and the inflation on their items."
    return Table("copies", header, rows, caption, dict.fromkeys(header[3::2], "+.1f"))
