"""Find two sets of code-writing scores, and pair them task by task."""

import logging
from pathlib import Path

from cruxtune.analysis.results import scored_files
from cruxtune.core.errors import InputError
from cruxtune.core.statistics import pass_at_k
from cruxtune.eval_hooks.scoring.generations import name_ids, read_object
from cruxtune.eval_hooks.tasks.code_writing.scored import CodeScored, read_code_scored

log = logging.getLogger(__name__)


def code_sides(a: Path, b: Path) -> tuple[CodeScored, CodeScored] | None:
    """Both sides' scores if they are of code writing, or None if they are of prediction."""
    left, right = _code_file(a), _code_file(b)
    if left and right and not (_has_predictions(a) and _has_predictions(b)):
        return read_code_scored(left), read_code_scored(right)
    for path, code, other in ((a, left, b), (b, right, a)):
        if code and not _has_predictions(path) and other.exists():
            raise InputError(
                f"{path} scores code writing and {other} does not. Compare scores of one task. "
                "A run's are in eval/step-N/code-NAME."
            )
    if left and right:
        log.warning("Code writing is left out. For that, compare %s with %s.", left, right)
    return None


def shared_tasks(a: CodeScored, b: CodeScored, *, subset: bool) -> list[str]:
    """The tasks that count on both sides, which must be all of them unless `subset`."""
    tasks = [task for task in a.hashes if task in b.hashes]
    if not tasks:
        raise InputError(f"A ({a.benchmark}) and B ({b.benchmark}) share no task.")
    if changed := [task for task in tasks if a.hashes[task] != b.hashes[task]]:
        raise InputError(
            f"A and B were scored on different versions of {name_ids(changed)}. "
            "Score both on one benchmark."
        )
    if alone := sorted(a.hashes.keys() ^ b.hashes.keys()):
        problem = f"A has {a.coverage} and B {b.coverage}: only one counts {name_ids(alone)}."
        if not subset:
            raise InputError(
                f"{problem} Score both on one machine, or add --subset to compare the rest."
            )
        log.warning("%s They are left out.", problem)
    return tasks


def task_scores(
    scored: CodeScored, tasks: list[str], k: int = 1, *, calibrated: bool = False
) -> list[float]:
    """Each task's pass@`k` in percent."""
    results = scored.results(calibrated=calibrated)
    if short := [task for task in tasks if len(results[task]) < k]:
        raise InputError(
            f"There are fewer than {k} generations for {name_ids(short)}. Choose a smaller --k."
        )
    return [100 * pass_at_k(len(results[task]), sum(results[task]), k) for task in tasks]


def _code_file(path: Path) -> Path | None:
    places = (path / "scored.json", path / "code" / "scored.json") if path.is_dir() else (path,)
    return next((p for p in places if p.is_file() and read_object(p).get("task") == "code"), None)


def _has_predictions(path: Path) -> bool:
    return path.is_dir() and any(file != _code_file(path) for file in scored_files(path))
