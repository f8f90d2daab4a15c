"""GPU-hours, epochs, disk and advice, for runs and for studies."""

import json
import logging
import re
from statistics import fmean

import pytest
import yaml
from transformers import AutoTokenizer

from cruxtune.core.errors import InputError
from cruxtune.core.files import write_jsonl
from cruxtune.data_prep.sources import recipe_prompts
from cruxtune.slurm.submit import submit
from cruxtune.train.planning import epochs, inference_jobs
from cruxtune.train.planning.hardware import GIB
from cruxtune.train.planning.plan import plan

PARAMETERS = 33_743_970_304
RECIPE = ["data.source=recipe"]


def imported(folder, rows):
    code = "def f(x):\n    return x + {}"
    write_jsonl(
        folder / "mine.jsonl", ({"code": code.format(n), "input": "1"} for n in range(rows))
    )
    return ["data.source=import", f"data.file={folder / 'mine.jsonl'}"]


def profile(folder, **keys):
    (folder / "site.yaml").write_text(yaml.safe_dump(keys))
    return folder / "site.yaml"


@pytest.mark.parametrize("preset", ["paper-34b", "trace-34b", "wide-34b", "fine-trace-34b"])
def test_a_34b_allocation_goes_on_training(preset):
    planned = plan(preset)
    assert planned.evaluations == 11
    assert planned.training_share == planned.steps * planned.step_seconds / planned.total_seconds
    assert planned.training_share >= 0.85
    assert planned.disk_gib <= 1000
    assert planned.gpu_hours == pytest.approx(16 * planned.total_seconds / 3600)


def test_a_step_of_the_34b_reward_takes_at_most_two_minutes():
    planned = plan("reward-34b")
    assert planned.rollout_seconds < planned.reward_step_seconds <= 120


def test_qlora_fits_a_34b_model_on_48_gib_where_lora_does_not():
    planned = plan("qlora-34b")
    assert (planned.hardware, planned.fits) == ("1 GPU of 48 GiB", True)
    assert planned.model_state_gib_per_gpu > PARAMETERS / 2 / GIB
    assert plan("qlora-34b", overrides=["cluster.gpu_type=a40"]).fits  # It reports 45 GiB.
    assert not plan("qlora-34b", overrides=["train.quantization=none"]).fits


def test_checkpoints_hold_up_training_unless_the_host_has_room_and_the_disk_keeps_up():
    def waiting(*overrides):
        planned = plan("paper-34b", overrides=overrides)
        return planned.checkpoint_seconds / planned.checkpoint_write_seconds

    enough = plan("paper-34b").background_host_gib_per_node
    # The last of the ten is always waited for.
    assert 0.1 < waiting(f"cluster.host_memory_gib={enough + 1}") == waiting() < 0.15
    assert waiting(f"cluster.host_memory_gib={enough - 1}") == pytest.approx(1)
    assert waiting("train.background_checkpoints=false") == pytest.approx(1)
    assert waiting("train.checkpoint_every=10") > 0.75  # 89 s of training for 405 s of writing.


@pytest.mark.parametrize(
    ("overrides", "peak", "final"),
    [
        ([], 12 + 12 + 4, 12 + 4),
        (["train.weights_only_checkpoints=false"], 3 * 12, 2 * 12),
        (["eval.heldout_items=0"], 12 + 12, 12),
        (["train.checkpoint_every=500"], 12 + 12 + 2 + 2, 12 + 4),
        (["eval.mode=watch"], 12 + 12 + 8 * 4, 12 + 4),
        (["eval.mode=watch", "eval.every=50"], 12 + 12 + 8 * 4 + 10 * 2, 12 + 4),
        (["reward.steps=300"], 12 + 12 + 4 + 4 + 4, 12 + 4 + 4 + 4),
        (["train.schedule=wsd"], 12 + 12 + 12 + 4 + 4, 12 + 12 + 4 + 4),
    ],
)
def test_the_disk_holds_the_newest_the_best_and_what_waits(overrides, peak, final):
    planned = plan("paper-34b", overrides=overrides)
    in_bytes_a_parameter = [
        gib * GIB / PARAMETERS for gib in (planned.disk_gib, planned.final_disk_gib)
    ]
    assert in_bytes_a_parameter == pytest.approx([peak, final])


def test_watch_costs_gpu_hours_and_is_flagged_when_it_falls_behind():
    keeping_up, behind = (
        plan("paper-34b", overrides=["eval.mode=watch", f"eval.every={every}"])
        for every in (100, 10)
    )
    assert keeping_up.watch_gpu_hours > keeping_up.total_seconds / 3600
    assert keeping_up.gpu_hours == pytest.approx(
        16 * keeping_up.total_seconds / 3600 + keeping_up.watch_gpu_hours
    )
    assert keeping_up.warnings == ()
    assert behind.watch_gpu_hours == pytest.approx(101 * behind.watch_evaluation_seconds / 3600)
    assert "after training" in behind.warnings[0]


