"""Talk to SLURM through its commands. None of them needs accounting."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from cruxtune.core.config.cluster import ClusterConfig, parse_time
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.slurm.folder import JOB_NAMES, JobFolder, JobName

CLUSTER_OPTIONS = ("--cluster", "--clusters")
# Filters would hide live jobs, and what an enclosing job has set would pass to the new ones.
_DROPPED = re.compile(r"SQUEUE_|SCANCEL_|SINFO_|SLURM_(?!CONF|CLUSTERS|JWT)")


class RefusedError(CruxtuneError):
    """One of SLURM's commands failed. The message is its own."""


@dataclass(frozen=True)
class Queued:
    job: JobName
    id: str
    """Such as `17`, or `17_3` for a task of an array."""
    state: str
    reason: str
    """Why it is pending."""


@dataclass(frozen=True)
class Partition:
    """Its time limits are in seconds, and None where there is none."""

    name: str
    longest_time: int | None
    default_time: int | None


def choose_cluster(site: ClusterConfig) -> str | None:
    """The `--clusters` of all jobs, from the profile or else as sbatch reads the environment."""
    options = (option.partition("=") for option in (*site.sbatch, *(site.cpu_jobs.sbatch or ())))
    named = [value for name, _, value in options if name in CLUSTER_OPTIONS]
    if not named:
        named = [os.environ.get("SLURM_CLUSTERS") or os.environ.get("SBATCH_CLUSTERS") or ""]
    names = sorted({name for value in named for name in value.split(",") if name})
    if len(names) > 1 or names == ["all"]:
        raise InputError(
            f"The jobs could go to several clusters ({', '.join(names)}), but a job can wait only "
            "for jobs of its own. Name one in the profile, such as `sbatch: [--clusters=gpu]`, and "
            "no other under cpu_jobs."
        )
    return names[0] if names else None


def is_installed() -> bool:
    return shutil.which("squeue") is not None


def live_jobs(folder: JobFolder, cluster: str | None) -> list[Queued]:
    """The folder's jobs that have not ended, whoever submitted them."""
    jobs = {folder.queue_name(job): job for job in JOB_NAMES}
    asked = ("--all", "--array", "--noheader", "--format=%j|%i|%T|%r", "--name", ",".join(jobs))
    lines = _call("squeue", *_on(cluster), *asked).stdout.splitlines()
    rows = (line.split("|", 3) for line in lines if "|" in line)
    return [Queued(jobs[name], id, state.lower(), reason) for name, id, state, reason in rows]


def try_out(script: str, options: Sequence[str], cluster: str | None) -> Partition | None:
    """Have SLURM check a job without submitting it. Return where it would run, if SLURM says."""
    answer = _call("sbatch", "--test-only", *options, script=script).stderr
    if not (named := re.search(r" in partition (\S+)", answer)):
        return None
    limits = _call("sinfo", *_on(cluster), "--noheader", "--format=%l|%L", "--partition", named[1])
    # With --clusters, a line that names the cluster may come first.
    row = next((line for line in limits.stdout.splitlines() if "|" in line), "")
    longest, _, default = row.strip().partition("|")
    return Partition(named[1], parse_time(longest), parse_time(default) or parse_time(longest))


def start(script: str, options: Sequence[str], dependency: str) -> str:
    """Submit a job and return its id. `options` are given again, or SBATCH_* would beat them."""
    # By default, a job whose dependency has failed stays pending for ever.
    waiting = [f"--dependency={dependency}", "--kill-on-invalid-dep=yes"] if dependency else []
    answer = _call("sbatch", "--parsable", *options, *waiting, script=script).stdout
    if not (found := re.search(r"^(\d+)(;.*)?$", answer, re.MULTILINE)):
        raise CruxtuneError(f"sbatch gave no job id, but: {answer.strip()}. Check `squeue`.")
    return found[1]


def set_dependency(job_id: str, dependency: str, cluster: str | None) -> None:
    _call("scontrol", *_on(cluster), "update", f"JobId={job_id}", f"Dependency={dependency}")


def stop(job_ids: Sequence[str], cluster: str | None) -> None:
    _call("scancel", *_on(cluster), "--quiet", *job_ids)


def _on(cluster: str | None) -> list[str]:
    """Each cluster of a site has a queue of its own, and gives out the same ids as the others."""
    return [f"--clusters={cluster}"] if cluster else []


def _call(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if not _DROPPED.match(name)}
    if any(word.startswith("--clusters=") for word in command):
        environment.pop("SLURM_CLUSTERS", None)  # It is overruled, but must still be reachable.
    try:
        done = subprocess.run(
            command, input=script, capture_output=True, text=True, errors="replace", env=environment
        )
    except FileNotFoundError:
        raise InputError(
            f"SLURM's {command[0]} is not on the PATH. Use a login node. `submit --dry-run` writes "
            "the scripts anywhere, and `cruxtune run` needs no cluster."
        ) from None
    if done.returncode:
        raise RefusedError("; ".join(done.stderr.strip().splitlines()) or f"{command[0]} failed")
    return done
