"""Pool the histories of several seeds, and estimate from them with intervals that cover seeds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cruxtune.analysis.plateau.history import History
from cruxtune.core.seed_spread import DIFFERENCE, SCORE, Spread, cover_seeds, measure_spread
from cruxtune.core.statistics import Estimate, estimate_gain, estimate_mean


def pool(by_seed: Mapping[int, History]) -> History:
    """Each item's mean over the seeds, with their own histories kept beside it."""
    runs = _aligned(list(by_seed.values()))
    return replace(average(runs), seeds=dict(zip(by_seed, runs, strict=True)))


def average(histories: Sequence[History]) -> History:
    """Runs may track other train items, so an item's mean is over those that track it."""
    runs, rows = _aligned(histories), defaultdict(list)
    functions: dict[str, str] = {}
    for run in runs:
        functions |= dict(zip(run.items, run.functions, strict=True))
        for item, scores in zip(run.items, run.scores, strict=True):
            rows[item].append(scores)
    means = np.array([np.mean(rows[item], axis=0) for item in functions])
    return History(runs[0].steps, tuple(functions), tuple(functions.values()), means)


def join_tasks(by_task: Mapping[str, History]) -> History:
    """The items of several tasks as one set, whose score is the mean over the tasks."""
    tasks = _aligned(list(by_task.values()))
    items = (f"{task} {item}" for task, own in by_task.items() for item in own.items)
    seeds = [seed for seed in tasks[0].seeds if all(seed in own.seeds for own in tasks)]
    return History(
        tasks[0].steps,
        tuple(items),
        tuple(function for own in tasks for function in own.functions),
        np.vstack([own.scores for own in tasks]),
        {s: join_tasks({task: own.seeds[s] for task, own in by_task.items()}) for s in seeds},
    )


def score_at(history: History, step: int) -> Estimate:
    over_functions = estimate_mean(history.at(step), history.functions)
    return cover_seeds(over_functions, [score_spread(history, step)], SCORE)


def gain_between(history: History, start: int, end: int) -> Estimate:
    over_functions = estimate_gain(history.at(start), history.at(end), history.functions)
    return cover_seeds(over_functions, [gain_spread(history, start, end)], DIFFERENCE)


def score_spread(history: History, step: int) -> Spread:
    return measure_spread((run.at(step), run.functions) for run in history.runs)


def gain_spread(history: History, start: int, end: int) -> Spread:
    return measure_spread((run.at(end) - run.at(start), run.functions) for run in history.runs)


def _aligned(runs: Sequence[History]) -> list[History]:
    """Under a budget of tokens, seeds end at different steps. Their last steps count as one."""
    columns = [*range(min(len(run.steps) for run in runs) - 1), -1]
    means = np.mean([np.array(run.steps)[columns] for run in runs], axis=0)
    # Halves go up: rounded to even, two steps that lie one apart could become the same.
    steps = tuple(int(mean + 0.5) for mean in means)
    return [replace(run, steps=steps, scores=run.scores[:, columns]) for run in runs]
