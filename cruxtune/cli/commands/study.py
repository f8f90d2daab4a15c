"""`cruxtune study`."""

from pathlib import Path

from cruxtune.cli.options import BenchmarkSource, Out, Overrides, StudyName, with_benchmark
from cruxtune.cli.tables import print_table
from cruxtune.core.run_folder.layout import REPORT, StudyFolder


def command(
    config: StudyName, out: Out, overrides: Overrides = None, benchmark: BenchmarkSource = None
) -> None:
    """Do a grid of runs on this machine. Run it again to resume."""
    from cruxtune.runs.study import FailedRunsError, run_study

    try:
        folder = run_study(config, out, overrides=with_benchmark(overrides, benchmark))
    except FailedRunsError:  # A sweep's highest rate often diverges.
        print_ranking(out)
        raise
    print_ranking(folder)
    print(f"Report: {folder / REPORT}")


def print_ranking(folder: Path) -> None:
    from cruxtune.analysis.page.tables import plain_rows
    from cruxtune.analysis.studies.arms import read_members
    from cruxtune.analysis.studies.ranking import rank_arms
    from cruxtune.analysis.studies.winner import export_note, ranking_table, verdict

    ranking = rank_arms(read_members(StudyFolder(folder)))
    if table := ranking_table(ranking):
        print_table(table.header, plain_rows(table))
        print(table.caption)
    for sentence in (*verdict(ranking), *export_note(ranking)):
        print(sentence)
