"""The `slurm/` folder of a run or a study, and the names by which SLURM knows its jobs."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value
from cruxtune.core.run_folder.layout import RunFolder, StudyFolder
from cruxtune.core.run_folder.study_index import read_index

JobName = Literal[
    "smoke", "data", "recipe", "merge", "decontam", "teacher", "verify", "encode", "train",
    "evaluate", "report",
]  # fmt: skip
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

    @property
    def measured(self) -> Path:
        """The profile that the smoke test writes."""
        return self.root / "measured.yaml"

    @property
    def runs(self) -> list[RunFolder]:
        return [run.folder for run in read_index(StudyFolder(self.out))] or [RunFolder(self.out)]

    @property
    def cluster_name(self) -> str | None:
        """The `--clusters` of the latest scripts, which jobs that were started by hand have too."""
        written = [job for job in JOB_NAMES if self.script(job).exists()]
        latest = max(written, key=lambda job: self.script(job).stat().st_mtime, default=None)
        return latest and self.option(latest, "clusters?")

    def option(self, job: JobName, pattern: str) -> str | None:
        """The value of an `#SBATCH` line in the script of `job`."""
        text = self.script(job).read_text(encoding="utf-8", errors="replace")
        found = re.search(rf"^#SBATCH --{pattern}=(.*)$", text, re.MULTILINE)
        return found[1] if found else None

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
