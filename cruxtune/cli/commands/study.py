"""`cruxtune study`."""

from cruxtune.cli.options import BenchmarkSource, Out, Overrides, StudyName, with_benchmark
from cruxtune.core.run_folder.layout import REPORT


def command(
    config: StudyName, out: Out, overrides: Overrides = None, benchmark: BenchmarkSource = None
) -> None:
    """Do a grid of runs on this machine. Run it again to resume."""
    from cruxtune.runs.study import run_study

    folder = run_study(config, out, overrides=with_benchmark(overrides, benchmark))
    print(f"Report: {folder / REPORT}")
