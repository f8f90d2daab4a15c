import pytest

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.train.checkpoint import checkpoints
from cruxtune.train.checkpoint.checkpoints import Progress, list_checkpoints, resumable_checkpoints


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path)


def stage(folder, step, *, resumable=True):
    staged = checkpoints.staging_path(folder, step, resumable=resumable)
    staged.mkdir(parents=True, exist_ok=True)
    (staged / "weights").write_bytes(b"1234")
    if resumable:
        (staged / "optimizer").mkdir()
        (staged / "optimizer" / "moments").write_bytes(b"12345678")
    return staged


def save(folder, *steps, resumable=True):
    for step in steps:
        checkpoints.publish(folder, stage(folder, step, resumable=resumable), Progress(step))


def test_checkpoints_are_listed_by_number_and_only_once_published(folder):
    assert list_checkpoints(folder) == {}
    save(folder, 100, 9, 20)
    stage(folder, 101)
    (folder.train / "checkpoints" / "step-9 copy").mkdir()
    assert list(list_checkpoints(folder)) == [9, 20, 100]


@pytest.mark.parametrize("file", ["optimizer/moments", "checkpoint.json"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("{")])
def test_a_half_written_checkpoint_is_skipped_then_replaced(folder, caplog, file, damage):
    save(folder, 1, 2)
    damage(list_checkpoints(folder)[2] / file)
    checkpoints.clear_leftovers(folder)
    assert list(list_checkpoints(folder)) == [1]
    assert "step-2" in caplog.text
    save(folder, 2)
    assert list(list_checkpoints(folder)) == [1, 2]


def test_a_checkpoint_replaces_weights_that_cannot_be_deleted_yet(folder, monkeypatch):
    def busy(path, ignore_errors=False):
        if not ignore_errors:
            raise OSError("Directory not empty")

    monkeypatch.setattr(checkpoints.shutil, "rmtree", busy)
    for resumable in (False, False, True):
        save(folder, 1, resumable=resumable)
    assert list(resumable_checkpoints(folder)) == [1]


def test_an_unfinished_copy_of_a_run_does_not_cost_it_its_weights(folder):
    save(folder, 1, resumable=False)
    save(folder, 2)
    (folder.checkpoint(2) / "optimizer/moments").unlink()
    with pytest.raises(InputError, match=r"step-2 is damaged.*finish the copy"):
        checkpoints.discard_after(folder, 0)
    assert list(list_checkpoints(folder)) == [1]


def test_what_a_killed_save_left_does_not_get_into_the_next(folder):
    (stage(folder, 1) / "stale").touch()
    checkpoints.clear_leftovers(folder)
    save(folder, 1)
    assert not (list_checkpoints(folder)[1] / "stale").exists()


def test_rotation_keeps_the_newest_and_the_protected(folder):
    save(folder, 1, 2, 3, 4, 10)
    checkpoints.rotate(folder, TrainConfig(keep_checkpoints=2), protected={2, 7})
    names = {path.name for path in (folder.train / "checkpoints").iterdir()}
    assert names == {"step-2", "step-4", "step-10"}
    assert list(resumable_checkpoints(folder)) == [2, 4, 10]


def test_weights_alone_never_push_out_a_checkpoint_to_resume_from(folder):
    save(folder, 1, 2, 3)
    save(folder, 4, 5, resumable=False)
    train = TrainConfig(keep_checkpoints=1, weights_only_checkpoints=True)
    checkpoints.rotate(folder, train, protected={1, 5})
    assert list(list_checkpoints(folder)) == [1, 3, 5]
    assert list(resumable_checkpoints(folder)) == [3]
    assert {path.name for path in folder.checkpoint(1).iterdir()} == {"weights", "checkpoint.json"}


def test_moments_that_a_kill_kept_from_being_deleted_are_cleared(folder):
    save(folder, 1, resumable=False)
    save(folder, 2)
    (folder.checkpoint(1) / "optimizer").mkdir()
    checkpoints.clear_leftovers(folder)
    assert [path.parent.name for path in folder.checkpoints.glob("*/optimizer")] == ["step-2"]


def test_a_checkpoint_that_lacks_another_nodes_file_is_not_published(folder):
    with pytest.raises(FileNotFoundError):
        checkpoints.publish(folder, stage(folder, 1), Progress(1), ["model-00002.safetensors"])
    assert not folder.checkpoint_folders()


def test_a_damaged_checkpoint_does_not_push_out_a_whole_one(folder):
    save(folder, 1, 2)
    (list_checkpoints(folder)[2] / "optimizer" / "moments").unlink()
    checkpoints.rotate(folder, TrainConfig(keep_checkpoints=1), protected=())
    assert list(list_checkpoints(folder)) == [1]
