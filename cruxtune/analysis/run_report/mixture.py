"""The section on the sources of a run's mixture."""

from collections import Counter
from collections.abc import Iterator, Mapping

from cruxtune.analysis.mixture import mixed_config, mixture_table, source_accuracies
from cruxtune.analysis.page.parts import Block, Cell, Section, Table
from cruxtune.analysis.plateau.history import History, Part, evaluated_samples
from cruxtune.core.config.tree import Config
from cruxtune.core.files import read_json
from cruxtune.core.mixture import OUTCOMES, SOURCE
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.core.types import Split

_SPLITS: tuple[Split, ...] = ("train", "heldout")
_UNLIKE = 0.1
"""The difference in a source's share of two splits' items that is worth a caveat."""


def mixture_section(folder: RunFolder, histories: Mapping[Part, History]) -> Section | None:
    config = mixed_config(folder)
    if not (config and has_ended(folder.data) and has_ended(folder.decontam)):
        return None
    blocks: list[Block] = [table] if (table := mixture_table(folder, histories)) else []
    if (accuracy := _accuracy(folder, histories)).rows:
        blocks.append(accuracy)
    return Section("Mixture", [*blocks, _rows(config, folder), *_encoding(folder)])


def mixture_caveats(folder: RunFolder, histories: Mapping[Part, History]) -> Iterator[str]:
    """A source that is not trained on, or hardly, has too few seen samples for its part."""
    if not mixed_config(folder):
        return
    train, heldout = (
        Counter(sample.extra[SOURCE] for sample in evaluated_samples(folder, s, histories).values())
        for s in _SPLITS
    )
    for name in sorted(heldout) if train else ():
        seen, unseen = train[name] / train.total(), heldout[name] / heldout.total()
        if abs(seen - unseen) > _UNLIKE:
            yield (
                f"The source {name} gives {seen:.0%} of the train items and {unseen:.0%} of the "
                "heldout ones, so the gap between those splits is not memorisation alone. The "
                "section Mixture compares them within each source."
            )
            return


def _accuracy(folder: RunFolder, histories: Mapping[Part, History]) -> Table:
    rows: list[list[Cell]] = [
        [one.name, one.task, split, one.after.n, one.before, one.after, one.gain]
        for split in _SPLITS
        for one in source_accuracies(folder, split, histories)
    ]
    return Table(
        "accuracy-by-source",
        ["source", "task", "split", "items", "before", "after", "gain"],
        sorted(rows, key=lambda row: (row[0], row[1])),
        "pass@1 in percent at the first and the last evaluated step, with 95% intervals.",
    )


def _rows(config: Config, folder: RunFolder) -> Table:
    made, split = (read_json(f)["sources"] for f in (folder.data_summary, folder.split_summary))
    rows: list[list[Cell]] = []
    for name, entry in config.data.mix.items():
        count = made[name]["texts" if entry.source == "text" else "samples"]
        removed, heldout, train = (split[name][key] for key in ("removed", "heldout", "train"))
        # A control trains on some of what the level would remove.
        unused = None if config.split.control else count - removed - heldout - train
        rows.append([name, entry.source, count, removed, heldout, unused, train])
    return Table(
        "rows-by-source",
        ["source", "kind", "rows", "removed", "heldout", "left out", "train"],
        rows,
        "Samples, or rows of text. Those removed resemble a benchmark, and are in "
        "decontam/removed.jsonl or decontam/text/removed.jsonl. Those left out resemble a heldout "
        "function, or are beyond the size that the split asks for.",
    )


def _encoding(folder: RunFolder) -> Iterator[str]:
    sources = read_json(folder.train_summary)["sources"] if folder.train_summary.exists() else {}
    for name, counts in sources.items():
        if said := [f"{what}: {counts[key]:,}." for key, what in OUTCOMES.items() if key in counts]:
            yield f"In {name}: {' '.join(said)}"
