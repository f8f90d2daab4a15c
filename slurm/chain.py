"""The jobs that are left to do for some runs, what each asks for, and which waits for which."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cruxtune.analysis.report import report_is_current
from cruxtune.core.config.cluster import ClusterConfig, parse_time
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.integrity import is_complete
from cruxtune.core.run_folder.layout import REPORT
from cruxtune.data_prep.sources.recipe import count_blocks, unwritten
from cruxtune.pipeline import Stage, is_encoded
from cruxtune.runs.study import Run
from cruxtune.slurm.folder import JobName
from cruxtune.train.hooks import unevaluated_steps

SMOKE_MINUTES = 15


@dataclass(frozen=True)
class Resources:
    partition: str | None
    qos: str | None
    time_limit: str | None
    options: tuple[str, ...]
    cores: int | None
    """Of each task."""
    memory_gib: float | None
    """Like `tasks` and `gpus`, of each node."""
    nodes: int = 1
    tasks: int = 1
    gpus: int = 0


@dataclass(frozen=True)
class Job:
    name: JobName
    resources: Resources
    folders: dict[int, Path]
    """What it works on. With several, it is an array, and these keys are the indices."""
    parts: int = 1
    """The tasks among which each folder's work is shared out."""
    at_once: int | None = None
    after: tuple[tuple[str, JobName], ...] = ()
    """Its dependencies, such as `("afterok", "data")`."""

    @property
    def indices(self) -> list[int]:
        """Of its array's tasks; empty if it is a plain job."""
        if self.parts == 1 and not self.at_once:
            return []
        return [key * self.parts + part for key in self.folders for part in range(self.parts)]


def chain_jobs(runs: Sequence[Run], out: Path, *, smoke: bool) -> list[Job]:
    """In order of submission. All runs must have the same `cluster`."""
    cluster, in_study = runs[0].config.cluster, bool(runs[0].values)
    training, inference, cpu = _training(cluster), _inference(cluster), _cpu(cluster)
    # A run has one index in all arrays, by which its evaluation finds its training.
    indices = {run.folder: index for index, run in enumerate(runs)}
    untrained = [run for run in runs if not run.is_trained]
    nodes_each = _nodes_of_a_run(cluster, watched=any(map(_awaits_evaluation, untrained)))

    def job(name: JobName, resources: Resources, chosen: Iterable[Run], parts: int = 1) -> Job:
        folders = {
            place if parts > 1 else indices[run.folder]: run.folder.root
            for place, run in enumerate(chosen)
        }
        wanted = cluster.parallel_runs * parts if in_study else parts
        at_once = min(wanted, cluster.max_nodes or wanted)
        if name in ("train", "evaluate"):
            at_once = cluster.runs_within(nodes_each)
        is_held = in_study or (parts > 1 and at_once < parts)
        return Job(name, resources, folders, parts, at_once if is_held else None)

    need_data = _one_for_each_unfinished(runs, "data")
    by_model = [run for run in need_data if _writes_with_a_local_model(run)]
    on_gpu = [run for run in by_model if unwritten(run.homes["data"], run.config.data.functions)]
    on_cpu = [run for run in need_data if not _writes_with_a_local_model(run)]
    sources = (source for run in on_cpu for source in run.config.data.sources)
    parts = cluster.data_jobs if any(source.source == "synthesis" for source in sources) else 1
    blocks = max((count_blocks(run.config.data.functions) for run in on_gpu), default=1)
    need_teacher = _one_for_each_unfinished(runs, "teacher")
    asking = [run for run in need_teacher if run.awaits_teacher]
    is_local = any(run.config.teacher.needs_local_model for run in asking)
    line = [
        Job("smoke", _briefly(training), {0: out} if smoke else {}),
        job("data", cpu, on_cpu, parts),
        job("recipe", inference, on_gpu, min(cluster.recipe_jobs, blocks)),
        job("merge", cpu, need_data if parts > 1 else by_model),
        job("decontam", cpu, _one_for_each_unfinished(runs, "decontam")),
        job("teacher", inference if is_local else cpu, asking, cluster.teacher_jobs),
        job("verify", cpu, need_teacher),
        job("encode", cpu, (run for run in untrained if not is_encoded(run.folder))),
        job("train", training, untrained),
    ]
    jobs: list[Job] = []
    for link in line:
        if link.folders:
            jobs.append(replace(link, after=_after(jobs, in_study=in_study)))

    evaluate = job("evaluate", inference, filter(_awaits_evaluation, runs))
    if evaluate.folders:
        jobs.append(replace(evaluate, after=_alongside_training(jobs)))
    last_jobs = [last.name for last in jobs if last.name in ("train", "evaluate")]
    drawn = all(report_is_current(run.folder) for run in runs) and (out / REPORT).exists()
    if last_jobs or not drawn:
        # A study reports on whatever has finished.
        after = tuple(("afterany" if in_study else "afterok", name) for name in last_jobs)
        jobs.append(Job("report", cpu, {0: out}, after=after))
    return jobs


