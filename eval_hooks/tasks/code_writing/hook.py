"""Measure one step's weights on the code-writing benchmarks, on all ranks."""

import shutil
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from cruxtune.core.config.code_writing import CodeConfig
from cruxtune.core.files import read_json
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.eval_hooks.tasks.code_writing.asking import stream_code
from cruxtune.eval_hooks.tasks.code_writing.judging import code_sandbox
from cruxtune.eval_hooks.tasks.code_writing.score import score_code
from cruxtune.eval_hooks.tasks.code_writing.scored import read_code_scored
from cruxtune.eval_hooks.tasks.code_writing.tasks import CodeBenchmark
from cruxtune.eval_hooks.tasks.code_writing.tracked import prompt_for, settle_tracked
from cruxtune.eval_hooks.tasks.journal import keep_replies
from cruxtune.eval_hooks.tasks.replies import report_unasked
from cruxtune.eval_hooks.training.collectives import from_all_ranks, rank, world_size
from cruxtune.inference.generator import Generator, Sampling

Unanswered = dict[str, list[str]]
"""The ids of the tasks to ask, by benchmark."""


@dataclass(frozen=True)
class CodeStep:
    folder: RunFolder
    step: int
    benchmarks: Sequence[CodeBenchmark]
    config: CodeConfig
    seed: int
    workers: int | None

    def forget(self) -> None:
        for benchmark in self.benchmarks:
            shutil.rmtree(self._place(benchmark), ignore_errors=True)

    def unanswered(self) -> Unanswered:
        """For rank 0 to call."""
        left = [b for b in self.benchmarks if not (self._place(b) / "generations.json").exists()]
        unavailable = settle_tracked(left, self.folder, self.workers)
        return {b.name: [t.id for t in b.tasks if t.id not in unavailable[b.name]] for b in left}

    def answer(self, generator: Generator, unanswered: Unanswered) -> None:
        """Every rank calls this, and answers its share of the tasks."""
        config = self.config
        samples = config.samples if config.temperature else 1
        sampling = Sampling(
            samples, config.temperature, max_new_tokens=config.max_new_tokens, seed=self.seed
        )
        for benchmark in (b for b in self.benchmarks if b.name in unanswered):
            ids, by_id = unanswered[benchmark.name], {task.id: task for task in benchmark.tasks}
            share, own = [by_id[task] for task in ids[rank() :: world_size()]], {}
            prompt = prompt_for(benchmark, config)
            with progress(f"Step {self.step}, {benchmark.name}", len(share)) as advance:
                for task, drawn in stream_code(
                    generator, share, sampling, prompt, chat=config.chat
                ):
                    own[task] = drawn
                    advance(1)
            everyones = ChainMap(*from_all_ranks(own))
            if rank() == 0:
                replies = {task: everyones[task] for task in ids}
                report_unasked(replies)
                keep_replies(self._place(benchmark), replies)

    def measure(self) -> Iterator[Metric]:
        """For rank 0 to call."""
        for benchmark in self.benchmarks:
            place = self._place(benchmark)
            if not (place / "scored.json").exists():
                unavailable = settle_tracked([benchmark], self.folder, self.workers)[benchmark.name]
                generations = read_json(place / "generations.json")
                with code_sandbox(self.workers) as sandbox:
                    scored = score_code(generations, benchmark, unavailable, sandbox)
                scored.write(place / "scored.json")
            for name, estimate in read_code_scored(place / "scored.json").estimates().items():
                figures = {**asdict(estimate), "benchmark": benchmark.label}
                yield Metric(self.step, "transfer", "code", name, **figures)

    def _place(self, benchmark: CodeBenchmark) -> Path:
        return self.folder.code_evaluation(self.step, benchmark.name)
