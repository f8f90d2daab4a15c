"""Bring what a run reads from the hub onto the shared disk, since compute nodes may be offline."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.teacher import TeacherConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.types import Rejection
from cruxtune.data_prep.coverage import read_target
from cruxtune.inference.sources import Source, find_model
from cruxtune.io.samples import read_user_samples
from cruxtune.io.texts import read_texts

log = logging.getLogger(__name__)

_SMALL_FILES = ["*.json", "*.jinja", "*.model", "*.py", "*.tiktoken", "*.txt"]
_OTHER_COPIES = ["*/*", "consolidated*"]


@contextmanager
def hub_cache(folder: str | None) -> Iterator[str]:
    """Keep the hub's files in `folder`, or else where it usually does, and yield that place."""
    # The client reads the variable of this name just once, on import.
    from huggingface_hub import constants

    usual = constants.HF_HUB_CACHE
    constants.HF_HUB_CACHE = folder or usual
    try:
        yield constants.HF_HUB_CACHE
    finally:
        constants.HF_HUB_CACHE = usual


def fetch_model(config: ModelConfig) -> ModelConfig:
    """Return `config` pinned to the commit that was fetched: the hub may move on while it waits."""
    from cruxtune.inference.models import check_model, load_tokenizer

    if config.from_scratch:
        return config
    check_model(config)
    source = find_model(config.name, config.revision)
    _fetch(source)
    load_tokenizer(config)
    return config.model_copy(update={"revision": source.commit or config.revision})


def fetch_data_source(data: DataConfig) -> None:
    if data.coverage:
        read_target(data.coverage)
    for source in data.sources:
        if source.needs_local_model:
            _fetch(find_model(source.recipe.model))
        if source.file:
            # Reading as far as one usable row downloads a hub data set, and shows up wrong columns.
            read = read_texts if source.source == "text" else _read_functions
            next(row for row in read(source.file, source.columns) if not isinstance(row, Rejection))


def fetch_teacher(config: TeacherConfig) -> TeacherConfig:
    """Return `config` with a teacher from the hub pinned, as `fetch_model` does."""
    if not config.needs_local_model:
        return config
    return config.model_copy(update={"revision": fetch_model(config.loaded_as).revision})


def _read_functions(file: str, columns: Mapping[str, str]) -> Iterator[object]:
    return read_user_samples(file, columns, need_output=False)


def _fetch(source: Source) -> None:
    if source.base:
        _fetch(source.base)
    folder = _download(source) if source.commit else Path(source.name)
    if missing := _missing_weights(folder):
        fix = f"Run `hf download {source.name}` where the hub can be reached."
        raise InputError(
            f"{folder} lacks {missing}. {fix if source.commit else 'Save the model there again.'}"
        )


def _download(source: Source) -> Path:
    from huggingface_hub import snapshot_download

    log.info("Fetching %s.", source.name)
    for weights in ("*.safetensors", "*.bin"):
        try:
            folder = snapshot_download(
                source.name,
                revision=source.revision,
                allow_patterns=[*_SMALL_FILES, weights],
                ignore_patterns=_OTHER_COPIES,
                local_files_only=source.offline,
            )
        except Exception as error:  # The client raises errors of several HTTP libraries.
            reason = str(error).partition("\n")[0]
            raise InputError(f"Cannot fetch {source.name}: {reason}") from None
        if not _missing_weights(Path(folder)):
            break
    return Path(folder)


def _missing_weights(folder: Path) -> str | None:
    """The name of one file that a download or a copy has left out."""
    for suffix in (".safetensors", ".bin"):
        if any(folder.glob(f"*{suffix}")):
            indices = map(read_json, folder.glob(f"*{suffix}.index.json"))
            shards = sorted({name for index in indices for name in index["weight_map"].values()})
            return next((name for name in shards if not (folder / name).exists()), None)
    return "its weights"
