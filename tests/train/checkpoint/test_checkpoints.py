import pytest

from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.train.checkpoint import checkpoints
from cruxtune.train.checkpoint.checkpoints import Progress, list_checkpoints


@pytest.fixture
def folder(tmp_path):
    return RunFolder(tmp_path)


def stage(folder, step):
    staged = checkpoints.staging_path(folder, step)
    (staged / "optimizer").mkdir(parents=True)
    (staged / "optimizer" / "moments").write_bytes(b"12345678")
    return staged


def save(folder, *steps):
    for step in steps:
        stage(folder, step)
        checkpoints.publish(folder, Progress(step))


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


def test_what_a_killed_save_left_does_not_get_into_the_next(folder):
    (stage(folder, 1) / "stale").touch()
    checkpoints.clear_leftovers(folder)
    save(folder, 1)
    assert not (list_checkpoints(folder)[1] / "stale").exists()


def test_rotation_keeps_the_newest_and_the_protected(folder):
    save(folder, 1, 2, 3, 4, 10)
    checkpoints.rotate(folder, 2, protected={2, 7})
    names = {path.name for path in (folder.train / "checkpoints").iterdir()}
    assert names == {"step-2", "step-4", "step-10"}


def test_a_damaged_checkpoint_does_not_push_out_a_whole_one(folder):
    save(folder, 1, 2)
    (list_checkpoints(folder)[2] / "optimizer" / "moments").unlink()
    checkpoints.rotate(folder, 1, protected=())
    assert list(list_checkpoints(folder)) == [1]
