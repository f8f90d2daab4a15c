"""The page's sections on reasoning first and on renamed variables."""

from collections.abc import Sequence

from matplotlib import colormaps

from cruxtune.analysis.models.charts import confusions, forest
from cruxtune.analysis.models.effects import Effect
from cruxtune.analysis.models.item_sections import task_title
from cruxtune.analysis.page.parts import Figure, Interval, Section, Table, p_value
from cruxtune.core.types import PREDICTION_TASKS


def cot_section(effects: Sequence[Effect]) -> Section | None:
    if not effects:
        return None
    counts = {f"{e.model}\nagainst {e.variant}\n{e.task} prediction": _counts(e) for e in effects}
    figure = Figure(
        "direct-against-cot",
        "Items by who solves them. An item is solved when more than half of its answers pass.",
        confusions(counts, "direct", "CoT", colormaps["Blues"]),
        _counts_table("direct-against-cot-items", effects, "direct", "CoT"),
    )
    table = _table("direct-against-cot", effects, "direct", "CoT")
    return Section("Direct against chain of thought", [table, figure])


def renaming_section(effects: Sequence[Effect]) -> Section | None:
    if not effects:
        return None
    panels = {
        task_title(task): {"change": changes}
        for task in PREDICTION_TASKS
        if (changes := {e.variant: _change(e) for e in effects if e.task == task})
    }
    figure = Figure(
        "renaming",
        "Renamed minus original pass@1, with the 95% interval. Below 0, the names were a help.",
        forest(panels, "change in pass@1 (points)", zero=True),
        _counts_table("renaming-items", effects, "original", "renamed"),
    )
    table = _table("renaming", effects, "original", "renamed")
    return Section("Renamed variables", [table, figure])


def _table(name: str, effects: Sequence[Effect], plain: str, variant: str) -> Table:
    return Table(
        name,
        ["task", f"{plain} model", f"{variant} model", plain, variant, "change", "p"],
        [[e.task, e.model, e.variant, e.before, e.after, _change(e), e.p_value] for e in effects],
        "pass@1, and its paired change with the 95% interval. These p-values are not adjusted.",
        {"change": "+.1f", "p": p_value},
    )


def _counts_table(name: str, effects: Sequence[Effect], plain: str, variant: str) -> Table:
    header = ["task", plain, variant, "both", f"{plain} only", f"{variant} only", "neither"]
    return Table(name, header, [[e.task, e.model, e.variant, *_counts(e)] for e in effects])


def _counts(effect: Effect) -> tuple[int, ...]:
    return effect.both, effect.lost, effect.gained, effect.neither


def _change(effect: Effect) -> Interval:
    return Interval(effect.difference, effect.low, effect.high)
