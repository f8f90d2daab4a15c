"""Runs, checkpoints, studies and job scripts that a release stored open, resume and report."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml
from safetensors.numpy import load_file

import cruxtune
from tests.release import outcomes
from tests.release.matching import assert_holds, fingerprints, rewritten
from tests.release.outcomes import metrics, pinned, stage_hashes
from tests.release.surface import command
from tests.release.workspace import read_json, read_rows

FINISHED = Path("runs/finished")
ROUNDING = 1e-3
"""Room for another CPU's arithmetic. A lost optimiser state or another batch moves far more."""


def results_of(*runs):
    """All that runs have computed. Their config, provenance and report may be written again."""
    parts = ("data", "decontam", "train", "eval", "metrics.jsonl")
    files = fingerprints(*runs).items()
    return {name: file for name, file in files if set(parts) & set(Path(name).parts)}


@pytest.mark.parametrize("config", ["finished.yaml", FINISHED])
def test_a_finished_run_redoes_no_stage_and_still_says_that_it_leaked(stored, config):
    before = results_of(FINISHED)
    assert "contaminated" in command("run", config, "--out", FINISHED)
    assert rewritten(before) == []


def test_a_stored_config_resolves_to_itself(stored):
    configs = [*Path("runs").glob("*/config.yaml"), *Path("study/runs").glob("*/config.yaml")]
    assert configs
    for config in configs:
        resolved = command("run", config, "--dry-run", "--out", config.parent)
        assert_holds(yaml.safe_load(resolved), yaml.safe_load(config.read_text()))


def test_a_stored_run_refuses_other_settings(stored):
    before = results_of("runs/lora")
    with pytest.raises(cruxtune.InputError, match="learning_rate"):
        cruxtune.run("lora.yaml", "runs/lora", overrides=["train.learning_rate=0.5"])
    assert rewritten(before) == []


def test_a_finished_run_is_reported_with_its_figures_and_its_leak(stored):
    before, analysis = results_of(FINISHED), read_json(FINISHED / "analysis.json")
    drawn = [*FINISHED.glob("figures/*"), *FINISHED.glob("tables/*"), FINISHED / "report.html"]
    for file in (*drawn, FINISHED / "analysis.json"):
        file.unlink()
    assert "contaminated on purpose" in cruxtune.report(FINISHED).read_text()
    assert [file for file in drawn if not file.exists()] == []
    assert_holds(read_json(FINISHED / "analysis.json"), pinned(analysis, "format", "reason"))
    assert rewritten(before) == []


def test_an_interrupted_run_is_reported_as_far_as_it_got(stored):
    before = results_of("runs/traced")
    assert cruxtune.report("runs/traced").is_file()
    assert Path("runs/traced/figures/loss.svg").is_file()
    assert rewritten(before) == []


@pytest.mark.slow
@pytest.mark.usefixtures("full_sandbox")
def test_a_new_run_of_a_stored_config_has_its_hashes_samples_and_losses(stored):
    run = cruxtune.run("finished.yaml", "new", until="train")
    assert_holds(stage_hashes(run), stage_hashes(FINISHED))
    for name in ("data/samples.jsonl", "decontam/train.jsonl", "decontam/heldout.jsonl"):
        assert (run / name).read_bytes() == (FINISHED / name).read_bytes()
    assert_holds(metrics(run), metrics(FINISHED), tolerance=ROUNDING)


@pytest.mark.slow
@pytest.mark.parametrize("name", outcomes.PAUSED_RUNS)
def test_an_interrupted_run_carries_on_to_the_losses_of_its_release(recorded, name):
    run = Path("runs", name)
    rows = read_rows(run / "metrics.jsonl")
    before = fingerprints(run / "data", run / "decontam", run / "eval")
    assert_holds(outcomes.resumed(name), recorded(f"resumed-{name}"), tolerance=ROUNDING)
    # These hold the speed of each step, which a run that began again would not repeat.
    assert [row for row in rows if row not in read_rows(run / "metrics.jsonl")] == []
    assert rewritten(before) == []


def test_watch_evaluates_the_checkpoints_that_a_release_left(recorded):
    assert_holds(outcomes.watched(), recorded("watched"))


def test_exports_and_checkpoints_answer_as_they_did(recorded):
    assert_holds(outcomes.model_replies(), recorded("model-replies"))


@pytest.mark.parametrize("name", ["merged", "adapter"])
def test_an_export_is_reused_and_a_new_one_has_the_same_weights(stored, name):
    old = Path("exports", name)
    before = fingerprints(old)
    assert cruxtune.export(FINISHED, old, adapter=name == "adapter").step == 2
    assert rewritten(before) == []
    new = cruxtune.export(FINISHED, "new", adapter=name == "adapter").folder
    [weights] = old.glob("*.safetensors")
    made = load_file(new / weights.name)
    for tensor, values in load_file(weights).items():
        assert made[tensor] == pytest.approx(values, abs=1e-6)


def test_a_study_and_its_runs_are_reported_with_their_planted_copies(stored):
    before, tables = results_of("study"), list(Path("study/tables").iterdir())
    for table in tables:
        table.unlink()
    for folder in (Path("study"), min(Path("study/runs").iterdir())):
        (folder / "report.html").unlink()
        page = cruxtune.report(folder).read_text()
        assert "planted" in page
        assert "contaminated on purpose" in page
    assert [table for table in tables if not table.exists()] == []
    assert rewritten(before) == []


@pytest.mark.slow
def test_a_study_takes_up_a_new_value_and_redoes_nothing(recorded):
    before = results_of("study") | fingerprints("study/shared")
    assert_holds(outcomes.grown_study(), recorded("grown-study"))
    assert "canonical" in Path("study/tables/runs.csv").read_text()
    assert rewritten(before) == []


@pytest.mark.slow
def test_the_scripts_of_queued_jobs_take_a_run_to_its_report(recorded):
    run = Path("runs/submitted")
    for job in read_json(run / "slurm/jobs.json"):
        for index, job_id in enumerate(job["tasks"]):
            variables = os.environ | {"SLURM_JOB_ID": job_id, "SLURM_ARRAY_TASK_ID": str(index)}
            script = ["bash", run / f"slurm/{job['name']}.sbatch"]
            done = subprocess.run(script, env=variables, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
    # It has the config of the interrupted run, and nothing interrupts it.
    reached = {"hashes": stage_hashes(run), "metrics": metrics(run)}
    assert_holds(reached, recorded("resumed-lora"), tolerance=ROUNDING)
    assert (run / "report.html").is_file()
