"""The section that sets data size, repeats and difficulty against accuracy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, product
from statistics import fmean

from matplotlib.axes import Axes

from cruxtune.analysis.page.parts import Block, Cell, Figure, Section, Table
from cruxtune.analysis.page.style import (
    COLOURS,
    MARKERS,
    PALETTE,
    add_legend,
    draw_floor,
    new_figure,
)
from cruxtune.analysis.plateau.gaps import FROM_SCRATCH
from cruxtune.analysis.plateau.summary import Summary, summarise
from cruxtune.analysis.plateau.verdict import schedule_caveats
from cruxtune.analysis.studies.arms import Arm, families, group, points, title_of
from cruxtune.analysis.studies.differences import last_difference
from cruxtune.analysis.studies.drawing import draw_band, draw_whiskers
from cruxtune.core.config.data import DIFFICULTIES
from cruxtune.core.files import read_jsonl
from cruxtune.core.run_folder.fine_tuning_samples import fine_tuning_samples
from cruxtune.core.types import SPLITS, PredictionTask

VARIED = (
    "split.train_functions", "split.train_share", "data.functions", "data.difficulty",
    "train.max_steps",
)  # fmt: skip


@dataclass(frozen=True)
class _Sized:
    arm: Arm
    functions: int
    summary: Summary

    @property
    def difficulty(self) -> str:
        if self.arm.config.data.mix:
            return "mixed"
        if self.arm.config.data.source == "import":
            return "imported"
        given = self.arm.config.data.difficulty
        return given if isinstance(given, str) else " + ".join(f"{given[n]:g} {n}" for n in given)

    @property
    def mean_level(self) -> float:
        shares = self.arm.config.data.difficulty_shares
        return fmean(map(DIFFICULTIES.index, shares), list(shares.values()))

    def epochs(self, task: PredictionTask) -> list[float]:
        evaluated = self.arm.histories["test", task].steps
        return [min(step, self.arm.steps) * self.arm.epochs_per_step for step in evaluated]


def scaling_answers(
    arms: Sequence[Arm], margin: float, compared: Sequence[Sequence[Arm]]
) -> Iterator[tuple[str, Section]]:
    """Arms that are `compared` in another section come again only if they can show a plateau."""
    found = [
        family
        for family in families((arm for arm in arms if arm.config.eval.test_items != 0), VARIED)
        if family[0].config.train.schedule == "constant"
        or not any(all(arm in rivals for arm in family) for rivals in compared)
    ]
    for family in found:
        sized = [_measure(arm, margin) for arm in family]
        tasks = family[0].tested
        blocks: list[Block] = [
            "Each arm's gains are since its step 0, in points with a 95% interval. Memorisation "
            "is the train gain minus the heldout gain, and failure to transfer is the heldout gain "
            "minus the test gain. Each difficulty has its own train and heldout items, so only "
            "test scores compare across difficulties.",
            *([FROM_SCRATCH] if family[0].config.model.from_scratch else []),
            _factors_figure(sized, tasks),
            _gains_table(sized, tasks),
            _curves_figure(sized, tasks),
            _plateau_table(sized, tasks, margin),
            *schedule_caveats(
                (plateau for one in sized for plateau in one.summary.plateaus.values()),
                family[0].config.train.schedule,
            ),
        ]
        title = title_of(family, "Why does it plateau?", alone=len(found) == 1)
        yield " ".join(_finding(sized, task) for task in tasks), Section(title, blocks)


def _measure(arm: Arm, margin: float) -> _Sized:
    functions = len(
        {row["code"] for row in read_jsonl(fine_tuning_samples(arm.config, arm.folder))}
    )
    return _Sized(arm, functions, summarise(arm.histories, margin))


def _by_size(sized: Sequence[_Sized]) -> list[_Sized]:
    """The arms of the difficulty that has the most, from the least data and steps up."""
    commonest = max(group(sized, lambda one: one.difficulty), key=len)
    return sorted(commonest, key=lambda s: (s.functions, s.arm.steps))


def _by_difficulty(sized: Sequence[_Sized]) -> list[_Sized]:
    """The most arms that differ in difficulty alone, the largest if there is a choice."""

    def asked_for(one: _Sized) -> tuple[object, ...]:
        config = one.arm.config
        return config.data.functions, config.split, config.train.max_steps

    alike = max(group(sized, asked_for), key=lambda s: (len(s), s[0].functions, s[0].arm.steps))
    return sorted(alike, key=lambda one: one.mean_level)


def _finding(sized: Sequence[_Sized], task: PredictionTask) -> str:
    sizes, levels, found = _by_size(sized), _by_difficulty(sized), []

    def amount(one: _Sized) -> str:
        epochs = f"{one.epochs(task)[-1]:.3g}"
        return f"{one.functions:,} functions ({epochs} {'epoch' if epochs == '1' else 'epochs'})"

    least, most = sizes[0], sizes[-1]
    if least is not most and (more := last_difference(most.arm, least.arm, ("test", task))):
        found.append(f"{amount(most)} score {points(more)} on test against {amount(least)}.")
        if memorised := least.summary.gaps[task].memorisation:
            found.append(f"Memorisation of the latter is {points(memorised)}.")
    easy, hard = levels[0], levels[-1]
    if easy is not hard and (harder := last_difference(hard.arm, easy.arm, ("test", task))):
        name = hard.difficulty.capitalize() if found else hard.difficulty
        found.append(f"{name} data scores {points(harder)} on test against {easy.difficulty}.")
    said = " ".join(found) or "no two finished arms differ in size or in difficulty alone."
    return f"On {task} prediction, {said}"


def _factors_figure(sized: Sequence[_Sized], tasks: Sequence[PredictionTask]) -> Figure:
    across = 2 if sized[0].difficulty in ("imported", "mixed") else 3
    figure, panels = new_figure(across, len(tasks), height=0.4 + 2.9 * len(tasks), sharey=True)
    sizes, levels = _by_size(sized), _by_difficulty(sized)
    for row, task in enumerate(tasks):
        size, repeats, *rest = panels[across * row : across * (row + 1)]
        _draw_last_scores(size, sizes, _size_labels(sizes), task)
        size.set(xlabel=f"functions ({sizes[0].difficulty})", ylabel=f"{task} pass@1 (%)")
        for split in (split for split in SPLITS if (split, task) in sizes[0].arm.histories):
            curve = sizes[0].arm.curve((split, task))
            draw_band(repeats, sizes[0].epochs(task), curve, label=split)
        repeats.set_xlabel(f"epochs over {sizes[0].functions:,} functions")
        for difficulty in rest:
            _draw_last_scores(difficulty, levels, [s.difficulty for s in levels], task)
            difficulty.set_xlabel("difficulty")
        if (floor := sizes[0].arm.floor(("test", task))) is not None:
            for panel in (size, repeats, *rest):
                draw_floor(panel, floor, COLOURS["test"])
    for panel, title in zip(panels[:across], ("data size", "repeats", "difficulty"), strict=False):
        panel.set_title(title)
    add_legend(figure)
    caption = "Accuracy at the last step, and under repeats along the way. The floor is the test's."
    return Figure("size-repeats-difficulty", caption, figure)


def _size_labels(sizes: Sequence[_Sized]) -> list[str]:
    if len({one.arm.config.train.max_steps for one in sizes}) == 1:
        return [f"{one.functions:,}" for one in sizes]
    return [f"{one.functions:,}\n{one.arm.steps:,} steps" for one in sizes]


def _draw_last_scores(
    panel: Axes, sized: Sequence[_Sized], labels: Sequence[str], task: PredictionTask
) -> None:
    for shift, split in zip((-0.14, 0, 0.14), SPLITS, strict=True):
        if (split, task) in sized[0].arm.histories:
            places = [place + shift for place in range(len(sized))]
            last = [one.arm.last((split, task)) for one in sized]
            draw_whiskers(panel, places, last, color=COLOURS[split], marker=MARKERS[split])
    panel.set_xticks(range(len(sized)), labels)
    panel.set_xlim(-0.5, len(sized) - 0.5)


def _curves_figure(sized: Sequence[_Sized], tasks: Sequence[PredictionTask]) -> Figure:
    splits = [split for split in SPLITS if (split, tasks[0]) in sized[0].arm.histories]
    figure, panels = new_figure(len(splits), len(tasks), height=0.6 + 2.7 * len(tasks), sharey=True)
    rows: list[list[Cell]] = []
    for panel, (task, split) in zip(panels, product(tasks, splits), strict=True):
        for one, colour in zip(sized, cycle(PALETTE), strict=False):
            steps, curve = one.arm.histories[split, task].steps, one.arm.curve((split, task))
            draw_band(panel, steps, curve, label=one.arm.name, colour=colour)
            rows += ([one.arm.name, task, split, *at] for at in zip(steps, curve, strict=True))
        # The arms share only their test items.
        if split == "test" and (floor := sized[0].arm.floor((split, task))) is not None:
            draw_floor(panel, floor)
        panel.set(title=f"{split}, {task} prediction", xlabel="step")
    for panel in panels[:: len(splits)]:
        panel.set_ylabel("pass@1 (%)")
    add_legend(figure)
    data = Table("arm-curves", ["arm", "task", "split", "step", "pass@1"], rows)
    return Figure("arm-curves", "Every arm's curves, with 95% intervals.", figure, data)


def _gains_table(sized: Sequence[_Sized], tasks: Sequence[PredictionTask]) -> Table:
    rows: list[list[Cell]] = []
    for task, one in product(tasks, sized):
        gaps = one.summary.gaps[task]
        amounts = [one.functions, float(one.epochs(task)[-1])]
        test = [one.arm.last(("test", task)), gaps.gains["test"]]
        rows.append([task, one.arm.name, *amounts, *test, gaps.memorisation, gaps.transfer])
    signed = ["test gain", "memorisation", "failure to transfer"]
    header = ["task", "arm", "functions", "passes", "test pass@1", *signed]
    return Table("gains", header, rows, "At the last step.", dict.fromkeys(signed, "+.1f"))


def _plateau_table(
    sized: Sequence[_Sized], tasks: Sequence[PredictionTask], margin: float
) -> Table:
    rows: list[list[Cell]] = []
    for task, one in product(tasks, sized):
        found = [one.summary.plateaus.get((split, task)) for split in SPLITS]
        verdicts = [plateau.label if plateau else None for plateau in found]
        rows.append([task, one.arm.name, *verdicts, one.summary.plateaus["test", task].ceiling])
    caption = f"Whether less than {margin:g} points are left to gain on each split."
    return Table("plateaus", ["task", "arm", *SPLITS, "test ceiling"], rows, caption)