def test_the_stop_warning_is_taken_off_each_allocation():
    whole = plan("paper-34b")
    limits = ["cluster.time_limit=60", "cluster.stop_warning=29"]
    # 30 minutes before the signal, of which all but the first allocation spend half on restoring.
    assert 14 * 60 < whole.restore_seconds < 15 * 60
    assert 1800 + 9 * 900 < whole.total_seconds < 1800 + 10 * 900
    assert "into 10 allocations" in " ".join(plan("paper-34b", overrides=limits).assumptions)


def test_a_gpu_of_an_unknown_type_needs_its_size():
    unknown = ["cluster.gpu_type=x9", "cluster.gpus_per_node=1"]
    assert "Set cluster.gpu_memory_gib" in plan("quickstart", overrides=unknown).warnings[0]
    assert not plan("quickstart", overrides=[*unknown, "cluster.gpu_memory_gib=16"]).warnings


def test_a_time_limit_adds_a_save_and_a_restore_for_each_allocation():
    whole, divided = (plan("trace-34b", overrides=[f"cluster.time_limit={m}"]) for m in (999, 240))
    assert "into 2 allocations" in " ".join(divided.assumptions)
    assert divided.total_seconds - whole.total_seconds > 2 * whole.checkpoint_write_seconds
    assert (
        "all of cluster.time_limit"
        in plan("trace-34b", overrides=["cluster.time_limit=10"]).warnings[0]
    )


@pytest.mark.parametrize(
    ("overrides", "samples"),
    [
        ([], 139_500 * 5),
        (["split.train_functions=8750"], 8750 * 5),
        (["split.leak_rate=0.5"], 2 * 139_500 * 5),
        (["data.functions=100", "data.inputs=1"], 80),
    ],
)
def test_epochs_are_over_the_train_split(overrides, samples):
    assert plan("paper-34b", overrides=overrides).epochs == 1000 * 1400 / (2 * samples)


def test_a_long_file_is_counted_beyond_the_samples_that_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(epochs, "SAMPLES_READ", 50)
    planned = plan("paper-34b", overrides=imported(tmp_path, 3000))
    assert planned.epochs == 1000 * 1400 / (2 * 2500)


@pytest.mark.parametrize("file", ["missing.jsonl", "someone/functions"])
def test_data_that_is_not_here_leaves_the_epochs_unknown(file):
    planned = plan("paper-34b", overrides=["data.source=import", f"data.file={file}"])
    assert (planned.epochs, planned.fits) == (None, True)


def test_3000_epochs_over_256_rows_are_warned_of_by_plan_and_by_a_dry_run(tmp_path, caplog):
    overrides = imported(tmp_path, 256)
    (warning,) = plan("paper-34b", overrides=overrides).warnings
    assert "about 3,415 epochs over 205 samples" in warning
    with caplog.at_level(logging.WARNING, "cruxtune"):
        submit("paper-34b", tmp_path / "run", overrides=overrides, dry_run=True)
    assert warning in caplog.text


def test_the_warning_names_the_steps_of_one_epoch():
    (warning,) = plan("paper-34b", overrides=["split.train_functions=1400"]).warnings
    fix = re.search(r"train\.max_steps=\d+", warning)[0]
    assert plan("paper-34b", overrides=["split.train_functions=1400", fix]).epochs == 1


def test_a_34b_recipe_model_on_24_gib_is_refused_by_plan_and_by_a_dry_run(tmp_path):
    planned = plan("lora-7b", overrides=RECIPE)
    assert not planned.fits
    assert "which writes the data, has 62.9 GiB of weights" in planned.problems[0]
    with pytest.raises(InputError, match=r"1 GPU of 24 GiB.*data\.recipe\.endpoint"):
        submit("lora-7b", tmp_path, overrides=RECIPE, dry_run=True)
    assert not list(tmp_path.iterdir())
    for way_out in ("data.recipe.model=codellama/CodeLlama-7b-hf", "data.recipe.endpoint=http://a"):
        assert plan("lora-7b", overrides=[*RECIPE, way_out]).fits


@pytest.mark.parametrize("job", [RECIPE[0], "eval.mode=watch"])
def test_a_job_that_only_generates_is_told_how_many_gpus_hold_its_model(job):
    overrides = [job, "cluster.nodes=4", "cluster.gpu_type=a100_40gb"]
    (advice, _) = plan("paper-34b", overrides=overrides).advice
    assert "cluster.inference_gpus=2" in advice
    assert plan("paper-34b", overrides=[*overrides, "cluster.inference_gpus=2"]).fits


def test_writing_the_data_costs_gpu_hours_that_an_array_spreads():
    plain = plan("paper-34b")
    one, five = (plan("paper-34b", overrides=[*RECIPE, f"cluster.recipe_jobs={n}"]) for n in (1, 5))
    assert one.total_seconds == plain.total_seconds
    assert one.gpu_hours == pytest.approx(plain.gpu_hours + one.recipe_seconds / 3600)
    # No less than the arithmetic of 140,000 replies of 100 tokens.
    assert one.recipe_seconds > 140_000 * 100 * 2 * PARAMETERS / 125e12
    assert five.recipe_seconds == pytest.approx(one.recipe_seconds / 5, rel=0.05)


