"""Put scored files on one footing, the same rules and the same items, or refuse them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from cruxtune.analysis.comparison import differing, item_scores
from cruxtune.analysis.models.pairing import Labelled, Pairing
from cruxtune.analysis.models.sources import Source
from cruxtune.analysis.results import Results
from cruxtune.core.errors import InputError, name_ids
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask
from cruxtune.eval_hooks.scoring.rules import Rules


@dataclass(frozen=True)
class Entry:
    """One model on one task. Each sequence is in the order of the line-up's items."""

    label: str
    task: PredictionTask
    source: Source
    scores: Sequence[float]
    """pass@1 in percent."""
    counted: Sequence[Sequence[bool]]
    drawn: Sequence[int]

    @property
    def pass_at_1(self) -> float:
        return fmean(self.scores)


@dataclass(frozen=True)
class Lineup:
    rules: Rules
    items: Sequence[str]
    functions: Sequence[str]
    """For each item. Those of one function count together in an interval."""
    entries: Sequence[Entry]
    """On one benchmark, the best model first."""
    renamed: Sequence[Entry]
    """On that benchmark with its variables renamed. They are set only against their originals."""

    @property
    def tasks(self) -> list[PredictionTask]:
        return [task for task in PREDICTION_TASKS if self.on(task)]

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(entry.label for entry in self.entries))

    def on(self, task: PredictionTask) -> list[Entry]:
        return [entry for entry in self.entries if entry.task == task]

    def entry(self, label: str, task: PredictionTask) -> Entry:
        return next(e for e in (*self.entries, *self.renamed) if (e.label, e.task) == (label, task))


def line_up(
    sources: Labelled, renamings: Sequence[Pairing], rules: Rules | None, *, subset: bool
) -> Lineup:
    results = [source.results for source in sources.values()]
    if rules is None:
        rules = results[0].rules if len({r.rules for r in results}) == 1 else "reference"
    items = _shared_items(results, subset=subset)
    apart = {(renamed, task) for _, renamed, task in renamings}
    main = {key: source for key, source in sources.items() if key not in apart}
    if any((original, task) in apart for original, _, task in renamings):
        raise InputError("--renamed names one model as both original and renamed. Choose one.")
    _refuse_stray_renaming(main)
    _agreed_hashes(results, items, "outputs", "Score all on one benchmark.")
    functions = _agreed_hashes(
        [source.results for source in main.values()],
        items,
        "functions",
        "Score all on one benchmark or, if one has its variables renamed, say so with --renamed.",
    )
    entries = {key: _entry(*key, source, items, rules) for key, source in sources.items()}
    return Lineup(
        rules,
        items,
        [functions.get(item, item) for item in items],
        _best_first([entries[key] for key in main]),
        [entry for key, entry in entries.items() if key in apart],
    )


def _shared_items(results: Sequence[Results], *, subset: bool) -> list[str]:
    first = results[0]
    items = dict.fromkeys(first.by_rules[first.rules])
    for other in results[1:]:
        own = other.by_rules[other.rules]
        shared = dict.fromkeys(item for item in items if item in own)
        if not shared:
            raise InputError(
                f"{other.path} shares no item with the files before it, such as {first.path}. "
                "Score all on one benchmark."
            )
        for has, ids, lacks in ((first, items, other), (other, own, first)):
            if not subset and (alone := [item for item in ids if item not in shared]):
                raise InputError(
                    f"{has.path} has {name_ids(alone)} that {lacks.path} lacks. "
                    "Add --subset to analyse the items that all have."
                )
        items = shared
    return list(items)


def _refuse_stray_renaming(sources: Labelled) -> None:
    renamed = [label for (label, _), source in sources.items() if source.renamed]
    if 0 < len(renamed) < len(sources):
        raise InputError(
            f"'{renamed[0]}' was asked with renamed variables, and no evaluation here is known to "
            "be the same model with the same settings and the original names. Add one, name it "
            f"with --renamed 'ORIGINAL={renamed[0]}', or leave this one out."
        )


def _agreed_hashes(
    results: Sequence[Results], items: Sequence[str], kind: str, advice: str
) -> Mapping[str, str]:
    hashed = [found for found in results if getattr(found, kind)]
    for other in hashed[1:]:
        if different := differing(items, getattr(hashed[0], kind), getattr(other, kind)):
            raise InputError(
                f"{hashed[0].path} and {other.path} hold different {kind} under "
                f"{name_ids(different)}. {advice}"
            )
    return getattr(hashed[0], kind) if hashed else {}


def _entry(
    label: str, task: PredictionTask, source: Source, items: Sequence[str], rules: Rules
) -> Entry:
    scores = item_scores(source.results, items, 1, rules)
    counted = [source.results.by_rules[rules][item] for item in items]
    drawn = [
        max(source.results.drawn.get(item, 0), len(found))
        for item, found in zip(items, counted, strict=True)
    ]
    return Entry(label, task, source, scores, counted, drawn)


def _best_first(entries: Sequence[Entry]) -> list[Entry]:
    overall = {
        label: fmean(entry.pass_at_1 for entry in entries if entry.label == label)
        for label in {entry.label for entry in entries}
    }
    return sorted(entries, key=lambda entry: (-overall[entry.label], entry.label, entry.task))
