"""The code-writing benchmarks that a run tracks: its copies of them, and the problems it asks."""

from collections.abc import Sequence

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.code_writing import CodeConfig
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.tasks.code_writing.problems import (
    Problem,
    has_instructions,
    load_code_benchmark,
)
from cruxtune.eval_hooks.tasks.code_writing.task import CodeWriting
from cruxtune.io.benchmarks import label_of, load_benchmark


def load_tracked(config: CodeConfig, begun: RunFolder | None = None) -> list[Benchmark[Problem]]:
    """Each benchmark in full. A run that has `begun` reads its own copies, and needs no network."""
    names = [label_of(source) for source in config.benchmarks]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two of eval.code.benchmarks are called {repeated[0]}. Rename one.")
    return [
        load_code_benchmark(
            copy if begun and (copy := begun.code_problems(name)).exists() else source
        )
        for name, source in zip(names, config.benchmarks, strict=True)
    ]


def keep_copies(benchmarks: Sequence[Benchmark[Problem]], folder: RunFolder) -> None:
    for benchmark in benchmarks:
        write_jsonl(folder.code_problems(benchmark.name), map(Problem.to_row, benchmark.samples))


def decontam_targets(config: CodeConfig, folder: RunFolder) -> list[Benchmark]:
    """All problems, whichever are asked, so that the model can later be scored on the rest."""
    copies = (folder.code_problems(label_of(source)) for source in config.benchmarks)
    return [load_benchmark(copy, code_only=True) for copy in copies]


def asked_problems(
    benchmarks: Sequence[Benchmark[Problem]], config: EvalConfig, train: TrainConfig | None = None
) -> list[Benchmark[Problem]]:
    subsets = [b.subset(config.code.items, config.subset_seed) for b in benchmarks]
    return [tracked_task(b, config.code, train or TrainConfig()).as_asked(b) for b in subsets]


def tracked_task(
    benchmark: Benchmark[Problem], config: CodeConfig, train: TrainConfig
) -> CodeWriting:
    prompt = config.prompt if has_instructions(benchmark) else "complete"
    chat = config.chat or train.chat
    return CodeWriting(prompt=prompt, chat=chat, thinking=train.thinking_switch)


def check_machine(config: EvalConfig) -> None:
    """Refuse a machine that cannot run the tests, unless `watch` is to run them elsewhere."""
    if config.code.benchmarks and config.mode == "inline":
        with CodeWriting.sandbox(1):
            pass


def settle_ahead(
    benchmarks: Sequence[Benchmark[Problem]],
    config: EvalConfig,
    folder: RunFolder,
    workers: int | None,
) -> None:
    """Decide before training starts: it can take longer than ranks will wait for each other."""
    if benchmarks and config.mode == "inline":
        with CodeWriting.sandbox(workers) as sandbox:
            for asked in asked_problems(benchmarks, config):
                CodeWriting().unavailable(asked, sandbox, folder.code_benchmark(asked.name))
