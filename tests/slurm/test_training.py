"""Two runs train side by side across both nodes, one unbroken and one stopped twice.

They train on traces for a budget of tokens, and end with the reward.
"""

import json
import re
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from cruxtune.core.config.grid import load_grid
from cruxtune.pipeline import run
from cruxtune.slurm.status import status
from cruxtune.slurm.submit import submit
from tests.slurm.jobs import ids_of, log_of, slurm, states, wait_for_end, wait_until
from tests.tiny_run import write_tiny_config

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

SETTINGS = {
    "train.prompt": "trace",
    "train.trace_tokens": 24,
    "train.max_tokens": 10_000,
    "train.batch_size": 3,
    "eval.every": 16,
    "reward.steps": 2,
    "reward.prompts": 3,
    "reward.samples": 2,
}
HELD_ON_TWO_NODES = [
    "cluster.nodes=2",
    "train.zero_stage=3",
    "eval.tensor_parallel=2",
    "cluster.sbatch=[--hold]",
    "cluster.cpu_jobs.sbatch=[]",
]


def rows(out):
    path = out / "metrics.jsonl"
    whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in whole_lines]


def losses(out):
    logged = (row for row in rows(out) if (row["split"], row["metric"]) == ("train", "loss"))
    return {row["step"]: row["value"] for row in logged}


def replies(out):
    return {path.relative_to(out): path.read_text() for path in out.glob("eval/*/*/replies.jsonl")}


def fine_tuned(out):
    """The step at which the budget of tokens is spent."""
    return json.loads((out / "train" / "summary.json").read_text())["steps"]


def pauses(out):
    return sorted({int(step) for step in re.findall(r"Saved step (\d+) and", log_of(out, "train"))})


def wait_for_step_after(out, step):
    """Until training is past `step()`. It does not ask SLURM, so as not to be late."""

    def is_past():
        log = log_of(out, "train")
        assert "Exited with exit code" not in log, log
        return max(losses(out), default=0) > step()

    wait_until(is_past, pause=0.05)


@pytest.fixture(scope="module")
def runs(cluster, tiny_model, tmp_path_factory):
    home = tmp_path_factory.mktemp("runs")
    config = write_tiny_config(home, tiny_model, **SETTINGS)
    unbroken, stopped = home / """it's a "run" $(touch mark) %j #1""", home / "stopped"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("MASTER_ADDR", "node1")
        patch.setenv("MASTER_PORT", "29500")
        first = ids_of(submit(config, unbroken, overrides=HELD_ON_TWO_NODES, smoke=True))
        # It holds the GPUs, so that it alone is in the way of an urgent job.
        overrides = [*HELD_ON_TWO_NODES, "cluster.sbatch=[--hold, --gres=gpu:8]"]
        second = ids_of(submit(config, stopped, overrides=overrides))
    queued = status(unbroken)
    slurm("scontrol", "release", first["smoke"])
    wait_for_end(first["encode"], second["encode"])
    assert states(unbroken)["encode"] == ["done"], log_of(unbroken, "*")
    slurm("scontrol", "release", f"{first['train']},{second['train']}")
    wait_for_step_after(stopped, lambda: 0)
    side_by_side = slurm("squeue", "--noheader", "--states=running", "--format=%N").split()

    slurm("scancel", "--batch", "--signal=USR1", second["train"])
    wait_for_step_after(stopped, lambda: min(pauses(stopped), default=fine_tuned(stopped) - 1))
    slurm("sbatch", "--partition=urgent", "--gres=gpu:1", "--output=/dev/null", "--wrap=true")
    wait_for_end(*first.values(), *second.values())
    return SimpleNamespace(
        home=home,
        config=config,
        unbroken=unbroken,
        stopped=stopped,
        first=first,
        queued=queued,
        side_by_side=side_by_side,
    )


def test_a_run_goes_through_every_stage_in_a_folder_with_an_awkward_name(runs):
    assert states(runs.unbroken) == {
        "smoke": ["done"],
        "data": ["done", "done"],
        "merge": ["done"],
        "decontam": ["done"],
        "encode": ["done"],
        "train": ["done"],
        "report": ["done"],
    }
    assert (runs.unbroken / "report.html").exists()
    assert not list(runs.home.rglob("mark"))


