"""The sections on decontamination: what it removed, and whether what it left shows in the score."""

from collections.abc import Container, Mapping
from typing import Any

from cruxtune.analysis.audit.matches import side_by_side
from cruxtune.analysis.overlap import accuracy_by_overlap, benchmark_neighbours
from cruxtune.analysis.page.parts import Beside, Block, Cell, Section, Table
from cruxtune.analysis.plateau.history import History, Part
from cruxtune.core.config.decontam import LOWEST_THRESHOLD
from cruxtune.core.files import read_json, read_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.core.statistics import estimate_gap

Summary = dict[str, Any]

_EXAMPLES = {
    "copies": "Copies",
    "above": "Just above the threshold",
    "below": "Just below the threshold",
    "behaviour": "The same behaviour",
}


def removal_sentence(summary: Summary, *, control: bool) -> str:
    return (
        f"Decontamination at level {summary['level']} {'would remove' if control else 'removed'} "
        f"{summary['removed']:,} of {summary['rows']:,} samples."
    )


def audit_section(folder: RunFolder, *, control: bool) -> Section | None:
    if not has_ended(folder.decontam):
        return None
    summary = read_json(folder.decontam_summary)
    account = _account(summary, read_json(folder.split_summary), control)
    blocks: list[Block] = [account, Beside([_levels(summary), _sweep(summary)])]
    examples = {
        title: pairs for key, title in _EXAMPLES.items() if (pairs := summary["examples"][key])
    }
    removed = {row["id"] for row in read_jsonl(folder.removed)}
    for index, (title, pairs) in enumerate(examples.items()):
        blocks.append(Section(title, [_pair(pair, removed) for pair in pairs], folded=index > 0))
    if (neighbours := _neighbours(summary)).rows:
        blocks.append(Section("Each item's nearest neighbour", [neighbours], folded=True))
    return Section("Decontamination", blocks)


def overlap_section(
    histories: Mapping[Part, History], touched: Mapping[str, str]
) -> Section | None:
    tested = {task: history for (split, task), history in histories.items() if split == "test"}
    if not tested:
        return None
    title, first = "Touched and clean items", next(iter(tested.values()))
    count = sum(item in touched for item in first.items)
    text = (
        "An item is touched if the data that training drew from holds a copy of it, or a "
        f"neighbour at any level, down to a similarity of {LOWEST_THRESHOLD}. "
        f"Touched: {count:,} of the {len(first.items):,} tested items."
    )
    if not count or len(first.steps) < 2:
        return Section(title, [text])
    rows: list[list[Cell]] = []
    for task, history in tested.items():
        groups = accuracy_by_overlap(history, touched)
        rows += [[task, g.group, g.after.n, g.before, g.after, g.gain] for g in groups]
        if len(groups) == 2:
            excess = estimate_gap(groups[0].gain, groups[1].gain)
            rows.append([task, "touched minus clean", None, None, None, excess])
    table = Table(
        "touched-and-clean",
        ["task", "items", "count", "before", "after", "gain"],
        rows,
        f"Test pass@1 in percent at steps {first.steps[0]} and {first.steps[-1]}, with 95% "
        "intervals. The groups differ in difficulty, so compare their gains.",
    )
    return Section(title, [text, table])


def _account(summary: Summary, split: Summary, control: bool) -> str:
    sentences = [removal_sentence(summary, control=control)]
    if duplicates := summary["duplicates"]:
        sentences.append(f"Near-duplicates of other samples make up {duplicates:,} of those.")
    if control:
        sentences.append(
            "This run, its control, drops as many at random instead. "
            "What is called removed or kept below is what the level would do."
        )
    sentences.append(f"Heldout has {split['heldout']:,} samples and training {split['train']:,}.")
    near = len(split["near_heldout"])
    unused = summary["kept"] - split["heldout"] - near - (split["train"] - split["leaked"])
    further = {
        "Dropped from training for resembling a heldout function": near,
        "Left out by split.train_functions": 0 if control else unused,
        "Planted samples that reached training": split.get("planted"),
        "Samples leaked on purpose": split["leaked"],
        "Functions that did not parse, and were compared by their tokens": summary["unparsed"],
    }
    return " ".join(sentences + [f"{what}: {n:,}." for what, n in further.items() if n])


def _levels(summary: Summary) -> Table:
    rows: list[list[Cell]] = [
        [level, removed["functions"], removed["rows"]]
        for level, removed in summary["levels"].items()
        if removed
    ]
    caption = f"What each level would remove, at the threshold of {summary['threshold']}."
    if skipped := [level for level, removed in summary["levels"].items() if not removed]:
        caption += f" Not scanned: {', '.join(skipped)}."
    return Table("removed-by-level", ["level", "functions", "samples"], rows, caption)


def _sweep(summary: Summary) -> Table:
    return Table(
        "removed-by-threshold",
        ["threshold", "functions", "samples"],
        [[point["threshold"], point["functions"], point["rows"]] for point in summary["sweep"]],
        "What the minhash level would remove at other thresholds.",
        {"threshold": ".2f"},
    )


def _pair(pair: Mapping[str, Any], removed: Container[str]) -> Beside:
    outcome = "removed" if pair["id"] in removed else "kept"
    label = f"{pair['id']}, {outcome}: {pair['level']} match, {pair['score']:.2f}"
    return side_by_side(pair, label)


def _neighbours(summary: Summary) -> Table:
    def cells(near: Mapping[str, Any] | None) -> list[Cell]:
        return [near["id"], near["level"], near["score"]] if near else [None] * 3

    return Table(
        "neighbours",
        ["item", "nearest", "level", "score", "nearest kept", "its level", "its score"],
        [
            [item["benchmark_id"], *cells(item["before"]), *cells(item["after"])]
            for item in benchmark_neighbours(summary)
            if item["before"]
        ],
        "The nearest sample in all the data, and among those that the level keeps.",
        {"score": ".2f", "its score": ".2f"},
    )
