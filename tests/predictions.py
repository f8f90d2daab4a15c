"""Score predictions that a test holds in memory."""

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.label import Label
from cruxtune.eval_hooks.tasks.protocol import task_class


def score_generations(generations, samples, task, *, sandbox, rules="strict", benchmark=""):
    label = benchmark if isinstance(benchmark, Label) else Label(benchmark)
    items = Benchmark(label.name, tuple(samples), label.facts)
    return task_class(task)(rules=rules).score(generations, items, {}, sandbox)


def baselines(samples, task, sandbox):
    return task_class(task)().baselines(Benchmark("", tuple(samples)), sandbox)
