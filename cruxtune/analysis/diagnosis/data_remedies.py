"""The remedies that change a run's data, which depend on where that data comes from."""

from itertools import count
from math import ceil

from cruxtune.analysis.diagnosis import commands
from cruxtune.analysis.diagnosis.limit import Remedy
from cruxtune.analysis.diagnosis.record import Record
from cruxtune.analysis.diagnosis.remedies import length
from cruxtune.core.config.data import DIFFICULTIES, SourceConfig
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.types import Split

_LEAST_GROWTH, _MOST_GROWTH = 2, 10
_MOST_FUNCTIONS = 20_000_000
"""That a source may be asked for."""
_ITEMS_PER_FUNCTION = 5
_FUNCTIONS_PER_HELDOUT = 6
"""A fifth of the functions may be held out, of those that decontamination leaves."""


def less_repetition(record: Record, source: str = "") -> Remedy:
    """Enough functions for about one epoch, or else fewer epochs of those that there are.

    `source` is the entry of a mixture that was memorised.
    """
    split, weights = record.config.split, record.config.data.weights
    growth = min(max(ceil(record.epochs.get(source, 0)), _LEAST_GROWTH), _MOST_GROWTH)
    if items := _items_if_more_are_left(record):
        command = commands.rerun(record, {"teacher.items": growth * items}, "more-data")
        return Remedy(f"Ask the teacher about up to {growth} times as many samples:", command)
    if shrinking := [key for key in ("train_functions", "train_share") if getattr(split, key)]:
        command = commands.rerun(record, {f"split.{key}": None for key in shrinking}, "more-data")
        return Remedy("Run it again on all the training functions:", command)
    if changes := _more_functions(record, growth, source):
        command = commands.rerun(record, changes, "more-data")
        return Remedy(f"Run it again on {growth} times as many functions:", command)
    if source and len(record.epochs) > 1:
        lower = {f"data.mix.{source}.weight": float(f"{weights[source] / growth:.3g}")}
        return Remedy(
            f"Add functions to {source} if you can. Otherwise run it again with less of it:",
            commands.rerun(record, lower, "reweighted"),
        )
    losses = {step: loss.mean for step, loss in record.heldout_losses.items()}
    best = min(losses, key=losses.__getitem__, default=0)
    share = best / record.tuning_steps if 0 < best < record.tuning_steps else 0.5
    return Remedy(
        "Add functions to your data if you can. Otherwise run it again for fewer epochs:",
        commands.rerun(record, length(record, share), "shorter"),
    )


def wider_data(record: Record) -> Remedy:
    """No remedy is drawn from the benchmark's own functions, which would tune on the test set."""
    sources = _sources(record)
    made = {key: source for key, source in sources.items() if source.source == "synthesis"}
    changes: dict[str, object] = {}
    for key, source in made.items():
        hardest = max(source.difficulty_shares, key=DIFFICULTIES.index)
        if source.grammar != "wide":
            changes[f"{key}.grammar"] = "wide"
        if hardest == "drill" or (source.grammar == "wide" and hardest != DIFFICULTIES[-1]):
            harder = DIFFICULTIES[DIFFICULTIES.index(hardest) + 1]
            changes[f"{key}.difficulty"] = {hardest: 1, harder: 1}
    if changes:
        advice = "Run it again on more varied functions:"
    elif made:
        advice = "Run it again on more functions. Importing real code as well may do more:"
        changes = _more_functions(record, _LEAST_GROWTH)
    elif weights := record.config.data.weights:
        advice = "Run it again with as many examples of varied, generated functions beside it:"
        name = next(f"varied-{n}" for n in count(1) if f"varied-{n}" not in weights)
        added = _varied(record) | {"weight": float(f"{sum(weights.values()):.3g}")}
        changes = {f"data.mix.{name}.{key}": value for key, value in added.items()}
    else:
        advice = "Run it again on varied, generated functions:"
        changes = {f"data.{key}": value for key, value in _varied(record).items()}
        changes["data.file"] = None
    return Remedy(advice, commands.rerun(record, changes, "wider"))


def more_items(record: Record, small: list[Split], needed: int) -> Remedy:
    config, items = record.config, _ITEMS_PER_FUNCTION * needed
    changes: dict[str, object] = {}
    first = []
    if "test" in small:
        if config.eval.test_items:
            changes["eval.test_items"] = None
        if read_provenance(record.folder)["benchmark"]["items"] < needed:
            first.append("add items to the benchmark")
    if "train" in small or "heldout" in small:
        if config.eval.heldout_items < items:
            changes["eval.heldout_items"] = items
        if config.split.heldout_functions < 2 * needed:
            changes["split.heldout_functions"] = 2 * needed
        if (growth := _FUNCTIONS_PER_HELDOUT * needed / _functions(record)) > 1:
            changes |= (more := _more_functions(record, ceil(growth)))
            if not more and _functions(record) < 5 * needed:
                first.append(f"bring your data to {5 * needed:,} functions")
    if 0 < config.eval.train_items < needed:
        changes["eval.train_items"] = items
    advice = "run it again with more items:"
    advice = f"First {' and '.join(first)}. Then {advice}" if first else advice.capitalize()
    return Remedy(advice, commands.rerun(record, changes, "more-items"))


def _items_if_more_are_left(record: Record) -> int | None:
    """`teacher.items`, where that and not the data limits what is trained on."""
    teacher, split = record.config.teacher, record.folder.split_summary
    if not (teacher.model and teacher.items and split.exists()):
        return None
    return teacher.items if teacher.items < read_json(split)["train"] else None


def _sources(record: Record, only: str = "") -> dict[str, SourceConfig]:
    """Those that are trained on, by the dotted key of their settings."""
    data = record.config.data
    if not data.mix:
        return {"data": data}
    return {f"data.mix.{n}": one for n, one in data.mix.items() if one.weight and only in ("", n)}


def _varied(record: Record) -> dict[str, object]:
    return {"source": "synthesis", "grammar": "wide", "functions": max(_functions(record), 1000)}


def _more_functions(record: Record, growth: int, only: str = "") -> dict[str, object]:
    """Nothing if no source generates its functions."""
    return {
        f"{key}.functions": min(growth * source.functions, _MOST_FUNCTIONS)
        for key, source in _sources(record, only).items()
        if source.source in ("synthesis", "recipe")
    }


def _functions(record: Record) -> int:
    summary = record.folder.data_summary
    return read_json(summary)["functions"] if summary.exists() else record.config.data.functions
