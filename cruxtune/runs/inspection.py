"""A few of a config's examples, cut into the tokens that the model is trained on."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from transformers import PreTrainedTokenizerBase

from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import SAMPLES, RunFolder
from cruxtune.core.run_folder.starting_model import starting_model
from cruxtune.core.types import Rejection, Sample
from cruxtune.data_prep.execution.executor import Executor
from cruxtune.data_prep.stage import build_data
from cruxtune.inference.models import load_tokenizer
from cruxtune.io.samples import read_samples, read_user_samples
from cruxtune.train.chat_check import check_chat
from cruxtune.train.data.marking import MarkedExample, mark_examples
from cruxtune.train.lab.model import lab_tokenizer

log = logging.getLogger(__name__)


def inspect_examples(
    config: str | Path, *, overrides: Iterable[str] = (), count: int = 3
) -> list[MarkedExample]:
    """One sample from each of `count` functions, in every trained format.

    Given a run folder, they are that run's own training samples.
    """
    settings, run = load_config(config, overrides), RunFolder(Path(config))
    check_chat(settings)
    samples: Iterable[Sample]
    if run.train_samples.is_file():
        samples = read_samples(run.train_samples)
    elif settings.data.file:
        samples = _imported(settings.data.file, settings.data)
    else:
        samples = _synthesised(settings.data, count)
    firsts = (next(pairs) for _, pairs in groupby(samples, key=lambda sample: sample.code))
    if not (chosen := list(islice(firsts, count))):
        raise InputError(
            f"No row of {settings.data.file} passes the filters. `cruxtune import` says why."
        )
    return mark_examples(settings, chosen, _tokenizer(settings, run, chosen))


def _tokenizer(config: Config, run: RunFolder, shown: list[Sample]) -> PreTrainedTokenizerBase:
    if not config.model.from_scratch or run.initial_model.exists():
        return load_tokenizer(starting_model(config, run))
    log.info("A run builds its tokenizer from all its data. This one knows these examples' words.")
    return lab_tokenizer(config, shown * 2)  # A word must occur twice.


def _imported(file: str, data: DataConfig) -> Iterator[Sample]:
    with Executor(data.filters.resolve("runnable"), workers=1) as executor:
        for row in read_user_samples(file, data.columns, need_output=False):
            if not isinstance(row, Rejection):
                (verdict,) = executor.run([row[1]])
                if verdict.reason is None:
                    yield replace(row[1], output=verdict.output)


def _synthesised(data: DataConfig, count: int) -> list[Sample]:
    if data.source == "recipe":
        log.info("A model writes this config's functions. Synthesised ones stand in for them here.")
    few = data.model_copy(update={"source": "synthesis", "functions": count})
    with tempfile.TemporaryDirectory() as scratch:
        build_data(few, Path(scratch), benchmark=None, workers=1)
        return list(read_samples(Path(scratch, SAMPLES)))
