import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, record_metrics
from cruxtune.train import stage
from cruxtune.train.checkpoint.checkpoints import list_checkpoints
from cruxtune.train.checkpoint.export import export, load_checkpoint
from cruxtune.train.checkpoint.model_files import add_older_keys, save_tokenizer
from cruxtune.train.distributed.launch import train
from tests.train.runs import make_config, make_run, save_model

pytestmark = pytest.mark.slow

PROMPT = "def f(word):\n    return word + '1'\n\nassert f('ab') =="


def behaviour(model, tokenizer):
    """The logits on a prompt, and the greedy answer to it."""
    tokens = torch.tensor([tokenizer(PROMPT).input_ids])
    with torch.no_grad():
        answer = model.generate(input_ids=tokens, max_new_tokens=8, do_sample=False)
        return model(input_ids=tokens).logits, answer


def plain_behaviour(folder):
    model = AutoModelForCausalLM.from_pretrained(folder)
    return behaviour(model, AutoTokenizer.from_pretrained(folder))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def runs(model, tmp_path_factory):
    """Each kind's run folder, and how its model behaved in the trainer at each checkpoint."""
    found = {}

    class Observe(TrainerCallback):
        def on_save(self, args, state, control, model, processing_class, **_):
            found[kind][1][state.global_step] = behaviour(model, processing_class)

    kinds = {"full": {}, "lora": {"lora_rank": 2}, "bf16": {"precision": "bf16", "max_steps": 1}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stage, "run_callbacks", lambda *_: [Observe()])
        for kind, settings in kinds.items():
            found[kind] = make_run(tmp_path_factory.mktemp(kind)), {}
            train(make_config(model, **settings), found[kind][0])
    return found


@pytest.mark.parametrize(
    ("kind", "options", "step"),
    [("full", {}, 6), ("full", {"step": 3}, 3), ("lora", {}, 6), ("lora", {"adapter": True}, 6)],
)
def test_plain_transformers_gets_the_trained_models_answers(runs, tmp_path, kind, options, step):
    folder, observed = runs[kind]
    assert export(folder.root, tmp_path, **options).step == step
    torch.testing.assert_close(plain_behaviour(tmp_path), observed[step], atol=1e-4, rtol=0)
    assert not torch.allclose(observed[3][0], observed[6][0], atol=1e-2)
    assert (tmp_path / "adapter_config.json").exists() == ("adapter" in options)
    assert not (tmp_path / "optimizer").exists()


@pytest.mark.parametrize("kind", ["full", "lora"])
def test_a_checkpoint_loads_as_it_is(runs, model, kind):
    folder, observed = runs[kind]
    path = list_checkpoints(folder)[3]
    torch.testing.assert_close(plain_behaviour(path), observed[3])
    loaded = load_checkpoint(make_config(model), path)
    torch.testing.assert_close(behaviour(loaded, AutoTokenizer.from_pretrained(path)), observed[3])


def test_the_config_keeps_its_cache_and_a_rope_base_that_transformers_4_finds(runs, tmp_path):
    checkpoint = list_checkpoints(runs["full"][0])[3]
    export(checkpoint, tmp_path)
    for folder in (checkpoint, tmp_path):
        config = read_json(folder / "config.json")
        assert config["rope_theta"] == config["rope_parameters"]["rope_theta"] == 1e6
        assert config["use_cache"]
        assert not config.get("rope_scaling")


def test_rope_scaling_is_kept_for_transformers_4_too(tmp_path):
    rope = {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e5}
    write_json(tmp_path / "config.json", {"rope_parameters": rope, "dtype": "bfloat16"})
    add_older_keys(tmp_path / "config.json")
    config = read_json(tmp_path / "config.json")
    assert (config["rope_scaling"]["factor"], config["torch_dtype"]) == (4.0, "bfloat16")


def test_tokenizers_are_saved_in_the_form_that_transformers_4_reads(model, tiny_model, tmp_path):
    for source in (model, tiny_model):
        tokenizer, folder = AutoTokenizer.from_pretrained(source), tmp_path / source.name
        save_tokenizer(tokenizer, folder)
        config = read_json(folder / "tokenizer_config.json")
        assert config["tokenizer_class"] in ("PreTrainedTokenizerFast", "GPT2Tokenizer")
        assert "extra_special_tokens" not in config
        again = AutoTokenizer.from_pretrained(folder)
        assert again(PROMPT).input_ids == tokenizer(PROMPT).input_ids
        assert again.all_special_ids == tokenizer.all_special_ids


@pytest.mark.parametrize(("fp32", "dtype"), [(False, torch.bfloat16), (True, torch.float32)])
def test_a_bf16_run_exports_in_bf16_unless_asked(runs, tmp_path, fp32, dtype):
    export(runs["bf16"][0].root, tmp_path, fp32=fp32)
    assert AutoModelForCausalLM.from_pretrained(tmp_path).dtype == dtype


@pytest.fixture
def scored(runs, tmp_path):
    """A copy of the full run, with the given heldout accuracy at steps 0, 3 and 6."""

    def scored(*heldout):
        folder = RunFolder(shutil.copytree(runs["full"][0].root, tmp_path / "run"))
        metrics = [
            Metric(step, split, task, "pass@1", value)
            for step, accuracy in zip((0, 3, 6), heldout, strict=True)
            for split, value in (("heldout", accuracy), ("test", step))
            for task in ("input", "output")
        ]
        record_metrics(folder.metrics, metrics)
        return folder.root

    return scored


def test_the_best_step_goes_by_heldout(scored, tmp_path):
    assert export(scored(10, 30, 20), tmp_path / "out", step="best").step == 3


def test_there_is_no_best_step_if_training_only_did_harm(scored, tmp_path):
    with pytest.raises(InputError, match="beat the base model"):
        export(scored(30, 20, 10), tmp_path / "out", step="best")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": 4}, "no checkpoint of step 4. It has the steps 3, 6"),
        ({"step": "best"}, "no heldout accuracy"),
        ({"adapter": True}, "has no adapter"),
    ],
)
def test_what_a_run_does_not_have_is_refused(runs, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        export(runs["full"][0].root, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_neither_a_users_model_nor_another_export_is_overwritten(runs, model, tmp_path):
    with pytest.raises(InputError, match="already holds other files"):
        export(runs["full"][0].root, model)
    export(runs["full"][0].root, tmp_path)
    with pytest.raises(InputError, match="other settings"):
        export(runs["lora"][0].root, tmp_path)


def test_the_command_prints_one_line(runs, cli, tmp_path):
    done = cli("export", runs["lora"][0].root, "--out", tmp_path, "--step", "3")
    assert (done.returncode, done.stdout) == (0, f"Wrote the model of step 3 to {tmp_path}\n")


@pytest.mark.parametrize(("step", "message"), [("last", "no checkpoint"), ("first", "last, best")])
def test_the_command_refuses_bad_input_with_status_2(cli, tmp_path, step, message):
    done = cli("export", tmp_path / "nowhere", "--out", tmp_path / "out", "--step", step)
    assert done.returncode == 2
    assert message in done.stderr
