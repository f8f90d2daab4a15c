"""A few of a config's examples, cut into the tokens that the model is trained on."""

import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerBase

from cruxtune.core.config.data import SourceConfig
from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl
from cruxtune.core.mixture import SOURCE
from cruxtune.core.run_folder.fine_tuning_samples import fine_tuning_samples
from cruxtune.core.run_folder.layout import SAMPLES, RunFolder
from cruxtune.core.run_folder.starting_model import starting_model
from cruxtune.core.types import PREDICTION_TASKS, Rejection, Sample
from cruxtune.data_prep.execution.executor import Executor
from cruxtune.data_prep.stage import build_data
from cruxtune.formats.reasoning import Solution, with_solutions
from cruxtune.inference.models import load_tokenizer
from cruxtune.io.rows import Row
from cruxtune.io.samples import read_samples, read_user_samples
from cruxtune.io.texts import read_texts
from cruxtune.train.chat_check import check_chat
from cruxtune.train.data.marking import MarkedExample, mark_examples, mark_replay
from cruxtune.train.lab.model import lab_tokenizer

log = logging.getLogger(__name__)


def inspect_examples(
    config: str | Path, *, overrides: Iterable[str] = (), count: int = 3
) -> list[MarkedExample]:
    """One sample from each of `count` functions, in every trained format.

    Given a run folder, they are that run's own training samples. Of a mixture, each source gives
    as many.
    """
    settings, run = load_config(config, overrides), RunFolder(Path(config))
    check_chat(settings)
    stored = fine_tuning_samples(settings, run)
    sources: Mapping[str, SourceConfig] = settings.data.mix or {"": settings.data}
    texts = {n: _texts(n, s, run, count) for n, s in sources.items() if s.source == "text"}
    samples = {n: _samples(n, s, stored, count) for n, s in sources.items() if n not in texts}
    if settings.teacher.model and not stored.is_file():
        samples = {name: list(map(_with_stand_in, own)) for name, own in samples.items()}
    tokenizer = _tokenizer(settings, run, [*chain(*samples.values())])
    return [
        replace(example, source=name)
        for name in sources
        for example in (
            mark_replay(settings, texts[name], tokenizer)
            if name in texts
            else mark_examples(settings, samples[name], tokenizer)
        )
    ]


def _samples(name: str, data: SourceConfig, stored: Path, count: int) -> list[Sample]:
    samples: Iterable[Sample]
    if is_stored := stored.is_file():
        samples = (s for s in read_samples(stored) if not name or s.extra[SOURCE] == name)
    else:
        samples = _imported(data.file, data) if data.file else _synthesised(data, count)
    firsts = (next(pairs) for _, pairs in groupby(samples, key=lambda sample: sample.code))
    if not (chosen := list(islice(firsts, count))) and not (is_stored and name):
        raise InputError(f"No row of {data.file} passes the filters. `cruxtune import` says why.")
    return chosen


def _with_stand_in(sample: Sample) -> Sample:
    """No teacher is asked only to show an example."""
    steps = "(The teacher's reasoning will stand here.)"
    solutions = Solution(steps, sample.call), Solution(steps, sample.output)
    return with_solutions(sample, dict(zip(PREDICTION_TASKS, solutions, strict=True)))


def _texts(name: str, data: SourceConfig, run: RunFolder, count: int) -> list[dict[str, Any]]:
    if run.replay.is_file():
        rows = (row for row in read_jsonl(run.replay) if row[SOURCE] == name)
    else:
        rows = (r.fields for r in read_texts(str(data.file), data.columns) if isinstance(r, Row))
    return list(islice(rows, count))


def _tokenizer(config: Config, run: RunFolder, shown: list[Sample]) -> PreTrainedTokenizerBase:
    if not config.model.from_scratch or run.initial_model.exists():
        return load_tokenizer(starting_model(config, run))
    log.info("A run builds its tokenizer from all its data. This one knows these examples' words.")
    return lab_tokenizer(config, shown * 2)  # A word must occur twice.


def _imported(file: str, data: SourceConfig) -> Iterator[Sample]:
    with Executor(data.filters.resolve("runnable"), workers=1) as executor:
        for row in read_user_samples(file, data.columns, need_output=False):
            if not isinstance(row, Rejection):
                (verdict,) = executor.run([row[1]])
                if verdict.reason is None:
                    yield replace(row[1], output=verdict.output)


def _synthesised(data: SourceConfig, count: int) -> list[Sample]:
    if data.source == "recipe":
        log.info("A model writes this config's functions. Synthesised ones stand in for them here.")
    few = data.model_copy(update={"source": "synthesis", "functions": count})
    with tempfile.TemporaryDirectory() as scratch:
        build_data(few, Path(scratch), benchmark=None, workers=1)
        return list(read_samples(Path(scratch, SAMPLES)))
