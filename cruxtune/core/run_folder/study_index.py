"""`study.json`: the runs of a study, and where each stands in its grid."""

from collections.abc import Iterable
from typing import NamedTuple

from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import RunFolder, StudyFolder


class ListedRun(NamedTuple):
    folder: RunFolder
    values: dict[str, str]
    """Its value of each key of the grid."""


def read_index(study: StudyFolder) -> list[ListedRun]:
    """Empty if the folder holds no study."""
    rows = read_json(study.index)["runs"] if study.index.exists() else []
    return [ListedRun(study.run(row["name"]), row["values"]) for row in rows]


def write_index(study: StudyFolder, runs: Iterable[ListedRun]) -> None:
    rows = [{"name": run.folder.root.name, "values": run.values} for run in runs]
    write_json(study.index, {"runs": rows})
