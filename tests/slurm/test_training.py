"""Two runs train side by side across both nodes, one unbroken and one stopped twice."""

import json
import re
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from cruxtune.pipeline import run
from cruxtune.slurm.submit import submit
from tests.slurm.jobs import ids_of, log_of, slurm, states, wait_for_end, wait_until
from tests.tiny_run import write_tiny_config

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

STEPS = 60
HELD_ON_TWO_NODES = [
    "cluster.nodes=2",
    "train.zero_stage=3",
    "cluster.sbatch=[--hold]",
    "cluster.cpu_jobs.sbatch=[]",
]


def rows(out):
    path = out / "metrics.jsonl"
    whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in whole_lines]


def losses(out):
    return {row["step"]: row["value"] for row in rows(out) if row["metric"] == "loss"}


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
    config = write_tiny_config(home, tiny_model, **{"train.max_steps": STEPS})
    unbroken, stopped = home / """it's a "run" $(touch mark) %j #1""", home / "stopped"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("MASTER_ADDR", "node1")
        patch.setenv("MASTER_PORT", "29500")
        first = ids_of(submit(config, unbroken, overrides=HELD_ON_TWO_NODES, smoke=True))
        # It holds the GPUs, so that it alone is in the way of an urgent job.
        overrides = [*HELD_ON_TWO_NODES, "cluster.sbatch=[--hold, --gres=gpu:8]"]
        second = ids_of(submit(config, stopped, overrides=overrides))
    slurm("scontrol", "release", first["smoke"])
    wait_for_end(first["decontam"], second["decontam"])
    assert states(unbroken)["decontam"] == ["done"], log_of(unbroken, "*")
    slurm("scontrol", "release", f"{first['train']},{second['train']}")
    wait_for_step_after(stopped, lambda: 0)
    side_by_side = slurm("squeue", "--noheader", "--states=running", "--format=%N").split()

    slurm("scancel", "--batch", "--signal=USR1", second["train"])
    wait_for_step_after(stopped, lambda: min(pauses(stopped), default=STEPS - 1))
    slurm("sbatch", "--partition=urgent", "--gres=gpu:1", "--output=/dev/null", "--wrap=true")
    wait_for_end(*first.values(), *second.values())
    return SimpleNamespace(
        home=home,
        config=config,
        unbroken=unbroken,
        stopped=stopped,
        first=first,
        side_by_side=side_by_side,
    )


def test_a_run_goes_through_every_stage_in_a_folder_with_an_awkward_name(runs):
    assert states(runs.unbroken) == {
        "smoke": ["done"],
        "data": ["done", "done"],
        "merge": ["done"],
        "decontam": ["done"],
        "train": ["done"],
        "report": ["done"],
    }
    assert (runs.unbroken / "report.html").exists()
    assert not list(runs.home.rglob("mark"))


def test_the_smoke_test_tries_both_nodes_and_leaves_nothing_behind(runs):
    log = log_of(runs.unbroken, "smoke")
    for expected in ("node1: CPU, sandbox ", "node2: CPU, ", "All-reduce over 2 ranks", "ZeRO-3"):
        assert expected in log
    assert not list(runs.unbroken.glob("slurm/smoke-*"))


def test_two_runs_share_the_nodes_though_the_environment_names_one_port(runs):
    assert runs.side_by_side == ["node[1-2]", "node[1-2]"]
    assert states(runs.unbroken)["train"] == states(runs.stopped)["train"] == ["done"]


def test_losses_under_zero_3_on_two_nodes_are_those_of_one_local_process(runs, tmp_path):
    local = run(runs.config, tmp_path, until="train")
    samples = "data/samples.jsonl"
    assert (runs.unbroken / samples).read_bytes() == (local / samples).read_bytes()
    assert list(losses(local)) == list(range(1, STEPS + 1))
    assert losses(runs.unbroken) == pytest.approx(losses(local), abs=1e-4)


def test_a_warning_and_a_preemption_each_make_training_save_and_requeue(runs):
    warned, preempted = pauses(runs.stopped)
    assert 0 < warned < preempted < STEPS
    log = log_of(runs.stopped, "train")
    assert re.findall(r"Resuming from step (\d+)", log) == [str(warned), str(preempted)]
    assert "after 2 requeues" in log
    assert (runs.stopped / "report.html").exists()


def test_a_requeued_run_ends_with_the_weights_of_an_unbroken_one(runs):
    def weights(out):
        files = out.glob(f"train/checkpoints/step-{STEPS}/*.safetensors")
        return {name: tensor for file in files for name, tensor in load_file(file).items()}

    assert weights(runs.unbroken)
    torch.testing.assert_close(weights(runs.stopped), weights(runs.unbroken), rtol=0, atol=0)


def test_a_requeued_run_has_no_step_twice_in_its_metrics(runs):
    keys = [(row["step"], row["split"], row["task"], row["metric"]) for row in rows(runs.stopped)]
    assert len(keys) == len(set(keys))
    assert losses(runs.stopped) == losses(runs.unbroken)


def test_status_shows_the_step_and_the_latest_accuracy(runs, cli):
    shown = cli("status", runs.unbroken).stdout
    assert re.search(rf"train +{runs.first['train']} +done", shown)
    assert f"step {STEPS} of {STEPS}" in shown
    assert f"pass@1 (%) at step {STEPS}: heldout input 0.0" in shown


def test_a_finished_run_is_not_submitted_again(runs):
    assert submit(runs.config, runs.stopped, overrides=HELD_ON_TWO_NODES) == []
    assert states(runs.stopped)["train"] == ["done"]
