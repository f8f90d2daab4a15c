"""Verdicts on a set of generations, the figures that follow from them, and `scored.json`."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_text
from cruxtune.core.statistics import Estimate, estimate_mean, pass_at_k
from cruxtune.core.types import PredictionTask
from cruxtune.eval_hooks.scoring.rules import RULES, VERDICTS, Rules, Verdict

FORMAT = 1
_REPORTED_K = (1, 5)


@dataclass(frozen=True)
class Scored:
    """Every mapping is by item id. Methods that take `rules` default to the chosen rule set."""

    task: PredictionTask
    rules: Rules
    benchmark: str
    benchmark_hash: str
    """A hash of the items that were scored."""
    generations: Mapping[str, Sequence[str]]
    answers: Mapping[str, Sequence[str]]
    """What the strict rules extracted from each generation, or "" where there was no answer."""
    verdicts: Mapping[Rules, Mapping[str, Sequence[Verdict]]]
    """One for each generation, under each rule set."""
    functions: Mapping[str, str]
    """A short hash of each item's code. Intervals resample the items of one function together."""
    outputs: Mapping[str, str]
    """A short hash of each item's output, which tells apart different items with the same id."""

    def results(self, rules: Rules | None = None) -> dict[str, list[bool]]:
        """Each item's passes and failures, as they count towards pass@k."""
        rules = rules or self.rules
        return {item: _counted(found, rules) for item, found in self.verdicts[rules].items()}

    def kinds(self, rules: Rules | None = None) -> dict[Verdict, int]:
        """How many generations got each verdict."""
        counts = Counter(v for found in self.verdicts[rules or self.rules].values() for v in found)
        return {verdict: counts[verdict] for verdict in VERDICTS}

    def pass_at(self, k: int, rules: Rules | None = None) -> Estimate | None:
        """pass@k in percent. Under `strict`, None if an item has fewer than `k` generations."""
        rules = rules or self.rules
        results = self.results(rules)
        if rules == "strict" and any(len(found) < k for found in results.values()):
            return None
        values = [item_score(found, k) for found in results.values()]
        return estimate_mean(values, [self.functions[item] for item in results])

    def estimates(self, rules: Rules | None = None) -> dict[str, Estimate]:
        """`pass@1`, and `pass@5` where every item has five generations, whatever the rules."""
        fewest = min(map(len, self.generations.values()))
        found = {f"pass@{k}": self.pass_at(k, rules) for k in _REPORTED_K if k <= fewest}
        return {name: estimate for name, estimate in found.items() if estimate}

    def write(self, path: Path) -> None:
        figures: dict[str, dict[str, Any]] = {rules: self._figures(rules) for rules in RULES}
        headline = {
            name: figure["value"] for name, figure in figures[self.rules].items() if name != "kinds"
        }
        content = {
            "format": FORMAT,
            **headline,
            "task": self.task,
            "rules": self.rules,
            "benchmark": self.benchmark,
            "benchmark_hash": self.benchmark_hash,
            **figures,
            "raw_generations": self.generations,
            "raw_scored_generations": self.results(),
            "answers": self.answers,
            "verdicts": self.verdicts,
            "functions": self.functions,
            "outputs": self.outputs,
        }
        # One key to a line: the figures can be read with `head`, and `indent` is ten times slower.
        lines = (f'  "{key}": {json.dumps(value, default=dict)}' for key, value in content.items())
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")

    def _figures(self, rules: Rules) -> dict[str, Any]:
        found = {f"pass_at_{k}": self.pass_at(k, rules) for k in _REPORTED_K}
        estimates = {name: asdict(estimate) for name, estimate in found.items() if estimate}
        return {**estimates, "kinds": self.kinds(rules)}


def item_score(results: Sequence[bool], k: int) -> float:
    """One item's pass@k in percent, with the leaderboard's 100 for fewer than `k` results."""
    return 100.0 if len(results) < k else 100 * pass_at_k(len(results), sum(results), k)


def read_scored(path: Path) -> Scored:
    """Read a `scored.json` that cruxtune wrote."""
    return scored_from_json(read_json(path), path)


def scored_from_json(content: Any, path: Path) -> Scored:
    problem = f"{path} is not a scored.json of this version. Make one with `cruxtune score`."
    try:
        if content["format"] != FORMAT or content["rules"] not in RULES:
            raise InputError(problem)
        return Scored(
            task=content["task"],
            rules=content["rules"],
            benchmark=content["benchmark"],
            benchmark_hash=content["benchmark_hash"],
            generations=content["raw_generations"],
            answers=content["answers"],
            verdicts={rules: content["verdicts"][rules] for rules in RULES},
            functions=content["functions"],
            outputs=content["outputs"],
        )
    except (KeyError, TypeError):
        raise InputError(problem) from None


def _counted(verdicts: Sequence[Verdict], rules: Rules) -> list[bool]:
    """The leaderboard drops what breaks its rules, unless nothing on the item passes."""
    drops = rules == "reference" and "passed" in verdicts
    return [verdict == "passed" for verdict in verdicts if not (drops and verdict == "broke_rules")]
