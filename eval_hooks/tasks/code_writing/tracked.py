"""The code-writing benchmarks that a run tracks: its copies of them, and the tasks that it asks."""

from collections.abc import Sequence
from pathlib import Path

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.code_writing import CodeConfig, CodePrompt
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.tasks.code_writing.asking import as_asked, has_instructions
from cruxtune.eval_hooks.tasks.code_writing.availability import (
    RECORD,
    Unavailable,
    settle_availability,
)
from cruxtune.eval_hooks.tasks.code_writing.judging import code_sandbox
from cruxtune.eval_hooks.tasks.code_writing.tasks import CodeBenchmark, Problem, load_code_benchmark
from cruxtune.io.benchmarks import label_of, load_benchmark


def load_tracked(config: CodeConfig, begun: RunFolder | None = None) -> list[CodeBenchmark]:
    """Each benchmark in full. A run that has `begun` reads its own copies, and needs no network."""
    names = [label_of(source) for source in config.benchmarks]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two of eval.code.benchmarks are called {repeated[0]}. Rename one.")
    return [
        load_code_benchmark(copy if begun and (copy := _copy(begun, name)).exists() else source)
        for name, source in zip(names, config.benchmarks, strict=True)
    ]


def keep_copies(benchmarks: Sequence[CodeBenchmark], folder: RunFolder) -> None:
    for benchmark in benchmarks:
        write_jsonl(_copy(folder, benchmark.name), map(Problem.to_row, benchmark.tasks))


def decontam_targets(config: CodeConfig, folder: RunFolder) -> list[Benchmark]:
    """All tasks, whichever are asked, so that the model can later be scored on the rest."""
    copies = (_copy(folder, label_of(source)) for source in config.benchmarks)
    return [load_benchmark(copy, code_only=True) for copy in copies]


def asked_tasks(benchmarks: Sequence[CodeBenchmark], config: EvalConfig) -> list[CodeBenchmark]:
    code = config.code
    return [
        as_asked(b.sample(code.items, config.subset_seed), prompt_for(b, code), chat=code.chat)
        for b in benchmarks
    ]


def prompt_for(benchmark: CodeBenchmark, config: CodeConfig) -> CodePrompt:
    return config.prompt if has_instructions(benchmark) else "complete"


def settle_tracked(
    asked: Sequence[CodeBenchmark], folder: RunFolder, workers: int | None
) -> dict[str, Unavailable]:
    """The run's one decision on each benchmark, by name."""
    if not asked:
        return {}
    with code_sandbox(workers) as sandbox:
        return {
            b.name: settle_availability(b, sandbox, folder.code_benchmark(b.name) / RECORD)
            for b in asked
        }


def check_machine(config: EvalConfig) -> None:
    """Refuse a machine that cannot run the tests, unless `watch` is to run them elsewhere."""
    if config.code.benchmarks and config.mode == "inline":
        with code_sandbox(1):
            pass


def settle_ahead(
    benchmarks: Sequence[CodeBenchmark], config: EvalConfig, folder: RunFolder, workers: int | None
) -> None:
    """Decide before training starts: it can take longer than ranks will wait for each other."""
    if config.mode == "inline":
        settle_tracked(asked_tasks(benchmarks, config), folder, workers)


def _copy(folder: RunFolder, name: str) -> Path:
    return folder.code_benchmark(name) / f"{name}.jsonl"
