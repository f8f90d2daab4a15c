"""What real SLURM makes of the jobs. Where their work is beside the point, a script stands in."""

import re

import pytest

from cruxtune.core.config.load import PRESETS
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.slurm import client
from cruxtune.slurm.status import cancel, status
from cruxtune.slurm.submit import submit
from tests.slurm.jobs import ids_of, log_of, slurm, states, wait_for_end, wait_until
from tests.tiny_run import write_tiny_config

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cluster")]

HELD = ["cluster.sbatch=[--hold]"]


@pytest.fixture
def config(tmp_path, tiny_model):
    return write_tiny_config(tmp_path, tiny_model)


@pytest.fixture
def training_by(tmp_path):
    """Overrides under which training is a line of shell, and no other job does any work."""

    def overrides(line):
        script = tmp_path / "stand in.sh"
        watching = "echo Watching; sleep 600"
        script.write_text(f"run=$6\ncase $5 in train) {line};; evaluate) {watching};; esac\n")
        return [f"cluster.container=[sh, {script}]"]

    return overrides


def queued():
    return set(slurm("squeue", "--noheader", "--format=%F").split())


def test_plain_sbatch_takes_the_scripts_of_a_34b_run(tmp_path):
    profile = PRESETS / "clusters" / "example.yaml"
    overrides = ["eval.mode=watch", "data.source=recipe"]
    jobs = submit("paper-34b", tmp_path, overrides=overrides, cluster=profile, dry_run=True)
    asked = {}
    for job in jobs:
        job_id = slurm("sbatch", "--parsable", "--hold", job.script)
        asked[job.name] = slurm("squeue", "--noheader", f"--job={job_id}", "--format=%P %D %C %b")
    assert asked == {
        "recipe": "gpu 1 8 gres:gpu:h100:1",
        "merge": "cpu 1 32 N/A",
        "decontam": "cpu 1 32 N/A",
        "encode": "cpu 1 32 N/A",
        "train": "gpu 2 128 gres:gpu:h100:8",
        "evaluate": "gpu 1 8 gres:gpu:h100:1",
        "report": "cpu 1 32 N/A",
    }
    assert len(cancel(tmp_path)) == 7


def test_a_dry_runs_scripts_work_by_hand_from_another_folder(config, tmp_path, monkeypatch):
    out = tmp_path / """a 'b' "c" $(d) `e` 5% #f é"""
    monkeypatch.chdir(tmp_path)
    jobs = submit(config, out.name, overrides=["benchmark=items.jsonl"], dry_run=True)
    monkeypatch.chdir("/")
    job_id = None
    for job in jobs[:3]:
        waiting = [f"--dependency=afterok:{job_id}", "--kill-on-invalid-dep=yes"] if job_id else []
        job_id = slurm("sbatch", "--parsable", *waiting, job.script)
    wait_for_end(job_id)
    assert log_of(out, "*").count("Job finished.") == 4
    again = submit(config, out, dry_run=True)
    assert [job.name for job in again] == ["encode", "train", "report"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("cluster.partition=nowhere", "refuse the data job .*invalid partition"),
        ("cluster.nodes=3", "refuse the train job .*--nodes=3"),
        ("cluster.gpus_per_node=9", "refuse the train job .*--gres=gpu:9"),
        ("cluster.time_limit=2-0", "more time than the 1440 minutes that partition gpu allows"),
        ("cluster.time_limit=2", "leaves nothing of a time limit of 2 minutes"),
        ("model.name=./no/model", "does not exist"),
        ("benchmark=no-items.jsonl", "no-items.jsonl"),
    ],
)
def test_a_mistake_is_caught_with_nothing_queued_or_written(config, tmp_path, override, message):
    before = queued()
    with pytest.raises(InputError, match=message):
        submit(config, tmp_path / "run", overrides=[override])
    assert queued() <= before
    assert not (tmp_path / "run").exists()


def test_a_live_run_is_not_submitted_again_by_any_name(config, tmp_path, monkeypatch):
    out, link = tmp_path / "run", tmp_path / "link"
    submit(config, out, overrides=HELD)
    link.symlink_to(out)
    frozen = (out / "config.yaml").read_text()
    monkeypatch.setenv("SQUEUE_PARTITION", "urgent")
    for path, dry_run in ((out, False), (link, False), (out, True)):
        with pytest.raises(InputError, match="has jobs in the queue"):
            submit(config, path, dry_run=dry_run)
    assert (out / "config.yaml").read_text() == frozen
    cancel(out)


def test_cancel_ends_the_jobs_of_one_run_and_no_others(config, tmp_path, training_by, cli):
    ours, theirs = tmp_path / "a" / "run", tmp_path / "b" / "run"
    own = ids_of(submit(config, ours, overrides=training_by("echo Training; sleep 600")))
    others = set(ids_of(submit(config, theirs, overrides=HELD)).values())
    others.add(slurm("sbatch", "--parsable", "--hold", "--job-name=train", "--wrap=true"))
    wait_until(lambda: "Training" in log_of(ours, "train"))
    shown = cli("status", ours).stdout
    assert re.search(r"train +\d+ +running *\n *report +\d+ +pending \(Dependency\)", shown)

    assert cli("cancel", ours).stdout == f"Cancelled jobs {own['report']}, {own['train']}.\n"
    wait_for_end(*own.values())
    assert others <= queued()
    assert (states(ours)["train"], states(ours)["report"]) == (["cancelled"], ["not run"])
    assert cancel(ours) == []
    slurm("scancel", *others)


