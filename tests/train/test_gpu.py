"""One GPU against the CPU."""

from statistics import fmean

import pytest
import torch

from cruxtune.train.distributed.launch import train
from tests.train.runs import (
    SOME_EVALUATION,
    copy_at_step,
    curve,
    easy_samples,
    make_config,
    make_run,
    reward_config,
    save_guesser,
    save_model,
)

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.slow,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


@pytest.mark.parametrize(
    "settings",
    [
        {"precision": "fp32"},
        {},
        {"compile": True, "optimizer": "muon"},
        {"lora_rank": 4, "gradient_checkpointing": True},
        {"lora_rank": 4, "quantization": "nf4"},
        {"zero_stage": 2, "offload": "optimizer"},
        {"zero_stage": 3, "gradient_checkpointing": True},
        {"zero_stage": 3, "lora_rank": 4, "gradient_checkpointing": True},
        {"zero_stage": 3, "offload": "all"},
    ],
    ids=str,
)
def test_a_gpu_trains_as_the_cpu_does_and_resumes(tmp_path, settings, caplog, capfd):
    # FlexAttention needs heads of 16 or more, and NF4 rounds blocks of 64 weights.
    widths = {"hidden_size": 64, "intermediate_size": 64} if "quantization" in settings else {}
    model = save_model(tmp_path / "model", head_dim=16, **widths)
    on_cpu = make_run(tmp_path / "cpu")
    # Two ranks, since a process keeps to the device that it first trained on.
    shared = settings.keys() & {"lora_rank", "optimizer", "quantization"}
    alike = {key: settings[key] for key in shared}
    train(make_config(model, ranks=2, **alike), on_cpu)

    config = make_config(
        model, evaluation=SOME_EVALUATION, gpus=1, micro_batch_tokens=150, **settings
    )
    train(config, on_gpu := make_run(tmp_path / "gpu"))
    tolerance = 1e-4 if "precision" in settings else 0.02
    assert curve(on_gpu) == pytest.approx(curve(on_cpu), rel=tolerance)
    assert len(curve(on_gpu, "pass@1")) == 3 * 3 * 2  # Steps, splits and tasks.

    # The checkpoint to resume from was written in the background.
    assert config.train.background_checkpoints
    assert "Training waits" not in caplog.text + capfd.readouterr().err
    train(config, resumed := copy_at_step(on_gpu, 3, tmp_path / "resumed"))
    assert curve(resumed) == pytest.approx(curve(on_gpu)[3:], rel=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"lora_rank": 4, "gradient_checkpointing": True},
        {"zero_stage": 3, "gradient_checkpointing": True},
    ],
    ids=["lora", "zero3"],
)
def test_the_reward_rises_on_a_gpu_and_resumes(tmp_path, settings):
    config = reward_config(
        save_guesser(tmp_path, gpus=1),
        evaluation=SOME_EVALUATION | {"every": 99, "gather": False},
        reward={"steps": 20, "prompts": 16, "samples": 8, "temperature": 1, "learning_rate": 5e-3},
        gpus=1,
        formats=["input"],
        checkpoint_every=20,
        **settings,
    )
    train(config, folder := make_run(tmp_path / "rewarded", easy_samples()))
    rewards = curve(folder, "reward")
    assert fmean(rewards[-5:]) > fmean(rewards[:3]) + 0.1
    assert len(curve(folder, "pass@1")) == 3 * 3 * 2  # Steps, splits and tasks.

    train(config, resumed := copy_at_step(folder, 20, tmp_path / "resumed"))
    assert curve(resumed, "reward") == pytest.approx(rewards[-2:], abs=0.05)
