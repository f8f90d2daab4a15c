"""The scripts of a dry run, which needs no SLURM."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from cruxtune.core.config.load import PRESETS, load_config
from cruxtune.core.errors import InputError
from cruxtune.slurm.scripts import shell_word
from cruxtune.slurm.submit import submit
from tests.slurm.example import EXAMPLE, render_example

PROFILE = PRESETS / "clusters" / "example.yaml"
AWKWARD = """it's a "run" $(touch mark) `id` %j #1"""


def dry_run(out, *overrides, config="paper-34b", **options):
    jobs = submit(config, out, overrides=overrides, dry_run=True, **options)
    return {job.name: job.script.read_text() for job in jobs}


def option(script, name):
    found = re.search(rf"^#SBATCH --{name}=(.*)$", script, re.MULTILINE)
    return found and found[1]


def write_study(folder, **grid):
    (folder / "study.yaml").write_text(yaml.safe_dump({"extends": "paper-34b", "grid": grid}))
    return folder / "study.yaml"


def test_the_example_is_current():
    shown = {path.name: path.read_text() for path in EXAMPLE.iterdir()}
    assert shown == render_example(), "Run `python -m tests.slurm.example`."


def test_a_dry_run_needs_no_slurm_hub_or_profile_and_writes_no_token(cli, tmp_path):
    token = "hf_" + "x" * 30
    bare = {"PATH": str(tmp_path), "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    overrides = ["cluster.nodes=4", "cluster.partition=big"]
    out = tmp_path / "run"
    environment = {**bare, "HF_TOKEN": token, "WANDB_API_KEY": token}
    done = cli("submit", "paper-34b", *overrides, "--out", out, "--dry-run", env=environment)
    names = ["data", "merge", "decontam", "encode", "train", "report"]
    assert done.stdout.split() == [f"{out}/slurm/{name}.sbatch" for name in names], done.stderr
    train = (out / "slurm" / "train.sbatch").read_text()
    assert [option(train, name) for name in ("nodes", "partition", "gres")] == ["4", "big", "gpu:8"]
    assert load_config(out) == load_config("paper-34b", overrides)
    assert not any(token in path.read_text() for path in out.rglob("*") if path.is_file())

    refused = cli("submit", "paper-34b", "--out", out, env=bare)
    assert (refused.returncode, "is not on the PATH" in refused.stderr) == (2, True)


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_shellcheck_passes_on_every_kind_of_script(tmp_path):
    watching = [
        "eval.mode=watch",
        "cluster.scratch=/local/it's $(x)",
        "cluster.container=[run, a b]",
    ]
    dry_run(tmp_path / AWKWARD, *watching, cluster=PROFILE, smoke=True)
    study = write_study(tmp_path, **{"data.source": ["synthesis", "recipe"], "seed": [0, 1]})
    dry_run(tmp_path / "studies" / AWKWARD, *watching, config=study)
    scripts = list(tmp_path.rglob("*.sbatch"))
    assert len(scripts) == 16
    own = Path(__file__).parent.glob("*.sh")
    done = subprocess.run(["shellcheck", *own, *scripts], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@settings(max_examples=40)
@given(st.lists(st.text(st.sampled_from(" '\"\\$`(){}[]!*?~#&;|<>=%aé-")), min_size=1))
def test_bash_reads_back_every_word_as_it_was(words):
    line = " ".join(map(shell_word, words))
    done = subprocess.run(["bash", "-c", f"printf '%s\\n' {line}"], capture_output=True, text=True)
    assert done.stdout.splitlines() == words


@pytest.mark.parametrize("name", ["back\\slash", "new\nline"])
def test_a_folder_that_slurm_cannot_write_logs_in_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="SLURM cannot write logs under"):
        dry_run(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("overrides", "with_gpus"),
    [
        ([], {"train"}),
        (["data.source=recipe"], {"recipe", "train"}),
        (["data.source=recipe", "data.recipe.endpoint=http://node1:8000"], {"train"}),
        (["eval.mode=watch"], {"train", "evaluate"}),
    ],
)
def test_only_jobs_that_load_a_model_ask_for_gpus(tmp_path, overrides, with_gpus):
    scripts = dry_run(tmp_path, *overrides)
    assert {name for name, script in scripts.items() if option(script, "gres")} == with_gpus


def test_a_study_is_throttled_arrays_with_each_shared_stage_once(tmp_path):
    grid = {"data.seed": [0, 1], "decontam.level": ["none", "minhash"], "seed": [0, 1, 2]}
    overrides = ["cluster.parallel_runs=2", "cluster.data_jobs=5"]
    scripts = dry_run(tmp_path / "out", *overrides, config=write_study(tmp_path, **grid))
    assert {name: option(script, "array") for name, script in scripts.items()} == {
        "data": "0-9%10",
        "merge": "0,6%2",
        "decontam": "0,3,6,9%2",
        "encode": "0-11%2",
        "train": "0-11%2",
        "report": None,
    }


@pytest.mark.parametrize(
    ("overrides", "at_once"),
    [
        ([], {"data": 5, "encode": 4, "train": 2}),
        (["eval.mode=watch"], {"train": 1, "evaluate": 1}),
    ],
)
def test_a_study_of_two_node_runs_is_held_to_five_nodes(tmp_path, overrides, at_once):
    study = write_study(tmp_path, seed=[0, 1, 2])
    scripts = dry_run(tmp_path / "out", "cluster.max_nodes=5", *overrides, config=study)
    assert {job: int(option(scripts[job], "array").split("%")[1]) for job in at_once} == at_once


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["cluster.max_nodes=1"], "One run takes 2 nodes"),
        (["cluster.max_nodes=2", "eval.mode=watch"], "a run takes 3 nodes"),
        (["cluster.sbatch=['--clusters=a,b']"], r"several clusters \(a, b\)"),
        (["cluster.sbatch=[--clusters=a]", "cluster.cpu_jobs.sbatch=[--cluster b]"], "several"),
        (["cluster.stop_warning=1-0"], "SLURM warns at most 1092 minutes ahead"),
    ],
)
def test_what_the_cluster_cannot_do_is_refused(tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        dry_run(tmp_path / "run", *overrides)
    assert not (tmp_path / "run").exists()


def test_the_cluster_that_the_environment_names_is_written_in_every_script(tmp_path, monkeypatch):
    monkeypatch.setenv("SBATCH_CLUSTERS", "far")
    assert {option(script, "clusters") for script in dry_run(tmp_path).values()} == {"far"}


@pytest.mark.parametrize(
    ("overrides", "array"),
    [([], "0-3"), (["cluster.max_nodes=2"], "0-3%2"), (["data.functions=4097"], "0-1")],
)
def test_the_recipe_is_an_array_with_no_idle_task_and_is_merged_on_a_cpu(
    tmp_path, overrides, array
):
    scripts = dry_run(tmp_path, "data.source=recipe", *overrides)
    assert list(scripts)[:2] == ["recipe", "merge"]
    assert (option(scripts["recipe"], "array"), option(scripts["merge"], "gres")) == (array, None)


RANK = """
import os, pathlib, runpy, signal, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, {{signal.SIGTERM}})
from cruxtune import pipeline
from cruxtune.core.errors import CruxtuneError, PausedError

def run(config, out, until):
    os.kill(os.getpid(), signal.SIGTERM)
    while not pathlib.Path(out, "train/stop-requested").exists():
        time.sleep(0.01)
    raise {error}("The rank stops.")

pipeline.run, sys.argv[1:] = run, sys.argv[-2:]
runpy.run_module("cruxtune.slurm.job", run_name="__main__")
"""


@pytest.mark.parametrize("error", ["PausedError", "CruxtuneError", "RuntimeError"])
def test_after_sigterm_only_training_that_has_saved_is_requeued(tmp_path, error):
    """srun sends that signal on a preemption, and also when another rank has failed."""
    (tmp_path / "rank.py").write_text(RANK.format(error=error))
    rank = f'{shell_word(sys.executable)} {shell_word(tmp_path / "rank.py")} "$@"'
    for name, line in {"srun": f"exec {rank}", "scontrol": 'echo "scontrol $*"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    script = dry_run(tmp_path / "run")["train"]
    job = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=job)
    assert "The rank stops." in done.stderr
    requeued = "scontrol requeue 7" in done.stdout
    assert (requeued, done.returncode) == ((True, 75) if error == "PausedError" else (False, 1))


def test_a_run_that_cannot_fit_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not fit on 1 GPU"):
        dry_run(tmp_path / "run", "cluster.nodes=1", "cluster.gpus_per_node=1")
    assert not (tmp_path / "run").exists()


def test_a_dry_run_may_be_repeated_with_other_settings_but_spares_the_users_config(tmp_path):
    dry_run(tmp_path / "run")
    dry_run(tmp_path / "run", "train.max_steps=7")
    assert load_config(tmp_path / "run").train.max_steps == 7
    (tmp_path / "config.yaml").write_text("seed: 1")
    with pytest.raises(InputError, match=r"would overwrite its config\.yaml"):
        dry_run(tmp_path)


def test_a_profile_beats_a_preset_and_yields_to_the_users_own_settings(tmp_path, monkeypatch):
    (tmp_path / "site.yaml").write_text("gpus_per_node: 4\nnodes: 4\npartition: a\nqos: a")
    (tmp_path / "own.yaml").write_text("extends: paper-34b\ncluster: {partition: b, qos: b}")
    monkeypatch.setenv("CRUXTUNE_CLUSTER", str(tmp_path / "site.yaml"))
    train = dry_run(tmp_path / "run", "cluster.qos=c", config=tmp_path / "own.yaml")["train"]
    assert [option(train, name) for name in ("gres", "partition", "qos")] == ["gpu:4", "b", "c"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("partiton: gpu", "Did you mean 'cluster.partition'"),
        ("partition: gpu; reboot", "no spaces or quotes"),
        ("time_limit: 12:00", "minutes and seconds. For hours: 12:00:00"),
        ("time_limit: 1 day", "such as 12:00:00"),
        ("sbatch: [-C h100]", "long form"),
        ("sbatch: [--time=5]", "Set cluster.time_limit instead"),
        ("sbatch: [--output=x]", "decides --output itself"),
        ('sbatch: ["--comment=a\\nreboot"]', "one line"),
        ("scratch: $LOCAL/me", "variables are not expanded"),
        ("setup: [export WANDB_API_KEY=0123456789abcdef]", "looks like a secret"),
    ],
)
def test_a_mistake_in_a_profile_is_named_with_its_line(tmp_path, line, message):
    (tmp_path / "site.yaml").write_text(f"account: ours\n{line}\n")
    with pytest.raises(InputError, match=rf"site\.yaml, line 2: .*{message}"):
        dry_run(tmp_path / "run", cluster=tmp_path / "site.yaml")


def test_sbatch_lines_are_taken_as_users_paste_them(tmp_path):
    pasted = """cluster.sbatch=['#SBATCH --constraint="a100|h100"', --comment two words]"""
    reading_a_key = 'cluster.setup=["export HF_TOKEN=$(cat ~/token)"]'
    train = dry_run(tmp_path, pasted, reading_a_key)["train"]
    assert [option(train, "constraint"), option(train, "comment")] == ['"a100|h100"', '"two words"']
    assert "\nexport HF_TOKEN=$(cat ~/token)\n" in train
