"""Keep a finished run as it is, inside its own folder, before it is made longer."""

import os
import shutil
from pathlib import Path

from cruxtune.core.config.load import dump_config
from cruxtune.core.config.tree import Config
from cruxtune.core.files import make_folder, read_json, write_text
from cruxtune.core.run_folder.layout import EXPORTS, RunFolder
from cruxtune.core.run_folder.stages import has_begun


def take_snapshot(folder: RunFolder, config: Config, copy: RunFolder) -> None:
    """Make `copy` a run folder of its own. Its files are hard links, and so take no more disk."""
    staged = RunFolder(copy.root.with_name(".writing"))
    shutil.rmtree(staged.root, ignore_errors=True)
    stages = [path for path in folder.root.iterdir() if path.is_dir() and has_begun(path)]
    benchmarks = map(folder.named_benchmark, config.eval.benchmarks)
    records = (folder.provenance, folder.benchmark, *benchmarks, folder.wandb_id)
    for path in filter(Path.exists, (*stages, folder.eval, *records, *_report_files(folder))):
        twin = staged.root / path.relative_to(folder.root)
        make_folder(twin.parent)
        if path.is_dir():
            shutil.copytree(path, twin, ignore=shutil.ignore_patterns(".*"), copy_function=_link)
        else:
            _link(path, twin)
    # Every other file is replaced when it changes, but this one is appended to.
    if folder.metrics.exists():
        shutil.copy2(folder.metrics, staged.metrics)
    write_text(staged.config, dump_config(config))
    shutil.rmtree(copy.root, ignore_errors=True)
    staged.root.rename(copy.root)


def remove_report(folder: RunFolder) -> None:
    for path in _report_files(folder):
        path.unlink(missing_ok=True)


def _report_files(folder: RunFolder) -> list[Path]:
    listing = folder.root / EXPORTS
    listed = set(read_json(listing)) if listing.exists() else set()
    found = (*folder.root.glob("figures/*"), *folder.root.glob("tables/*"))
    exports = (path for path in found if path.relative_to(folder.root).as_posix() in listed)
    return [folder.report, folder.analysis, *exports, listing]


def _link(source: str | Path, twin: str | Path) -> None:
    try:
        os.link(os.path.realpath(source), twin)
    except OSError:  # The file system has no hard links, or the file lies on another.
        shutil.copy2(source, twin)
