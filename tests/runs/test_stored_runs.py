"""A run folder that was cut short, thinned out, copied carelessly or left by a killed command."""

import re
import shutil

import pytest

import cruxtune
from cruxtune import pipeline
from cruxtune.analysis.recovery import losses, restore_scores
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.core.files import (
    clear_partials,
    hash_file,
    open_atomic,
    read_json,
    read_jsonl,
    write_json,
)
from cruxtune.core.run_folder.integrity import check_results
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.runs.study import run_study
from cruxtune.slurm import job
from tests.tiny_run import write_tiny_config

pytestmark = pytest.mark.slow

SETTINGS = {"train.log_every": 1, "eval.train_items": 2, "train.lora_rank": 2}


@pytest.fixture(scope="module")
def study(tiny_model, tmp_path_factory):
    """Its one run is contaminated on purpose."""
    home = tmp_path_factory.mktemp("stored")
    config = write_tiny_config(home, tiny_model, grid={"split.leak_rate": [0.25]}, **SETTINGS)
    return run_study(config, home / "study")


@pytest.fixture(scope="module")
def original(study):
    return RunFolder(study / "runs" / "split.leak_rate=0.25")


@pytest.fixture
def copy(original, tmp_path):
    return RunFolder(shutil.copytree(original.root, tmp_path / "copy"))


def rerun(folder, until="report"):
    cruxtune.run(folder.config, folder.root, until=until)


def keep_lines(file, count):
    file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:count]))


def tables(folder):
    return sorted(path.name for path in (folder.root / "tables").iterdir())


def scores(folder):
    return [row for row in read_metrics(folder.metrics) if not row.is_of_training]


@pytest.mark.parametrize("has_checksums", [True, False])
@pytest.mark.parametrize("name", ["data/samples", "decontam/train", "decontam/heldout"])
def test_a_cut_file_is_refused_before_training(copy, name, has_checksums):
    shutil.rmtree(copy.train)
    for file in () if has_checksums else copy.root.glob("*/checksums.json"):
        file.unlink()
    keep_lines(copy.root / f"{name}.jsonl", 3)
    with pytest.raises(InputError, match=rf"{name}\.jsonl was cut short.* 3 of \d+ rows"):
        rerun(copy)
    assert not copy.train.exists()


@pytest.mark.parametrize("has_checksums", [True, False])
def test_an_edit_is_noticed_by_every_command_and_deleting_the_file_mends_it(
    original, copy, has_checksums
):
    for file in () if has_checksums else copy.root.glob("*/checksums.json"):
        file.unlink()
    copy.train_samples.write_text(copy.train_samples.read_text().replace("return", "RETURN", 1))
    for command in (cruxtune.report, cruxtune.watch, lambda _: job._work("train", copy)):
        with pytest.raises(InputError, match=r"train\.jsonl was cut short or changed"):
            command(copy.root)
    copy.train_samples.unlink()
    rerun(copy, "train")
    assert copy.train_samples.read_bytes() == original.train_samples.read_bytes()


def test_an_edit_is_kept_once_its_checksum_is_entered_as_the_message_says(copy):
    shutil.rmtree(copy.train)
    keep_lines(copy.train_samples, 3)
    with pytest.raises(InputError) as refusal:
        rerun(copy, "decontam")
    name, checksum, file = re.search(r'put "(.*)": "(.*)" in (.*)\.$', str(refusal.value)).groups()
    write_json(copy.root / file, read_json(copy.root / file) | {name: checksum})
    rerun(copy, "decontam")
    assert "decontam/train.jsonl was edited or cut short: it has 3 rows" in losses(copy)[0]


def test_a_run_from_before_checksums_that_finished_on_an_edited_file_still_opens(copy):
    (copy.decontam / "checksums.json").unlink()
    keep_lines(copy.train_samples, 3)
    taken = {"decontam/train.jsonl": hash_file(copy.train_samples)}
    write_json(copy.train / "settings.json", read_json(copy.train / "settings.json") | taken)
    check_results(copy)
    assert "it has 3 rows" in losses(copy)[0]


def test_a_cut_through_one_evaluations_rows_is_mended(original, copy):
    keep_lines(copy.metrics, 1)
    restore_scores(copy)
    assert scores(copy) == scores(original)


def test_a_repeated_run_names_what_its_evaluations_have_lost(original, copy, caplog):
    assert losses(original) == []
    keep_lines(copy.root / "eval/step-2/test-output/replies.jsonl", 1)
    copy.scored(0, "test", "input").unlink()
    rerun(copy)
    assert "cut short: eval/step-2/test-output/replies.jsonl." in caplog.text
    assert "Missing: eval/step-0/test-input/scored.json." in caplog.text


