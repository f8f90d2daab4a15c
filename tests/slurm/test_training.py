"""Two runs train side by side across both nodes: one unbroken, one stopped twice and made longer.

A chat model trains on traces of two sources and on replay, for a budget of tokens, and ends with
the reward. Two more benchmarks are tracked.
"""

import json
import re
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from cruxtune.core.config.grid import load_grid
from cruxtune.core.errors import PausedError
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.pipeline import run
from cruxtune.slurm.status import status
from cruxtune.slurm.submit import submit
from tests.chat_models import save_chat_model
from tests.slurm.jobs import ids_of, log_of, slurm, states, wait_for_end, wait_until
from tests.tiny_run import write_tiny_config
from tests.train.runs import easy_samples, make_samples
from tests.train.stop_requests import flag_raised

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

SETTINGS = {
    "train.prompt": "trace",
    "train.chat": True,
    "train.trace_tokens": 40,
    "train.max_tokens": 30_000,
    "train.schedule": "constant",
    "train.batch_size": 3,
    "eval.every": 16,
    "reward.steps": 2,
    "reward.prompts": 3,
    "reward.samples": 2,
}
SHORTER = ["train.max_tokens=26_000", "reward.steps=0"]
WEIGHTS = {"made": 0.5, "mine": 0.3, "replay": 0.2}
BENCHMARKS = {
    "dev": {"code": "def f(s):\n    return s.swapcase() * 2", "input": "'a'", "output": "'AA'"},
    "live": {
        "code": "def spread(nums):\n    lo = min(nums)\n    return [n - lo for n in sorted(nums)]",
        "function_name": "spread",
        "input": "spread(nums = [4, 2])",
        "output": "[0, 2]",
    },
}
HELD_ON_TWO_NODES = [
    "cluster.nodes=2",
    "train.zero_stage=3",
    "eval.tensor_parallel=2",
    "cluster.sbatch=[--hold]",
    "cluster.cpu_jobs.sbatch=[]",
]


def write_config(home):
    """The replay holds the function of one of the benchmarks."""
    write_jsonl(home / "mine.jsonl", (s.to_row() for s in make_samples(8) + easy_samples()))
    replies = {"planted": f"```python\n{BENCHMARKS['live']['code']}\n```", "kept": "Twice a day."}
    question = {"role": "user", "content": "Well?"}
    chats = (
        {"id": name, "messages": [question, {"role": "assistant", "content": reply}]}
        for name, reply in replies.items()
    )
    write_jsonl(home / "replay.jsonl", [*chats, {"text": "The tide comes in."}])
    sources = {
        "made": {"source": "synthesis", "difficulty": "easy"},
        "mine": {"source": "import", "file": str(home / "mine.jsonl")},
        "replay": {"source": "text", "file": str(home / "replay.jsonl")},
    }
    for name, item in BENCHMARKS.items():
        write_jsonl(home / f"{name}.jsonl", [item])
    more = {
        "data.mix": {name: sources[name] | {"weight": WEIGHTS[name]} for name in sources},
        "eval.benchmarks": {name: str(home / f"{name}.jsonl") for name in BENCHMARKS},
    }
    return write_tiny_config(home, save_chat_model(home / "model"), **SETTINGS | more)


def rows(out):
    path = out / "metrics.jsonl"
    whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in whole_lines]


def losses(out):
    logged = (row for row in rows(out) if (row["split"], row["metric"]) == ("train", "loss"))
    return {row["step"]: row["value"] for row in logged}


def replies(out):
    return {path.relative_to(out): path.read_text() for path in out.glob("eval/*/*/replies.jsonl")}


def shorter(out):
    """The run as it was before it was made longer."""
    (kept,) = out.glob("shorter/step-*")
    return kept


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
def runs(cluster, tmp_path_factory):
    home = tmp_path_factory.mktemp("runs")
    config = write_config(home)
    unbroken, stopped = home / """it's a "run" $(touch mark) %j #1""", home / "stopped"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("MASTER_ADDR", "node1")
        patch.setenv("MASTER_PORT", "29500")
        first = ids_of(submit(config, unbroken, overrides=HELD_ON_TWO_NODES, smoke=True))
        # It holds the GPUs, so that it alone is in the way of an urgent job.
        overrides = [*HELD_ON_TWO_NODES, *SHORTER, "cluster.sbatch=[--hold, --gres=gpu:8]"]
        second = ids_of(submit(config, stopped, overrides=overrides))
    slurm("scancel", second["report"])  # The longer run draws one.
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
    wait_for_end(*second.values())
    assert states(stopped)["train"] == ["done"], log_of(stopped, "train")

    longer = ids_of(submit(config, stopped, overrides=HELD_ON_TWO_NODES))
    slurm("scontrol", "release", longer["train"])
    wait_for_end(*first.values(), *longer.values())
    return SimpleNamespace(
        home=home,
        config=config,
        unbroken=unbroken,
        stopped=stopped,
        first=first,
        longer=longer,
        queued=queued,
        side_by_side=side_by_side,
    )


