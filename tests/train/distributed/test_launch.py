"""Ranks in processes of their own: started by `train` or as srun would, killed and interrupted."""

import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
import torch

from cruxtune.core.errors import CruxtuneError, InputError, PausedError
from cruxtune.core.run_folder.time_spent import read_launches
from cruxtune.train.checkpoint.checkpoints import list_checkpoints
from cruxtune.train.distributed.launch import train
from tests.train.runs import curve, make_config, make_run, save_model, saved_tensors

pytestmark = pytest.mark.slow

COMMAND = """
import pathlib, signal, sys
from cruxtune.core.config.tree import Config
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.train.distributed.launch import train

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
try:
    train(Config.model_validate_json(sys.argv[1]), RunFolder(pathlib.Path(sys.argv[2])))
except KeyboardInterrupt:
    sys.exit(130)
"""
HANGING_DISK = """
import os, time

def hang(descriptor, fsync=os.fsync):
    if ".writing-10" in os.readlink(f"/proc/self/fd/{descriptor}"):
        time.sleep(600)
    fsync(descriptor)

if os.environ.get("RANK") == "1":
    os.fsync = hang
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def start():
    started = []

    def start(config, folder, **environment):
        command = [sys.executable, "-c", COMMAND, config.model_dump_json(), folder.root]
        started.append(subprocess.Popen(command, env=os.environ | environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def logged_steps(folder):
    return folder.metrics.read_text().count('"loss"') if folder.metrics.exists() else 0


def wait_for_step(step, folder, process):
    while logged_steps(folder) < step:
        assert process.poll() is None
        time.sleep(0.01)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_run_killed_then_interrupted_ends_as_one_left_alone_under_srun(model, start, tmp_path):
    config = make_config(model, ranks=2, zero_stage=3, max_steps=40, checkpoint_every=5)
    folder = make_run(tmp_path / "disturbed")

    # Rank 1's disk hangs on the checkpoint of step 10, which rank 0 writes its part of.
    (tmp_path / "sitecustomize.py").write_text(HANGING_DISK)
    path = os.pathsep.join([str(tmp_path), *sys.path])
    launcher = start(config, folder, PYTHONPATH=path)
    wait_for_step(12, folder, launcher)
    ranks = psutil.Process(launcher.pid).children(recursive=True)
    launcher.kill()
    while any(map(is_alive, ranks)):
        time.sleep(0.01)
    assert len(ranks) >= 2
    assert logged_steps(folder) < 40, "the ranks outlived their launcher"
    assert {path.name for path in folder.checkpoints.iterdir()} == {"step-5", ".writing-10"}
    assert list(list_checkpoints(folder)) == [5]

    launcher = start(config, folder)
    wait_for_step(logged_steps(folder) + 4, folder, launcher)
    launcher.send_signal(signal.SIGINT)
    assert launcher.wait() == 130
    assert max(list_checkpoints(folder)) == logged_steps(folder) < 40

    train(config, folder)

    calm = make_run(tmp_path / "calm")
    srun = {"SLURM_JOB_ID": "1", "SLURM_STEP_NUM_TASKS": "2", "GLOO_SOCKET_IFNAME": "lo"}
    srun["SLURM_STEP_NUM_NODES"] = "1"
    tasks = [start(config, calm, SLURM_PROCID=n, SLURM_LOCALID=n, **srun) for n in "01"]
    assert [task.wait() for task in tasks] == [0, 0]
    assert len(curve(calm)) == 40
    assert curve(folder) == curve(calm)
    torch.testing.assert_close(saved_tensors(folder, 40), saved_tensors(calm, 40), atol=0, rtol=0)

    killed, interrupted, last = read_launches(folder)
    assert killed.last_step >= 10
    assert (interrupted.first_step, last.first_step, last.last_step) == (
        5,
        interrupted.last_step,
        40,
    )
    (unbroken,) = read_launches(calm)
    assert (unbroken.ranks, unbroken.tokens) == (2, curve(calm, "tokens_trained")[-1])
    assert unbroken.flops > 0  # Although ZeRO-3 has emptied the weights.


def test_a_ranks_refusal_reaches_the_caller_as_one_message(model, tmp_path, capfd):
    with pytest.raises(InputError, match=r"^Dropped (\d+) of \1 examples for being longer"):
        train(make_config(model, ranks=2, max_length=8), make_run(tmp_path))
    output = capfd.readouterr()
    assert not output.out
    assert "Traceback" not in output.err
    assert "for being longer" not in output.err


def test_a_killed_rank_is_named_and_takes_the_others_with_it(model, tmp_path):
    before, ranks = set(psutil.Process().children()), set()

    def kill_one():
        while len(ranks) < 2:
            ranks.update(set(psutil.Process().children()) - before)
            time.sleep(0.01)
        next(iter(ranks)).kill()

    threading.Thread(target=kill_one, daemon=True).start()
    with pytest.raises(CruxtuneError, match=r"Rank \d was ended by signal 9, .* memory runs out"):
        train(make_config(model, ranks=2), make_run(tmp_path))
    assert not any(map(is_alive, ranks))


def test_deepspeed_on_one_rank_pauses_on_the_stop_flag(model, tmp_path):
    folder = make_run(tmp_path)
    folder.train.mkdir()
    (folder.train / "stop-requested").touch()
    with pytest.raises(PausedError, match="Saved step 1"):
        train(make_config(model, zero_stage=2), folder)
    assert list(list_checkpoints(folder)) == [1]
