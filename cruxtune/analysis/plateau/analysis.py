"""All that is worked out about one run, as values and as `analysis.json`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from cruxtune.analysis.breakdown import Groups, group_items
from cruxtune.analysis.plateau.failures import Kind, count_kinds, cut_off_share
from cruxtune.analysis.plateau.finding import state_finding
from cruxtune.analysis.plateau.history import History, Part, evaluated_samples, read_histories
from cruxtune.analysis.plateau.item_outcomes import ITEM_OUTCOMES, ItemOutcome, item_outcomes
from cruxtune.analysis.plateau.summary import Summary, summarise
from cruxtune.analysis.plateau.verdict import Plateau
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.statistics import Estimate, estimate_gain, estimate_mean
from cruxtune.core.types import SPLITS
from cruxtune.eval_hooks.scoring.doubts import MANY
from cruxtune.sandbox.pool import Sandbox

FORMAT = 1


@dataclass(frozen=True)
class Group:
    """Accuracy on one kind of item, at the first evaluation and at the last."""

    facet: str
    label: str
    before: Estimate
    after: Estimate
    gain: Estimate


@dataclass(frozen=True)
class Analysis:
    histories: Mapping[Part, History]
    summary: Summary
    outcomes: Mapping[Part, Mapping[ItemOutcome, int]]
    groups: Mapping[Part, list[Group]]
    """This and `outcomes` have only what was evaluated more than once."""
    failures: Mapping[Part, Mapping[int, Mapping[Kind, int]]]
    """By step, the number of answers of each kind."""
    schedule: str
    """Of the learning rate. One that decays shapes the curves."""
    cut_off: Mapping[Part, float]
    """Where many of the last step's answers were cut off and failed, their share in percent."""

    @property
    def finding(self) -> str:
        return state_finding(self.summary, self.schedule, self.cut_off)

    def to_json(self) -> dict[str, Any]:
        def row(part: Part, **fields: Any) -> dict[str, Any]:
            return {"split": part[0], "task": part[1], **fields}

        return {
            "format": FORMAT,
            "finding": self.finding,
            **self.summary.to_json(),
            "fates": [row(part, items=counts) for part, counts in self.outcomes.items()],
            "groups": [
                row(part, **asdict(group)) for part, own in self.groups.items() for group in own
            ],
            "failures": [
                row(part, step=step, answers=counts)
                for part, steps in self.failures.items()
                for step, counts in steps.items()
            ],
        }


def analyse_run(folder: RunFolder, margin: float, schedule: str) -> Analysis:
    histories = read_histories(folder)
    cut_off = _often_cut_off(folder, histories)
    summary = _doubt_plateaus(summarise(histories, margin), cut_off)
    trained = {part: history for part, history in histories.items() if len(history.steps) > 1}
    samples = {
        split: own for split in SPLITS if (own := evaluated_samples(folder, split, histories))
    }
    with Sandbox(1) as sandbox:
        groups = {
            split: group_items(own.values(), sandbox)
            for split, own in samples.items()
            if any(part[0] == split for part in trained)
        }
    failures = {
        part: {
            step: count_kinds(folder.scored(step, *part), samples[part[0]])
            for step in history.steps
        }
        for part, history in histories.items()
        if part[0] in samples
    }
    return Analysis(
        histories,
        summary,
        {part: _count_outcomes(history) for part, history in trained.items()},
        {part: _by_group(h, groups[part[0]]) for part, h in trained.items() if part[0] in groups},
        failures,
        schedule,
        cut_off,
    )


def _often_cut_off(folder: RunFolder, histories: Mapping[Part, History]) -> dict[Part, float]:
    shares = {
        part: cut_off_share(folder.scored(h.steps[-1], *part)) for part, h in histories.items()
    }
    return {part: share for part, share in shares.items() if share >= 100 * MANY}


def _doubt_plateaus(summary: Summary, cut_off: Mapping[Part, float]) -> Summary:
    """A curve of answers that are cut off is level whatever the model learns."""
    doubted = {
        part: Plateau(
            "undetermined", f"At the last step, {share:.0f}% of the answers were cut off."
        )
        for part, share in cut_off.items()
        if summary.plateaus[part].verdict == "plateau"
    }
    return replace(summary, plateaus={**summary.plateaus, **doubted})


def _count_outcomes(history: History) -> dict[ItemOutcome, int]:
    counts = Counter(item_outcomes(history).values())
    return {outcome: counts[outcome] for outcome in ITEM_OUTCOMES}


def _by_group(history: History, groups: Groups) -> list[Group]:
    row_of = {item: row for row, item in enumerate(history.items)}
    found = []
    for facet, labels in groups.items():
        for label, items in labels.items():
            rows = [row_of[item] for item in items]
            functions = [history.functions[row] for row in rows]
            before, after = history.scores[rows, 0], history.scores[rows, -1]
            levels = estimate_mean(before, functions), estimate_mean(after, functions)
            found.append(Group(facet, label, *levels, estimate_gain(before, after, functions)))
    return found
