"""The section that compares grammars, mixes of difficulties and curricula."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import product

from cruxtune.analysis.page.parts import Block, Cell, Section, Table
from cruxtune.analysis.plateau.history import Part
from cruxtune.analysis.studies import head_to_head
from cruxtune.analysis.studies.arms import Arm, title_of
from cruxtune.analysis.studies.compute import compute, compute_figure
from cruxtune.analysis.studies.differences import same_items

VARIED = ("data.grammar", "data.difficulty", "data.filters.", "train.curriculum")


def data_answers(arms: Sequence[Arm]) -> Iterator[tuple[str, Section]]:
    found = list(data_families(arms))
    for family in found:
        parts = _comparable(family)
        blocks: list[Block] = [
            _method(family, parts),
            compute_figure("data-curves", family, parts),
            *head_to_head.difference_blocks("data-differences", family, parts),
            _table(family),
            head_to_head.settings_table("data-settings", family),
        ]
        title = title_of(family, "Which training data is best?", alone=len(found) == 1)
        yield head_to_head.finding(family, parts), Section(title, blocks)


def data_families(arms: Sequence[Arm]) -> Iterator[list[Arm]]:
    """Easy against medium or hard, and nothing else, is left to the section on plateaus."""
    for family in head_to_head.rivals(arms, VARIED, _data):
        plain = all(arm.config.data.difficulty in ("easy", "medium", "hard") for arm in family)
        others = {(arm.config.data.grammar, arm.config.train.curriculum) for arm in family}
        if (len(others) > 1 or not plain) and _comparable(family):
            yield family


def _data(arm: Arm) -> Hashable:
    data = arm.config.data
    return data.grammar, tuple(data.difficulty_shares.items()), arm.config.train.curriculum


def _comparable(family: Sequence[Arm]) -> list[Part]:
    return [
        part
        for part in family[0].histories
        if part[0] == "test" or (part[0] == "heldout" and same_items(family, part))
    ]


def _method(family: Sequence[Arm], parts: Sequence[Part]) -> str:
    text = "Compute is counted in tokens trained on, and differences are paired by item."
    if any(part[0] == "heldout" and part not in parts for part in family[0].histories):
        text += (
            " An arm's heldout functions come from its own data, so a higher heldout score may "
            "only mean easier functions. Only the test split is the same for all arms."
        )
    return text


def _table(family: Sequence[Arm]) -> Table:
    parts = [part for part in family[0].histories if part[0] != "train"]
    splits = list(dict.fromkeys(split for split, _ in reversed(parts)))
    rows: list[list[Cell]] = [
        [task, arm.name, round(compute(arm)[-1]), *(arm.last((split, task)) for split in splits)]
        for task, arm in product(dict.fromkeys(task for _, task in parts), family)
    ]
    titles = ["test pass@1" if split == "test" else "own heldout pass@1" for split in splits]
    return Table("data-scores", ["task", "arm", "compute", *titles], rows, "At the last step.")
