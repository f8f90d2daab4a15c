"""Say where the jobs of a run or a study stand, and end them."""

import time
from dataclasses import dataclass
from pathlib import Path

from cruxtune.core.config.load import load_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics
from cruxtune.core.run_folder.token_budget import fine_tuning_steps
from cruxtune.slurm import client
from cruxtune.slurm.folder import JOB_NAMES, JobFolder, JobName, job_folder
from cruxtune.slurm.logs import read_ending

SECONDS_TO_END = 60


@dataclass(frozen=True)
class JobStatus:
    name: JobName
    id: str
    run: str | None
    """The name of a study's run that the job works on."""
    state: str
    """`done`, `failed`, `cancelled`, `not run`, or while it is live SLURM's word in lower case."""
    reason: str | None
    """Why it is pending, or the likely cause of its failure."""
    log: Path | None


@dataclass(frozen=True)
class RunStatus:
    name: str
    step: int
    """The latest that has been logged."""
    max_steps: int | None
    """With those of the reward. With `train.max_tokens`, None until training has begun."""
    accuracy: list[Metric]
    """pass@1 of each split and task at the latest evaluation."""


@dataclass(frozen=True)
class Status:
    jobs: list[JobStatus]
    """Those of the latest submission, and any that were started by hand and are still live."""
    runs: list[RunStatus]


def status(out: str | Path) -> Status:
    """From `squeue`, the logs and the metrics. It needs no accounting database."""
    folder = _submitted(out)
    # Asked before the logs are read, so that the log of a job that is not listed is complete.
    live = {queued.id: queued for queued in client.live_jobs(folder, folder.cluster_name)}
    record = read_json(folder.record) if folder.record.exists() else []
    tasks = {id: (job["name"], run) for job in record for id, run in job["tasks"].items()}
    tasks |= {id: (queued.job, ".") for id, queued in live.items() if id not in tasks}
    jobs = [_job_status(folder, name, id, run, live.get(id)) for id, (name, run) in tasks.items()]
    return Status(jobs, [_run_status(run) for run in folder.runs])


def cancel(out: str | Path) -> list[str]:
    """End the live jobs of a run or a study, and no others. Return their ids."""
    folder = job_folder(out)
    cluster = folder.cluster_name
    # The last first, or the end of one job could start the next.
    live = sorted(
        client.live_jobs(folder, cluster), key=lambda queued: -JOB_NAMES.index(queued.job)
    )
    ids = list(dict.fromkeys(queued.id.partition("_")[0] for queued in live))
    if not ids:
        _submitted(out)
        return []
    client.stop(ids, cluster)
    # Until they are gone, a new `submit` would be refused.
    deadline = time.monotonic() + SECONDS_TO_END
    while client.live_jobs(folder, cluster) and time.monotonic() < deadline:
        time.sleep(1)
    for run in folder.runs:
        run.stop_flag.unlink(missing_ok=True)  # To a rank, this looks like a preemption.
    return ids


def _submitted(out: str | Path) -> JobFolder:
    folder = job_folder(out)
    if not folder.root.is_dir():
        raise InputError(f"Nothing was submitted in {out}. Name the --out of a `cruxtune submit`.")
    return folder


def _job_status(
    folder: JobFolder, name: JobName, id: str, run: str, queued: client.Queued | None
) -> JobStatus:
    log = folder.log(name, id)
    if queued:
        state, reason = queued.state, None if queued.reason == "None" else queued.reason
    elif log.exists():
        ending = read_ending(log)
        state, reason = ending.state, ending.cause
    else:
        state, reason = "not run", None
    return JobStatus(name, id, Path(run).name or None, state, reason, log if log.exists() else None)


def _run_status(folder: RunFolder) -> RunStatus:
    metrics = read_metrics(folder.metrics)
    scores = [metric for metric in metrics if metric.metric == "pass@1"]
    latest = [score for score in scores if score.step == scores[-1].step]
    config = load_config(folder.config)
    steps = fine_tuning_steps(config, folder)
    max_steps = None if steps is None else steps + config.reward.steps
    return RunStatus(folder.root.name, metrics[-1].step if metrics else 0, max_steps, latest)
