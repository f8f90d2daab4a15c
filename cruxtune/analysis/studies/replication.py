"""The section that draws the paper's runs beside its own results."""

from collections.abc import Iterator, Sequence

from cruxtune.analysis import paper
from cruxtune.analysis.page.parts import Block, Cell, Figure, Section, Table
from cruxtune.analysis.page.style import add_legend, draw_curve, new_figure
from cruxtune.analysis.studies.arms import Arm, families, points, title_of
from cruxtune.analysis.studies.differences import last_difference
from cruxtune.analysis.studies.drawing import draw_band
from cruxtune.core.files import read_jsonl
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask

VARIED = ("train.formats", "decontam.level", "split.leak_rate")

_STRONGER = "function-level decontamination"
_WEAK = "pair-level decontamination"
_HALF = "half benchmark functions"
_MISMATCHED = "the other task's format"

_Ways = dict[str, Arm]


def replication_answers(arms: Sequence[Arm]) -> Iterator[tuple[str, Section]]:
    found = list(_replications(arms))
    for family, by_task in found:
        blocks: list[Block] = [
            f"The paper's figures are from {paper.SOURCE}. It gives no hyperparameters, so "
            "its steps are not ours. Its table has each curve's peak, which is chosen on the "
            "test set and so is a little high; the last step is not.",
            _figure(by_task),
            _table(by_task),
        ]
        finding = " ".join(_finding(ways, task) for task, ways in by_task.items())
        yield finding, Section(title_of(family, "Beside the paper", alone=len(found) == 1), blocks)


def paper_arms(arms: Sequence[Arm]) -> list[Arm]:
    """Those that stand beside the paper."""
    found = (ways for _, by_task in _replications(arms) for ways in by_task.values())
    return [arm for ways in found for arm in ways.values()]


def _replications(arms: Sequence[Arm]) -> Iterator[tuple[list[Arm], dict[PredictionTask, _Ways]]]:
    """The paper's design is a model for each task. It fine-tunes, with no plant or control."""
    tuned = (arm for arm in arms if not arm.config.model.from_scratch)
    plain = (arm for arm in tuned if not (arm.config.plant.share or arm.config.split.control))
    for family in families(plain, VARIED):
        by_task = {task: ways for task in family[0].tested if (ways := _ways(family, task))}
        if by_task and len({arm.config.train.formats for arm in family}) > 1:
            yield family, by_task


def _ways(family: Sequence[Arm], task: PredictionTask) -> _Ways:
    """The arms that stand for the paper's ways of training. None without its main one."""
    other = PREDICTION_TASKS[1 - PREDICTION_TASKS.index(task)]
    known = {
        (arm.config.train.formats, arm.config.decontam.level, arm.config.split.leak_rate): arm
        for arm in family
    }
    wanted = {
        _STRONGER: known.get(((task,), "function", 0)),
        _WEAK: known.get(((task,), "pair", 0)),
        _HALF: known.get(((task,), "function", 0.5)),
        _MISMATCHED: known.get(((other,), "function", 0)),
    }
    return {way: arm for way, arm in wanted.items() if arm} if wanted[_STRONGER] else {}


def _finding(ways: _Ways, task: PredictionTask) -> str:
    curve, peaks = ways[_STRONGER].curve(("test", task)), paper.PEAKS
    sentence = (
        f"{task.capitalize()} prediction goes from {curve[0].value:.1f} to {curve[-1].value:.1f} "
        f"(the paper: {peaks['before fine-tuning'][task]} to a peak of {peaks[_STRONGER][task]})"
    )
    if _HALF in ways and (leak := last_difference(ways[_HALF], ways[_STRONGER], ("test", task))):
        theirs = peaks[_HALF][task] - peaks[_STRONGER][task]
        sentence += f", and {_HALF} add {points(leak)} (the paper: {theirs:+.1f})"
        tested = ways[_HALF].histories["test", task].items
        leaked = {row.get("leak") for row in read_jsonl(ways[_HALF].folder.train_samples)}
        if (reached := len(leaked.intersection(tested))) < len(tested):
            sentence += f", with {reached:,} of the {len(tested):,} tested functions among them"
    return f"{sentence}."


def _figure(by_task: dict[PredictionTask, _Ways]) -> Figure:
    figure, panels = new_figure(2, len(by_task), height=0.4 + 2.8 * len(by_task), sharey=True)
    rows: list[list[Cell]] = []
    for row, (task, ways) in enumerate(by_task.items()):
        ours, theirs, arm = panels[2 * row], panels[2 * row + 1], ways[_STRONGER]
        for split in paper.ITEMS:
            draw_curve(theirs, paper.STEPS, paper.CURVES[split, task], label=split)
            if history := arm.histories.get((split, task)):
                curve = arm.curve((split, task))
                floor = arm.floor((split, task)) if split == "test" else None
                draw_band(ours, history.steps, curve, label=split, floor=floor)
                rows += ([task, split, *at] for at in zip(history.steps, curve, strict=True))
        ours.set(title=f"this study, {task} prediction", xlabel="step", ylabel="pass@1 (%)")
        theirs.set(title=f"the paper, {task} prediction", xlabel="step")
    add_legend(figure)
    caption = f"Each task trained in its own format, after {_STRONGER}."
    data = Table("own-format-curves", ["task", "split", "step", "pass@1"], rows)
    return Figure("beside-the-paper", caption, figure, data)


def _table(by_task: dict[PredictionTask, _Ways]) -> Table:
    rows: list[list[Cell]] = []
    for task, ways in by_task.items():
        main, untrained = ways[_STRONGER], "before fine-tuning"
        before = main.curve(("test", task))[0]
        rows.append([task, untrained, before, None, None, paper.PEAKS[untrained][task]])
        for way, arm in ways.items():
            curve = arm.curve(("test", task))
            change = None if arm is main else last_difference(arm, main, ("test", task))
            peak = max(estimate.value for estimate in curve[1:])
            rows.append([task, way, curve[-1], change, peak, paper.PEAKS.get(way, {}).get(task)])
    header = ["task", "training", "pass@1", "minus function-level", "peak", "the paper's peak"]
    caption = "Test accuracy for each way of training."
    return Table("beside-the-paper", header, rows, caption, {header[3]: "+.1f"})
