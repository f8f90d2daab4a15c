"""A study with evaluation jobs, of which one run fails and is then mended."""

import shutil
from types import SimpleNamespace

import pytest

from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.slurm.status import status
from cruxtune.slurm.submit import submit
from tests.slurm.jobs import ids_of, slurm, states, wait_for_end
from tests.tiny_run import write_tiny_config

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


@pytest.fixture(scope="module")
def study(cluster, tiny_model, tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    for name in ("sound", "broken"):
        shutil.copytree(tiny_model, home / name)
    settings = {"grid": {"model.name": ["sound", "broken"]}, "eval.mode": "watch"}
    config, out = write_tiny_config(home, tiny_model, **settings), home / "out"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        held = ["cluster.sbatch=[--hold]"]
        first = ids_of(submit(config, out, overrides=held))
        (home / "broken" / "config.json").rename(home / "away")
        waits_for = slurm("squeue", "--noheader", f"--job={first['evaluate']}_1", "--format=%E")
        slurm("scontrol", "release", ",".join(first.values()))
        wait_for_end(*first.values())
        failed, early_report = status(out), (out / "report.html").read_text()

        (home / "away").rename(home / "broken" / "config.json")
        second = ids_of(submit(config, out))
        wait_for_end(*second.values())
    return SimpleNamespace(
        out=out, first=first, waits_for=waits_for, failed=failed, early_report=early_report
    )


def test_shared_stages_run_once_and_a_failing_run_spares_the_other(study):
    assert [(job.name, job.run, job.state) for job in study.failed.jobs] == [
        ("data", "model.name=sound", "done"),
        ("data", "model.name=sound", "done"),
        ("merge", "model.name=sound", "done"),
        ("decontam", "model.name=sound", "done"),
        ("encode", "model.name=sound", "done"),
        ("encode", "model.name=broken", "failed"),
        ("train", "model.name=sound", "done"),
        ("train", "model.name=broken", "failed"),
        ("evaluate", "model.name=sound", "done"),
        ("evaluate", "model.name=broken", "failed"),
        ("report", None, "done"),
    ]
    assert "1 of 2 runs have finished" in study.early_report


def test_status_gives_the_causes_of_the_failures(study):
    encoding, training, evaluation = (job for job in study.failed.jobs if job.state == "failed")
    assert training.reason.startswith("broken has no config.json")
    assert encoding.reason == training.reason
    assert training.reason in training.log.read_text()
    assert evaluation.reason.startswith("Training ended unfinished")


def test_each_evaluation_waits_for_its_own_training_alone(study):
    assert f"after:{study.first['train']}_1" in study.waits_for


def test_a_second_submit_does_only_what_is_left(study):
    assert states(study.out) == {job: ["done"] for job in ("encode", "train", "evaluate", "report")}
    assert "2 of 2 runs have finished" in (study.out / "report.html").read_text()
    for run in (study.out / "runs").iterdir():
        metrics = read_metrics(run / "metrics.jsonl")
        assert {metric.step for metric in metrics if metric.metric == "pass@1"} == {0, 2}
        assert (run / "report.html").exists()


def test_one_run_of_a_study_is_not_submitted_apart(study):
    run = study.out / "runs" / "model.name=sound"
    with pytest.raises(InputError, match="is one run of a study"):
        submit(run, run)
