"""The base of the tasks whose items are samples, which a run can ask of all three splits."""

import hashlib
import logging
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.errors import InputError
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.scoring.faulty_items import faulty_items
from cruxtune.eval_hooks.scoring.generations import (
    Generations,
    generations_in,
    id_problems,
    read_object,
)
from cruxtune.eval_hooks.scoring.rules import Rules, Trial, Verdict
from cruxtune.eval_hooks.scoring.trials import settle
from cruxtune.eval_hooks.scoring.verdicts import Judgement, Scored
from cruxtune.eval_hooks.tasks.protocol import Submission, Task, Unavailable, refuse_other_task
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.programs.rename import rename_variables
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)


class SampleTask(Task[Sample]):
    """A subclass gives `name`, `title`, `question` and `ruling`."""

    @abstractmethod
    def ruling(
        self, generation: str, sample: Sample
    ) -> tuple[str, Mapping[Rules, Verdict | Trial]]:
        """The answer in `generation`, and under each rule set its verdict or a program to run."""

    @classmethod
    def at_step(cls, step: int, config: EvalConfig, train: TrainConfig) -> Self:
        """The task as a run asks it at `step`."""
        return cls(chat=train.chat, thinking=train.thinking_switch, rules=config.rules)

    @property
    def reasoning_tokens(self) -> int:
        """What a reply may take in a run beyond `eval.max_new_tokens`."""
        return 0

    def load(self, source: str | Path | None) -> Benchmark:
        return load_benchmark(source)

    def rename_variables(self, benchmark: Benchmark) -> Benchmark:
        renamed = tuple(map(rename_variables, benchmark.samples))
        return replace(benchmark, samples=renamed, facts=replace(benchmark.facts, renamed=True))

    def faulty_items(self, benchmark: Benchmark, sandbox: Sandbox) -> Mapping[str, Judgement]:
        return faulty_items(benchmark, sandbox)

    def score(
        self,
        generations: Generations,
        benchmark: Benchmark,
        unavailable: Unavailable,
        sandbox: Sandbox,
    ) -> Scored:
        """Every rule set is judged. `generations` must answer each item, and nothing else."""
        samples = benchmark.samples
        _check_ids(generations, benchmark)
        texts = {sample.id: list(generations[sample.id]) for sample in samples}
        answers: dict[tuple[str, str], str] = {}

        def rulings() -> Iterator[tuple[tuple[Rules, str, str], Verdict | Trial]]:
            for sample in samples:
                for text in dict.fromkeys(texts[sample.id]):
                    answers[sample.id, text], by_rules = self.ruling(text, sample)
                    for rules in self.rule_sets:
                        yield (rules, sample.id, text), by_rules[rules]

        verdicts = settle(rulings(), sandbox)
        return Scored(
            task=self.name,
            rules=self.rules,
            label=benchmark.label,
            benchmark_hash=benchmark.hash,
            generations=texts,
            answers={item: [answers[item, text] for text in texts[item]] for item in texts},
            verdicts={
                rules: {item: [verdicts[rules, item, t] for t in texts[item]] for item in texts}
                for rules in self.rule_sets
            },
            functions={sample.id: short_hash(sample.code) for sample in samples},
            outputs={sample.id: short_hash(sample.output) for sample in samples},
        )

    def read_generations(
        self, file: Path, source: str | Path | None, sandbox: Sandbox, *, subset: bool
    ) -> Submission:
        content = read_object(file)
        refuse_other_task(content, self.name, file)
        generations, benchmark = generations_in(content, file), self.load(source)
        answered = tuple(sample for sample in benchmark.samples if generations.get(sample.id))
        ids = dict.fromkeys(sample.id for sample in benchmark.samples)
        problems = id_problems(generations, ids)
        if not answered or not generations.keys() <= ids.keys():
            raise InputError(
                f"{file} has {', and '.join(problems)}. Check the ids, and that the benchmark "
                f"is the right one: it is {benchmark.name}, and --benchmark chooses another."
            )
        if problems and not subset:
            raise InputError(
                f"{file} has {problems[0]}. Add them, or score the rest with --subset."
            )
        if problems:
            log.warning("%s has %s. The figures leave them out.", file, problems[0])
        in_order = {sample.id: generations[sample.id] for sample in answered}
        published = content.get("raw_scored_generations") if "rules" not in content else None
        return Submission(
            in_order,
            replace(benchmark, samples=answered),
            published if isinstance(published, dict) else {},
        )


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]


def _check_ids(generations: Generations, benchmark: Benchmark) -> None:
    ids = dict.fromkeys(sample.id for sample in benchmark.samples)
    if not ids:
        raise InputError("There are no items to score. Give at least one.")
    if len(ids) < len(benchmark.samples):
        raise InputError("Some items to score share an id. Give each its own.")
    if problems := id_problems(generations, ids):
        raise InputError(f"There are {', and '.join(problems)}. Give one list for each item.")
