"""A grid of runs that share their common stages."""

import gc
import logging
import os
import re
import traceback
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cruxtune.analysis.report import report
from cruxtune.core.config.grid import Point, load_grid
from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError, InputError, PausedError
from cruxtune.core.files import hash_value, make_folder, write_text
from cruxtune.core.ranks import launched_ranks
from cruxtune.core.run_folder.integrity import clear_page_leftovers
from cruxtune.core.run_folder.layout import RunFolder, StudyFolder
from cruxtune.core.run_folder.provenance import freeze_config
from cruxtune.core.run_folder.stages import Settings, exclusive, has_begun, has_ended
from cruxtune.core.run_folder.study_index import ListedRun, read_index, write_index
from cruxtune.data_prep.run_benchmark import named_benchmark
from cruxtune.data_prep.stage import data_settings
from cruxtune.eval_hooks.training.benchmarks import load_benchmarks
from cruxtune.pipeline import Stage, check_training, is_begun, lead, own_settings, prepare
from cruxtune.runs.extension import awaits_extension
from cruxtune.runs.reuse import reuse_first_answers, reuse_training
from cruxtune.teacher.replies import is_answered

log = logging.getLogger(__name__)

SHARED_STAGES: tuple[Stage, ...] = ("data", "decontam", "teacher")
_LONGEST_NAME = 120


@dataclass(frozen=True)
class Run:
    config: Config
    folder: RunFolder
    values: dict[str, str]
    """Its place in the grid. Empty for a run that is no part of a study."""
    homes: dict[Stage, Path]
    """The folders in which its stages before training really lie."""

    @property
    def is_trained(self) -> bool:
        """For as long as its config asks."""
        return has_ended(self.folder.train) and not awaits_extension(self.config, self.folder)

    @property
    def awaits_teacher(self) -> bool:
        return "teacher" in self.homes and not is_answered(self.homes["teacher"])


class FailedRunsError(CruxtuneError):
    """Some runs of a study failed. The others are done, and its page is drawn."""


def run_study(config: str | Path, out: str | Path, *, overrides: Iterable[str] = ()) -> Path:
    """Do each run of a config's `grid` in turn, and return the folder, which has a `report.html`.

    Called again, it carries on, and takes up values that were added to the grid. A run that fails
    does not stop the others; the failures are raised at the end.
    """
    if launched_ranks():
        raise InputError("Start `cruxtune study` once, with no launcher: it starts its own ranks.")
    points, folder = load_grid(config, overrides), StudyFolder(Path(out))
    if not points[0].values:
        raise InputError(
            f"{config} has no grid. Add one, such as `grid: {{seed: [0, 1, 2]}}`, or give it to "
            "`cruxtune run`."
        )
    runs = place_runs(points, folder.root)
    for member in runs:
        if not member.is_trained:
            check_training(member.config)
    with exclusive(folder.root):
        lay_out(runs, folder.root)
        clear_page_leftovers(folder.root)
        # All at once, or the page would compare runs of two lengths meanwhile.
        for member in runs:
            if awaits_extension(member.config, member.folder):
                prepare(member.config, member.folder)
        failures = []
        for member in runs:
            was_done = member.is_trained
            if failure := _attempt(member, runs):
                failures.append(failure)
            if not was_done and member is not runs[-1]:
                with suppress(Exception):  # The last drawing reports it, once all runs are over.
                    report(folder.root)
        report(folder.root)
    if failures:
        raise FailedRunsError(
            "\n".join(
                [f"{len(failures)} of {len(runs)} runs failed. See {folder.report}", *failures]
            )
        )
    return folder.root


def _attempt(member: Run, runs: Sequence[Run]) -> str | None:
    name = member.folder.root.name
    log.info("Run %s", name)
    try:
        member.folder.failure.unlink(missing_ok=True)
        config = load_config(member.folder.config)
        lead(config, member.folder, before_training=partial(_reuse, member, runs))
    except PausedError:
        raise
    except CruxtuneError as error:
        cause = str(error)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        with suppress(OSError, InputError):  # A full disk may be the cause.
            write_text(member.folder.failure, traceback.format_exc())
            cause += f" (traceback in {member.folder.failure})"
    else:
        return None
    log.warning("Run %s failed: %s", name, cause)
    gc.collect()  # The traceback's frames held its model, and the next run needs the memory.
    return f"{name}: {cause}"


