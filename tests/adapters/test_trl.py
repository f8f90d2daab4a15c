"""The installed TRL still has, and still calls, the private names of its adapter."""

from inspect import signature
from statistics import stdev

import pytest
import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer
from trl.trainer import base_trainer

from cruxtune.adapters.trl import GRPOSteps, NoTelemetry, given_rewards


class Quiet(NoTelemetry, GRPOSteps, GRPOTrainer):
    pass


@pytest.fixture
def reports(monkeypatch):
    """What TRL would have sent to the hub."""
    sent = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(base_trainer, "send_telemetry", lambda *_, **more: sent.append(more))
    return sent


@pytest.fixture
def make(tiny_model, tmp_path, reports):
    sizes = {"num_generations": 2, "per_device_train_batch_size": 2}

    def build(kind=Quiet):
        trainer = kind(
            model=AutoModelForCausalLM.from_pretrained(tiny_model).train(),
            args=GRPOConfig(tmp_path, use_cpu=True, bf16=False, loss_type="dapo", **sizes),
            processing_class=AutoTokenizer.from_pretrained(tiny_model),
            reward_funcs=given_rewards,
            train_dataset=Dataset.from_dict({"prompt": ["unused"]}),
        )
        trainer.current_gradient_accumulation_steps = 1  # As the training loop would set it.
        return trainer

    return build


def advantages_of_two_groups(trainer):
    return trainer.group_advantages([[5]] * 4, [[6], [7, 8], [6], [9]], [1.0, 0.0, 1.0, 1.0])


def test_only_a_stock_trainer_reports_to_the_hub(make, reports):
    make(Quiet)
    assert reports == []
    make(GRPOTrainer)
    assert len(reports) == 1


def test_an_advantage_is_the_standardised_reward_within_its_group(make):
    trainer, best = make(), 0.5 / stdev([1, 0])
    assert advantages_of_two_groups(trainer).tolist() == pytest.approx([best, -best, 0, 0], 1e-3)
    assert trainer.state.num_input_tokens_seen == 0


def test_the_gradient_of_the_loss_is_each_tokens_advantage_over_the_steps_tokens(make):
    trainer, log_probs = make(), torch.tensor([-1.0, -2.0, -3.0], requires_grad=True)
    tokens, advantages = torch.tensor([6, 7, 8]), torch.tensor([2.0, -1.0, 0.5])
    trainer.policy_loss(trainer.model, tokens, log_probs, advantages, 10).backward()
    assert log_probs.grad.tolist() == pytest.approx([-0.2, 0.1, -0.05])


def test_discarded_metrics_stay_out_of_the_log(make):
    trainer = make()
    advantages_of_two_groups(trainer)
    trainer.log({})
    advantages_of_two_groups(trainer)
    trainer.discard_metrics()
    trainer.log({})
    assert ["reward" in logged for logged in trainer.state.log_history] == [True, False]


def test_a_micro_batch_reaches_the_loss_with_nothing_generated(make):
    trainer, seen = make(), []
    trainer.compute_loss = lambda model, inputs, **_: (
        seen.append(inputs) or torch.ones((), requires_grad=True)
    )
    trainer.training_step(trainer.model, {"blocks": "ours"}, 1)
    assert seen == [{"blocks": "ours"}]


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("_send_telemetry", []),
        ("_prepare_inputs", ["generation_batch"]),
        ("_generate_and_score_completions", ["inputs"]),
        ("_compute_loss", ["model", "inputs"]),
    ],
)
def test_a_private_method_takes_what_the_adapter_expects(name, parameters):
    assert list(signature(getattr(GRPOTrainer, name)).parameters) == ["self", *parameters]
