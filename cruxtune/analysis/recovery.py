"""Put back the scores that `metrics.jsonl` has lost, and name what cannot be put back."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise, product
from pathlib import Path

from cruxtune.analysis.intervals import trace_figures
from cruxtune.analysis.plateau.history import samples_file
from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.tree import Config
from cruxtune.core.files import count_rows
from cruxtune.core.run_folder.heldout_loss import read_heldout_loss
from cruxtune.core.run_folder.integrity import edited_results, missing_results
from cruxtune.core.run_folder.layout import SCORED, EvalFolder, RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics, record_metrics
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import SPLITS
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.eval_hooks.tasks.protocol import task_class
from cruxtune.eval_hooks.tasks.sample_task import SampleTask
from cruxtune.io.samples import read_samples

log = logging.getLogger(__name__)

_PLACES_NAMED = 3


def restore_scores(folder: RunFolder) -> None:
    """Record again each score that has a `scored.json` and no row."""
    if not folder.eval_steps():
        return
    config = Config.model_validate(read_provenance(folder)["launches"][-1]["config"])
    metrics = read_metrics(folder.metrics)
    recorded = {_place(folder, row) for row in metrics if row.metric == "pass@1"}
    settled = [
        (s, place) for s in _settled_steps(folder, config) for place in _evaluations(folder, s)
    ]
    lost = [(step, place) for step, place in settled if place not in recorded]
    if lost:
        # The cut may have gone through the rows of an evaluation in the last step that is left.
        last = max((row.step for row in metrics if row.task), default=None)
        lost += [(step, place) for step, place in settled if step == last and place in recorded]
    kept = {row.key for row in metrics}
    measured = [row for step, place in lost for row in _measure(folder, config, step, place)]
    for step in dict(lost):
        if loss := read_heldout_loss(folder, step):
            measured.append(loss.metric(step))
    if rows := [row for row in measured if row.key not in kept]:
        log.warning(
            "%s lacked %d scores. They are rebuilt from %s.", folder.metrics, len(rows), folder.eval
        )
        record_metrics(folder.metrics, rows)


def losses(folder: RunFolder) -> list[str]:
    """A sentence for each thing that is gone from the run, and that its report therefore lacks."""
    return [
        *missing_results(folder),
        *edited_results(folder),
        *lost_scores(folder),
        *_lost_replies(folder),
        *_lost_log(folder),
    ]


def lost_scores(folder: RunFolder) -> list[str]:
    rows = _scores(folder)
    files = [_place(folder, row) / SCORED for row in rows]
    if any(row.split == "train" for row in rows):
        files.append(folder.seen_samples)
    if not (gone := [file for file in files if not file.exists()]):
        return []
    return [
        f"Missing: {_named(folder, gone)}. Intervals and the analysis of single items leave out "
        "what was there."
    ]


def _lost_replies(folder: RunFolder) -> Iterator[str]:
    files = {EvalFolder(_place(folder, row)): row.n or 0 for row in _scores(folder)}
    if short := [
        place.replies
        for place, items in files.items()
        if place.scored.exists()
        and (not place.replies.exists() or count_rows(place.replies)[0] < items)
    ]:
        yield (
            f"Missing or cut short: {_named(folder, short)}. The scores stand, but the kinds of "
            "failure no longer tell which of those replies were cut off."
        )


def _scores(folder: RunFolder) -> list[Metric]:
    return [row for row in read_metrics(folder.metrics) if row.metric == "pass@1"]


def _named(folder: RunFolder, files: list[Path]) -> str:
    names = ", ".join(str(file.relative_to(folder.root)) for file in files[:_PLACES_NAMED])
    more = len(files) - _PLACES_NAMED
    return f"{names} and {more} more" if more > 0 else names


def _lost_log(folder: RunFolder) -> Iterator[str]:
    """The trainer logs every few steps, so a longer silence before a checkpoint is a loss."""
    launches = read_provenance(folder)["launches"]
    every = max(launch["config"]["train"]["log_every"] for launch in launches)
    logged = {row.step for row in read_metrics(folder.metrics) if row.is_of_training}
    reached = max(folder.checkpoint_folders(), default=0)
    steps = [0, *sorted(step for step in logged if step <= reached), reached + 1]
    if silences := [(a + 1, b - 1) for a, b in pairwise(steps) if b - a > every]:
        yield (
            f"{folder.metrics.name} has no loss, learning rate or speed for steps "
            f"{silences[0][0]:,} to {silences[-1][1]:,}. These cannot be rebuilt; restore the file "
            "from a copy."
        )


def _settled_steps(folder: RunFolder, config: Config) -> list[int]:
    """The steps whose answers are final. Those past the newest checkpoint will be taken back."""
    saved = folder.checkpoint_folders()
    newest = max(saved, default=None if has_ended(folder.train) else -1)
    steps = [step for step in folder.eval_steps() if newest is None or step <= newest]
    if config.eval.mode == "watch":
        # The weights may be newer than the answers, and `watch` can tell while it has them.
        steps = [step for step in steps if step not in saved]
    return [step for step in steps if has_ended(folder.train) or _is_scored(folder, step)]


def _is_scored(folder: RunFolder, step: int) -> bool:
    """All of a step's items are answered before any is scored, so no part can be yet to come."""
    places = [path for path in folder.eval_step(step).iterdir() if path.is_dir()]
    return all((place / SCORED).exists() for place in places)


def _evaluations(folder: RunFolder, step: int) -> list[Path]:
    return sorted(file.parent for file in folder.eval_step(step).glob(f"*/{SCORED}"))


def _place(folder: RunFolder, row: Metric) -> Path:
    if row.split == "transfer":
        return folder.code_evaluation(row.step, row.transfer_benchmark)
    return folder.evaluation(row.step, row.split, str(row.task))


def _measure(folder: RunFolder, config: Config, step: int, place: Path) -> Iterator[Metric]:
    scored = read_scored(place / SCORED)
    estimates = scored.estimates() | trace_figures(EvalFolder(place))
    if place == folder.code_evaluation(step, scored.label.name):
        for name, estimate in estimates.items():
            yield Metric(step, "transfer", "code", name, **asdict(estimate), label=scored.label)
    for split, task in product((*SPLITS, *config.eval.benchmarks), config.eval.tasks):
        if place == folder.evaluation(step, split, task):
            if step == 0:
                estimates |= _baselines(folder, config, split, task, set(scored.functions))
            label = None if split in ("train", "heldout") else scored.label
            for name, estimate in estimates.items():
                yield Metric(step, split, task, name, **asdict(estimate), label=label)


def _baselines(
    folder: RunFolder, config: Config, split: str, name: str, asked: set[str]
) -> dict[str, Estimate]:
    kind = task_class(name)
    assert issubclass(kind, SampleTask)
    task = kind.at_step(0, config.eval, config.train)
    samples = tuple(s for s in read_samples(samples_file(folder, split)) if s.id in asked)
    with task.sandbox(config.workers) as sandbox:
        return task.baselines(Benchmark(split, samples), sandbox)
