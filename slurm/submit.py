"""Submit a run or a study, once all that could waste its wait in the queue has been checked."""

import logging
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from math import ceil
from pathlib import Path

from cruxtune.core.config.cluster import ClusterConfig, parse_time
from cruxtune.core.config.grid import Point, load_grid
from cruxtune.core.config.load import find_profile
from cruxtune.core.errors import InputError
from cruxtune.core.files import make_folder, write_json, write_text
from cruxtune.core.run_folder.stages import exclusive, has_ended
from cruxtune.pipeline import prepare
from cruxtune.runs.extension import awaits_extension
from cruxtune.runs.study import Run, lay_out, place_runs
from cruxtune.slurm import client
from cruxtune.slurm.chain import Job, chain_jobs
from cruxtune.slurm.fetch import fetch_data_source, fetch_model, fetch_teacher, hub_cache
from cruxtune.slurm.folder import JobFolder, JobName, job_folder
from cruxtune.slurm.measured import with_measured
from cruxtune.slurm.scripts import Script, render
from cruxtune.slurm.timing import Timing, check_time_limit, check_warning, time_training
from cruxtune.train.planning.hardware import GIB
from cruxtune.train.planning.plan import Plan, plan, refuse_misfit
from cruxtune.train.planning.study import study_disk_gib

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SubmittedJob:
    name: JobName
    script: Path
    id: str | None
    """None in a dry run."""


def submit(
    config: str | Path,
    out: str | Path,
    *,
    overrides: Iterable[str] = (),
    cluster: str | Path | None = None,
    dry_run: bool = False,
    smoke: bool = False,
) -> list[SubmittedJob]:
    """Submit the unfinished stages of a run, or of a config with a `grid`, as dependent jobs.

    `cluster` is the site's profile, by default CRUXTUNE_CLUSTER. `dry_run` only writes the config
    and the scripts. `smoke` puts a short test of the training nodes before all other jobs.
    """
    folder, points = job_folder(out), _load(config, overrides, cluster)
    runs = place_runs([_with_speeds(point, folder) for point in points], folder.out, "submit")
    site = runs[0].config.cluster
    if not dry_run or (folder.record.exists() and client.is_installed()):
        _refuse_if_live(folder, site)
    jobs = chain_jobs(runs, folder.out, smoke=smoke)
    with hub_cache(site.model_cache) as model_cache:
        # Named in the scripts, since a site's modules may point the jobs at another cache.
        site = site.model_copy(update={"model_cache": model_cache})
        timing = _plan(runs, folder, dry_run=dry_run)
        scripts = {job.name: render(job, folder, site, timing) for job in jobs}
        for job in jobs:
            _check(job, scripts[job.name], site, timing, dry_run=dry_run)
        if not dry_run:
            runs = _fetch(runs)
        with exclusive(folder.root):
            if not dry_run:
                _refuse_if_live(folder, site)  # Fetching can take an hour.
            _write(runs, scripts, folder, dry_run=dry_run)
            ids = {} if dry_run else _start(jobs, scripts, folder)
    return [SubmittedJob(job.name, folder.script(job.name), ids.get(job.name)) for job in jobs]


def _load(config: str | Path, overrides: Iterable[str], profile: str | Path | None) -> list[Point]:
    overrides, path = list(overrides), find_profile(profile)
    points = load_grid(config, overrides, profile=path)
    if points[0].config.cluster.gpus_per_node is None:
        # The GPUs of a login node say nothing about those of a job.
        log.warning("Training will be on the CPU. For GPUs, set cluster.gpus_per_node.")
        return load_grid(config, [*overrides, "cluster.gpus_per_node=0"], profile=path)
    return points


def _with_speeds(point: Point, folder: JobFolder) -> Point:
    return replace(point, config=with_measured(point.config, folder))


def _refuse_if_live(folder: JobFolder, site: ClusterConfig) -> None:
    cluster = folder.cluster_name if folder.logs.exists() else client.choose_cluster(site)
    if live := client.live_jobs(folder, cluster):
        raise InputError(
            f"{folder.out} has jobs in the queue, such as {live[0].job} ({live[0].id}, "
            f"{live[0].state}). Watch them with `cruxtune status`, or end them with "
            "`cruxtune cancel`."
        )


def _plan(runs: Sequence[Run], folder: JobFolder, *, dry_run: bool) -> Timing:
    site = runs[0].config.cluster
    untrained = [run for run in runs if not run.is_trained]
    try:
        plans = [plan(run.config) for run in untrained]
    except InputError as error:
        if not dry_run:
            raise
        log.warning("The scripts' timings are guesses, since the model is not at hand. %s", error)
        return time_training([], site)
    if not plans:
        return time_training([], site)
    for run in untrained:
        refuse_misfit(
            run.config, has_data=has_ended(run.homes["data"]), is_taught=not run.awaits_teacher
        )
    for sentence in dict.fromkeys(sentence for found in plans for sentence in found.warnings):
        log.warning("Warning: %s", sentence)
    if len(plans) > 1:
        log.info("%d runs are to be trained. The longest:", len(plans))
    _describe(max(plans, key=lambda found: found.total_seconds), site)
    nearest = next(path for path in (folder.out, *folder.out.parents) if path.exists())
    needed, free = study_disk_gib(plans, site.runs_at_once), shutil.disk_usage(nearest).free / GIB
    if needed > free:
        log.warning(
            "Warning: checkpoints may take %.0f GiB, and %s has %.0f free.", needed, nearest, free
        )
    timing = time_training(plans, site)
    check_warning(timing)
    return timing


