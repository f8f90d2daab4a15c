"""`cruxtune run`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from cruxtune.cli.options import BenchmarkSource, ConfigName, Overrides, with_benchmark
from cruxtune.cli.tables import print_table
from cruxtune.core.errors import InputError
from cruxtune.core.ranks import launched_ranks

log = logging.getLogger(__name__)


def command(
    config: ConfigName,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder. A dry run needs none.")
    ] = None,
    until: Annotated[
        Literal["data", "decontam", "teacher", "train", "report"],
        typer.Option(help="The last stage to do."),
    ] = "report",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print every setting, and write nothing.")
    ] = False,
    benchmark: BenchmarkSource = None,
) -> None:
    """Build data, decontaminate, train and report. Run it again to resume."""
    from cruxtune.core.config.load import dump_config, load_config
    from cruxtune.data_prep.run_benchmark import with_named_benchmark
    from cruxtune.pipeline import preview, run

    overrides = with_benchmark(overrides, benchmark)
    if dry_run:
        settings = load_config(config, overrides)
        to_do = preview(settings, out, until)
        print(dump_config(with_named_benchmark(settings)), end="")
        log.info("Stages to do: %s.", ", ".join(to_do) or "none")
        return
    if out is None:
        raise InputError("Name the run folder with --out DIR.")
    run(config, out, overrides=overrides, until=until)
    if (ranks := launched_ranks()) is None or ranks.rank == 0:
        _print_outcome(out, until)


def _print_mixture(out: Path) -> None:
    from cruxtune.analysis.mixture import mixed_config, mixture_table
    from cruxtune.analysis.page.tables import plain_rows
    from cruxtune.analysis.plateau.history import read_histories
    from cruxtune.core.run_folder.layout import RunFolder

    folder = RunFolder(out)
    if mixed_config(folder) and (table := mixture_table(folder, read_histories(folder))):
        print(table.caption)
        print_table(table.header, plain_rows(table))


def _print_teacher(out: Path) -> None:
    from cruxtune.analysis.page.tables import shown_rows
    from cruxtune.analysis.teacher_yield import trained_sentence, yield_tables
    from cruxtune.core.run_folder.layout import RunFolder

    for labels, table in enumerate(yield_tables(RunFolder(out)), start=1):
        print(table.caption)
        rows = ([cell.text for cell in row] for row in shown_rows(table))
        print_table(table.header, rows, labels=labels)
    if sentence := trained_sentence(RunFolder(out)):
        print(sentence)


def _print_outcome(out: Path, until: str) -> None:
    from cruxtune.analysis.curves import (
        accuracy_curves,
        benchmark_curves,
        caveats,
        read_scores,
        results_table,
    )
    from cruxtune.analysis.diagnosis.diagnose import diagnose
    from cruxtune.analysis.recovery import losses
    from cruxtune.analysis.run_report import traces
    from cruxtune.analysis.run_report.transfer import read_transfers, transfer_sentence
    from cruxtune.analysis.teacher_yield import teacher_caveats
    from cruxtune.core.config.load import load_config
    from cruxtune.core.files import read_json
    from cruxtune.core.run_folder.layout import RunFolder
    from cruxtune.core.run_folder.provenance import read_provenance
    from cruxtune.train.hooks import unevaluated_steps

    folder = RunFolder(out)
    if until == "data":
        made = read_json(folder.data_summary)
        print(f"{made['samples']:,} samples of {made['functions']:,} functions.")
    elif until == "decontam":
        found, split = read_json(folder.decontam_summary), read_json(folder.split_summary)
        print(
            f"Of {found['rows']:,} samples, {found['removed']:,} were removed at level "
            f"{found['level']}. {split['heldout']:,} are held out and {split['train']:,} train."
        )
    _print_teacher(out)
    scores = read_scores(folder)
    curves = accuracy_curves(scores) + benchmark_curves(scores)
    if curves:
        print(f"pass@1 (%) at steps {curves[0].before.step} and {curves[0].after.step}")
        print_table(*results_table(curves), labels=2)
    _print_mixture(out)
    for transfer in read_transfers(folder):
        print(transfer_sentence(transfer))
    for caveat in (
        *caveats(curves, read_provenance(folder)),
        *traces.caveats(folder),
        *teacher_caveats(folder),
        *losses(folder),
    ):
        print(caveat)
    config = load_config(folder.config)
    if (
        config.eval.mode == "watch"
        and until in ("train", "report")
        and unevaluated_steps(config, folder)
    ):
        print(f"Some steps await evaluation. Run `cruxtune watch {out}`, then this command again.")
    if diagnosis := diagnose(folder):
        print(f"\n{diagnosis}\n")
    print(f"Report: {folder.report}" if until == "report" else f"Done up to {out / until}")
