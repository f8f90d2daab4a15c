"""Verdicts on code-writing generations, the figures that follow, and their `scored.json`."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_text
from cruxtune.core.statistics import Estimate, estimate_mean, pass_at_k
from cruxtune.eval_hooks.tasks.code_writing.availability import Unavailable
from cruxtune.eval_hooks.tasks.code_writing.judging import CODE_VERDICTS, CodeVerdict, Judgement

FORMAT = 1
_REPORTED_K = (1, 5, 10, 100)


@dataclass(frozen=True)
class CodeScored:
    """Every mapping is by task id. Figures are over the available tasks alone."""

    benchmark: str
    benchmark_hash: str
    generations: Mapping[str, Sequence[str]]
    plain: Mapping[str, Sequence[Judgement]]
    """One for each generation of each available task."""
    calibrated: Mapping[str, Sequence[Judgement]]
    """The same with the prompt's imports and set-up put back."""
    unavailable: Unavailable
    hashes: Mapping[str, str]
    """Of each available task, which tells apart the versions of a benchmark."""
    trimmed: int
    """How many of those generations had their code cut out of other text."""

    @property
    def coverage(self) -> str:
        return f"{len(self.plain):,} of {len(self.plain) + len(self.unavailable):,} tasks available"

    def results(self, *, calibrated: bool = False) -> dict[str, list[bool]]:
        judged = self.calibrated if calibrated else self.plain
        return {task: [j.verdict == "passed" for j in found] for task, found in judged.items()}

    def kinds(self, *, calibrated: bool = False) -> dict[CodeVerdict, int]:
        """How many generations got each verdict."""
        judged = self.calibrated if calibrated else self.plain
        counts = Counter(j.verdict for found in judged.values() for j in found)
        return {verdict: counts[verdict] for verdict in CODE_VERDICTS}

    def pass_at(self, k: int, *, calibrated: bool = False) -> Estimate | None:
        """pass@k in percent, or None if a task has fewer than `k` generations."""
        results = self.results(calibrated=calibrated)
        if any(len(found) < k for found in results.values()):
            return None
        values = [100 * pass_at_k(len(found), sum(found), k) for found in results.values()]
        return estimate_mean(values, list(results))

    def estimates(self) -> dict[str, Estimate]:
        """`pass@1`, `calibrated_pass@1`, and the same for each larger k that the samples allow."""
        return {
            f"{'calibrated_' * calibrated}pass@{k}": estimate
            for calibrated in (False, True)
            for k in _REPORTED_K
            if (estimate := self.pass_at(k, calibrated=calibrated))
        }

    def write(self, path: Path) -> None:
        estimates = {name.replace("@", "_at_"): e for name, e in self.estimates().items()}
        content = {
            "format": FORMAT,
            **{name: estimate.value for name, estimate in estimates.items()},
            "tasks_available": len(self.plain),
            "tasks_unavailable": len(self.unavailable),
            "task": "code",
            "benchmark": self.benchmark,
            "benchmark_hash": self.benchmark_hash,
            "estimates": estimates,
            "kinds": {"plain": self.kinds(), "calibrated": self.kinds(calibrated=True)},
            "trimmed": self.trimmed,
            "unavailable": self.unavailable,
            "raw_generations": self.generations,
            "raw_scored_generations": self.results(),
            "plain": self.plain,
            "calibrated": self.calibrated,
            "hashes": self.hashes,
        }
        # One key to a line, so that the figures can be read with `head`.
        lines = (
            f'  "{key}": {json.dumps(value, default=asdict)}' for key, value in content.items()
        )
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read_code_scored(path: Path) -> CodeScored:
    problem = f"{path} is not a scored.json of this version. Make one with `cruxtune score`."

    def judgements(found: Any) -> dict[str, list[Judgement]]:
        return {task: [Judgement(**one) for one in found[task]] for task in content["hashes"]}

    content = read_json(path)
    try:
        if content["format"] != FORMAT or content["task"] != "code":
            raise InputError(problem)
        return CodeScored(
            benchmark=content["benchmark"],
            benchmark_hash=content["benchmark_hash"],
            generations=content["raw_generations"],
            plain=judgements(content["plain"]),
            calibrated=judgements(content["calibrated"]),
            unavailable={task: Judgement(**j) for task, j in content["unavailable"].items()},
            hashes=content["hashes"],
            trimmed=content["trimmed"],
        )
    except (KeyError, TypeError, AttributeError):
        raise InputError(problem) from None
