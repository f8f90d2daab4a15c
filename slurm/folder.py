"""The `slurm/` folder of a run or a study, and the names by which SLURM knows its jobs."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value
from cruxtune.core.run_folder.layout import StudyFolder

JobName = Literal["smoke", "data", "recipe", "merge", "decontam", "train", "evaluate", "report"]
JOB_NAMES: tuple[JobName, ...] = get_args(JobName)


@dataclass(frozen=True)
class JobFolder:
    out: Path
    """The run or the study, with links resolved, so that it has one name however it is reached."""

    @property
    def root(self) -> Path:
        return self.out / "slurm"

    @property
    def record(self) -> Path:
        """The jobs of the latest submission. SLURM forgets a job minutes after its end."""
        return self.root / "jobs.json"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def script(self, job: JobName) -> Path:
        return self.root / f"{job}.sbatch"

    def log(self, job: JobName, job_id: str) -> Path:
        return self.logs / f"{job}-{job_id}.log"

    def queue_name(self, job: JobName) -> str:
        """Jobs are found by name, since an id may be given to someone else's job later on."""
        label = re.sub(r"[^\w-]+", "_", self.out.name, flags=re.ASCII)[:24]
        return f"{job}.{label}.{hash_value(str(self.out))[:8]}"


def job_folder(out: str | Path) -> JobFolder:
    path = Path(out).resolve()
    study = StudyFolder(path.parent.parent)
    if path.parent == study.runs and study.index.exists():
        raise InputError(f"{out} is one run of a study. Name the study: {study.root}")
    return JobFolder(path)
