"""Evaluation apart from training, against evaluation within it."""

import shutil
from types import SimpleNamespace

import pytest

from cruxtune.core.config.load import dump_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json, write_text
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics, record_metrics
from cruxtune.core.run_folder.provenance import FORMAT_VERSION
from cruxtune.core.run_folder.stages import exclusive, mark_done
from cruxtune.train import watch as watching
from cruxtune.train.checkpoint.checkpoints import discard_after, list_checkpoints
from cruxtune.train.distributed.launch import train
from cruxtune.train.hooks import protected_steps
from cruxtune.train.watch import watch
from tests.eval_hooks.training.own_trainer import replies
from tests.train.runs import SOME_EVALUATION, curve, make_config, make_run, save_model

pytestmark = pytest.mark.slow

SETTINGS = {"max_steps": 5, "checkpoint_every": 1, "keep_checkpoints": 1}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


def start_run(root, model, mode, heldout=0, **settings):
    evaluation = SOME_EVALUATION | {"every": 2, "heldout_items": heldout, "mode": mode}
    config, folder = (
        make_config(model, evaluation=evaluation, **SETTINGS | settings),
        make_run(root),
    )
    write_text(folder.config, dump_config(config))
    write_json(folder.provenance, read_json(folder.provenance) | {"format_version": FORMAT_VERSION})
    return config, folder


@pytest.fixture(scope="module")
def trained(model, tmp_path_factory):
    config, folder = start_run(tmp_path_factory.mktemp("trained"), model, "watch")
    train(config, folder)
    return config, folder


@pytest.fixture
def run(trained, tmp_path):
    """A run that has saved its last checkpoint, but is not yet marked as done."""
    return RunFolder(shutil.copytree(trained[1].root, tmp_path / "run"))


def results(folder):
    return [row for row in read_metrics(folder.metrics) if row.task or row.metric == "loss"]


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_the_watcher_gives_what_inline_evaluation_gives(model, tmp_path, lora_rank):
    folders = {}
    # Step 2 is saved as weights alone, and step 4 is cut down to them.
    settings = {"lora_rank": lora_rank, "checkpoint_every": 4, "weights_only_checkpoints": True}
    for mode in ("inline", "watch"):
        config, folders[mode] = start_run(tmp_path / mode, model, mode, 2, **settings)
        train(config, folders[mode])
    assert replies(tmp_path / "watch") == {}
    assert watch(tmp_path / "watch", once=True) == [0, 2, 4, 5]
    assert replies(tmp_path / "watch") == replies(tmp_path / "inline")
    assert results(folders["watch"]) == results(folders["inline"])
    assert len(curve(folders["watch"], split="heldout")) == 4
    assert watch(tmp_path / "watch", once=True) == []


def test_checkpoints_are_kept_until_they_are_evaluated_and_no_longer(run):
    assert list(list_checkpoints(run)) == [2, 4, 5]
    mark_done(run.train, {})
    watch(run.root)
    assert list(list_checkpoints(run)) == [5]


def test_rotation_spares_the_best_step_and_those_that_wait(trained, run):
    scores = {0: 10, 2: 30, 4: 20}
    record_metrics(
        run.metrics, (Metric(s, "heldout", "input", "pass@1", scores[s]) for s in scores)
    )
    assert protected_steps(trained[0], run) == {2, 5}


def test_rotation_also_spares_the_step_that_a_kill_would_make_the_best_again(trained, run):
    scores = {0: 10, 2: 30, 4: 40}
    record_metrics(
        run.metrics, (Metric(s, "heldout", "input", "pass@1", scores[s]) for s in scores)
    )
    assert protected_steps(trained[0], run, resumable=3) == {2, 4, 5}
    assert protected_steps(trained[0], run, resumable=4) == {4, 5}


@pytest.mark.parametrize("has_loaded", [False, True])
def test_a_step_that_a_resumed_run_discards_meanwhile_gets_no_scores(run, monkeypatch, has_loaded):
    def load_as_training_resumes(config, folder, step):
        model = load(config, folder, step) if has_loaded else None
        if step == 4:
            discard_after(folder, 2)
        return model or load(config, folder, step)

    load = watching._load
    monkeypatch.setattr(watching, "_load", load_as_training_resumes)
    assert watch(run.root, once=True) == [0, 2]
    assert {row.step for row in results(run) if row.task} == {0, 2}


def test_it_waits_for_each_checkpoint_and_ends_with_training(run, tmp_path, monkeypatch):
    hidden = [run.train / "seen.jsonl", run.checkpoint(4), run.checkpoint(5)]
    for path in hidden:
        path.rename(tmp_path / path.name)
    evaluated_at_each_wait = []

    def let_training_go_on(seconds):
        evaluated_at_each_wait.append(sorted({r.step for r in results(run) if r.task}))
        path = hidden.pop(0)
        (tmp_path / path.name).rename(path)
        if not hidden:
            mark_done(run.train, {})

    monkeypatch.setattr(watching, "time", SimpleNamespace(sleep=let_training_go_on))
    assert watch(run.root) == [0, 2, 4, 5]
    assert evaluated_at_each_wait == [[], [0, 2], [0, 2, 4]]


def test_a_half_copied_checkpoint_is_not_evaluated(run):
    (run.checkpoint(4) / "config.json").write_text("")
    assert watch(run.root, once=True) == [0, 2, 5]


def test_a_second_watcher_is_refused(run):
    with exclusive(run.eval), pytest.raises(InputError, match="Another command"):
        watch(run.root)


def test_a_run_that_evaluates_itself_is_refused(model, tmp_path):
    start_run(tmp_path, model, "inline")
    with pytest.raises(InputError, match=r"eval\.mode=watch"):
        watch(tmp_path)


def test_a_folder_that_is_no_run_gives_one_message(cli, tmp_path):
    result = cli("watch", tmp_path / "misspelt")
    assert result.returncode == 2
    assert "not a run folder" in result.stderr
    assert not (tmp_path / "misspelt").exists()
