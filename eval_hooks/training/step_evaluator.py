"""Measure one step's weights on every split and task, resuming from whatever is on disk."""

import logging
import shutil
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.files import read_json, write_json
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.core.types import PredictionTask, Split
from cruxtune.eval_hooks.scoring.echo import echo_floor
from cruxtune.eval_hooks.scoring.predictions import score_generations
from cruxtune.eval_hooks.scoring.verdicts import Scored, read_scored
from cruxtune.eval_hooks.tasks.code_writing.hook import CodeStep
from cruxtune.eval_hooks.tasks.journal import keep_replies
from cruxtune.eval_hooks.tasks.replies import report_unasked, step_style, stream_replies
from cruxtune.eval_hooks.traced import measure_traces
from cruxtune.eval_hooks.training.collectives import (
    from_all_ranks,
    from_first_rank,
    rank,
    world_size,
)
from cruxtune.eval_hooks.training.generation_mode import fingerprint, generation_mode
from cruxtune.eval_hooks.training.items import Items
from cruxtune.formats.prompt_styles import PromptStyle
from cruxtune.inference.generator import Generator, Sampling
from cruxtune.inference.local.generator import LocalGenerator
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StepEvaluator:
    folder: RunFolder
    items: Items
    config: EvalConfig
    seed: int = 0
    workers: int | None = None
    train: TrainConfig = field(default_factory=TrainConfig)
    """Says in which format to ask."""

    def evaluate(
        self, step: int, model: Any, tokenizer: Any, optimizer: Any = None
    ) -> list[Metric]:
        """Every rank calls this, answers its share of the items, and gets all the metrics."""
        unanswered = from_first_rank(lambda: self._unanswered(step, fingerprint(model)))
        code = self._code(step)
        unwritten = from_first_rank(code.unanswered)
        if unanswered or unwritten:
            log.info("Evaluating step %d.", step)
            with generation_mode(model, optimizer, gather=self.config.gather) as sharded:
                generator = LocalGenerator(
                    model, tokenizer, batch_size=self.config.batch_size, lockstep=sharded
                )
                for split, task in unanswered:
                    self._answer(generator, step, split, task)
                code.answer(generator, unwritten)
        return from_first_rank(lambda: [*self._measure(step), *code.measure()])

    def _code(self, step: int) -> CodeStep:
        return CodeStep(
            self.folder, step, self.items.code, self.config.code, self.seed, self.workers
        )

    def _parts(self) -> Iterator[tuple[Split, PredictionTask]]:
        return product(self.items.splits, self.config.tasks)

    def _file(self, step: int, split: Split, task: PredictionTask, name: str) -> Path:
        return self.folder.evaluation(step, split, task) / f"{name}.json"

    def _unanswered(self, step: int, weights: str) -> list[tuple[Split, PredictionTask]]:
        """A step that is trained again after a restart can end with slightly other weights, on a
        GPU or on another number of ranks. The first attempt's answers are then not its answers."""
        record = self.folder.eval / f"step-{step}" / "weights.json"
        if record.exists() and read_json(record) != {"fingerprint": weights}:
            log.info("Step %d has other weights than when it was evaluated before.", step)
            for part in self._parts():
                shutil.rmtree(self.folder.evaluation(step, *part), ignore_errors=True)
            self._code(step).forget()
            record.unlink()
        if not record.exists():
            write_json(record, {"fingerprint": weights})
        return [p for p in self._parts() if not self._file(step, *p, "generations").exists()]

    def _answer(self, generator: Generator, step: int, split: Split, task: PredictionTask) -> None:
        samples, style = self.items.splits[split], step_style(step, self.config, self.train)
        share, own = samples[rank() :: world_size()], {}
        with progress(f"Step {step}, {split} {task}", len(share)) as advance:
            for sample, drawn in stream_replies(
                generator, share, task, self._sampling(style), style
            ):
                own[sample.id] = drawn
                advance(1)
        everyones = ChainMap(*from_all_ranks(own))
        if rank() == 0:
            replies = {sample.id: everyones[sample.id] for sample in samples}
            report_unasked(replies)
            keep_replies(self.folder.evaluation(step, split, task), replies)

    def _sampling(self, style: PromptStyle) -> Sampling:
        """The seed is the same at every step, so that a curve shows the weights' change alone."""
        return Sampling(
            samples=self.config.answers_per_item,
            temperature=self.config.temperature,
            top_p=self.config.top_p,
            max_new_tokens=style.max_new_tokens,
            seed=self.seed,
        )

    def _measure(self, step: int) -> Iterator[Metric]:
        with Sandbox(workers=self.workers) as sandbox:
            for split, task in self._parts():
                estimates = self._score(step, split, task, sandbox).estimates()
                if step == 0:
                    estimates["echo_floor"] = echo_floor(self.items.splits[split], task, sandbox)
                if step_style(step, self.config, self.train).traced:
                    folder = self.folder.evaluation(step, split, task)
                    estimates |= measure_traces(folder, self.items.splits[split], task, sandbox)
                label = self.items.benchmark if split == "test" else None
                for name, estimate in estimates.items():
                    yield Metric(step, split, task, name, **asdict(estimate), benchmark=label)

    def _score(self, step: int, split: Split, task: PredictionTask, sandbox: Sandbox) -> Scored:
        path = self._file(step, split, task, "scored")
        if path.exists():
            return read_scored(path)
        scored = score_generations(
            read_json(self._file(step, split, task, "generations")),
            self.items.splits[split],
            task,
            rules=self.config.rules,
            sandbox=sandbox,
            benchmark=(self.items.benchmark or "") if split == "test" else split,
        )
        scored.write(path)
        return scored


def summarise(metrics: Sequence[Metric]) -> str:
    """One line for the log: pass@1 of each split, task by task, then of code writing."""
    by_split: dict[str, dict[str, str]] = {}
    code = ""
    for metric in (metric for metric in metrics if metric.metric == "pass@1"):
        if metric.task == "code":
            code += f" {metric.benchmark}: {metric.value:.1f} on {metric.n} available tasks."
        else:
            by_split.setdefault(metric.split, {})[str(metric.task)] = f"{metric.value:.1f}"
    tasks = " / ".join(next(iter(by_split.values()), ()))
    scores = ", ".join(f"{split} {' / '.join(found.values())}" for split, found in by_split.items())
    return f"Step {metrics[0].step}, pass@1 on {tasks}: {scores}.{code}"
