"""QLoRA with real bitsandbytes, against plain LoRA on a model whose weights were rounded before."""

import shutil
import sys
from inspect import getsource
from types import ModuleType

import pytest
import torch
from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

import cruxtune
from cruxtune.core.config.load import dump_config, load_config
from cruxtune.core.config.model import ModelConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json, write_text
from cruxtune.core.run_folder.provenance import FORMAT_VERSION
from cruxtune.inference.models import load_model
from cruxtune.inference.quantization import import_bitsandbytes
from cruxtune.pipeline import check_training
from cruxtune.train.distributed.launch import train
from cruxtune.train.watch import watch
from tests.eval_hooks.training.own_trainer import replies
from tests.train.runs import (
    SOME_EVALUATION,
    copy_at_step,
    curve,
    easy_samples,
    make_config,
    make_run,
    reward_config,
    save_model,
    saved_tensors,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("qlora")]

import_bitsandbytes()
bitsandbytes = sys.modules["bitsandbytes"]

QLORA = {"lora_rank": 2, "quantization": "nf4"}
EVALUATION = SOME_EVALUATION | {"every": 6, "train_items": 0, "test_items": 0, "temperature": 0}
TOKENS = torch.arange(1, 20)[None]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), intermediate_size=64)


@pytest.fixture(scope="module")
def plain(model, tmp_path_factory):
    root = tmp_path_factory.mktemp("plain")
    network = AutoModelForCausalLM.from_pretrained(model)
    for name, weight in network.named_parameters():
        if name.endswith("_proj.weight"):
            packed = bitsandbytes.functional.quantize_4bit(
                weight.data, blocksize=64, compress_statistics=True, quant_type="nf4"
            )
            weight.data = bitsandbytes.functional.dequantize_4bit(*packed)
    network.save_pretrained(rounded := shutil.copytree(model, root / "rounded"))
    train(make_config(rounded, lora_rank=2, evaluation=EVALUATION), folder := make_run(root))
    return folder


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    folder = make_run(tmp_path_factory.mktemp("run"))
    with pytest.MonkeyPatch.context() as patch:
        # On a CPU with bf16 units, an evaluation would repack the weights.
        patch.setattr(bitsandbytes.nn.modules, "has_avx512bf16", lambda: True)
        train(make_config(model, evaluation=EVALUATION, **QLORA), folder)
    return folder


def logits(network):
    with torch.no_grad():
        return network(input_ids=TOKENS).logits.float()


def load(folder, **options):
    return load_model(ModelConfig(name=str(folder)), **{"dtype": torch.float32} | options)


def is_4_bit(network):
    return any(isinstance(layer, bitsandbytes.nn.Linear4bit) for layer in network.modules())


def test_it_trains_and_answers_as_lora_on_the_rounded_weights(run, plain):
    assert curve(run) == pytest.approx(curve(plain), abs=1e-4)
    assert curve(run)[-1] < curve(run)[0] - 0.3
    assert replies(run.root) == replies(plain.root) != {}


def test_it_resumes_to_the_bit(model, run, tmp_path):
    train(make_config(model, **QLORA), resumed := copy_at_step(run, 3, tmp_path / "run"))
    torch.testing.assert_close(saved_tensors(resumed), saved_tensors(run), atol=0, rtol=0)


def test_the_watcher_gives_what_inline_evaluation_gives(model, run, tmp_path):
    config = make_config(model, evaluation=EVALUATION | {"mode": "watch"}, **QLORA)
    folder = copy_at_step(run, 6, tmp_path / "run")
    shutil.rmtree(folder.eval)
    write_text(folder.config, dump_config(config))
    write_json(folder.provenance, read_json(folder.provenance) | {"format_version": FORMAT_VERSION})
    assert watch(folder.root, once=True) == [0, 6]
    assert replies(folder.root) == replies(run.root)


