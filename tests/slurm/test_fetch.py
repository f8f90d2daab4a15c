"""Models are made ready on the login node, for nodes that have no network."""

import json
import shutil

import pytest

from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.model import ModelConfig
from cruxtune.core.errors import InputError
from cruxtune.slurm.fetch import fetch_data_source, fetch_model, hub_cache
from tests.conftest import SMALL_MODEL


@pytest.mark.slow
def test_a_model_is_fetched_into_the_sites_cache_and_pinned(tmp_path):
    with hub_cache(str(tmp_path)):
        pinned = fetch_model(ModelConfig(name=SMALL_MODEL))
    (snapshot,) = tmp_path.glob("models--*/snapshots/*")
    assert snapshot.name == pinned.revision
    assert {"model.safetensors", "tokenizer.json"} <= {file.name for file in snapshot.iterdir()}


def test_a_model_that_lacks_a_shard_is_refused(tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    shards = {"a": "model.safetensors", "b": "model-00002.safetensors"}
    (model / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    with pytest.raises(InputError, match=r"lacks model-00002\.safetensors"):
        fetch_model(ModelConfig(name=str(model)))


def test_a_file_to_import_with_no_code_column_is_refused(tmp_path):
    (tmp_path / "own.csv").write_text("title,notes\nfirst,none\n")
    config = DataConfig(source="import", file=str(tmp_path / "own.csv"))
    with pytest.raises(InputError, match="code"):
        fetch_data_source(config)
