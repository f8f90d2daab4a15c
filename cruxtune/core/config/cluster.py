"""The hardware that training is spread over, and the facts of the SLURM site that lends it."""

import re
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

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
    """The SLURM jobs that run no model: data, decontamination, encoding and the report."""

    partition: Name | None = None
    """The partition of these jobs. `null` takes `cluster.partition`."""
    qos: Name | None = None
    """The quality of service of these jobs. `null` takes `cluster.qos`."""
    time_limit: TimeLimit | None = None
    """The time limit of each of these jobs. `null` takes `cluster.time_limit`."""
    sbatch: tuple[Option, ...] | None = None
    """More `#SBATCH` options for these jobs. `null` takes `cluster.sbatch`."""
    cores: PositiveInt | None = None
    """CPU cores for each of these jobs. `null` takes the site's default, which is usually one."""
    memory_gib: PositiveFloat | None = None
    """Memory for each of these jobs, in GiB. `null` takes the site's default."""


class MeasuredConfig(Section):
    """The speeds of your hardware, which `plan` uses in place of its round figures.

    `submit --smoke` measures them, and writes a profile that holds them. Each is that of the
    slowest rank. On a CPU, read "rank" for "GPU". `null` means that it was not measured.
    """

    matmul_tflops: PositiveFloat | None = None
    """TFLOP/s of one GPU in a large matrix product. Training reaches only a part of that."""
    memory_gb_per_s: PositiveFloat | None = None
    """GB/s that one GPU reads from and writes to its own memory."""
    node_link_gb_per_s: PositiveFloat | None = None
    """GB/s that each GPU receives in an all-gather among the GPUs of one node."""
    network_gb_per_s: PositiveFloat | None = None
    """GB/s that each GPU receives in an all-gather among the GPUs of all nodes."""
    host_link_gb_per_s: PositiveFloat | None = None
    """GB/s that each GPU copies to host memory while the others do the same."""
    disk_gb_per_s: PositiveFloat | None = None
    """GB/s that all ranks together write to the disk of the run."""


class ClusterConfig(Section):
    """The hardware to train on, and the facts of your SLURM site.

    A cluster profile, which `submit` reads, is a file of these keys without the leading
    `cluster.`. The keys from `cluster.partition` on matter only under `submit`, and there `null`
    takes the site's default unless the key says otherwise. See docs/slurm.md and docs/planning.md.
    """

    nodes: PositiveInt = 1
    """How many nodes to train on."""
    gpus_per_node: NonNegativeInt | None = None
    """How many GPUs of each node to train on, with one rank for each. 0 trains on the CPU.

    With `null`, `cruxtune run` takes the GPUs that it sees, and `cruxtune submit` asks for none.
    """
    cpu_ranks: PositiveInt = 1
    """How many ranks to start on each node when training on the CPU."""
    gpu_memory_gib: PositiveFloat | None = None
    """The memory of one GPU in GiB, which `plan` and `submit --smoke` check against.

    `null` takes that of a known `cluster.gpu_type`, else that of this machine's GPU, else 80.
    """
    host_memory_gib: PositiveFloat | None = None
    """The RAM of one node in GiB. `plan` checks against it, and `submit` asks for it as `--mem`."""
    measured: MeasuredConfig = MeasuredConfig()

    # The rest is read by `submit` alone. Where a key is None, the site's default holds.

    partition: Name | None = None
    """The partition that the jobs run in, as in `sbatch --partition`."""
    account: Name | None = None
    """The account that the jobs are charged to, as in `sbatch --account`."""
    qos: Name | None = None
    """The jobs' quality of service, as in `sbatch --qos`."""
    time_limit: TimeLimit | None = None
    """The time limit of one allocation, such as `720` (minutes), `12:00:00` or `2-0` (two days).

    Training that needs longer saves a checkpoint and requeues itself.
    """
    stop_warning: TimeLimit | None = None
    """How long before the time limit training is told to save and stop, such as `20` (minutes).

    `null` takes twice the planned time of a step and two checkpoints, and a minute more.
    """
    gpu_type: Name | None = None
    """The type of GPU to ask for: the `TYPE` in `--gres=gpu:TYPE:8`.

    `plan` takes the memory and speed of a common GPU, such as `h100`, from this name.
    """
    cores_per_rank: PositiveInt | None = None
    """CPU cores for each GPU, or for each rank when training on the CPU."""
    inference_gpus: PositiveInt = 1
    """GPUs for a job that only generates text. Together they must hold the model.

    These jobs are `evaluate`, under `eval.mode=watch`, `recipe` and `teacher`.
    """
    sbatch: tuple[Option, ...] = ()
    """More `#SBATCH` options, each in its long form, such as `[--constraint=h100]`."""
    cpu_jobs: CpuJobsConfig = CpuJobsConfig()

    modules: tuple[Word, ...] = ()
    """Environment modules that each job loads with `module load`."""
    setup: tuple[Line, ...] = ()
    """Shell lines that each job runs first, such as `[export NCCL_SOCKET_IFNAME=ib0]`.

    They are written into the job scripts without quoting.
    """
    container: tuple[Word, ...] = ()
    """The command that starts a container, such as `[apptainer, exec, --nv, image.sif]`.

    It is put before Python. cruxtune must be installed in the image.
    """
    python: Word | None = None
    """The Python interpreter of the jobs.

    `null` takes `python3` in a container, and otherwise the one that runs `submit`.
    """
    scratch: Word | None = None
    """A folder on each node's own disk, for compile caches. `null` takes `TMPDIR`, or `/tmp`."""
    model_cache: Word | None = None
    """A folder that all nodes share, for models from the hub. `null` takes the usual cache."""

    data_jobs: Annotated[int, Field(ge=1, le=1000)] = 4
    """How many tasks the job array that synthesises the data has."""
    recipe_jobs: Annotated[int, Field(ge=1, le=1000)] = 4
    """How many tasks share the work when a local model writes the data. Each loads the model."""
    teacher_jobs: Annotated[int, Field(ge=1, le=1000)] = 4
    """How many tasks share a teacher's questions.

    Each loads the model, or sends `teacher.concurrency` requests to its endpoint at once.
    """
    parallel_runs: PositiveInt = 4
    """How many runs of a study may be in the same stage at once."""
    max_nodes: PositiveInt | None = None
    """The most nodes that the jobs of a run or a study may hold at once. `null` sets no limit.

    A task that uses part of a node counts as a whole one.
    """
    max_requeues: NonNegativeInt = 20
    """How many times a job may go back into the queue before it fails."""

    @property
    def runs_at_once(self) -> int:
        """How many runs of a study train side by side, if they evaluate inline."""
        return self.runs_within(self.nodes)

    def runs_within(self, nodes_each: int) -> int:
        if self.max_nodes is None:
            return self.parallel_runs
        return min(self.parallel_runs, self.max_nodes // nodes_each)

    @model_validator(mode="after")
    def _one_run_is_within_the_limit(self) -> Self:
        if not self.runs_at_once:
            raise ValueError(
                f"One run takes {self.nodes} nodes, and cluster.max_nodes is {self.max_nodes}. "
                "Raise that, or lower cluster.nodes."
            )
        return self