def test_its_checkpoint_and_both_its_exports_are_the_model_that_was_trained(run, plain, tmp_path):
    merged = cruxtune.export(run.root, tmp_path / "merged").folder
    adapter = cruxtune.export(run.root, tmp_path / "adapter", adapter=True).folder
    assert "quantization_config" not in read_json(merged / "config.json")
    apart = load(adapter, merge_adapter=False)
    assert is_4_bit(apart)
    expected = logits(load(plain.checkpoint(6)))
    for network in (AutoModelForCausalLM.from_pretrained(merged), apart, load(run.checkpoint(6))):
        torch.testing.assert_close(logits(network), expected, atol=1e-3, rtol=0)

    (adapter / "quantization_config.json").unlink()
    assert not torch.allclose(logits(load(adapter)), expected, atol=0.1)


def test_in_bf16_the_adapter_stays_fp32_and_the_base_is_always_rounded_from_bf16(model, tmp_path):
    config = make_config(model, precision="bf16", max_steps=2, gradient_checkpointing=True, **QLORA)
    train(config, folder := make_run(tmp_path))
    for tensor in saved_tensors(folder, 2).values():
        assert not torch.equal(tensor, tensor.bfloat16().float())

    halved = load(folder.checkpoint(2), dtype=torch.bfloat16, merge_adapter=False)
    whole = load(folder.checkpoint(2), merge_adapter=False)
    packed, plain = (n.model.model.layers[0].mlp.up_proj.base_layer.weight for n in (halved, whole))
    unpacked = bitsandbytes.functional.dequantize_4bit(packed.data, packed.quant_state)
    assert torch.equal(plain, unpacked.float())
    assert {weight.dtype for weight in whole.parameters()} == {torch.float32}


def test_the_reward_trains_on_a_4_bit_base(model, tmp_path):
    settings = {"max_steps": 40, "learning_rate": 3e-2, "checkpoint_every": 99, **QLORA}
    # So many answers that some are right, whichever way a CPU rounds.
    reward = {"steps": 1, "prompts": 10, "samples": 16, "temperature": 0.4}
    config = reward_config(model, reward=reward, **settings | {"lora_rank": 8})
    train(config, folder := make_run(tmp_path, easy_samples()))
    assert 0 < curve(folder, "reward")[0] < 1
    assert curve(folder, "grad_norm")[-1] > 0


def test_without_bitsandbytes_the_error_names_the_extra(model, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    with pytest.raises(InputError, match="extra `qlora`"):
        check_training(make_config(model, **QLORA))
    with pytest.raises(InputError, match="extra `qlora`"):
        load(run.checkpoint(6))


def test_importing_bitsandbytes_fetches_no_kernel_from_the_hub(tmp_path, monkeypatch):
    assert "from kernels import get_kernel" in getsource(bitsandbytes.backends.cpu.ops)
    # The real one has been imported, and asks only on some CPUs.
    (tmp_path / "bitsandbytes.py").write_text(
        "try:\n    import kernels\nexcept ImportError:\n    kernels = None\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "bitsandbytes")
    monkeypatch.setitem(sys.modules, "kernels", kernels := ModuleType("kernels"))
    import_bitsandbytes()
    assert sys.modules["bitsandbytes"].kernels is None
    assert sys.modules["kernels"] is kernels


def test_an_adapter_is_refused_as_the_base(run):
    with pytest.raises(InputError, match="Merge it first"):
        check_training(make_config(run.checkpoint(6), **QLORA))


def test_gpt2s_transposed_layers_are_refused(tmp_path):
    GPT2LMHeadModel(GPT2Config(n_embd=64, n_layer=1, n_head=2, vocab_size=8)).save_pretrained(
        tmp_path
    )
    with pytest.raises(InputError, match="Conv1D"):
        load(tmp_path, quantize=True)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.lora_rank=0", "Set train.lora_rank"),
        ("train.zero_stage=2", "Set train.zero_stage=0"),
        ("train.compile=true", "train.compile=false"),
    ],
)
def test_settings_that_cannot_work_in_4_bits_are_refused(override, message):
    with pytest.raises(InputError, match=message):
        load_config("qlora-34b", [override])
