"""The limits that show in the gaps between the splits, or in the size of a split."""

from collections.abc import Iterator

from cruxtune.analysis.diagnosis import data_remedies
from cruxtune.analysis.diagnosis.limit import Limit, in_percent, in_points
from cruxtune.analysis.diagnosis.record import Record
from cruxtune.analysis.plateau.gaps import split_gap
from cruxtune.analysis.plateau.pooling import score_at
from cruxtune.analysis.plateau.verdict import functions_needed
from cruxtune.core.types import Split


def gap_limits(record: Record) -> Iterator[Limit]:
    """A split with no room to gain cannot be said to lag."""
    for task in record.tasks:
        splits = record.splits(task)
        if (gaps := split_gap(splits)) is None:
            continue
        gained = {split: f"{gain.value:z.1f}" for split, gain in gaps.gains.items()}
        gap = gaps.memorisation
        if gap and gap.low > record.margin and record.has_room(splits["heldout"]):
            epochs = f" The run took {record.epochs:,.1f} epochs." if record.epochs else ""
            yield Limit(
                "memorisation",
                f"On {task} prediction, train accuracy gained {gained['train']} points and heldout "
                f"accuracy {gained['heldout']}, a gap of {in_points(gap)}.{epochs}",
                data_remedies.less_repetition(record),
                "accuracy",
                gap.value,
            )
        gap = gaps.transfer
        if gap and gap.low > record.margin and record.has_room(splits["test"]):
            yield Limit(
                "transfer",
                f"On {task} prediction, heldout accuracy gained {gained['heldout']} points and "
                f"test accuracy {gained['test']}, a gap of {in_points(gap)}.",
                data_remedies.wider_data(record),
                "accuracy",
                gap.value,
            )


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