def test_the_smoke_test_tries_both_nodes_and_leaves_only_their_speeds(runs):
    log = log_of(runs.unbroken, "smoke")
    for expected in ("node1: CPU, sandbox ", "node2: CPU, ", "ZeRO-3", "Resuming from step 1."):
        assert expected in log
    assert not list(runs.unbroken.glob("slurm/smoke-*"))
    (point,) = load_grid(runs.config, profile=runs.unbroken / "slurm" / "measured.yaml")
    speeds = point.config.cluster.measured.model_dump(exclude_none=True)
    assert speeds.keys() == {
        "matmul_tflops",
        "memory_gb_per_s",
        "network_gb_per_s",
        "disk_gb_per_s",
    }
    # What any one core, virtual network and disk can do.
    assert 1e-4 < speeds.pop("matmul_tflops") < 2
    assert all(1e-3 < speed < 200 for speed in speeds.values())


def test_the_training_job_finds_its_examples_encoded(runs):
    (encoding,) = runs.unbroken.glob("slurm/logs/encode-*.log")
    encoded = (runs.unbroken / "train" / "examples.arrow").stat().st_mtime
    assert encoded <= encoding.stat().st_mtime


def test_two_runs_share_the_nodes_though_the_environment_names_one_port(runs):
    assert runs.side_by_side == ["node[1-2]", "node[1-2]"]
    assert states(runs.unbroken)["train"] == states(runs.stopped)["train"] == ["done"]


def test_zero_3_on_two_nodes_measures_what_one_local_process_does(runs, tmp_path):
    def counts(out):
        exact = ("reward", "tokens_trained", "tokens_prompted", "tokens_generated", "trace_")
        return [row for row in rows(out) if row["metric"].startswith(exact)]

    local = run(runs.config, tmp_path, until="train")
    last = fine_tuned(local)
    samples = "data/samples.jsonl"
    assert (runs.unbroken / samples).read_bytes() == (local / samples).read_bytes()
    assert list(losses(local)) == list(range(1, last + 1))
    assert losses(runs.unbroken) == pytest.approx(losses(local), abs=1e-4)
    assert counts(runs.unbroken) == counts(local)
    assert "split over 2 ranks" in log_of(runs.stopped, "train")
    assert replies(runs.stopped) == replies(runs.unbroken) == replies(local)
    traced = {*range(16, last + 2, 16), last, last + 2}
    for metric, steps in (("reward", {last + 1, last + 2}), ("trace_progress", traced)):
        assert {row["step"] for row in counts(local) if row["metric"] == metric} == steps


def test_a_warning_and_a_preemption_each_make_training_save_and_requeue(runs):
    warned, preempted = pauses(runs.stopped)
    assert 0 < warned < preempted < fine_tuned(runs.stopped)
    log = log_of(runs.stopped, "train")
    assert re.findall(r"Resuming from step (\d+)", log) == [str(warned), str(preempted)]
    assert "after 2 requeues" in log
    assert (runs.stopped / "report.html").exists()


def test_a_requeued_run_ends_with_the_weights_of_an_unbroken_one(runs):
    def weights(out):
        files = out.glob(f"train/checkpoints/step-{fine_tuned(out) + 2}/*.safetensors")
        return {name: tensor for file in files for name, tensor in load_file(file).items()}

    assert weights(runs.unbroken)
    torch.testing.assert_close(weights(runs.stopped), weights(runs.unbroken), rtol=0, atol=0)


def test_a_requeued_run_has_no_step_twice_in_its_metrics(runs):
    keys = [(row["step"], row["split"], row["task"], row["metric"]) for row in rows(runs.stopped)]
    assert len(keys) == len(set(keys))
    assert losses(runs.stopped) == losses(runs.unbroken)


def test_status_shows_the_step_and_the_latest_accuracy(runs, cli):
    shown, last = cli("status", runs.unbroken).stdout, fine_tuned(runs.unbroken) + 2
    assert re.search(rf"train +{runs.first['train']} +done", shown)
    assert f"step {last} of {last}" in shown
    assert f"pass@1 (%) at step {last}: heldout input 0.0" in shown


def test_status_gives_no_last_step_before_the_tokens_are_counted(runs):
    assert [(run.step, run.max_steps) for run in runs.queued.runs] == [(0, None)]


def test_a_finished_run_is_not_submitted_again(runs):
    assert submit(runs.config, runs.stopped, overrides=HELD_ON_TWO_NODES) == []
    assert states(runs.stopped)["train"] == ["done"]
