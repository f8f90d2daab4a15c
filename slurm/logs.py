"""Read from a job's log how it ended, and the likely cause if it failed."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

STARTED = "Job started"
FINISHED = "Job finished."
"""A script prints these first and last. A requeued job appends to its log."""
_TAIL_BYTES = 1 << 20

_HOST_MEMORY = (
    "Out of memory on the host. Raise cluster.host_memory_gib, or for a job with no model "
    "cluster.cpu_jobs.memory_gib."
)
_SLURM_VERDICTS = {
    r"oom[-_]kill|srun: .*Out Of Memory": _HOST_MEMORY,
    r"DUE TO TIME LIMIT": (
        "It reached its time limit. Raise cluster.time_limit, or for a job with no model "
        "cluster.cpu_jobs.time_limit."
    ),
    r"DUE TO NODE FAILURE|srun: .*Node failure": "A node failed.",
    r"DUE TO PREEMPTION": "It was preempted, and the site did not requeue it.",
}
_KINDS_OF_ERROR = {
    r"CUDA out of memory|CUDA error: out of memory|GPU ran out of memory": (
        "Out of memory on a GPU. Lower train.micro_batch_tokens or eval.batch_size; "
        "`cruxtune plan` shows what fits."
    ),
    r"MemoryError|Cannot allocate memory|can't allocate memory": _HOST_MEMORY,
    r"No space left on device|Disk quota exceeded": "The disk or its quota is full.",
    r"NCCL|nccl\w+Error": (
        "NCCL failed or timed out. Submit with --smoke and NCCL_DEBUG=INFO to test the network."
    ),
}
_LABELS = re.compile(r"^( *\d+: )?(\[rank\d+\]: ?)?", re.MULTILINE)
_ERROR = re.compile(
    r"^(error: .*|[\w.]*(Error|Exception)(: .*)?|.*Watchdog caught collective.*"
    r"|.*: line \d+: .*|.*execve\(\).*|.*No module named.*|.*Error while finding module.*)$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Ending:
    state: Literal["done", "failed", "cancelled"]
    cause: str | None = None


def read_ending(log: Path) -> Ending:
    """How the last attempt in `log` ended. It must be over."""
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        text = file.read().decode(errors="replace").rpartition(STARTED)[2]
    if FINISHED in text.splitlines():
        return Ending("done")
    if verdict := _first_match(_SLURM_VERDICTS, text):
        return Ending("failed", verdict)
    # When one rank fails the others fail for want of it, so the first error is the cause.
    cancelled = re.search(r"\*\*\* JOB \S+ ON \S+ CANCELLED", text)
    if error := _ERROR.search(_LABELS.sub("", text[: cancelled.start() if cancelled else None])):
        line = error[0].removeprefix("error: ")
        return Ending("failed", _first_match(_KINDS_OF_ERROR, line) or line)
    if cancelled:
        return Ending("cancelled")
    if re.search(r"srun: .*: Killed", text):
        return Ending("failed", "It was killed, as happens when the host is out of memory.")
    if last_line := text.partition("\n")[2].strip().rpartition("\n")[2]:
        return Ending("failed", f"Its log names no cause, and ends: {last_line}")
    return Ending("failed", "Its log names no cause.")


def _first_match(causes: dict[str, str], text: str) -> str | None:
    return next((cause for pattern, cause in causes.items() if re.search(pattern, text)), None)
