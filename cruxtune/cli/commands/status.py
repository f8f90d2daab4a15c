"""`cruxtune status`."""

from typing import TYPE_CHECKING

from cruxtune.cli.options import Submitted
from cruxtune.cli.tables import print_table

if TYPE_CHECKING:
    from cruxtune.slurm.status import JobStatus, RunStatus


def command(out: Submitted) -> None:
    """Show the jobs of a run or a study, how far it has got, and why a job failed."""
    from cruxtune.slurm.status import status

    found = status(out)
    if not found.jobs:
        print("No job has been submitted.")
    else:
        header = ["job", "id", "state", *["run"] * any(job.run for job in found.jobs)]
        rows = ([job.name, job.id, _state(job), job.run or ""][: len(header)] for job in found.jobs)
        print_table(header, rows, labels=len(header))
    print()
    for run in found.runs:
        print(_progress(run))
    failed = [job for job in found.jobs if job.state == "failed"]
    for job in failed:
        print(f"\n{job.name} ({job.id}) failed: {job.reason}\nLog: {job.log}")
    if failed:
        print("\nOnce that is mended, the same `cruxtune submit` carries on.")


def _state(job: "JobStatus") -> str:
    return f"pending ({job.reason})" if job.state == "pending" and job.reason else job.state


def _progress(run: "RunStatus") -> str:
    line = f"{run.name}: step {run.step:,}" + (f" of {run.max_steps:,}" if run.max_steps else "")
    if not run.accuracy:
        return line
    names = (m.benchmark if m.split == "transfer" else f"{m.split} {m.task}" for m in run.accuracy)
    scores = ", ".join(f"{n} {m.value:.1f}" for n, m in zip(names, run.accuracy, strict=True))
    return f"{line}\n  pass@1 (%) at step {run.accuracy[0].step:,}: {scores}"
