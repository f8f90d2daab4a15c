"""Tie an output folder to the settings that made it, so that work is never mixed or done twice."""

import fcntl
import json
import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.core.files import clear_partials, hash_value, make_folder, read_json, write_json
from cruxtune.core.run_folder.checksums import changed_error, has_changed, record_checksums
from cruxtune.core.run_folder.layout import CHECKSUMS, DONE, LOCK, SETTINGS

log = logging.getLogger(__name__)

Settings = Mapping[str, Any]
"""All that a stage's result depends on, as JSON: its essential keys and its inputs' hashes."""


def run_stage(
    folder: Path,
    settings: Settings,
    work: Callable[[], object],
    *,
    files: Collection[str] = (),
    is_outdated: Callable[[], bool] = lambda: False,
) -> None:
    """Call `work` unless `folder` already holds its result. `work` resumes from what is there.

    If one of its `files` has been deleted since, or the result `is_outdated`, it is called again. A
    file that has changed is an error.
    """
    if is_done(folder, settings):
        for file in filter(has_changed, (folder / name for name in files)):
            raise changed_error(file)
        if missing := [name for name in files if not (folder / name).exists()]:
            log.warning("%s is missing. Making it again.", folder / missing[0])
        elif is_outdated():
            log.warning("%s was made by an earlier version. Bringing it up to date.", folder)
        else:
            clear_partials(folder)
            log.info("%s is already done.", folder)
            return
    if has_ended(folder) and not has_begun(folder):
        raise InputError(f"{folder} holds a done.json from elsewhere. Choose another --out.")
    with exclusive(folder):
        # A folder that is new to us may be large, and hold other commands' work in progress.
        search = folder.rglob if has_begun(folder) else folder.glob
        claim(folder, settings, files)
        for name in (DONE, CHECKSUMS) if has_ended(folder) else ():
            (folder / name).unlink(missing_ok=True)
        for partial in search(".*.partial"):
            if partial.is_file():
                partial.unlink()
        try:
            work()
        except (CruxtuneError, KeyboardInterrupt):
            # Nothing was made, so the corrected command may have the folder.
            if {path.name for path in folder.iterdir()} == {LOCK, SETTINGS}:
                (folder / SETTINGS).unlink()
            raise
        record_checksums(folder, files)
        mark_done(folder, settings)


def check_share(share: tuple[int, int] | None) -> None:
    """Refuse a task that is not one of its job array's."""
    if share and not 0 <= share[0] < share[1]:
        raise InputError(f"--shard is {share[0]}/{share[1]}. Give I/N with I from 0 to N - 1.")


def has_begun(folder: Path) -> bool:
    return (folder / SETTINGS).exists()


def has_ended(folder: Path) -> bool:
    """Whether the stage ended at all. Only `is_done` says that it is the one now asked for."""
    return (folder / DONE).exists()


def is_done(folder: Path, settings: Settings) -> bool:
    return has_ended(folder) and read_json(folder / DONE) == {"hash": hash_value(settings)}


def mark_done(folder: Path, settings: Settings) -> None:
    write_json(folder / DONE, {"hash": hash_value(settings)})


def claim(folder: Path, settings: Settings, files: Collection[str] = ()) -> None:
    """Record `settings` in `folder`. Refuse one made with others, or with `files` of its own."""
    record = folder / SETTINGS
    if record.exists():
        refuse_changes(folder, read_json(record), json.loads(json.dumps(settings)))
    elif taken := [folder / name for name in files if (folder / name).exists()]:
        raise InputError(
            f"{taken[0]} comes from elsewhere and would be lost. Choose another --out."
        )
    else:
        write_json(record, settings)


def refuse_changes(folder: Path, before: Settings, now: Settings) -> None:
    if changes := describe_changes(folder, before, now):
        raise InputError(
            f"{changes} Choose another --out, or go back to those settings to carry on."
        )


def describe_changes(folder: Path, before: Settings, now: Settings) -> str | None:
    changes = [
        f"{key} was {_show(before, key)} and is now {_show(now, key)}"
        for key in sorted({*before, *now})
        if _show(before, key) != _show(now, key)
    ]
    return f"{folder} was made with other settings: {'; '.join(changes)}." if changes else None


def _show(settings: Settings, key: str) -> str:
    return json.dumps(settings[key], sort_keys=True) if key in settings else "at its default"


@contextmanager
def exclusive(folder: Path, *, shared: bool = False) -> Iterator[None]:
    """Keep a second command out of `folder`. The lock ends with the process, however it ends.

    The tasks of a job array take it `shared`, which lets in each other and nothing else.
    """
    try:
        lock = (make_folder(folder) / LOCK).open("a+")
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another --out."
        ) from None
    with lock:
        # Some cluster file systems have no locks; they get no protection rather than no runs.
        with suppress(OSError):
            try:
                fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another command is writing in {folder}. Wait for it, or choose another --out."
                ) from None
        yield
