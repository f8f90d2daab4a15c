"""All that an analysis of models finds, as values, as a sentence and as `analysis.json`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from cruxtune.analysis.models.correlation import Correlations
from cruxtune.analysis.models.effects import Effect
from cruxtune.analysis.models.floors import EchoFloor
from cruxtune.analysis.models.groups import GroupScore
from cruxtune.analysis.models.lineup import Entry, Lineup
from cruxtune.analysis.models.size import RESAMPLES, SizeStudy
from cruxtune.analysis.models.standings import Lead, Standing
from cruxtune.core.types import PredictionTask

FORMAT = 1
KIND = "models"
"""Tells this `analysis.json` from a run's."""

_MOST_NAMED = 3


@dataclass(frozen=True)
class Findings:
    lineup: Lineup
    benchmark: str | None
    """The name of the one that the items were grouped by."""
    caveats: Sequence[str]
    standings: Sequence[Standing]
    leads: Sequence[Lead]
    correlations: Correlations
    cot: Sequence[Effect]
    renaming: Sequence[Effect]
    size: SizeStudy
    groups: Sequence[GroupScore]
    floors: Sequence[EchoFloor]
    """Like `groups`, empty without the benchmark."""

    @property
    def headline(self) -> str:
        return " ".join(self._verdict(task) for task in self.lineup.tasks)

    def to_json(self) -> dict[str, Any]:
        lineup = self.lineup
        return {
            "format": FORMAT,
            "kind": KIND,
            "finding": self.headline,
            "caveats": list(self.caveats),
            "rules": lineup.rules,
            "items": len(lineup.items),
            "resamples": RESAMPLES,
            "sources": [describe(entry) for entry in (*lineup.entries, *lineup.renamed)],
            "scores": _records(self.standings),
            "pairs": _records(self.leads),
            "correlation": asdict(self.correlations),
            "cot": _records(self.cot),
            "renaming": _records(self.renaming),
            "size": asdict(self.size),
            "groups": _records(self.groups),
            "echo_floors": _records(self.floors),
        }

    def _verdict(self, task: PredictionTask) -> str:
        best = max(self.lineup.on(task), key=lambda entry: entry.pass_at_1)
        own = [lead for lead in self.leads if (lead.task, lead.model) == (task, best.label)]
        score = f"{best.pass_at_1:.1f}%"
        if not own:
            return f"On {task} prediction, {best.label} scores {score}."
        level = [lead.other for lead in own if not lead.significant]
        if not level:
            others = own[0].other if len(own) == 1 else "every other model"
            return (
                f"On {task} prediction, {best.label} is significantly above {others}, at {score}."
            )
        others = " or ".join(level) if len(level) <= _MOST_NAMED else f"{len(level)} other models"
        place = "scores highest, at" if own[-1].difference > 0 else "scores"
        return (
            f"On {task} prediction, {best.label} {place} {score}, and cannot be told apart from "
            f"{others}."
        )


def describe(entry: Entry) -> dict[str, Any]:
    """Where a model's scores on one task come from. None is what its files do not record."""
    results, settings = entry.source.results, entry.source.settings
    return {
        "model": entry.label,
        "task": entry.task,
        "file": str(results.path),
        "benchmark": results.benchmark,
        "items": len(results.by_rules[results.rules]),
        "samples": min(entry.drawn),
        **{key: settings.get(key) for key in ("temperature", "top_p", "prompt", "chat")},
    }


def _records(values: Sequence[Any]) -> list[dict[str, Any]]:
    return [asdict(value) for value in values]
