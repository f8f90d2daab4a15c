"""Export a run, or the run that won a study."""

import logging
from pathlib import Path
from typing import Literal

from cruxtune.analysis.studies.arms import read_members
from cruxtune.analysis.studies.ranking import rank_arms
from cruxtune.analysis.studies.winner import verdict
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import StudyFolder
from cruxtune.train.checkpoint.export import Exported
from cruxtune.train.checkpoint.export import export as export_run

log = logging.getLogger(__name__)


def export(
    run: str | Path,
    out: str | Path,
    *,
    step: int | Literal["last", "best"] = "last",
    adapter: bool = False,
    fp32: bool = False,
) -> Exported:
    """Write the checkpoint of `step` to `out`, without the optimiser's state.

    `run` is a run folder, one of its checkpoints, or a study, which stands for the best seed of
    its best arm by heldout accuracy. The best step is that of the highest accuracy on the split of
    `eval.best_by`. A LoRA run is merged into its base model unless `adapter` is set. A model has
    the dtype that it ran in during training, unless `fp32` is set.
    """
    study = StudyFolder(Path(run))
    chosen = winning_run(study) if study.index.exists() else run
    return export_run(chosen, out, step=step, adapter=adapter, fp32=fp32)


def winning_run(study: StudyFolder) -> Path:
    ranking = rank_arms(read_members(study))
    said = " ".join(verdict(ranking))
    if ranking.winner is None:
        why = said or f"No run of {study.root} has finished and been evaluated."
        raise InputError(f"{why} Name one of the runs in {study.runs}.")
    if ranking.unfinished:
        counts = f"{ranking.unfinished} of the {len(ranking.members)}"
        log.warning("%s runs have no final scores, and are left out of the choice.", counts)
    chosen = ranking.winner.best_run.folder.root
    log.info("%s\nExporting %s.", said, chosen)
    return chosen
