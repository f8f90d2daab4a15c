"""`cruxtune doctor`."""

from cruxtune.cli.options import BenchmarkSource


def command(benchmark: BenchmarkSource = None) -> None:
    """Say what this machine can do, and the fix for what it cannot."""
    from cruxtune.doctor import doctor

    for check in doctor(benchmark):
        print(f"{'!!' if check.fix else 'ok'}  {check.name:<10} {check.found}", flush=True)
        if check.fix:
            print(f"{'':<15}{check.fix}", flush=True)
