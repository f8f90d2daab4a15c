"""The verdicts on a task's generations, and the figures that follow from them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cruxtune.core.label import Label
from cruxtune.core.statistics import Estimate, estimate_mean, pass_at_k
from cruxtune.eval_hooks.scoring.rules import VERDICTS, Rules

CALIBRATED = "calibrated"
"""Code writing's second rule set: its tests, with the prompt's imports and set-up put back."""


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Doubt:
    """A reason not to trust a score as it stands, with one item that shows it."""

    kind: str
    message: str
    item: str
    example: str


@dataclass(frozen=True, kw_only=True)
class Scored:
    """Every mapping is by item id. Methods that take `rules` default to the chosen rule set."""

    task: str
    rules: Rules = "strict"
    label: Label
    endings: Mapping[str, int] = field(default_factory=dict)
    """How many replies had each ending other than `stop`, where cruxtune asked for them."""
    request_fields: Mapping[str, Any] = field(default_factory=dict)
    """The `drop_fields` and `add_fields` with which an endpoint was asked."""
    benchmark: str = field(init=False)
    """The label's text."""
    benchmark_hash: str
    """A hash of the items."""
    generations: Mapping[str, Sequence[str]]
    verdicts: Mapping[str, Mapping[str, Sequence[str]]]
    """By rule set and item, one for each generation. Unavailable items have none."""
    functions: Mapping[str, str]
    """A short hash of each item's code. The items of one function count together in intervals."""
    outputs: Mapping[str, str]
    """A short hash of what each item expects, which tells apart different items with one id."""
    possible_verdicts: tuple[str, ...] = VERDICTS
    reported_k: tuple[int, ...] = (1, 5)
    answers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """What was extracted from each generation, or "" where it held no answer."""
    details: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)
    """The reason for each verdict, where the task gives one."""
    unavailable: Mapping[str, Judgement] = field(default_factory=dict)
    """The items that are left out, each with what became of its own solution on this machine."""
    trimmed: int = 0
    """How many generations had their code cut out of other text."""
    faulty_items: Mapping[str, Judgement] = field(default_factory=dict)
    """The items whose own code does not give their stated output every time. They still count."""
    warnings: tuple[Doubt, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "benchmark", str(self.label))

    @property
    def coverage(self) -> str:
        counted = len(self.verdicts[self.rules])
        return f"{counted:,} of {counted + len(self.unavailable):,} tasks available"

    def results(
        self, rules: str | None = None, *, calibrated: bool = False
    ) -> dict[str, list[bool]]:
        """Each item's passes and failures, as they count towards pass@k."""
        rules = self._choose(rules, calibrated)
        return {item: _counted(found, rules) for item, found in self.verdicts[rules].items()}

    def kinds(self, rules: str | None = None, *, calibrated: bool = False) -> dict[str, int]:
        """How many generations got each verdict."""
        verdicts = self.verdicts[self._choose(rules, calibrated)]
        counts = Counter(verdict for found in verdicts.values() for verdict in found)
        return {verdict: counts[verdict] for verdict in self.possible_verdicts}

    def pass_at(
        self, k: int, rules: str | None = None, *, calibrated: bool = False
    ) -> Estimate | None:
        """pass@k in percent. None if an item has fewer than `k` generations, except under
        `reference`, which gives such an item 100 as the leaderboard does."""
        rules = self._choose(rules, calibrated)
        results = self.results(rules)
        if rules != "reference" and any(len(found) < k for found in results.values()):
            return None
        values = [item_score(found, k) for found in results.values()]
        return estimate_mean(values, [self.functions[item] for item in results])

    def estimates(self, rules: str | None = None) -> dict[str, Estimate]:
        """`pass@k` for each reported k that every item has generations for, whatever the rules.

        Code writing has `calibrated_pass@k` too, unless `rules` names one rule set.
        """
        fewest = min(map(len, self.verdicts[self.rules].values()))
        by_prefix = {"": rules or self.rules}
        if rules is None and CALIBRATED in self.verdicts:
            by_prefix[f"{CALIBRATED}_"] = CALIBRATED
        return {
            f"{prefix}pass@{k}": estimate
            for prefix, name in by_prefix.items()
            for k in self.reported_k
            if k <= fewest and (estimate := self.pass_at(k, name))
        }

    def judgements(self, rules: str) -> dict[str, list[Judgement]]:
        """The verdicts with their details. Empty for a task that gives none."""
        return {
            item: list(map(Judgement, self.verdicts[rules][item], details))
            for item, details in self.details.get(rules, {}).items()
        }

    def write(self, path: Path) -> None:
        from cruxtune.eval_hooks.scoring.scored_file import write_scored  # It imports this module.

        write_scored(self, path)

    # The public names that code writing's scores go by.

    @property
    def plain(self) -> dict[str, list[Judgement]]:
        return self.judgements("strict")

    @property
    def calibrated(self) -> dict[str, list[Judgement]]:
        return self.judgements(CALIBRATED)

    @property
    def hashes(self) -> Mapping[str, str]:
        return self.outputs

    def _choose(self, rules: str | None, calibrated: bool) -> str:
        return CALIBRATED if calibrated else rules or self.rules


def item_score(results: Sequence[bool], k: int) -> float:
    """One item's pass@k in percent, with the leaderboard's 100 for fewer than `k` results."""
    return 100.0 if len(results) < k else 100 * pass_at_k(len(results), sum(results), k)


def _counted(verdicts: Sequence[str], rules: str) -> list[bool]:
    """The leaderboard drops what breaks its rules, unless nothing on the item passes."""
    drops = rules == "reference" and "passed" in verdicts
    return [verdict == "passed" for verdict in verdicts if not (drops and verdict == "broke_rules")]
