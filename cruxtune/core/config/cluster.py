"""The hardware that training is spread over, and the facts of the SLURM site that lends it."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from cruxtune.core.config.section import Section

_TIME = re.compile(r"(?:([0-9]+)-)?([0-9]+)(?::([0-9]+))?(?::([0-9]+))?")
_SECRET = re.compile(
    r"""(token|key|secret|password)[= ]+["']?[\w-]{8}|\bhf_[a-z0-9]{20}""", re.IGNORECASE
)
_OPTIONS_WITH_A_KEY = {
    "account": "account",
    "nodes": "nodes",
    "partition": "partition",
    "qos": "qos",
    "time": "time_limit",
}
_OPTIONS_OF_THE_CHAIN = (
    "array", "dependency", "error", "job-name", "no-requeue", "ntasks", "ntasks-per-node",
    "open-mode", "output", "signal", "wrap",
)  # fmt: skip


def parse_time(text: str) -> int | None:
    """The seconds in a time as SLURM writes it, or None for such words as `infinite`."""
    if not (match := _TIME.fullmatch(text)):
        return None
    days, first, second, third = (int(part or 0) for part in match.groups())
    if match[1] or match[4]:
        return ((days * 24 + first) * 60 + second) * 60 + third
    return first * 60 + second


def _check_time(text: str) -> str:
    if re.fullmatch(r"[0-9]+:[0-9]+", text):
        raise ValueError(f"SLURM would read that as minutes and seconds. For hours: {text}:00")
    if not parse_time(text):
        raise ValueError("Write minutes, hours:minutes:seconds or days-hours, such as 12:00:00")
    return text


def _check_line(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("It should be one line of text")
    if _SECRET.search(text):
        raise ValueError(
            "That looks like a secret, which would be written into the job scripts. Export it "
            "before `cruxtune submit`: jobs inherit the environment"
        )
    return text


def _check_word(text: str) -> str:
    if re.search(r"^~|\$[\w{]", text):
        raise ValueError(
            "It is quoted in the scripts, so ~ and variables are not expanded. Write it in full, "
            "or put a line such as `export TMPDIR=$LOCAL_DISK` in cluster.setup"
        )
    return text


def _check_name(text: str) -> str:
    if not re.fullmatch(r"[\w.,+@:/-]+", text):
        raise ValueError("SLURM's names have no spaces or quotes. `sinfo` lists the partitions")
    return text


def _check_option(text: str) -> str:
    """Return it as `--name` or `--name=value`, however it stood in the user's own script."""
    match = re.fullmatch(r"(?:#SBATCH +)?--([a-z][a-z-]*)(?:[= ] *(.+))?", text.strip())
    if not match:
        raise ValueError("Write each option in its long form, such as --constraint=h100")
    name, value = match.groups()
    if name in _OPTIONS_WITH_A_KEY:
        raise ValueError(f"Set cluster.{_OPTIONS_WITH_A_KEY[name]} instead of --{name}")
    if name in _OPTIONS_OF_THE_CHAIN:
        raise ValueError(f"`cruxtune submit` decides --{name} itself. Leave it out")
    if value is None:
        return f"--{name}"
    quoted = re.fullmatch(r"""(["'])(.*)\1""", value)
    return f"--{name}={quoted[2] if quoted else value}"


Line = Annotated[str, AfterValidator(_check_line)]
Word = Annotated[Line, AfterValidator(_check_word)]
Name = Annotated[str, AfterValidator(_check_name)]
Option = Annotated[Line, AfterValidator(_check_option)]
TimeLimit = Annotated[str, AfterValidator(_check_time)]


class CpuJobsConfig(Section):
    """The jobs that run no model: data, decontamination and the report."""

    partition: Name | None = None
    """None takes `cluster.partition`."""
    qos: Name | None = None
    """None takes `cluster.qos`."""
    time_limit: TimeLimit | None = None
    """None takes `cluster.time_limit`."""
    sbatch: tuple[Option, ...] | None = None
    """None takes `cluster.sbatch`."""
    cores: PositiveInt | None = None
    """Cores of each job. None takes the site's default, which is usually one."""
    memory_gib: PositiveFloat | None = None
    """Memory of each job. None takes the site's default."""


class ClusterConfig(Section):
    nodes: PositiveInt = 1
    """Nodes that train."""
    gpus_per_node: NonNegativeInt | None = None
    """None takes the GPUs that this machine shows, and under `submit` none; 0 trains on the CPU."""
    cpu_ranks: PositiveInt = 1
    """Ranks on each node when training on the CPU."""
    gpu_memory_gib: PositiveFloat | None = None
    """What `plan` checks against. None asks this machine's GPU."""
    host_memory_gib: PositiveFloat | None = None
    """Memory of one node, which `plan` checks offloading against and `submit` asks for."""

    # The rest is read by `submit` alone. Where a key is None, the site's default holds.

    partition: Name | None = None
    """Where the jobs run."""
    account: Name | None = None
    """What they are charged to."""
    qos: Name | None = None
    """Their quality of service."""
    time_limit: TimeLimit | None = None
    """Of one allocation. Training that needs longer saves and requeues."""
    gpu_type: Name | None = None
    """As in `--gres=gpu:TYPE:8`."""
    cores_per_rank: PositiveInt | None = None
    """Cores for each GPU, or for each CPU rank."""
    inference_gpus: PositiveInt = 1
    """GPUs of a job that only generates: one that evaluates checkpoints or writes data."""
    sbatch: tuple[Option, ...] = ()
    """More `#SBATCH` options, such as `--constraint=h100`."""
    cpu_jobs: CpuJobsConfig = CpuJobsConfig()

    modules: tuple[Word, ...] = ()
    """For `module load`."""
    setup: tuple[Line, ...] = ()
    """Shell lines that each job runs first, as they stand."""
    container: tuple[Word, ...] = ()
    """The words to put before Python, such as `[apptainer, exec, --nv, image.sif]`."""
    python: Word | None = None
    """The jobs' Python. None takes `python3` in a container, else the one that runs `submit`."""
    scratch: Word | None = None
    """A folder on each node's own disk, for compile caches. None takes TMPDIR, else /tmp."""
    model_cache: Word | None = None
    """A folder that all nodes share, for models from the hub. None takes the hub's usual one."""

    data_jobs: Annotated[int, Field(ge=1, le=1000)] = 4
    """Tasks of the array that synthesises the data."""
    parallel_runs: PositiveInt = 4
    """How many runs of a study may be in one stage at once."""
    max_requeues: NonNegativeInt = 20
    """How often a job may go back into the queue before it gives up."""
