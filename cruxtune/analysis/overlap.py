"""Test accuracy on items with a neighbour in the training data, and on those without."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cruxtune.analysis.plateau.history import History, Part, samples_file
from cruxtune.core.files import read_json, read_jsonl
from cruxtune.core.run_folder.layout import SUMMARY, RunFolder
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.statistics import Estimate, estimate_gain, estimate_mean


@dataclass(frozen=True)
class GroupAccuracy:
    group: str
    before: Estimate
    after: Estimate
    gain: Estimate


def benchmark_neighbours(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """A decontam summary's entries for the run's own benchmark, which is the first it scanned."""
    return [item for item in summary["items"] if item["benchmark"] == summary["benchmarks"][0]]


def touched_items(folder: RunFolder) -> dict[str, str]:
    """By benchmark id, what the training data may hold of it. All other items are clean."""
    # A control draws its samples from all that there were, whatever the level removed.
    moment = "before" if read_provenance(folder)["settings"].get("split.control") else "after"
    scans = {folder.text_decontam / SUMMARY: "after", folder.decontam_summary: moment}
    touched = {
        item["benchmark_id"]: f"a neighbour, {near['id']} ({near['level']}, {near['score']:.2f})"
        for summary in filter(Path.exists, scans)
        for item in benchmark_neighbours(read_json(summary))
        if (near := item[scans[summary]])
    }
    split = read_json(folder.split_summary)
    if split["leaked"] or split.get("planted"):
        for row in (row for row in read_jsonl(folder.train_samples) if "leak" in row):
            kind = row.get("planted")
            touched[str(row["leak"])] = f"a planted {kind} copy" if kind else "its own function"
    return touched


def train_caveats(folder: RunFolder, histories: Mapping[Part, History]) -> list[str]:
    """The train split is drawn from all that was trained on, planted and leaked samples too."""
    tracked = {item for part, h in histories.items() if part[0] == "train" for item in h.items}
    seen, settings = samples_file(folder, "train"), read_provenance(folder)["settings"]
    if not (tracked and seen.exists() and settings.keys() & {"plant.share", "split.leak_rate"}):
        return []
    if not (copies := sum("leak" in row and row["id"] in tracked for row in read_jsonl(seen))):
        return []
    return [
        f"{copies:,} of the {len(tracked):,} items of the train split are copies of benchmark "
        "functions, and heldout has none. The gap between the two is then not memorisation alone."
    ]


def accuracy_by_overlap(history: History, touched: Collection[str]) -> list[GroupAccuracy]:
    """The touched items, then the clean ones, at the first and last step. No group is empty."""
    is_touched = np.array([item in touched for item in history.items])
    groups = []
    for group, rows in (("touched", is_touched), ("clean", ~is_touched)):
        if functions := [f for f, taken in zip(history.functions, rows, strict=True) if taken]:
            before, after = history.scores[rows, 0], history.scores[rows, -1]
            scores = estimate_mean(before, functions), estimate_mean(after, functions)
            groups.append(GroupAccuracy(group, *scores, estimate_gain(before, after, functions)))
    return groups
