"""Judge every generation under both rule sets."""

import hashlib
import logging
from collections.abc import Iterable, Iterator

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask, Sample
from cruxtune.eval_hooks.scoring.generations import Generations, id_problems, name_ids
from cruxtune.eval_hooks.scoring.rules import (
    RULES,
    Rules,
    Trial,
    Verdict,
    reference_ruling,
    strict_ruling,
)
from cruxtune.eval_hooks.scoring.trials import settle
from cruxtune.eval_hooks.scoring.verdicts import Scored
from cruxtune.formats.extraction import extract
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)


def score_generations(
    generations: Generations,
    samples: Iterable[Sample],
    task: PredictionTask,
    *,
    rules: Rules = "strict",
    sandbox: Sandbox,
    benchmark: str = "",
) -> Scored:
    """Score `generations`, which must answer every one of `samples` and nothing else.

    Both rule sets are judged; `rules` chooses the one that leads. `benchmark` is only a label.
    """
    items = Benchmark(benchmark, tuple(samples))
    _check(generations, items, task, rules)
    texts = {sample.id: list(generations[sample.id]) for sample in items.samples}

    answers: dict[tuple[str, str], str] = {}

    def rulings() -> Iterator[tuple[tuple[Rules, str, str], Verdict | Trial]]:
        for sample in items.samples:
            for text in dict.fromkeys(texts[sample.id]):
                answer = answers[sample.id, text] = extract(text, sample, task) or ""
                yield ("strict", sample.id, text), strict_ruling(answer, sample, task)
                yield ("reference", sample.id, text), reference_ruling(text, sample, task)

    verdicts = settle(rulings(), sandbox)
    scored = Scored(
        task=task,
        rules=rules,
        benchmark=benchmark,
        benchmark_hash=items.hash,
        generations=texts,
        answers={item: [answers[item, text] for text in texts[item]] for item in texts},
        verdicts={
            name: {item: [verdicts[name, item, text] for text in texts[item]] for item in texts}
            for name in RULES
        },
        functions={sample.id: short_hash(sample.code) for sample in items.samples},
        outputs={sample.id: short_hash(sample.output) for sample in items.samples},
    )
    _warn_of_broken_items(scored, items.samples, sandbox)
    return scored


def _check(generations: Generations, items: Benchmark, task: PredictionTask, rules: Rules) -> None:
    if task not in PREDICTION_TASKS:
        raise InputError(f"There is no task '{task}'. {suggest(task, PREDICTION_TASKS)}")
    if rules not in RULES:
        raise InputError(f"There are no rules '{rules}'. {suggest(rules, RULES)}")
    ids = dict.fromkeys(sample.id for sample in items.samples)
    if not ids:
        raise InputError("There are no items to score. Give at least one.")
    if len(ids) < len(items.samples):
        raise InputError("Some items to score share an id. Give each its own.")
    if problems := id_problems(generations, ids):
        raise InputError(f"There are {', and '.join(problems)}. Give one list for each item.")


def _warn_of_broken_items(scored: Scored, samples: Iterable[Sample], sandbox: Sandbox) -> None:
    """Errors are the item's fault, not the model's, if its own input does not pass either."""
    verdicts = scored.verdicts["strict"]
    suspects = (s for s in samples if "error" in verdicts[s.id] and "passed" not in verdicts[s.id])
    own = settle(((s.id, strict_ruling(s.call, s, "input")) for s in suspects), sandbox)
    if broken := [item for item, verdict in own.items() if verdict != "passed"]:
        log.warning(
            "The benchmark's own input fails for %s, so no answer may be able to pass. "
            "The sandbox offers only the standard library.",
            name_ids(broken),
        )


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
