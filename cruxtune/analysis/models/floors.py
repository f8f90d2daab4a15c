"""The echo floor of the items on which models are set side by side."""

from dataclasses import dataclass

from cruxtune.analysis.models.lineup import Lineup
from cruxtune.core.benchmark import Benchmark
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import PredictionTask
from cruxtune.eval_hooks.scoring.echo import FLOOR, echo_scores, strongest_echo
from cruxtune.sandbox.pool import Sandbox


@dataclass(frozen=True)
class EchoFloor:
    task: PredictionTask
    echo: str
    """The name of the strongest way of copying."""
    pass_at_1: Estimate


def echo_floors(lineup: Lineup, benchmark: Benchmark) -> list[EchoFloor]:
    items, floors = set(lineup.items), []
    samples = [sample for sample in benchmark.samples if sample.id in items]
    with Sandbox() as sandbox:
        for task in lineup.tasks:
            scores = echo_scores(samples, task, sandbox)
            echo = strongest_echo({name: score.value for name, score in scores.items()}, task)
            assert echo is not None
            floors.append(EchoFloor(task, echo, scores[FLOOR]))
    return floors
