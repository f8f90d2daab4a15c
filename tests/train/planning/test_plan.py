import json
import logging
import re
import subprocess
import sys

import pytest

from cruxtune.core.config.cluster import ClusterConfig
from cruxtune.core.config.grid import load_grid
from cruxtune.core.config.load import load_config, preset_names
from cruxtune.core.errors import InputError
from cruxtune.slurm.timing import time_training
from cruxtune.train.distributed import devices, launch
from cruxtune.train.planning import architecture, hardware
from cruxtune.train.planning.hardware import GIB, present_hardware
from cruxtune.train.planning.plan import check_plan, plan, refuse_misfit

ONE_GPU = ["cluster.nodes=1", "cluster.gpus_per_node=1"]
ON_CPU = ["cluster.nodes=1", "cluster.gpus_per_node=0"]


@pytest.fixture
def machine(monkeypatch):
    """Pretend that this machine has other hardware."""

    def pretend(*, host_gib, gpus=0, gpu_gib=0):
        for module in (devices, hardware, launch):
            monkeypatch.setattr(module, "visible_gpus", lambda: gpus)
        monkeypatch.setattr(hardware, "_gpu_bytes", lambda: gpu_gib * GIB or None)
        monkeypatch.setattr(hardware, "_host_bytes", lambda: host_gib * GIB)

    return pretend


@pytest.mark.parametrize("preset", preset_names())
def test_every_preset_fits_its_own_hardware(preset):
    planned = plan(preset)
    assert (planned.fits, planned.problems, planned.advice) == (True, (), ())
    assert planned.warnings == ()


def test_the_command_prints_json_and_exits_0_when_one_gpu_is_too_few(cli):
    result = cli("plan", "paper-34b", *ONE_GPU, "--json", env={"HF_HUB_OFFLINE": "1"})
    planned = json.loads(result.stdout)
    assert result.returncode == 0
    assert planned["parameters"] == planned["trainable_parameters"] == 33_743_970_304
    assert planned["total_gib_per_gpu"] > planned["model_state_gib_per_gpu"] > 500
    assert planned["fits"] is False
    assert planned["advice"][0].startswith("One GPU is too few. Use 16 GPUs")


def test_the_table_gives_the_verdict_and_the_assumptions(cli):
    table = cli("plan", "paper-34b").stdout
    assert re.search(r"model states +36\.3 GiB", table)
    assert "It fits." in table
    assert "splits the weights over 4 ranks" in table
    assert re.search(r"Epochs +1\.0\n *GPU-hours +\d", table.replace(" \n", "\n"))


def test_a_large_preset_is_planned_without_torch_or_the_hub():
    code = "import sys, cruxtune; cruxtune.plan('paper-34b'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"cruxtune.train.planning.memory", "torch", "huggingface_hub"} & {*modules} == {
        "cruxtune.train.planning.memory"
    }


@pytest.mark.parametrize(
    ("preset", "overrides"),
    [
        ("paper-34b", ONE_GPU),
        ("paper-34b", ["cluster.nodes=1"]),
        ("paper-34b", ["cluster.gpu_memory_gib=40", "cluster.host_memory_gib=256"]),
        ("paper-34b", ["train.zero_stage=2"]),
        ("paper-34b", ["eval.gather=true"]),
        ("paper-34b", ["train.offload=all", "cluster.host_memory_gib=128"]),
        ("lora-7b", ["train.gradient_checkpointing=false"]),
        ("lora-7b", ["train.lora_rank=0"]),
    ],
)
def test_each_piece_of_advice_makes_the_run_fit(preset, overrides):
    planned = plan(preset, overrides=overrides)
    assert not planned.fits
    assert planned.advice
    for advice in planned.advice:
        changes = re.findall(r"\w+\.\w+=\w+", advice)
        assert plan(preset, overrides=[*overrides, *changes]).fits, advice


def test_evaluation_holds_as_much_of_the_model_as_there_is_room_for():
    def share_held(gpu_gib, *more):
        overrides = [f"cluster.gpu_memory_gib={gpu_gib}", "eval.batch_size=1", *more]
        return plan("lora-34b", overrides=overrides).evaluation_gib_per_gpu * GIB / 2 / 33.74e9

    scratch = share_held(141, "eval.gather=false")
    shares = [share_held(gib) - scratch for gib in (141, 80, 48)]
    assert shares == pytest.approx([1, 1 / 2, 1 / 4], abs=0.03)


@pytest.mark.parametrize("more", ["eval.mode=inline", "eval.mode=watch", "reward.steps=50"])
def test_the_time_is_the_sum_of_its_parts(more):
    found = plan("paper-34b", overrides=["train.max_steps=250", "train.checkpoint_every=125", more])
    assert found.evaluations == found.checkpoints == 4 + bool(found.reward_steps)
    assert (found.evaluation_seconds == 0) == (more == "eval.mode=watch")
    assert found.total_seconds == pytest.approx(
        250 * found.step_seconds
        + found.reward_steps * found.reward_step_seconds
        + found.evaluations * found.evaluation_seconds
        + found.checkpoints * found.checkpoint_seconds
        + found.start_up_seconds
    )


def test_a_gpus_size_alone_describes_one_gpu(machine):
    machine(host_gib=8)
    assert plan("quickstart", overrides=["cluster.gpu_memory_gib=16"]).hardware == "1 GPU of 16 GiB"


