"""The installed transformers still has, and still calls, the private names of its adapter."""

import os
from inspect import getsource, signature

import pytest
import torch
from transformers import (
    AttentionInterface,
    LlamaConfig,
    LlamaForCausalLM,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)
from transformers.integrations.deepspeed import HfDeepSpeedConfig, is_deepspeed_zero3_enabled

from cruxtune.adapters.transformers import (
    TrainerHooks,
    attention_backend,
    disable_data_parallel,
    unset_deepspeed,
    using_attention_backend,
)

TOKENS = torch.tensor([[1, 2, 3]])


def small_llama(**options):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "vocab_size": 16}
    return LlamaForCausalLM(LlamaConfig(num_hidden_layers=1, **sizes, **options))


@pytest.mark.parametrize("name", ["eager", "sdpa"])
def test_the_attention_back_end_is_the_one_that_was_asked_for(name):
    assert attention_backend(small_llama(attn_implementation=name).config) == name


def test_a_model_calls_another_attention_function_only_inside_the_block():
    calls = []

    def attend(module, query, *_, **__):
        calls.append(module)
        return query.transpose(1, 2), None

    AttentionInterface.register("counted", attend)
    model = small_llama()
    with using_attention_backend(model.config, "counted"):
        model(TOKENS)
    model(TOKENS)
    assert calls == [model.model.layers[0].self_attn]


def test_arguments_that_count_several_gpus_are_left_with_one(tmp_path):
    arguments = TrainingArguments(tmp_path, use_cpu=True, per_device_train_batch_size=3)
    arguments._n_gpu = 4
    assert arguments.train_batch_size == 12
    disable_data_parallel(arguments)
    assert (arguments.n_gpu, arguments.train_batch_size) == (1, 3)


def test_no_later_model_is_sharded_once_deepspeed_is_unset(monkeypatch):
    # Real arguments would start a process group, so the test sets what they would.
    variable = "ACCELERATE_USE_DEEPSPEED"
    assert f'os.environ["{variable}"] = "true"' in getsource(TrainingArguments)
    monkeypatch.setenv(variable, "true")
    settings = HfDeepSpeedConfig({"zero_optimization": {"stage": 3}})
    assert is_deepspeed_zero3_enabled()
    unset_deepspeed()
    assert settings.is_zero3()
    assert not is_deepspeed_zero3_enabled()
    assert variable not in os.environ


@pytest.mark.parametrize("name", ["_get_grad_norm", "_save_checkpoint"])
def test_an_override_takes_what_the_trainers_method_takes(name):
    ours, theirs = (signature(getattr(kind, name)) for kind in (TrainerHooks, Trainer))
    assert list(ours.parameters) == list(theirs.parameters)


def test_the_trainer_calls_each_hook_at_its_place_in_a_step(tmp_path):
    events = []

    class Hooked(TrainerHooks, Trainer):
        def check_grad_norm(self, norm):
            gradients = torch.cat([p.grad.flatten() for p in self.model.parameters()])
            assert float(norm) == pytest.approx(float(gradients.norm()))
            events.append("checked")

        def on_checkpoint_due(self):
            events.append("saved")

    class Observer(TrainerCallback):
        def on_optimizer_step(self, *_, processing_class, **__):
            events.append(f"updated, with {processing_class}")

    settings = {"max_steps": 1, "save_steps": 1, "max_grad_norm": 0, "disable_tqdm": True}
    trainer = Hooked(
        small_llama(),
        TrainingArguments(tmp_path, use_cpu=True, report_to="none", **settings),
        train_dataset=[{"input_ids": TOKENS[0], "labels": TOKENS[0]}],
        callbacks=[Observer()],
    )
    trainer.replace_tokenizer("our tokenizer")
    trainer.train()
    assert events == ["checked", "updated, with our tokenizer", "saved"]
    assert list(tmp_path.iterdir()) == []