def _reuse(member: Run, runs: Sequence[Run], settings: Settings) -> None:
    own = own_settings(member.config, "train")
    alike = [
        other.folder
        for other in runs
        if other.is_trained and own_settings(other.config, "train") == own
    ]
    reuse_training(member.config, member.folder, settings, alike)
    reuse_first_answers(member.config, member.folder, alike)


def place_runs(points: Sequence[Point], out: Path, command: str = "run") -> list[Run]:
    """Where each run and its stages belong. Refuses a taken folder or a missing file."""
    folder, alone = StudyFolder(out), not points[0].values
    if alone:
        homes = {stage: out / stage for stage in _shared_stages(points[0].config)}
        runs = [Run(points[0].config, RunFolder(out), {}, homes)]
    else:
        if not folder.index.exists() and (RunFolder(out).config.exists() or folder.report.exists()):
            raise InputError(f"{out} holds something other than a study. Choose another --out.")
        runs = [
            Run(point.config, folder.run(_name(point.values)), point.values, _homes(point, folder))
            for point in points
        ]
        _check_dropped(runs, folder)
    if new := [member for member in runs if not is_begun(member.config, member.folder, command)]:
        named_benchmark(new[0].config)
    for member in {str(member.config.eval.benchmarks): member for member in new}.values():
        load_benchmarks(member.config.eval)
    for member in {member.homes["data"]: member for member in new}.values():
        data_settings(member.config.data)
    return runs


def _check_dropped(runs: Sequence[Run], folder: StudyFolder) -> None:
    """The page shows only the grid's runs, so another grid would take those of this one off it."""
    begun = {run.folder.root.name for run in read_index(folder) if has_begun(run.folder.train)}
    dropped = sorted(begun - {member.folder.root.name for member in runs})
    if dropped and len(dropped) == len(begun):
        raise InputError(
            f"{folder.root} holds another study: this grid has none of the runs begun there, such "
            f"as {dropped[0]}. Choose another --out, or keep their values in the grid."
        )
    for name in dropped:
        log.warning("%s is not in this grid. Its folder stays, but the page leaves it out.", name)


def lay_out(runs: Sequence[Run], out: Path) -> None:
    """Write each run's config, and in a study link it to the stages that it shares."""
    if runs[0].values:
        write_index(StudyFolder(out), (ListedRun(run.folder, run.values) for run in runs))
    for member in runs:
        # A finished run's config changes only when the run itself is made longer.
        if not awaits_extension(member.config, member.folder):
            freeze_config(member.folder, member.config)
        for stage, home in member.homes.items():
            link = member.folder.root / stage
            # A copy of the study may have real folders in place of the links.
            if link != home and (link.is_symlink() or not link.exists()):
                link.unlink(missing_ok=True)
                link.symlink_to(os.path.relpath(make_folder(home), link.parent))


def _homes(point: Point, folder: StudyFolder) -> dict[Stage, Path]:
    """Runs share a stage if they agree on its settings, and on those of the stages before it."""
    settings: dict[str, object] = {}
    homes = {}
    for stage in _shared_stages(point.config):
        settings |= own_settings(point.config, stage)
        homes[stage] = folder.shared(f"{stage}-{hash_value(settings)[:12]}")
    return homes


def _shared_stages(config: Config) -> list[Stage]:
    return [stage for stage in SHARED_STAGES if stage != "teacher" or config.teacher.model]


def _name(values: dict[str, str]) -> str:
    """Such as `decontam.level=none,seed=0`. A hash makes up for what a name cannot hold."""
    whole = ",".join(f"{key}={value}" for key, value in sorted(values.items()))
    plain = re.sub(r"[^\w.,=+-]", "_", whole, flags=re.ASCII)[:_LONGEST_NAME]
    return plain if plain == whole else f"{plain}-{hash_value(values)[:8]}"
