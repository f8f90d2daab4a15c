"""Drive and observe the private cluster."""

import subprocess
import time

from cruxtune.slurm.status import status

PATIENCE = 900


def slurm(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def wait_until(condition, pause=0.5):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, slurm("squeue", "--format=%i %j %T %r")
        time.sleep(pause)


def ids_of(submitted):
    return {job.name: job.id for job in submitted}


def wait_for_end(*ids):
    """Until the jobs have left the queue, as none that is pending for ever would."""
    wait_until(lambda: not {*ids} & {*slurm("squeue", "--noheader", "--format=%F").split()})


def states(out):
    """Each job's states, one for each task."""
    found = {}
    for job in status(out).jobs:
        found.setdefault(job.name, []).append(job.state)
    return found


def log_of(out, name):
    return "".join(path.read_text() for path in sorted(out.glob(f"slurm/logs/{name}-*.log")))
