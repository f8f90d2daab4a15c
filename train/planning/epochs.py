"""How often a run goes over its training data, worked out before the data is made."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from cruxtune.core.config.data import SourceConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.types import Rejection
from cruxtune.io.rows import hash_source, is_hub_id, read_rows
from cruxtune.io.samples import read_user_samples

MANY_EPOCHS = 20
"""More than any preset takes. The plateau studies go to 16 on purpose."""
SAMPLES_READ = 2000
"""Of an imported file. Beyond these, its rows are only counted."""


@dataclass(frozen=True)
class Size:
    functions: float
    samples: float


def training_samples(config: Config) -> int | None:
    """At most, since filters and decontamination remove some. None if that cannot be known."""
    if config.data.mix or (size := data_size(config.data)) is None:
        return None
    split = config.split
    left = max(size.functions - min(split.heldout_functions, max(size.functions // 5, 1)), 1)
    functions = min(left, split.functions_to_train(round(left)))
    samples = round(functions * size.samples / size.functions / (1 - split.leak_rate))
    return min(samples, asked_items(config) or samples)


def asked_items(config: Config) -> int | None:
    """The most samples that a teacher is asked about, and so that are trained on."""
    return config.teacher.items if config.teacher.model else None


def count_questions(config: Config) -> int | None:
    """The most that a teacher is asked. None if that cannot be known."""
    if not (samples := training_samples(config)):
        sizes = [data_size(source) for source in config.data.sources if source.source != "text"]
        known = [round(sum(size.samples for size in sizes if size))] if all(sizes) else []
        samples = min([*known, *filter(None, [config.teacher.items])], default=0)
    return samples * len(config.train.formats) or None


def count_epochs(config: Config, samples: int) -> float:
    train = config.train
    return train.max_steps * train.batch_size / (samples * len(train.formats))


def epochs_warning(config: Config, samples: int) -> str | None:
    if (epochs := count_epochs(config, samples)) <= MANY_EPOCHS:
        return None
    train = config.train
    key = "train.max_tokens" if train.max_tokens else "train.max_steps"
    one_epoch = (train.max_tokens or train.max_steps) / epochs
    if train.max_steps / epochs >= 1:
        fix = f"lower {key}: one epoch is {key}={one_epoch:.0f}"
    else:
        fix = f"lower {key} and train.batch_size: one step is more than an epoch"
    return (
        f"Training takes about {epochs:,.0f} epochs over {samples:,} sample{'s' * (samples > 1)}, "
        f"so the model will memorise its data. Give it more, or {fix}."
    )


def data_size(data: SourceConfig) -> Size | None:
    if not data.file:
        return Size(data.functions, data.functions * data.inputs)
    if is_hub_id(data.file):
        return None
    try:
        return _imported_size(data.file, tuple(data.columns.items()), hash_source(data.file))
    except InputError:
        return None  # A run can be planned on a machine that does not have its data.


@lru_cache(maxsize=8)
def _imported_size(file: str, columns: tuple[tuple[str, str], ...], _hash: str) -> Size | None:
    """Cached by content, since all runs of a study ask. A row can hold several samples."""
    head = list(islice(read_user_samples(file, dict(columns), need_output=False), SAMPLES_READ))
    if not (read := [entry for entry in head if not isinstance(entry, Rejection)]):
        return None
    scale = 1.0
    if len(head) == SAMPLES_READ:
        last, _ = read[-1]
        rows = [
            not isinstance(row, Rejection) and (row.file, row.line) == (last.file, last.line)
            for row in read_rows(file, columns=dict(columns))
        ]
        scale = len(rows) / (rows.index(True) + 1)
    return Size(scale * len({sample.code for _, sample in read}), scale * len(read))
