"""Set rival ways of training against each other: what differs, and each one minus each other."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import combinations, product

from cruxtune.analysis.models.charts import forest
from cruxtune.analysis.page.parts import Block, Cell, Figure, Table
from cruxtune.analysis.plateau.history import Part
from cruxtune.analysis.studies.arms import Arm, families, group, points
from cruxtune.analysis.studies.compute import compute_terms
from cruxtune.analysis.studies.differences import last_difference, same_items, unpaired_difference
from cruxtune.core.statistics import Estimate

_SIZE = ("data.functions", "data.inputs", "split.train_functions", "split.train_share")
_BUDGET = (
    "train.max_steps", "train.max_tokens", "train.batch_size", "train.warmup_steps",
    "train.max_length", "train.trace_tokens", "eval.every", "eval.max_new_tokens",
)  # fmt: skip
"""These and `_SIZE` follow from how long a rival's examples are, so rivals may differ in them."""
_MOST_PAIRED = 5
"""Beyond this many arms, each is set only against the first."""


def rivals(
    arms: Iterable[Arm], varied: tuple[str, ...], way: Callable[[Arm], Hashable]
) -> Iterator[list[Arm]]:
    """The groups of arms that train in more than one `way`, which the keys in `varied` set."""
    for family in families(arms, (*varied, *_SIZE, *_BUDGET)):
        by_size = group(family, lambda arm: tuple(_setting(arm, key) for key in _SIZE))
        # Where one amount of data has been tried every way, amounts need not be mixed.
        crossed = any(set(map(way, own)) == set(map(way, family)) for own in by_size)
        yield from (own for own in (by_size if crossed else [family]) if len({*map(way, own)}) > 1)


def difference(arm: Arm, other: Arm, part: Part) -> Estimate | None:
    """None where the two have heldout functions of different kinds."""
    if part[0] == "test" or same_items([arm, other], part):
        return last_difference(arm, other, part)
    if _source(arm) == _source(other):
        return unpaired_difference(arm, other, part)
    return None


def finding(family: Sequence[Arm], parts: Sequence[Part]) -> str:
    """A line for each part, from the test split down."""
    first, *others = family
    lines = []
    for split, task in sorted(parts, key=lambda part: part[0] != "test"):
        changes = ((arm, difference(arm, first, (split, task))) for arm in others)
        if clauses := [f"{arm.name} scores {_judged(change)}" for arm, change in changes if change]:
            lines.append(
                f"the {split} split, {first.name} scores {first.last((split, task)).value:.1f} on "
                f"{task} prediction. Against that, {'; '.join(clauses)}."
            )
    return f"{compute_terms(family)}, on " + "\nOn ".join(lines)


def settings_table(name: str, family: Sequence[Arm]) -> Table:
    changed = dict.fromkeys(key for arm in family for key in arm.config.essentials())
    given = {key: [_setting(arm, key) for arm in family] for key in changed if key != "seed"}
    keys = [key for key, own in given.items() if any(one != own[0] for one in own)]
    rows: list[list[Cell]] = [
        [arm.name, len(arm.seeds), *(_spelt(given[key][row]) for key in keys)]
        for row, arm in enumerate(family)
    ]
    caption = "All the settings in which the arms differ. Any of them can cause a difference."
    return Table(name, ["arm", "seeds", *keys], rows, caption)


def difference_blocks(name: str, family: Sequence[Arm], parts: Sequence[Part]) -> list[Block]:
    pairs = [p for p in combinations(family, 2) if len(family) <= _MOST_PAIRED or p[0] is family[0]]
    panels: dict[str, dict[str, Estimate]] = defaultdict(dict)
    rows: list[list[Cell]] = []
    for part, (other, arm) in product(parts, pairs):
        if found := difference(arm, other, part):
            panels[f"{part[0]}, {part[1]}"][f"{arm.name} minus {other.name}"] = found
            items = "paired" if part[0] == "test" or same_items([arm, other], part) else "unpaired"
            rows.append([*reversed(part), arm.name, other.name, items, found])
    plot = forest({title: {"": own} for title, own in panels.items()}, "points", zero=True)
    drawn = (
        "Differences in pass@1 at the last step. An interval that crosses 0 is within the noise."
    )
    caption = "In points. Each 95% interval stands alone, so about one in twenty will miss."
    if any(row[4] == "unpaired" for row in rows):
        caption += " Arms with different amounts of data each have their own heldout items."
    header = ["task", "split", "arm", "minus", "items", "difference"]
    return [Figure(name, drawn, plot), Table(name, header, rows, caption, {"difference": "+.1f"})]


def _judged(change: Estimate) -> str:
    return points(change) + (
        ", which is within the noise" if change.low <= 0 <= change.high else ""
    )


def _source(arm: Arm) -> dict[str, object]:
    return arm.config.data.model_dump(exclude={"functions", "inputs"})


def _setting(arm: Arm, key: str) -> object:
    """A key may lead through a mapping, as `data.mix.made.weight` does."""
    found: object = arm.config
    for name in key.split("."):
        found = found[name] if isinstance(found, dict) else getattr(found, name)
    return found


def _spelt(value: object) -> str:
    if isinstance(value, dict):
        return " + ".join(f"{share:g} {name}" for name, share in value.items())
    return "null" if value is None else f"{value:,}" if type(value) is int else str(value)