def test_the_recipes_token_counts_are_those_of_its_prompts(tiny_model):
    encode = AutoTokenizer.from_pretrained(tiny_model).encode
    prompts = [recipe_prompts.recipe_prompt(number, 5, 0) for number in range(50)]
    parts = [prompt.split(recipe_prompts.HEADING) for prompt in prompts]
    texts = {
        inference_jobs.RECIPE_PROMPT_TOKENS: prompts,
        inference_jobs.RECIPE_REQUEST_TOKENS: [part[-1] for part in parts],
        inference_jobs.RECIPE_REPLY_TOKENS: [part[1].partition("\n")[2] for part in parts],
    }
    for assumed, found in texts.items():
        assert assumed == pytest.approx(fmean(len(encode(text)) for text in found), rel=0.15)


def test_a_known_gpu_brings_its_memory_and_speed_and_another_is_said_to_be_unknown():
    def on(kind, *more):
        return plan("lora-7b", overrides=[f"cluster.gpu_type={kind}", *more])

    assert on("l40s").hardware == "1 GPU of 45 GiB"
    assert on("h100").step_seconds == pytest.approx(on("a100").step_seconds * 312 / 989)
    assert "the L40S has 45 GiB" in on("l40s", "cluster.gpu_memory_gib=80").warnings[0]
    assert (on("mi250").hardware, on("mi250").step_seconds) == (
        "1 GPU of 24 GiB",
        plan("lora-7b").step_seconds,
    )
    assert "the speed of the mi250 is not known" in " ".join(on("mi250").assumptions)


def test_a_profiles_measurements_take_the_place_of_the_round_figures(tmp_path, monkeypatch):
    usual = plan("paper-34b")
    # Half of each default. A matrix product runs twice as fast as a model.
    halves = {"matmul_tflops": 125, "network_gb_per_s": 25, "disk_gb_per_s": 0.5}
    site = profile(tmp_path, gpu_type="h100", measured=halves | {"host_link_gb_per_s": 10})
    slower = plan("paper-34b", cluster=site)
    for figure in ("step_seconds", "checkpoint_write_seconds", "start_up_seconds"):
        assert getattr(slower, figure) == pytest.approx(2 * getattr(usual, figure))
    assert "25 GB/s between nodes, as measured" in " ".join(slower.assumptions)
    monkeypatch.setenv("CRUXTUNE_CLUSTER", str(site))
    assert plan("paper-34b") == slower


@pytest.mark.parametrize(
    "waste",
    [
        "eval.gather=false",
        "eval.every=10",
        "train.checkpoint_every=10",
        "train.background_checkpoints=false",
        "train.micro_batch_tokens=1024",
        "cluster.host_memory_gib=256",
    ],
)
def test_each_piece_of_advice_on_time_saves_what_it_says(waste):
    planned = plan("paper-34b", overrides=[waste])
    assert planned.fits
    assert planned.advice
    for advice in planned.advice:
        change, saved = re.search(r": (\S+) saves ([\d.]+)", advice).groups()
        after = plan("paper-34b", overrides=[waste, change])
        assert after.fits
        assert planned.gpu_hours - after.gpu_hours == pytest.approx(float(saved), abs=0.05)


def test_a_study_adds_up_its_runs_and_writes_shared_data_once():
    study = plan("paper-full", overrides=[*RECIPE, "cluster.max_nodes=8"])
    run = study.runs["arm=weak,seed=0,train.formats=output"]
    assert (len(study.runs), study.runs_at_once, study.fits) == (6, 4, True)
    assert study.gpu_hours == pytest.approx(6 * run.gpu_hours - 5 * run.recipe_gpu_hours)
    assert study.elapsed_seconds == pytest.approx(2 * run.total_seconds)
    assert study.disk_gib == pytest.approx(4 * run.disk_gib + 2 * run.final_disk_gib)
    assert plan("paper-full", overrides=["cluster.max_nodes=5"]).runs_at_once == 2


def test_the_command_plans_a_study_on_a_profile_and_names_the_run_that_does_not_fit(cli, tmp_path):
    study = tmp_path / "study.yaml"
    study.write_text("extends: lora-34b\ngrid: {train.lora_rank: [0, 16]}")
    arguments = ("plan", study, "--cluster", profile(tmp_path, gpu_type="h100"))
    planned = json.loads(cli(*arguments, "--json").stdout)
    assert [run["fits"] for run in planned["runs"].values()] == [False, True]
    assert planned["fits"] is False
    table = cli(*arguments).stdout
    assert "It does not fit. train.lora_rank=0: Each GPU needs" in table
    assert "of the peak of the H100" in table
    assert re.search(rf"all .* {planned['gpu_hours']:.1f} ", table)