def test_export_makes_lost_weights_again_and_names_a_damaged_checkpoint(copy, tmp_path, caplog):
    copy.checkpoint(3).mkdir()
    out = cruxtune.export(copy.root, tmp_path / "out", adapter=True).folder
    assert f"Skipping {copy.checkpoint(3)}" in caplog.text
    (weights := out / "adapter_model.safetensors").unlink()
    cruxtune.export(copy.root, out, adapter=True)
    assert weights.read_bytes() == (copy.checkpoint(2) / weights.name).read_bytes()


def test_lost_scores_are_rebuilt_and_the_lost_losses_named(original, copy):
    copy.metrics.unlink()
    rerun(copy)
    assert scores(copy) == scores(original)
    assert "has no loss, learning rate or speed for steps 1 to 2" in copy.report.read_text()
    assert "has no loss" not in original.report.read_text()


@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_resume_encodes_cut_examples_again(original, copy, has_checksums):
    (copy.train / "done.json").unlink()
    if not has_checksums:
        (copy.train / "checksums.json").unlink()
    copy.examples.write_bytes(copy.examples.read_bytes()[:2000])
    rerun(copy, "train")
    assert copy.examples.read_bytes() == original.examples.read_bytes()


def test_a_run_copied_without_its_shared_stages_names_them_and_makes_them_again(
    original, tmp_path, caplog
):
    copy = RunFolder(shutil.copytree(original.root, tmp_path / "copy", symlinks=True))
    assert "decontam/ is a link to" in cruxtune.report(copy.root).read_text()
    assert "no longer has tables/" in caplog.text
    rerun(copy)
    assert "is a link to" not in copy.report.read_text()
    assert tables(copy) == tables(original)
    assert read_metrics(copy.metrics) == read_metrics(original.metrics)


def test_a_study_leaves_out_a_run_that_lost_a_scored_file_and_says_why(study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study", symlinks=True)
    next(copy.glob("runs/*/eval/step-2/test-output/scored.json")).unlink()
    page = cruxtune.report(copy).read_text()
    assert "is left out. Missing: eval/step-2/test-output/scored.json" in page


def test_a_rerun_clears_what_a_killed_command_left(copy):
    places = (".", "tables", "data", "eval/step-0/test-input")
    leftovers = [copy.root / place / ".file.0a1b2c3d.partial" for place in places]
    for file in leftovers:
        file.touch()
    (staged := copy.checkpoints / ".deleting-1").mkdir()
    rerun(copy, "train")
    assert [path for path in (*leftovers, staged) if path.exists()] == []


def test_a_file_that_is_being_written_is_no_leftover(tmp_path):
    with open_atomic(tmp_path / "file") as file:
        file.write("whole")
        clear_partials(tmp_path)
    assert (tmp_path / "file").read_text() == "whole"


def test_a_command_on_its_own_notices_its_cut_results(tmp_path, caplog):
    cruxtune.generate(4, tmp_path / "made", workers=1)
    keep_lines(tmp_path / "made/samples.jsonl", 2)
    with pytest.raises(InputError, match=r"samples\.jsonl was cut short"):
        cruxtune.generate(4, tmp_path / "made", workers=1)
    cruxtune.import_samples(tmp_path / "made/samples.jsonl", tmp_path / "next", workers=1)
    assert "was cut short or changed" in caplog.text


def test_contamination_follows_a_model_through_exports_and_later_runs(copy, tmp_path, caplog):
    # As the first release left it: only the run around the checkpoint tells.
    (copy.checkpoint(2) / "contamination.json").unlink()
    first = cruxtune.export(copy.root, tmp_path / "first").folder
    assert "contaminated on purpose" in caplog.text
    shutil.rmtree(copy.root)

    later = RunFolder(cruxtune.run(write_tiny_config(tmp_path, first), tmp_path / "later"))
    assert "descends from the run &#39;copy&#39;" in later.report.read_text()
    tested = [row for row in read_jsonl(later.metrics) if row["split"] == "test"]
    assert {row["benchmark"] for row in tested} == {"items (leak run)"}

    moved = shutil.move(later.checkpoint(2), tmp_path / "moved")
    shutil.rmtree(first)
    options = {"task": "output", "temperature": 0, "max_new_tokens": 2, "workers": 1}
    cruxtune.evaluate(moved, tmp_path / "scores", benchmark=tmp_path / "items.jsonl", **options)
    assert read_json(tmp_path / "scores/output/scored.json")["benchmark_facts"]["leak"]


def test_an_unexpected_exception_stops_only_its_own_run(tiny_model, tmp_path, monkeypatch):
    started = []

    def fail(config, folder):
        started.append(config.seed)
        raise ZeroDivisionError("in a library")

    monkeypatch.setattr(pipeline, "_train", fail)
    config = write_tiny_config(tmp_path, tiny_model, grid={"seed": [0, 1]})
    with pytest.raises(CruxtuneError, match=r"2 of 2 .*\nseed=0: ZeroDivisionError: in a library"):
        run_study(config, tmp_path / "out")
    assert started == [0, 1]
    assert "in fail" in (tmp_path / "out/runs/seed=0/error.log").read_text()
