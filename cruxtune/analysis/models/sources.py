"""Find the scored files under users' paths, and what is on record about how each was made."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from cruxtune.analysis.results import Results, no_scores, read_results, scored_files
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import (
    ANALYSIS,
    EXPORTS,
    SCORED,
    SETTINGS,
    RunFolder,
    StudyFolder,
)
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask
from cruxtune.eval_hooks.scoring.generations import read_object
from cruxtune.formats.lookup import DEFAULT_FORMAT, format_name_at

MOST_FILES = 120
"""Every pair is compared, so the work grows with the square of this."""

_DEPTH = 3
_TEMPERATURE = re.compile(r"(.+)_temp(\d+(?:\.\d+)?)")
_RECORDED = (
    *("model", "endpoint", "weights", "dtype"),
    *("prompt", "chat", "thinking", "temperature", "top_p", "drop_fields", "add_fields"),
)


@dataclass(frozen=True)
class Source:
    results: Results
    home: Path
    """The file's place without its task and temperature. Its last parts name the model."""
    settings: Mapping[str, Any]
    """What is known of the model, the prompt and the sampling, under `evaluate`'s keys.
    A run adds `undecontaminated`, and `early_step` if it stands for a step before its last."""
    run: RunFolder | None = None

    @property
    def temperature(self) -> float | None:
        sent = "temperature" not in self.settings.get("drop_fields", ())
        return self.settings.get("temperature") if sent else None

    @property
    def renamed(self) -> bool:
        return self.results.label is not None and self.results.label.facts.renamed

    @property
    def task(self) -> PredictionTask:
        """No other task is read."""
        return cast(PredictionTask, self.results.task)


def find_sources(paths: Sequence[Path]) -> tuple[list[Source], list[str]]:
    """The scores at `paths`, and a note on each file in their folders that could not be read."""
    sources: list[Source] = []
    notes = []
    for path in paths:
        before = len(sources)
        for place in _places(path, _DEPTH):
            try:
                sources += [_source(found, place) for found in read_results(place).values()]
            except InputError as error:
                if place == path:
                    raise
                notes.append(f"Left out: {error}")
            if len(sources) > MOST_FILES:
                raise InputError(
                    f"{path} brings the scored files to more than {MOST_FILES}. Name fewer models."
                )
        if len(sources) == before:
            raise no_scores(path)
    return sources, notes


def _places(path: Path, depth: int) -> Iterator[Path]:
    """`path` if it stands for one model, else what does so within it."""
    run = RunFolder(path)
    if not path.is_dir() or run.provenance.exists() or run.metrics.exists() or scored_files(path):
        yield path
        return
    children = [child for child in sorted(path.iterdir()) if not child.name.startswith(".")]
    # A study's own files and an earlier analysis hold no scores, and are not worth a note.
    if StudyFolder(path).index.exists():
        children = [child for child in children if child == StudyFolder(path).runs]
    for child in children:
        if child.is_dir():
            if depth > 1:
                yield from _places(child, depth - 1)
        elif child.suffix.lower() == ".json" and child.name not in (ANALYSIS, EXPORTS):
            yield child


def _source(results: Results, place: Path) -> Source:
    file = Path(os.path.abspath(results.path))  # noqa: PTH100 (a link's own name is the user's)
    folder = file.parent
    if file.name != SCORED:
        return _named_source(results, _without_task(file.with_suffix(""), results.task), {})
    if found := RunFolder.of_evaluation(folder, results.task):
        run, step, split = found
        name, known = run.root.name, _run_settings(run, step)
        if place.resolve() != run.root.resolve():
            name += f"@{run.eval_step(step).name}" + ("" if split == "test" else f"-{split}")
        elif known and _goes_on_after(run, step):
            known["early_step"] = str(step)
        return Source(results, run.root.parent / name, known, run)
    record = folder / SETTINGS
    settings = read_object(record) if record.is_file() else {}
    recorded = {key: settings[key] for key in _RECORDED if key in settings}
    home = folder.parent if folder.name in PREDICTION_TASKS else _without_task(folder, results.task)
    return _named_source(results, home, recorded)


def _without_task(place: Path, task: str) -> Path:
    return place.parent / re.sub(rf"(?<=.)[_-]{task}$", "", place.name)


def _named_source(results: Results, place: Path, settings: dict[str, Any]) -> Source:
    """A name such as the leaderboard's, `MODEL_temp0.2_input`, gives the model and temperature."""
    if parts := _TEMPERATURE.fullmatch(place.name):
        place, settings = place.parent / parts[1], {"temperature": float(parts[2]), **settings}
    return Source(results, place, settings)


def _goes_on_after(run: RunFolder, step: int) -> bool:
    reached = max((metric.step for metric in read_metrics(run.metrics)), default=0)
    return not has_ended(run.train) or step != reached


def _run_settings(run: RunFolder, step: int) -> dict[str, Any]:
    """The callback in a user's own trainer leaves no provenance."""
    if not run.provenance.is_file() or not (launches := read_provenance(run).get("launches")):
        return {}
    config = launches[-1]["config"]
    trained = config["train"].get("prompt", DEFAULT_FORMAT)
    asked = config["eval"].get("prompt", "auto")
    control = config["split"].get("control", False)
    return {
        **{key: config["eval"][key] for key in ("temperature", "top_p")},
        "prompt": format_name_at(step, trained=trained, asked=asked),
        "undecontaminated": step > 0 and (control or config["decontam"]["level"] == "none"),
    }
