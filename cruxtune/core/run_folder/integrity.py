"""Check that the files of a run's finished stages are still there, and as they were written."""

import logging
from collections.abc import Iterator
from pathlib import Path

from cruxtune.core.files import clear_partials, count_rows, hash_file, read_json
from cruxtune.core.run_folder.checksums import changed_error, read_checksums
from cruxtune.core.run_folder.layout import (
    DATA_RESULTS,
    DECONTAM_RESULTS,
    DONE,
    SETTINGS,
    TEACHER_RESULTS,
    RunFolder,
)
from cruxtune.core.run_folder.stages import has_begun, has_ended

log = logging.getLogger(__name__)

RESULTS = {"data": DATA_RESULTS, "decontam": DECONTAM_RESULTS, "teacher": TEACHER_RESULTS}
"""The stages that can be done again from the config, with the files that later work reads."""


def is_complete(folder: Path, stage: str) -> bool:
    """Whether the stage has ended, and none of its results has been deleted since."""
    return has_ended(folder) and all((folder / name).exists() for name in _results(folder, stage))


def _results(folder: Path, stage: str) -> list[str]:
    """The checksums name those that only a mixture has."""
    return [*dict.fromkeys([*RESULTS[stage], *read_checksums(folder)])] if stage in RESULTS else []


def check_results(folder: RunFolder, *, ignored: tuple[Path, ...] = ()) -> None:
    """Refuse a run in which a finished stage's file differs from what was recorded of it."""
    files = [
        folder.root / stage / name
        for stage in RESULTS
        if has_ended(folder.root / stage)
        for name in _results(folder.root / stage, stage)
    ]
    if folder.train_summary.exists():
        files.append(folder.seen_samples)
    for file in files:
        if file.is_file() and file not in ignored and (evidence := _damage(folder, file)):
            raise changed_error(file, evidence)


def missing_results(folder: RunFolder, *, ignored: tuple[Path, ...] = ()) -> Iterator[str]:
    """A sentence for each stage that the run has passed, and whose files are gone."""
    again = f"`cruxtune run {folder.config} --out {folder.root}`"
    for stage, names in RESULTS.items():
        place = folder.root / stage
        if _dangles(place):
            yield (
                f"{stage}/ is a link to {place.readlink()}, which is not there. Copy a run out of "
                f"a study with `cp -rL`, or make the stage again with {again}."
            )
        elif has_ended(place) or (has_begun(folder.train) and _has_stage(folder, stage)):
            wanted = (name for name in (*names, DONE) if place / name not in ignored)
            if gone := [f"{stage}/{name}" for name in wanted if not (place / name).exists()]:
                yield f"Missing: {', '.join(gone)}. {again} makes the stage again."


def _has_stage(folder: RunFolder, stage: str) -> bool:
    return stage != "teacher" or bool(_hash_taken_later(folder, folder.taught_samples))


def edited_results(folder: RunFolder) -> Iterator[str]:
    """A sentence for each file that passed `check_results` with other rows than were counted."""
    files = (folder.samples, folder.removed, folder.train_samples, folder.heldout_samples)
    for file in filter(Path.is_file, files):
        rows, written = count_rows(file)[0], _stored_count(folder, file)
        if written not in (None, rows):
            yield (
                f"{file.relative_to(folder.root)} was edited or cut short: it has {rows:,} rows, "
                f"while the summaries and tables count the {written:,} that were written."
            )


def drop_dangling_links(folder: RunFolder) -> None:
    """A run that was copied out of its study links to shared stages that did not come along."""
    for place in filter(_dangles, (folder.root / stage for stage in RESULTS)):
        log.warning("%s links to %s, which is not there. Making it again.", place, place.readlink())
        place.unlink()


def clear_leftovers(folder: RunFolder) -> None:
    """Delete the files that a killed command was writing. An unfinished stage clears its own."""
    clear_page_leftovers(folder.root)
    finished = filter(has_ended, (folder.data, folder.decontam, folder.teacher, folder.train))
    for place in (*finished, folder.eval):
        clear_partials(place, recursive=True)


def clear_page_leftovers(root: Path) -> None:
    """Those at the top of a run or a study, where its report lies."""
    for place in (root, root / "figures", root / "tables"):
        clear_partials(place)


def _dangles(path: Path) -> bool:
    return path.is_symlink() and not path.exists()


def _damage(folder: RunFolder, file: Path) -> str | None:
    """A folder with no checksums still has counts, and the hashes that a later stage took."""
    own, found = read_checksums(file.parent).get(file.name), hash_file(file)
    recorded = own or _hash_taken_later(folder, file)
    if file.suffix == ".json":
        read_json(file)
    # A run that has finished on an edited file is as it was, and `edited_results` says so.
    elif found != recorded or not (own or has_ended(folder.train)):
        rows, is_whole = count_rows(file)
        if (expected := _stored_count(folder, file)) not in (None, rows):
            return f"it has {rows:,} of {expected:,} rows"
        if not is_whole:
            return "its last row is cut off"
    return "its checksum differs" if recorded and recorded != found else None


def _stored_count(folder: RunFolder, file: Path) -> int | None:
    counts = {
        folder.samples: (folder.data_summary, "samples"),
        folder.removed: (folder.decontam_summary, "removed"),
        folder.train_samples: (folder.split_summary, "train"),
        folder.heldout_samples: (folder.split_summary, "heldout"),
    }
    summary, key = counts.get(file, (None, ""))
    return read_json(summary).get(key) if summary and summary.exists() else None


def _hash_taken_later(folder: RunFolder, file: Path) -> str | None:
    reader = folder.decontam if file.parent == folder.data else folder.train
    settings = read_json(reader / SETTINGS) if has_begun(reader) else {}
    return settings.get(str(file.relative_to(folder.root)))
