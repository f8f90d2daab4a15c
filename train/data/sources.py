"""The encoded examples of each source of a mixture."""

import logging
from collections import Counter

import numpy as np
import pyarrow.compute as pc
from datasets import Dataset

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.mixture import OUTCOMES
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.train.data.schedule import Indices

log = logging.getLogger(__name__)


def source_members(examples: Dataset, config: Config) -> dict[str, Indices]:
    names = examples.data["source"]
    return {name: np.flatnonzero(pc.equal(names, name).to_numpy()) for name in config.data.mix}


def describe_sources(
    examples: Dataset, counts: Counter[str], config: Config, folder: RunFolder
) -> dict[str, dict[str, int]]:
    """Each source's part of `summary.json`. One with a weight and no example is refused."""
    tokens, masked = (
        pc.list_value_length(examples.data[column]).fill_null(0).to_numpy()
        for column in ("input_ids", "masked")
    )
    supervised = tokens - examples.data["prompt_length"].to_numpy() - masked
    sources = {}
    for name, own in source_members(examples, config).items():
        outcomes: dict[str, int] = {}
        for key, what in OUTCOMES.items():
            if count := counts[f"{name}/{key}"]:
                outcomes[key] = count
                log.warning("In %s: %s: %s.", name, what, f"{count:,}")
        if config.data.weights[name] and not len(own):
            raise _nothing_left(name, folder)
        sources[name] = {
            "examples": len(own),
            "tokens": int(tokens[own].sum(dtype=np.int64)),
            "supervised_tokens": int(supervised[own].sum(dtype=np.int64)),
            **outcomes,
        }
    return sources


def _nothing_left(name: str, folder: RunFolder) -> InputError:
    rows = read_json(folder.split_summary)["sources"][name]
    return InputError(
        f"data.mix.{name} has no example left to train on: {rows['removed']:,} of its rows were "
        f"removed, {rows['heldout']:,} held out and {rows['train']:,} dropped in encoding. Give "
        "it more rows, a larger train.max_length or the weight 0, with another --out."
    )