def _nodes_of_a_run(cluster: ClusterConfig, *, watched: bool) -> int:
    if not cluster.runs_within(cluster.nodes + watched):
        raise InputError(
            f"With eval.mode=watch a run takes {cluster.nodes + 1} nodes, one of them to evaluate, "
            f"and cluster.max_nodes is {cluster.max_nodes}. Raise that, or set eval.mode=inline."
        )
    return cluster.nodes + watched


def _after(jobs: Sequence[Job], *, in_study: bool) -> tuple[tuple[str, JobName], ...]:
    """In a study, a run whose encoding fails must not hold up the others. Its training retries."""
    if in_study and jobs and jobs[-1].name == "encode":
        return (*jobs[-1].after, ("afterany", "encode"))
    return tuple(("afterok", last.name) for last in jobs[-1:])


def _one_for_each_unfinished(runs: Sequence[Run], stage: Stage) -> list[Run]:
    """Of the runs that share a stage, the first does it for all."""
    first: dict[Path, Run] = {}
    for run in runs:
        if stage in run.homes and not is_complete(run.homes[stage], stage):
            first.setdefault(run.homes[stage], run)
    return list(first.values())


def _writes_with_a_local_model(run: Run) -> bool:
    data = run.config.data
    for name in (name for name, entry in data.mix.items() if entry.needs_local_model):
        raise InputError(
            f"data.mix.{name} is written by a local model, and a mixture's data jobs have no GPU. "
            f"Set data.mix.{name}.recipe.endpoint, or write the functions first with `cruxtune "
            "generate --model` and import its samples.jsonl."
        )
    return data.needs_local_model and not data.mix


def _awaits_evaluation(run: Run) -> bool:
    if run.config.eval.mode != "watch" or not run.config.evaluation_steps:
        return False
    return not run.is_trained or bool(unevaluated_steps(run.config, run.folder))


def _alongside_training(jobs: Sequence[Job]) -> tuple[tuple[str, JobName], ...]:
    """`after` alone is also met when training is cancelled because an earlier job failed."""
    if jobs and jobs[-1].name == "train":
        return (*jobs[-1].after, ("after", "train"))
    return tuple(("afterok", last.name) for last in jobs[-1:])


def _training(cluster: ClusterConfig) -> Resources:
    return Resources(
        cluster.partition,
        cluster.qos,
        cluster.time_limit,
        cluster.sbatch,
        cluster.cores_per_rank,
        cluster.host_memory_gib,
        nodes=cluster.nodes,
        tasks=cluster.gpus_per_node or cluster.cpu_ranks,
        gpus=cluster.gpus_per_node or 0,
    )


def _inference(cluster: ClusterConfig) -> Resources:
    """Some of a training node's GPUs, with their share of its cores and memory."""
    whole = _training(cluster)
    gpus = min(cluster.inference_gpus, whole.gpus)
    ranks = max(gpus, 1)
    return replace(
        whole,
        nodes=1,
        tasks=1,
        gpus=gpus,
        cores=whole.cores and whole.cores * ranks,
        memory_gib=whole.memory_gib and whole.memory_gib * ranks / whole.tasks,
    )


def _cpu(cluster: ClusterConfig) -> Resources:
    own = cluster.cpu_jobs
    return Resources(
        own.partition or cluster.partition,
        own.qos or cluster.qos,
        own.time_limit or cluster.time_limit,
        cluster.sbatch if own.sbatch is None else own.sbatch,
        own.cores,
        own.memory_gib,
    )


def _briefly(resources: Resources) -> Resources:
    """A short job slips into the gaps of a busy schedule."""
    if 0 < (parse_time(resources.time_limit or "") or 0) < SMOKE_MINUTES * 60:
        return resources
    return replace(resources, time_limit=str(SMOKE_MINUTES))