def _describe(found: Plan, site: ClusterConfig) -> None:
    hours, minutes = divmod(ceil(found.total_seconds / 60), 60)
    log.info("%s on %s: about %d h %d min.", found.model, found.hardware, hours, minutes)
    for sentence in found.advice if found.fits else ():
        log.info("%s", sentence)
    if site.gpus_per_node and not site.host_memory_gib:
        log.warning(
            "Each node needs about %.0f GiB of memory, and gets the site's default. To ask for it, "
            "set cluster.host_memory_gib.",
            ceil(max(found.host_gib_per_node, found.background_host_gib_per_node)),
        )


def _check(job: Job, script: Script, site: ClusterConfig, timing: Timing, *, dry_run: bool) -> None:
    limit = parse_time(job.resources.time_limit or "")
    cluster = client.choose_cluster(site)
    try:
        partition = None if dry_run else client.try_out(script.text, script.options, cluster)
    except client.RefusedError as error:
        asked = " ".join(option for option in script.options[3:] if option != "--requeue")
        raise InputError(
            f"SLURM would refuse the {job.name} job ({error}). It asks for {asked}. Correct the "
            "cluster's profile; `sinfo` shows what there is."
        ) from None
    # --test-only passes such a job, which then stays pending for ever. A QOS may lift the limit.
    if partition and limit and limit > (partition.longest_time or limit):
        message = (
            f"The {job.name} job asks for more time than the {(partition.longest_time or 0) // 60} "
            f"minutes that partition {partition.name} allows. Lower its time_limit."
        )
        if not job.resources.qos:
            raise InputError(message)
        log.warning(message)
    limit = limit or (partition.default_time if partition else None)
    if job.name == "train" and limit:
        check_time_limit(timing, limit, site.max_requeues)


def _fetch(runs: Sequence[Run]) -> list[Run]:
    """Return the runs with their models pinned."""
    for home, data in {run.homes["data"]: run.config.data for run in runs}.items():
        if not has_ended(home):
            fetch_data_source(data)
    pin = cache(fetch_model)

    def pinned(run: Run) -> Run:
        from cruxtune.train.chat_check import check_chat  # It imports torch.

        config = run.config.model_copy(update={"model": pin(run.config.model)})
        check_chat(config)
        if run.awaits_teacher:
            config = config.model_copy(update={"teacher": fetch_teacher(config.teacher)})
        return replace(run, config=config)

    return [run if run.is_trained else pinned(run) for run in runs]


def _write(
    runs: Sequence[Run], scripts: dict[JobName, Script], folder: JobFolder, *, dry_run: bool
) -> None:
    with exclusive(folder.out):
        lay_out(runs, folder.out)
        if not dry_run:
            for run in runs:
                prepare(run.config, run.folder)
        elif any(awaits_extension(run.config, run.folder) for run in runs):
            log.warning("A dry run makes no run longer, so by hand these scripts would not train.")
    make_folder(folder.logs)
    for name, script in scripts.items():
        write_text(folder.script(name), script.text)


def _start(
    jobs: Sequence[Job], scripts: dict[JobName, Script], folder: JobFolder
) -> dict[JobName, str]:
    """Submit all of the jobs or none."""
    ids: dict[JobName, str] = {}
    cluster = folder.cluster_name
    try:
        for job in jobs:
            script = scripts[job.name]
            ids[job.name] = client.start(script.text, script.options, _dependency(job, ids))
            if job.name == "evaluate" and "train" in ids:
                _pair_tasks(job, jobs[jobs.index(job) - 1], ids, cluster)
        if jobs:
            write_json(folder.record, [_record(job, ids[job.name], folder) for job in jobs])
    except BaseException:
        if ids:
            client.stop(list(reversed(ids.values())), cluster)
        raise
    return ids


def _dependency(job: Job, ids: dict[JobName, str]) -> str:
    return ",".join(f"{kind}:{ids[name]}" for kind, name in job.after)


def _pair_tasks(evaluate: Job, train: Job, ids: dict[JobName, str], cluster: str | None) -> None:
    """Let each run's evaluation start with its own training, not with that of the last run."""
    for index in sorted({*evaluate.indices} & {*train.indices}):
        own = _dependency(evaluate, {**ids, "train": f"{ids['train']}_{index}"})
        with suppress(client.RefusedError):  # It has started already.
            client.set_dependency(f"{ids['evaluate']}_{index}", own, cluster)


def _record(job: Job, job_id: str, folder: JobFolder) -> dict[str, object]:
    """The job's name, and for each of its tasks' ids the folder that it works on."""
    folders = {f"{job_id}_{index}": job.folders[index // job.parts] for index in job.indices}
    tasks = folders or {job_id: job.folders[0]}
    relative = {task: str(path.relative_to(folder.out)) for task, path in tasks.items()}
    return {"name": job.name, "tasks": relative}
