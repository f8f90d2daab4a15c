"""Checkpoints that are written in the background, or hold weights alone, in one process."""

import os
import shutil
import stat
import threading
from pathlib import Path

import pytest
import torch
from transformers import TrainerCallback

import cruxtune
from cruxtune.core.errors import CruxtuneError, InputError, PausedError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.train import stage
from cruxtune.train.checkpoint import writer
from cruxtune.train.checkpoint.checkpoints import list_checkpoints, resumable_checkpoints
from cruxtune.train.checkpoint.model_files import write_tensors
from cruxtune.train.distributed.launch import train
from tests.train.runs import (
    SOME_EVALUATION,
    curve,
    make_config,
    make_run,
    save_model,
    saved_tensors,
)

pytestmark = pytest.mark.slow

PATIENCE = 60


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def reference(model, tmp_path_factory):
    folder = make_run(tmp_path_factory.mktemp("reference"))
    train(make_config(model, background_checkpoints=False), folder)
    return folder


@pytest.fixture
def before_step(monkeypatch):
    """Maps a step to what is called as the trainer begins it."""
    actions = {}

    class Act(TrainerCallback):
        def on_step_begin(self, args, state, control, model, **_):
            actions.pop(state.global_step + 1, lambda _: None)(model)

    usual = stage.run_callbacks
    monkeypatch.setattr(stage, "run_callbacks", lambda *a: [*usual(*a), Act()])
    return actions


@pytest.fixture
def disk(monkeypatch):
    """Nothing is written until this event is set."""
    ready = threading.Event()

    def write_when_ready(tensors, path):
        assert ready.wait(PATIENCE)
        write_tensors(tensors, path)

    monkeypatch.setattr(writer, "write_tensors", write_when_ready)
    return ready


def assert_same(folder, reference, step):
    expected = saved_tensors(reference, step)
    torch.testing.assert_close(saved_tensors(folder, step), expected, atol=0, rtol=0)


def test_training_goes_on_during_a_write_and_a_stop_waits_for_it(
    model, reference, tmp_path, before_step, disk
):
    def stop_and_let_it_write(_):
        assert not folder.checkpoint_folders()
        folder.stop_flag.touch()
        threading.Timer(0.3, disk.set).start()

    folder, before_step[5] = make_run(tmp_path), stop_and_let_it_write
    with pytest.raises(PausedError, match="Saved step 5"):
        train(make_config(model, weights_only_checkpoints=True), folder)
    assert list(resumable_checkpoints(folder)) == [3, 5]
    assert_same(folder, reference, 3)  # Though the weights had changed before it was written.


def test_a_crash_lets_the_write_finish(model, reference, tmp_path, before_step, disk):
    def crash(_):
        threading.Timer(0.3, disk.set).start()
        raise torch.OutOfMemoryError

    before_step[4] = crash
    with pytest.raises(CruxtuneError, match="ran out of memory"):
        train(make_config(model), folder := make_run(tmp_path))
    assert_same(folder, reference, 3)


def test_with_too_little_memory_training_waits_and_says_why(
    model, tmp_path, before_step, monkeypatch, caplog
):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    folder, seen = make_run(tmp_path), []
    before_step[2] = lambda _: seen.extend(list_checkpoints(folder))
    train(make_config(model, max_steps=3, checkpoint_every=1), folder)
    assert seen == [1]
    assert caplog.text.count("Training waits while a checkpoint is written") == 1


def test_a_failed_write_stops_the_run_and_costs_no_earlier_checkpoint(
    model, reference, tmp_path, monkeypatch
):
    def write_until_full(tensors, path):
        if ".writing-4" in path.parts:
            Path("/dev/full").write_bytes(b"0")
        write_tensors(tensors, path)

    config, folder = make_config(model, checkpoint_every=2, keep_checkpoints=1), make_run(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(writer, "write_tensors", write_until_full)
        with pytest.raises(CruxtuneError, match=r"^Saving step 4 failed.*No space left.*Make room"):
            train(config, folder)
    assert [path.name for path in folder.checkpoints.iterdir()] == ["step-2"]
    train(config, folder)
    assert_same(folder, reference, 6)


@pytest.fixture(scope="module")
def watched(model, tmp_path_factory):
    """In bf16 and under a group's umask: steps 2 and 4 await `watch`, and 3 and 6 are full."""
    config = make_config(
        model,
        evaluation=SOME_EVALUATION | {"every": 2, "mode": "watch"},
        precision="bf16",
        weights_only_checkpoints=True,
    )
    usual = os.umask(0o007)
    try:
        train(config, folder := make_run(tmp_path_factory.mktemp("watched")))
        cruxtune.export(folder.root, folder.root / "exported", step=4)
    finally:
        os.umask(usual)
    return config, folder


def test_a_step_that_is_saved_only_for_watch_holds_weights_in_the_training_precision(watched):
    _, folder = watched
    assert list(list_checkpoints(folder)) == [2, 3, 4, 6]
    for step, kinds, dtype in ((4, 1, torch.bfloat16), (3, 3, torch.float32)):
        tensors = saved_tensors(folder, step)
        assert len({kind for kind, _ in tensors}) == kinds
        assert {tensor.dtype for tensor in tensors.values()} == {dtype}


def test_resuming_passes_over_weights_alone_and_discards_them(watched, tmp_path, before_step):
    config, whole = watched
    folder, seen = RunFolder(shutil.copytree(whole.root, tmp_path / "run")), []
    shutil.rmtree(folder.checkpoint(6))
    before_step[4] = lambda _: seen.extend(list_checkpoints(folder))
    train(config, folder)
    assert seen == [2, 3]
    assert curve(folder) == curve(whole)
    assert_same(folder, whole, 4)
    assert_same(folder, whole, 6)


def test_weights_alone_are_exported_evaluated_and_trained_on(watched, tmp_path):
    _, folder = watched
    losses = []
    for name, source in (("a", folder.checkpoint(4)), ("b", folder.root / "exported")):
        train(make_config(source, max_steps=1), later := make_run(tmp_path / name))
        losses += curve(later)
    assert losses[0] == losses[1] < curve(folder)[0] - 0.3

    options = {"benchmark": folder.benchmark, "samples": 1, "max_new_tokens": 2}
    cruxtune.evaluate(folder.checkpoint(4), tmp_path / "scores", **options)
    assert (tmp_path / "scores/output/scored.json").exists()
    with pytest.raises(InputError, match=r"bf16 alone\. Drop --fp32"):
        cruxtune.export(folder.root, tmp_path / "fp32", step=4, fp32=True)


def test_the_tensors_of_checkpoints_and_exports_follow_the_umask(watched):
    files = list(watched[1].root.rglob("*.safetensors"))
    assert {"exported", "optimizer", "step-4"} <= {file.parent.name for file in files}
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o660}