def test_the_profile_beats_what_the_environment_tells_sbatch(config, tmp_path, monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", "urgent")
    ids = ids_of(submit(config, tmp_path / "run", overrides=[*HELD, "cluster.partition=cpu"]))
    assert slurm("squeue", "--noheader", f"--job={ids['train']}", "--format=%P") == "cpu"
    cancel(tmp_path / "run")


def test_a_submission_that_breaks_off_leaves_no_job_behind(config, tmp_path, monkeypatch):
    started, start = [], client.start

    def start_two(*arguments):
        if len(started) == 2:
            raise client.RefusedError("QOSMaxSubmitJobPerUserLimit")
        started.append(start(*arguments))
        return started[-1]

    monkeypatch.setattr(client, "start", start_two)
    with pytest.raises(CruxtuneError, match="QOSMaxSubmitJobPerUserLimit"):
        submit(config, tmp_path / "run", overrides=HELD)
    assert len(started) == 2
    assert not queued() & set(started)


def test_a_failure_is_not_retried_and_takes_the_later_jobs_with_it(
    config, tmp_path, training_by, cli
):
    out = tmp_path / "run"
    failing = training_by("echo 'torch.OutOfMemoryError: CUDA out of memory.'; exit 1")
    ids = ids_of(submit(config, out, overrides=failing))
    wait_for_end(*ids.values())
    assert log_of(out, "train").count("Job started") == 1
    assert (states(out)["train"], states(out)["report"]) == (["failed"], ["not run"])
    shown = cli("status", out).stdout
    assert f"train ({ids['train']}) failed: Out of memory on a GPU." in shown
    assert f"Log: {out}/slurm/logs/train-{ids['train']}.log" in shown


def test_the_time_limit_requeues_training_until_the_cap(config, tmp_path, training_by):
    out = tmp_path / "run"
    pausing = training_by(
        'echo Training; flag="$run/train/stop-requested"; '
        'until [ -e "$flag" ]; do sleep 1; done; echo saved >>"$flag"'
    )
    overrides = [*pausing, "cluster.max_requeues=1", "eval.mode=watch"]
    ids = ids_of(submit(config, out, overrides=overrides))
    wait_until(lambda: "Training" in log_of(out, "train"))
    wait_until(lambda: "Watching" in log_of(out, "evaluate"))
    slurm("scancel", "--batch", "--signal=USR1", ids["evaluate"])
    # Now the job is within the warning's lead time, so SLURM itself sends it.
    slurm("scontrol", "update", f"JobId={ids['train']}", "TimeLimit=2")
    wait_for_end(*ids.values())
    assert log_of(out, "train").count("Training") == 2
    assert log_of(out, "evaluate").count("Watching") == 2
    train, evaluate = (job for job in status(out).jobs if job.state == "failed")
    assert train.reason == "It has used up cluster.max_requeues (1)."
    # The evaluation job sat out the requeue, and gave up only after training had.
    assert evaluate.reason.startswith("Training ended unfinished")
    assert evaluate.log.stat().st_mtime > train.log.stat().st_mtime
    assert not (out / "train" / "stop-requested").exists()


def test_under_export_none_ranks_have_what_the_script_sets(
    config, tmp_path, training_by, monkeypatch
):
    out = tmp_path / "run"
    monkeypatch.setenv("AT_LOGIN", "inherited")
    telling = training_by('echo "[$AT_LOGIN|$SITE|$HF_HUB_CACHE]"; touch "$run/train/done.json"')
    site = ["sbatch=[--export=NONE]", "setup=[export SITE=ours]", f"model_cache={tmp_path}"]
    overrides = [*telling, "cluster.nodes=2", *(f"cluster.{line}" for line in site)]
    wait_for_end(*ids_of(submit(config, out, overrides=overrides)).values())
    assert log_of(out, "train").count(f"[|ours|{tmp_path}]") == 2


def test_jobs_on_another_cluster_are_requeued_followed_and_cancelled(
    config, tmp_path, training_by, neighbour, monkeypatch
):
    out, there = tmp_path / "run", f"--clusters={neighbour}"
    pausing = training_by(
        'echo Training; flag="$run/train/stop-requested"; '
        'until [ -e "$flag" ]; do sleep 1; done; echo saved >>"$flag"'
    )
    overrides = [*pausing, f"cluster.sbatch=[{there}]", "cluster.cpu_jobs.sbatch=[]"]
    with pytest.raises(InputError, match="more time than the 1440 minutes"):
        submit(config, out, overrides=[*overrides, "cluster.time_limit=2-0"])
    monkeypatch.setenv("SLURM_CLUSTERS", "elsewhere")
    elsewhere = "cluster.setup=[export SLURM_CLUSTERS=elsewhere]"
    ids = ids_of(submit(config, out, overrides=[*overrides, elsewhere]))
    monkeypatch.delenv("SLURM_CLUSTERS")
    wait_until(lambda: "Training" in log_of(out, "train"))
    assert not slurm("squeue", "--noheader", "--states=running")
    assert (states(out)["train"], states(out)["report"]) == (["running"], ["pending"])
    with pytest.raises(InputError, match="has jobs in the queue"):
        submit(config, out)

    slurm("scancel", there, "--batch", "--signal=USR1", ids["train"])
    wait_until(lambda: log_of(out, "train").count("Training") == 2)
    assert cancel(out) == [ids["report"], ids["train"]]
    assert states(out)["train"] == ["cancelled"]
    assert "train." not in slurm("squeue", there, "--format=%j")
