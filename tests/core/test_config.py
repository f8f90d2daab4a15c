"""Configs load as people write them, and mistakes are named with their place."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.config.grid import load_grid
from cruxtune.core.config.load import dump_config, load_config, preset_names
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError


@pytest.fixture
def write(tmp_path):
    def write(text, name="run.yaml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", preset_names())
def test_a_resolved_preset_loads_back_the_same(name, write):
    config = load_config(name)
    assert load_config(write(dump_config(config))) == config


def test_overrides_beat_a_file_which_beats_what_it_extends(write):
    write("extends: quickstart\ntrain: {max_steps: 7, batch_size: 9}", "base.yaml")
    path = write("extends: base.yaml\ntrain.batch_size: 11\nseed: 1")
    config = load_config(path, ["seed=2"])
    assert (config.train.max_steps, config.train.batch_size, config.seed) == (7, 11, 2)
    assert config.train.lora_rank == load_config("quickstart").train.lora_rank > 0


def test_steps_that_a_budget_of_tokens_would_overrule_are_refused(write):
    budget = write("extends: quickstart\ntrain: {max_steps: 7, max_tokens: 900}")
    assert load_config(budget).train.max_tokens == 900
    assert load_config("quickstart", ["train.max_tokens=900"]).train.max_tokens == 900
    assert load_config(budget, ["train.max_steps=3", "train.max_tokens=null"]).last_step == 3
    with pytest.raises(InputError, match=r"max_steps would be ignored.*run\.yaml, line 2"):
        load_config(budget, ["train.max_steps=3"])
    with pytest.raises(InputError, match=r"line 2: train\.max_steps would be ignored"):
        load_grid(write("extends: traces\ntrain.max_steps: 3"))


def test_a_value_means_what_its_key_needs(write):
    config = load_config(
        write("seed: 010\nmodel: {name: no}\ntrain:\n  learning_rate: 1e-4\neval:")
    )
    assert (config.seed, config.model.name, config.train.learning_rate) == (10, "no", 0.0001)


def test_overrides_take_lists_null_and_plain_text():
    overrides = ["train.formats=[output]", "eval.test_items=null", "model.name=a: b #c=d"]
    config = load_config("quickstart", overrides)
    assert config.train.formats == ("output",)
    assert (config.eval.test_items, config.model.name) == (None, "a: b #c=d")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(write, encoding):
    path = write("# café\r\nmodel:\r\n  name: modèle\r\n", encoding=encoding)
    assert load_config(path).model.name == "modèle"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  max_step: 3", r"line 2: unknown key 'train.max_step'.*'train.max_steps'"),
        ("seed: 1\ntrian:\n  max_steps: 3", r"line 2: unknown key 'trian'.*'train'"),
        ("train.lr: 1", r"Choose from: .*batch_size, .*learning_rate"),
        ("max_steps: 3", r"Did you mean 'train.max_steps'"),
        ("train:\n  max_steps: -3", r"line 2: train.max_steps is '-3'.*greater than 0"),
        ("train:\n  max_steps: true", r"line 2: train.max_steps is 'true'.*integer"),
        ("train:\n  learning_rate: nan", r"line 2: train.learning_rate.*finite"),
        ("train:\n  formats: [outpt]", r"line 2: train.formats.*'input' or 'output'"),
        ("train:\n  offload: all", r"train.zero_stage"),
        ("seed: 1\nseed: 2", r"line 2: 'seed' is given twice"),
        ("model: gpt2", r"line 1: 'model' is a section.*model.name"),
        ("train:\n\tmax_steps: 3", r"line 2.*Indent with spaces"),
        ("seed: !!python/name:os.system", r"line 1: seed is not a plain value"),
        ("seed: !!int x", r"line 1: seed is not a plain value"),
        ("extends: ~nobody-at-all/a.yaml", r"neither a config file nor a preset"),
        ("extends: run.yaml", r"extends itself"),
        ("", r"holds no settings"),
        pytest.param("seed: " + "[" * 5000, r"really a config", id="deep"),
        pytest.param("#" * 300_000, r"over 256 KiB", id="huge"),
    ],
)
def test_a_mistake_is_named_with_its_line(write, text, message):
    with pytest.raises(InputError, match=message):
        load_config(write(text))


def test_an_unknown_preset_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'quickstart'"):
        load_config("quikstart")


@given(
    st.sampled_from(["seed", "train", "train.formats", "model.name", "seed.x", "data.columns", ""]),
    st.text("[]{}:,'\"&*!#-~ a1=\n", max_size=12),
)
def test_any_override_is_taken_or_refused_with_a_message(key, value):
    try:
        outcome = load_config("quickstart", [f"{key}={value}"])
    except InputError as error:
        outcome = error
    assert isinstance(outcome, Config | InputError)


def test_only_settings_that_change_results_are_essential(write):
    text = """
    workers: 3
    cluster: {nodes: 4}
    train: {max_steps: 5, micro_batch_tokens: 64, zero_stage: 3, offload: all, weight_decay: 0}
    """
    assert load_config(write(text)).essentials() == {"train.max_steps": 5}
