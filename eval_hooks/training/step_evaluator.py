"""Measure one step's weights on every split and task, resuming from whatever is on disk."""

import logging
import shutil
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby, product
from typing import Any, NamedTuple

from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.errors import StopRequestedError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import EvalFolder, RunFolder
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.eval_hooks.scoring.verdicts import Scored
from cruxtune.eval_hooks.tasks.code_writing.tracked import tracked_task
from cruxtune.eval_hooks.tasks.evaluation import Evaluation
from cruxtune.eval_hooks.tasks.protocol import task_class
from cruxtune.eval_hooks.tasks.sample_task import SampleTask
from cruxtune.eval_hooks.training.answering import Answers, left_to_ask
from cruxtune.eval_hooks.training.collectives import (
    from_each_rank,
    from_first_rank,
    rank,
    ranks_by_node,
)
from cruxtune.eval_hooks.training.generation_mode import fingerprint, generation_mode, never
from cruxtune.eval_hooks.training.items import Items
from cruxtune.inference.generator import Sampling
from cruxtune.sandbox.pool import Sandbox, available_cores

log = logging.getLogger(__name__)


class Tracked(NamedTuple):
    """One curve's evaluation at one step."""

    split: str
    title: str
    evaluation: Evaluation[Any]


@dataclass(frozen=True)
class StepEvaluator:
    folder: RunFolder
    items: Items
    config: EvalConfig
    seed: int = 0
    """The same at every step, so that a curve shows the change of the weights alone."""
    workers: int | None = None
    train: TrainConfig = field(default_factory=TrainConfig)
    """Says in which format to ask."""
    should_stop: Callable[[], bool] = never
    """If it says so on any rank, all keep what they have and raise `StopRequestedError`."""
    more_metrics: Callable[[int, Any, Any, Any], list[Metric]] = lambda *_: []
    """Takes the arguments of `evaluate` on every rank. Its rows are recorded with the scores."""
    _doubted: set[tuple[str, str]] = field(default_factory=set, init=False, compare=False)

    def evaluate(
        self, step: int, model: Any, tokenizer: Any, optimizer: Any = None
    ) -> list[Metric]:
        """Every rank calls this, answers its share of the items, and gets all the metrics."""
        on_splits, on_code = list(self._on_splits(step)), list(self._on_code_benchmarks(step))
        tracked = on_splits + on_code
        from_first_rank(lambda: self._tie_to_weights(step, tracked, fingerprint(model)))
        if step == 0:
            from_first_rank(lambda: self._review_items(tracked))
        if unanswered := from_first_rank(lambda: self._unanswered(tracked)):
            log.info("Evaluating step %d.", step)
            answers = Answers({one.title: one.evaluation for one in tracked}, unanswered)
            try:
                with generation_mode(
                    model, tokenizer, optimizer, self.config, self.should_stop
                ) as generator:
                    answers.draw(generator, f"Evaluating step {step}")
            except StopRequestedError:
                answers.keep()
                raise
            answers.keep()
        metrics = ChainMap(
            *self._measure_side_by_side(step, on_splits),
            # Their time goes to running tests, for which one rank takes all the workers.
            from_first_rank(lambda: self._measure(step, on_code, self.workers)),
        )
        scores = [metric for one in tracked for metric in metrics[one.title]]
        return scores + self.more_metrics(step, model, tokenizer, optimizer)

    def _on_splits(self, step: int) -> Iterator[Tracked]:
        config = self.config
        for split, name in product(self.items.splits, config.tasks):
            kind = task_class(name)
            assert issubclass(kind, SampleTask)
            task = kind.at_step(step, config, self.train)
            cap = config.max_new_tokens + task.reasoning_tokens + self.train.thinking_room
            sampling = Sampling(
                config.answers_per_item, config.temperature, config.top_p, cap, seed=self.seed
            )
            folder = EvalFolder(self.folder.evaluation(step, split, name))
            evaluation = Evaluation(task, self.items.of(split), sampling, folder)
            yield Tracked(split, f"{split} {name}", evaluation)

    def _on_code_benchmarks(self, step: int) -> Iterator[Tracked]:
        config = self.config.code
        samples = config.samples if config.temperature else 1
        cap = config.max_new_tokens + self.train.thinking_room
        sampling = Sampling(samples, config.temperature, max_new_tokens=cap, seed=self.seed)
        for benchmark in self.items.code:
            task, name = tracked_task(benchmark, config, self.train), benchmark.name
            folder = EvalFolder(self.folder.code_evaluation(step, name))
            home = self.folder.code_benchmark(name)
            evaluation = Evaluation(task, benchmark, sampling, folder, home)
            yield Tracked("transfer", f"code {name}", evaluation)

    def _tie_to_weights(self, step: int, tracked: Sequence[Tracked], weights: str) -> None:
        """A step that is trained again after a restart can end with slightly other weights, on a
        GPU or on another number of ranks. The first attempt's answers are then not its answers."""
        record = self.folder.evaluated_weights(step)
        if record.exists() and read_json(record) != {"fingerprint": weights}:
            log.info("Step %d has other weights than when it was evaluated before.", step)
            for one in tracked:
                shutil.rmtree(one.evaluation.folder.root, ignore_errors=True)
            record.unlink()
        if not record.exists():
            write_json(record, {"fingerprint": weights})

    def _review_items(self, tracked: Sequence[Tracked]) -> None:
        """Once for each set of items, though several tasks ask it."""
        distinct = {one.evaluation.benchmark.hash: one for one in tracked}
        for (_, _, evaluation), sandbox in _sandboxed(list(distinct.values()), self.workers):
            evaluation.task.review_items(evaluation.benchmark, sandbox)

    def _unanswered(self, tracked: Sequence[Tracked]) -> dict[str, list[str]]:
        """The ids to ask, by title."""
        left = [one for one in tracked if not one.evaluation.folder.generations.exists()]
        sandboxed = _sandboxed(left, self.workers)
        return {one.title: left_to_ask(one.evaluation, sandbox) for one, sandbox in sandboxed}

    def _measure_side_by_side(
        self, step: int, tracked: Sequence[Tracked]
    ) -> list[dict[str, list[Metric]]]:
        """Only rank 0's node takes part, since another may be slow to see what it has written."""
        # As a collective, this also holds the others back until rank 0 has written the replies.
        judges = ranks_by_node()[0][: len(tracked)]
        own = tracked[judges.index(rank()) :: len(judges)] if rank() in judges else []
        workers = max((self.workers or available_cores()) // max(len(judges), 1), 1)
        return from_each_rank(lambda: self._measure(step, own, workers))

    def _measure(
        self, step: int, tracked: Sequence[Tracked], workers: int | None
    ) -> dict[str, list[Metric]]:
        metrics = {}
        for (split, title, evaluation), sandbox in _sandboxed(tracked, workers):
            if self.should_stop():
                raise StopRequestedError
            task, benchmark, path = evaluation.task, evaluation.benchmark, evaluation.folder.scored
            scored = read_scored(path) if path.exists() else evaluation.score(sandbox)
            is_benchmark = split == "transfer" or split in self.items.labels
            if step and is_benchmark:
                self._warn_once(step, title, scored)
            baselines = task.baselines(benchmark, sandbox) if step == 0 else {}
            estimates = scored.estimates() | baselines | evaluation.measure(sandbox)
            label = benchmark.label if is_benchmark else None
            metrics[title] = [
                Metric(step, split, task.name, name, **asdict(estimate), label=label)
                for name, estimate in estimates.items()
            ]
        return metrics

    def _warn_once(self, step: int, title: str, scored: Scored) -> None:
        """Not at step 0, where a model has yet to learn the form of an answer."""
        for doubt in scored.warnings:
            if doubt.kind != "faulty_items" and (title, doubt.kind) not in self._doubted:
                self._doubted.add((title, doubt.kind))
                log.warning("Step %d, %s: %s", step, title, doubt.message)


def _sandboxed(
    tracked: Sequence[Tracked], workers: int | None
) -> Iterator[tuple[Tracked, Sandbox]]:
    """Tasks that want the same kind of sandbox share one, so that its workers start once."""
    for open_sandbox, group in groupby(tracked, lambda one: one.evaluation.task.sandbox):
        with open_sandbox(workers) as sandbox:
            yield from ((one, sandbox) for one in group)


def summarise(metrics: Sequence[Metric]) -> str:
    """One line for the log: pass@1 of each split, task by task, then of code writing."""
    by_split: dict[str, dict[str, str]] = {}
    transfer = ""
    for metric in (metric for metric in metrics if metric.metric == "pass@1"):
        if metric.split == "transfer":
            transfer += f" {metric.benchmark}: {metric.value:.1f} on {metric.n} available tasks."
        else:
            by_split.setdefault(metric.split, {})[str(metric.task)] = f"{metric.value:.1f}"
    tasks = " / ".join(next(iter(by_split.values()), ()))
    scores = ", ".join(f"{split} {' / '.join(found.values())}" for split, found in by_split.items())
    loss = "".join(f" Heldout loss {m.value:.3g}." for m in metrics if m.metric == "loss")
    return f"Step {metrics[0].step}, pass@1 on {tasks}: {scores}.{transfer}{loss}"
