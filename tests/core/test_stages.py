"""A stage's folder belongs to the settings that made it."""

import json

import pytest

from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.core.files import open_atomic, write_text
from cruxtune.core.run_folder.stages import exclusive, run_stage


def test_finished_work_is_not_done_again(tmp_path):
    calls = []
    for settings in ({"a": 1, "b": (2,)}, {"b": [2], "a": 1}):
        run_stage(tmp_path, settings, lambda: calls.append("work"))
    assert calls == ["work"]


def test_interrupted_work_is_called_again_without_its_partial_files(tmp_path):
    def interrupted():
        (tmp_path / "shard-0").touch()
        (tmp_path / ".shard-1.99.partial").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_stage(tmp_path, {}, interrupted)
    found = []
    run_stage(tmp_path, {}, lambda: found.extend(path.name for path in tmp_path.glob("*shard*")))
    assert found == ["shard-0"]


def test_other_settings_are_refused_by_name(tmp_path):
    run_stage(tmp_path, {"seed": 1}, lambda: write_text(tmp_path / "result", "first"))
    with pytest.raises(InputError, match="level was at its default and is now 2; seed was 1"):
        run_stage(tmp_path, {"level": 2}, lambda: write_text(tmp_path / "result", "second"))
    assert (tmp_path / "result").read_text() == "first"


def test_a_first_call_leaves_the_work_of_commands_in_subfolders_alone(tmp_path):
    with open_atomic(tmp_path / "runs" / "other" / "file") as file:
        file.write("whole")
        run_stage(tmp_path, {}, lambda: None)
    assert (tmp_path / "runs" / "other" / "file").read_text() == "whole"


@pytest.mark.parametrize("failure", [InputError, CruxtuneError, KeyboardInterrupt])
def test_a_request_that_made_nothing_does_not_hold_the_folder(tmp_path, failure):
    def refuse():
        raise failure

    with pytest.raises(failure):
        run_stage(tmp_path, {"column": "cdoe"}, refuse)
    run_stage(tmp_path, {"column": "code"}, lambda: None)
    assert json.loads((tmp_path / "settings.json").read_text()) == {"column": "code"}


def test_another_tools_done_file_is_left_as_it_was(tmp_path):
    (tmp_path / "done.json").write_text("{}")
    with pytest.raises(InputError, match="from elsewhere"):
        run_stage(tmp_path, {}, lambda: None)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def test_a_file_from_elsewhere_is_not_overwritten(tmp_path):
    (tmp_path / "result").write_text("mine")
    with pytest.raises(InputError, match="would be lost"):
        run_stage(tmp_path, {}, lambda: write_text(tmp_path / "result", "new"), files=["result"])
    assert (tmp_path / "result").read_text() == "mine"


def test_two_commands_cannot_share_a_folder(tmp_path):
    with exclusive(tmp_path), pytest.raises(InputError, match="Another command"):
        run_stage(tmp_path, {}, lambda: None)


def test_a_failed_write_leaves_the_old_file_whole(tmp_path):
    def write_half():
        with open_atomic(tmp_path / "file") as file:
            file.write("half")
            raise KeyboardInterrupt

    write_text(tmp_path / "file", "whole")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]
