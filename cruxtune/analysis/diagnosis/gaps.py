"""The limits that show in the gaps between the splits, or in the size of a split."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from cruxtune.analysis.diagnosis import data_remedies
from cruxtune.analysis.diagnosis.limit import Limit, in_percent, in_points
from cruxtune.analysis.diagnosis.record import Record
from cruxtune.analysis.mixture import source_histories
from cruxtune.analysis.plateau.gaps import split_gap
from cruxtune.analysis.plateau.history import History
from cruxtune.analysis.plateau.pooling import score_at
from cruxtune.analysis.plateau.verdict import functions_needed
from cruxtune.analysis.teacher_yield import untrained_share
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PredictionTask, Split


def gap_limits(record: Record) -> Iterator[Limit]:
    """A split with no room to gain cannot be said to lag."""
    for task in record.tasks:
        for source, splits in _by_source(record, task).items():
            yield from _memorisation(record, task, source, splits)
        splits = record.splits(task)
        gaps = split_gap(splits)
        if gaps and (gap := gaps.transfer) and _lags(record, gap, splits["test"]):
            yield Limit(
                "transfer",
                f"On {task} prediction, heldout accuracy gained {gaps.gains['heldout'].value:z.1f} "
                f"points and test accuracy {gaps.gains['test'].value:z.1f}, a gap of "
                f"{in_points(gap)}.",
                data_remedies.wider_data(record),
                "accuracy",
                gap.value,
            )


def _memorisation(
    record: Record, task: PredictionTask, source: str, splits: Mapping[Split, History]
) -> Iterator[Limit]:
    gaps = split_gap(splits)
    if not (gaps and (gap := gaps.memorisation)):
        return
    # The train split has only samples that a teacher solved in every task. On the others the model
    # may gain nothing, which opens a gap with no memorisation.
    unsolved = min(len(record.config.train.formats) * untrained_share(record.folder), 1)
    by_selection = unsolved * max(gaps.gains["train"].value, 0)
    if _lags(record, gap, splits["heldout"], by_selection):
        where, epochs = f" in the source {source}" * bool(source), record.epochs.get(source)
        yield Limit(
            "memorisation",
            f"On {task} prediction{where}, train accuracy gained {gaps.gains['train'].value:z.1f} "
            f"points and heldout accuracy {gaps.gains['heldout'].value:z.1f}, a gap of "
            f"{in_points(gap)}." + (f" It was trained for {epochs:,.1f} epochs." if epochs else ""),
            data_remedies.less_repetition(record, source),
            "accuracy",
            gap.value,
        )


def _by_source(record: Record, task: PredictionTask) -> dict[str, dict[Split, History]]:
    """A mixture's two splits may hold its sources in other shares, which would pass for a gap."""
    if not record.config.data.mix:
        return {"": record.splits(task)}
    found: dict[str, dict[Split, History]] = defaultdict(dict)
    for split in ("train", "heldout"):
        for (name, own), history in source_histories(
            record.folder, split, record.histories
        ).items():
            if own == task:
                found[name][split] = history
    return found


def _lags(record: Record, gap: Estimate, behind: History, explained: float = 0) -> bool:
    return gap.low - explained > record.margin and record.has_room(behind)


def size_limits(record: Record) -> Iterator[Limit]:
    needed, task = functions_needed(record.margin), record.tasks[0]
    splits = record.splits(task)
    sizes = {split: len(set(history.functions)) for split, history in splits.items()}
    judged: list[Split] = [split for split in splits if split != "train"] or list(splits)
    if small := [split for split in judged if sizes[split] < needed]:
        split = min(small, key=sizes.__getitem__)
        score = score_at(splits[split], splits[split].steps[-1])
        yield Limit(
            "too_few_items",
            f"The {split} split has {sizes[split]:,} function{'s' * (sizes[split] > 1)}, so its "
            f"score on {task} prediction is known only roughly: {in_percent(score)}. To rule out "
            f"a change of {record.margin:g} points takes {needed:,}.",
            data_remedies.more_items(record, small, needed),
            "doubt",
        )
