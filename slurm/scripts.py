"""Write a job as a script that plain `sbatch` takes."""

import re
import sys
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cruxtune.core.config.cluster import ClusterConfig
from cruxtune.core.errors import InputError
from cruxtune.slurm.chain import Job
from cruxtune.slurm.client import CLUSTER_OPTIONS, choose_cluster
from cruxtune.slurm.folder import JobFolder
from cruxtune.slurm.logs import FINISHED, STARTED
from cruxtune.slurm.timing import Timing

RESUMABLE = ("recipe", "teacher", "evaluate")
"""Besides training, the jobs that may outlast an allocation. They lose nothing by a stop."""
_PLAIN_WORD = re.compile(r"[\w@%+=:,./-]+", re.ASCII)


@dataclass(frozen=True)
class Script:
    options: list[str]
    """Those of its `#SBATCH` lines."""
    text: str


def render(job: Job, folder: JobFolder, cluster: ClusterConfig, timing: Timing) -> Script:
    _check_paths(folder.out, Path.cwd())
    options = _options(job, folder, cluster, timing)
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"shell": shell_word, "sbatch": _directive}
    python = cluster.python or ("python3" if cluster.container else sys.executable)
    text = templates.get_template("job.sbatch.jinja").render(
        job=job,
        options=options,
        cluster=cluster,
        timing=timing,
        cwd=Path.cwd(),
        python=[*cluster.container, python],
        cluster_name=choose_cluster(cluster),
        resumable=job.name in RESUMABLE,
        training_name=folder.queue_name("train"),
        started=STARTED,
        finished=FINISHED,
    )
    return Script(options, text)


def shell_word(value: object) -> str:
    """Double quotes read better than `shlex.quote`'s, and shellcheck takes a `$` in them."""
    text = str(value)
    return text if _PLAIN_WORD.fullmatch(text) else '"' + re.sub(r'([\\"$`])', r"\\\1", text) + '"'


def _directive(option: str) -> str:
    """sbatch splits these lines itself. It knows quotes and backslashes, but expands nothing."""
    if _PLAIN_WORD.fullmatch(option):
        return option
    name, _, value = option.partition("=")
    return name + '="' + re.sub(r'([\\"])', r"\\\1", value) + '"'


def _check_paths(out: Path, cwd: Path) -> None:
    # A backslash in --output turns off `%j`, and has no escape of its own.
    if "\\" in str(out) or not str(out).isprintable():
        raise InputError(
            f"SLURM cannot write logs under {str(out)!r}, which has a backslash or a control "
            "character. Choose another --out."
        )
    if not str(cwd).isprintable():
        raise InputError(f"A script cannot name {str(cwd)!r}. Submit from another folder.")


def _options(job: Job, folder: JobFolder, cluster: ClusterConfig, timing: Timing) -> list[str]:
    asked = job.resources
    log = folder.log(job.name, "%A_%a" if job.indices else "%j")
    gres = ":".join(filter(None, ("gpu", cluster.gpu_type, str(asked.gpus))))
    warning = timing.warning if job.name == "train" else 60 * (job.name in RESUMABLE)
    values = {
        "job-name": folder.queue_name(job.name),
        "output": f"{str(log.parent).replace('%', '%%')}/{log.name}",
        "open-mode": "append",
        "array": _ranges(job.indices) + f"%{job.at_once}" * bool(job.at_once),
        "clusters": choose_cluster(cluster),
        "partition": asked.partition,
        "account": cluster.account,
        "qos": asked.qos,
        "time": asked.time_limit,
        "nodes": asked.nodes,
        "ntasks-per-node": asked.tasks,
        "cpus-per-task": asked.cores,
        "gres": asked.gpus and gres,
        "mem": asked.memory_gib and f"{ceil(asked.memory_gib * 1024)}M",
        # `B:` warns the script alone. The signal would kill Python.
        "signal": warning and f"B:USR1@{warning}",
    }
    own = [f"--{name}={value}" for name, value in values.items() if value]
    more = [option for option in asked.options if option.partition("=")[0] not in CLUSTER_OPTIONS]
    return [*own, "--requeue", *more]


def _ranges(indices: list[int]) -> str:
    """Such as `0-3,7`."""
    present = set(indices)
    firsts = [index for index in indices if index - 1 not in present]
    lasts = [index for index in indices if index + 1 not in present]
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
