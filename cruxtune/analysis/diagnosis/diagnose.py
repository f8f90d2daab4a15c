"""Gather the limits that a run shows, and put the likeliest first."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from cruxtune.analysis.diagnosis.cut_off import cut_off_limits
from cruxtune.analysis.diagnosis.gaps import gap_limits, size_limits
from cruxtune.analysis.diagnosis.limit import TITLES, Basis, Limit, LimitName
from cruxtune.analysis.diagnosis.progress import last_score
from cruxtune.analysis.diagnosis.record import Record
from cruxtune.analysis.diagnosis.training import training_limits
from cruxtune.analysis.plateau.history import read_histories
from cruxtune.analysis.plateau.margin import MARGIN
from cruxtune.core.config.load import load_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import read_metrics


@dataclass(frozen=True)
class Diagnosis:
    limits: Sequence[Limit]
    """The likeliest first, and each kind once."""
    is_over: bool
    remark: str = ""
    """Where no limit shows and yet much is left to gain, so that it is not taken for success."""

    @property
    def headline(self) -> str:
        so_far = "" if self.is_over else " so far"
        if not self.limits:
            return f"No limit stands out{so_far}."
        return f"Likeliest limit{so_far}: {TITLES[self.limits[0].name]}."

    @property
    def also(self) -> str:
        others = [TITLES[limit.name] for limit in self.limits[1:]]
        return f"The run also shows: {'; '.join(others)}." if others else ""

    def __str__(self) -> str:
        if not self.limits:
            return f"{self.headline} {self.remark}".rstrip()
        first = self.limits[0]
        lines = [self.headline, first.evidence, self.also, first.remedy.advice]
        return "\n".join([*filter(None, lines), f"  {first.remedy.command}"])

    def to_json(self) -> dict[str, Any]:
        """Without the commands, whose paths would set apart two runs with the same results."""
        rows = [{"limit": limit.name, "evidence": limit.evidence} for limit in self.limits]
        first = rows[0] if rows else dict.fromkeys(("limit", "evidence"))
        return {**first, "others": rows[1:]}


def diagnose(folder: RunFolder, margin: float = MARGIN) -> Diagnosis | None:
    """None until a step after step 0 has been evaluated."""
    histories = {part: h for part, h in read_histories(folder).items() if h.steps[-1]}
    if not histories:
        return None
    config, metrics = load_config(folder.config), read_metrics(folder.metrics)
    return weigh(Record(folder, config, histories, metrics, margin))


def stored_limit(folder: RunFolder) -> str | None:
    """The title of the likeliest limit, as the run's report last found it."""
    with suppress(InputError, OSError, KeyError, TypeError):  # It has no report, or no limit.
        return TITLES[read_json(folder.analysis)["diagnosis"]["limit"]]
    return None


def weigh(record: Record) -> Diagnosis:
    rules = (cut_off_limits, gap_limits, training_limits, size_limits)
    found = [limit for rule in rules for limit in rule(record)]
    found.sort(key=lambda limit: (get_args(Basis).index(limit.basis), -limit.points))
    if found and found[0].basis == "distortion" and found[0].points > 50:
        del found[1:]  # Little else in such a run means what it seems to.
    limits: dict[LimitName, Limit] = {}
    for limit in found:
        # A model that memorises lowers its training loss for as long as it is let.
        if limit.name == "too_few_steps" and limit.basis == "loss" and "memorisation" in limits:
            continue
        limits.setdefault(limit.name, limit)
    remark = ""
    if not limits and record.unsolved:
        remark = f"{last_score(record)} The run does not show what keeps it from more."
    return Diagnosis(list(limits.values()), record.is_over, remark)
