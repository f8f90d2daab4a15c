"""`cruxtune cancel`."""

from cruxtune.cli.options import Submitted


def command(out: Submitted) -> None:
    """End the jobs of a run or a study, and no others."""
    from cruxtune.slurm.status import cancel

    ids = cancel(out)
    print(f"Cancelled jobs {', '.join(ids)}." if ids else "No job is in the queue.")
