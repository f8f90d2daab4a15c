"""Estimates of memory and tokens, against DeepSpeed's estimator and against measurement."""

import pytest
import torch
from deepspeed.runtime.zero.stage3 import estimate_zero3_model_states_mem_needs as zero3_needs
from deepspeed.runtime.zero.stage_1_and_2 import (
    estimate_zero2_model_states_mem_needs as zero2_needs,
)
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.load import load_config
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.types import PREDICTION_TASKS
from cruxtune.data_prep.stage import build_data
from cruxtune.formats.assertion import assertion_example
from cruxtune.formats.lookup import trained_format
from cruxtune.inference.tokens import encode_examples
from cruxtune.io.samples import read_samples
from cruxtune.train.distributed.launch import train
from cruxtune.train.model import adapt
from cruxtune.train.planning import workload
from cruxtune.train.planning.architecture import measure
from cruxtune.train.planning.hardware import GIB, described_hardware
from cruxtune.train.planning.memory import LABELLED_SHARE, activation_bytes
from cruxtune.train.planning.plan import plan
from tests.train.runs import make_config, make_run, save_model, saved_tensors

PARAMETERS, LARGEST = 33_743_970_304, 32_000 * 8_192


@pytest.mark.parametrize("nodes", [1, 2, 4])
@pytest.mark.parametrize(
    ("stage", "offload"), [(3, "none"), (3, "optimizer"), (3, "all"), (2, "none"), (2, "optimizer")]
)
def test_model_states_are_within_5_percent_of_deepspeeds_estimate(nodes, stage, offload):
    overrides = [f"cluster.nodes={nodes}", f"train.zero_stage={stage}", f"train.offload={offload}"]
    planned = plan("paper-34b", overrides=overrides)
    if stage == 3:
        host, gpu, _ = zero3_needs(
            PARAMETERS, LARGEST, 8, nodes, offload != "none", offload == "all"
        )
    else:
        host, gpu = zero2_needs(PARAMETERS, 8, nodes, offload != "none")
    assert planned.model_state_gib_per_gpu == pytest.approx(gpu / GIB, rel=0.05)
    if stage == 3 and offload != "none":
        assert planned.host_gib_per_node == pytest.approx(host / GIB, rel=0.1)


@pytest.mark.parametrize(
    ("model", "least"),
    [("codellama/CodeLlama-34b-hf", 2 * PARAMETERS), ("codellama/CodeLlama-7b-hf", 8 * 2 * GIB)],
    ids=["the files that rank 0 reads", "a checkpoint file for each rank"],
)
def test_under_zero_3_the_host_needs_room_besides_the_ranks_themselves(model, least):
    planned = plan("paper-34b", overrides=[f"model.name={model}"])
    assert planned.host_gib_per_node >= 8 * 2 + least / GIB


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("lora_rank", [0, 4])
def test_activations_are_close_to_what_autograd_keeps(dtype, lora_rank):
    config = load_config("quickstart", [f"train.lora_rank={lora_rank}", "train.zero_stage=2"])
    sizes = {"hidden_size": 128, "intermediate_size": 344, "vocab_size": 300}
    model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=6, num_attention_heads=4, **sizes))
    hardware = described_hardware(config.cluster)
    work = workload.Workload(config, measure(model), hardware, bf16=dtype == torch.bfloat16)
    model = adapt(model.to(dtype), config.train)

    kept, tokens = {}, 40

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        inputs = torch.zeros((1, tokens), dtype=torch.long)
        logits = model(inputs, logits_to_keep=int(LABELLED_SHARE * tokens), use_cache=False).logits
        logits.log_softmax(-1, dtype=torch.float32)
    weights = {weight.untyped_storage().data_ptr() for weight in model.parameters()}
    measured = sum(storage.nbytes() for address, storage in kept.items() if address not in weights)
    assert measured <= activation_bytes(work, tokens) <= 1.3 * measured


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_a_checkpoint_is_as_large_as_planned(tmp_path, optimizer):
    config = make_config(save_model(tmp_path / "m"), max_steps=1, optimizer=optimizer)
    folder = make_run(tmp_path / "run")
    train(config, folder)
    saved = sum(tensor.nbytes for tensor in saved_tensors(folder, step=1).values())
    assert plan(config).checkpoint_gib * GIB == saved


def test_the_assumed_token_counts_are_those_of_synthesised_functions(tmp_path, tiny_model):
    build_data(DataConfig(functions=150), tmp_path, benchmark=None, workers=1)
    samples = read_samples(tmp_path / "samples.jsonl")
    examples = [assertion_example(sample, task) for sample in samples for task in PREDICTION_TASKS]
    encoded = encode_examples(AutoTokenizer.from_pretrained(tiny_model), examples)
    texts = [(*prompt, *answer) for prompt, answer in encoded]
    mean = trained_format(TrainConfig()).lengths
    totals = {
        mean.prompt: sum(len(prompt) for prompt, _ in encoded),
        mean.answer: sum(len(answer) for _, answer in encoded),
        mean.shared: len({t[:end] for t in texts for end in range(len(t))}),
    }
    for assumed, total in totals.items():
        assert assumed == pytest.approx(total / len(examples), rel=0.2)