@pytest.mark.parametrize("overrides", [[], ON_CPU, ["cluster.gpus_per_node=null"]])
def test_paper_34b_is_refused_on_a_laptop(machine, overrides):
    machine(host_gib=16)
    with pytest.raises(InputError, match=r"does not fit on .*1 CPU rank.* has 16\.0 GiB"):
        check_plan(load_config("paper-34b", overrides))


def test_a_run_is_checked_against_the_real_gpus_and_a_submission_against_the_described(machine):
    machine(host_gib=512, gpus=8, gpu_gib=40)
    config = load_config("paper-34b", ["cluster.nodes=1", "cluster.gpu_memory_gib=140"])
    refuse_misfit(config)
    with pytest.raises(InputError, match="unlikely to fit on 8 GPUs of 80 GiB"):
        refuse_misfit(load_config("paper-34b", ["cluster.nodes=1"]))
    with pytest.raises(InputError, match="does not fit on 8 GPUs of 40 GiB"):
        check_plan(config)
    with pytest.raises(InputError, match="One GPU is too few"):
        refuse_misfit(load_config("paper-34b", ONE_GPU))


@pytest.mark.parametrize(
    "variables",
    [
        {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": 16, "LOCAL_WORLD_SIZE": 8},
        {
            "SLURM_PROCID": 0,
            "SLURM_LOCALID": 0,
            "SLURM_STEP_NUM_TASKS": 16,
            "SLURM_STEP_NUM_NODES": 2,
        },
    ],
    ids=["torchrun", "srun"],
)
def test_a_launchers_ranks_are_what_counts(machine, monkeypatch, variables):
    machine(host_gib=512, gpus=8, gpu_gib=80)
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    config = load_config("paper-34b", ["cluster.nodes=1"])
    assert str(present_hardware(config.cluster)) == "2 nodes, each with 8 GPUs of 80 GiB"
    check_plan(config)


def test_the_quickstart_is_at_worst_warned_about(machine, caplog):
    with caplog.at_level(logging.WARNING, "cruxtune"):
        machine(host_gib=8)
        check_plan(load_config("quickstart"))
        assert caplog.text == ""
        machine(host_gib=2)
        check_plan(load_config("quickstart"))
    assert "may run out of memory" in caplog.text


def test_a_folder_that_shadows_a_presets_model_is_read(tmp_path, monkeypatch):
    (tmp_path / "codellama/CodeLlama-34b-hf").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"config\.json"):
        architecture.find_architecture(load_config("paper-34b").model)


def test_the_reward_adds_its_steps_evaluations_and_kept_checkpoints():
    plain = plan("paper-34b", overrides=["train.max_steps=450"])
    more = plan("paper-34b", overrides=["train.max_steps=450", "reward.steps=70"])
    assert (plain.reward_steps, plain.reward_step_seconds) == (0, 0)
    assert (more.steps, more.reward_steps, more.evaluations) == (450, 70, 8)  # 500 and 520 too.
    # The weights that it starts from, and those of the best step until then.
    assert more.disk_gib == pytest.approx(plain.disk_gib + 2 * plain.checkpoint_gib / 3)
    sharded = plan("paper-34b", overrides=["reward.steps=70", "eval.gather=false"])
    # 128 tokens, for each of which the 67 GB of weights cross a link of 50 GB/s.
    assert sharded.rollout_seconds > 128 * 67 / 50 * 15 / 16 > 10 * more.rollout_seconds


def test_the_reward_needs_room_to_generate_even_if_evaluation_is_elsewhere():
    elsewhere = ["eval.mode=watch", "eval.gather=true"]
    assert plan("paper-34b", overrides=elsewhere).fits
    with pytest.raises(InputError, match=r"eval\.gather=null"):
        refuse_misfit(load_config("paper-34b", [*elsewhere, "reward.steps=1"]))


def test_a_job_is_warned_in_time_to_end_a_step_of_the_reward():
    planned = plan("reward-34b", overrides=["eval.mode=watch", "reward.prompts=40000"])
    assert time_training([planned], ClusterConfig()).warning > planned.reward_step_seconds > 3600


def test_a_job_is_warned_in_time_for_two_whole_writes_to_a_slow_disk():
    planned = plan("paper-34b", overrides=["cluster.measured.disk_gb_per_s=0.25"])
    assert time_training([planned], ClusterConfig()).stop > 2 * 405 / 0.25


def test_the_full_study_of_traces_fits_and_its_arms_come_within_a_tenth_in_compute():
    direct, trace, rewarded = (point.config for point in load_grid("traces-full"))
    assert all(plan(config).fits for config in (direct, trace, rewarded))
    passes = [plan(c).steps * c.train.batch_size / 1_400_000 for c in (direct, trace)]
    assert passes == pytest.approx([3, 1], rel=0.05)
    # The least that the reward costs: a forward pass over prompts of 69 tokens and traces of 65.
    reward = rewarded.reward
    drawing = reward.steps * reward.prompts * (69 + reward.samples * 65) / 3
    assert direct.train.max_tokens == trace.train.max_tokens
    assert 1 < trace.train.max_tokens / (rewarded.train.max_tokens + drawing) <= 1.1


def test_a_budget_of_tokens_is_planned_as_steps():
    assert plan("paper-34b", overrides=[f"train.max_tokens={50 * 1400 * 27}"]).steps == 50