@pytest.fixture(scope="module")
def local(runs):
    """The same run in this process. It too is paused, resumed and made longer."""
    folder = RunFolder(runs.home / "local")
    with flag_raised(folder, call=1), pytest.raises(PausedError, match="Saved step 16"):
        run(runs.config, folder.root, overrides=SHORTER)
    folder.stop_flag.unlink()
    run(runs.config, folder.root, overrides=SHORTER, until="train")
    return run(runs.config, folder.root, until="train")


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


def test_zero_3_on_two_nodes_measures_what_one_local_process_does(runs, local):
    def counts(out):
        exact = ("reward", "tokens_trained", "tokens_prompted", "tokens_generated", "trace_")
        found = (row for row in rows(out) if row["metric"].startswith(exact))
        return sorted(found, key=json.dumps)

    last = fine_tuned(local)
    samples = "data/samples.jsonl"
    assert (runs.unbroken / samples).read_bytes() == (local / samples).read_bytes()
    assert list(losses(local)) == list(range(1, last + 1))
    assert losses(runs.unbroken) == pytest.approx(losses(local), abs=1e-4)
    assert counts(runs.stopped) == counts(local)
    assert "split over 2 ranks" in log_of(runs.stopped, "train")
    assert replies(runs.stopped) == replies(local)
    assert replies(runs.unbroken).items() < replies(local).items()
    traced = {*range(16, last + 2, 16), fine_tuned(shorter(local)), last, last + 2}
    for metric, steps in (("reward", {last + 1, last + 2}), ("trace_progress", traced)):
        assert {row["step"] for row in counts(local) if row["metric"] == metric} == steps


def test_a_warning_and_a_preemption_each_make_training_save_and_requeue(runs):
    warned, preempted = pauses(runs.stopped)
    ended = fine_tuned(shorter(runs.stopped))
    assert 0 < warned < preempted < ended
    log = log_of(runs.stopped, "train")
    resumed = sorted(map(int, re.findall(r"Resuming from step (\d+)", log)))
    assert resumed == [warned, preempted, ended]
    assert "after 2 requeues" in log


def test_a_run_is_made_longer_by_its_last_two_jobs_alone(runs):
    ended = fine_tuned(shorter(runs.stopped))
    assert list(runs.longer) == ["train", "report"]
    assert max(losses(shorter(runs.stopped))) == ended < fine_tuned(runs.stopped)
    page = (runs.stopped / "report.html").read_text()
    assert f"It ended at step {ended}, and was then made longer from step {ended}." in page


def test_each_benchmark_has_a_curve_and_is_kept_out_of_the_replay(runs):
    scores = [row for row in rows(runs.stopped) if row["metric"] == "pass@1"]
    steps = {row["step"] for row in scores}
    for name in BENCHMARKS:
        assert {row["step"] for row in scores if row["split"] == name} == steps
    removed = read_jsonl(runs.stopped / "decontam" / "text" / "removed.jsonl")
    assert [row["id"] for row in removed] == ["planted"]


def test_a_requeued_and_lengthened_run_ends_with_the_weights_of_an_unbroken_one(runs):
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
    scores = shown.partition(f"pass@1 (%) at step {last}: ")[2]
    for split in ("heldout", "test", *BENCHMARKS):
        assert f"{split} input 0.0" in scores


def test_status_gives_no_last_step_before_the_tokens_are_counted(runs):
    assert [(run.step, run.max_steps) for run in runs.queued.runs] == [(0, None)]


def test_a_finished_run_is_not_submitted_again(runs):
    assert submit(runs.config, runs.stopped, overrides=HELD_ON_TWO_NODES) == []
    assert states(runs.stopped)["train"] == ["done"]
