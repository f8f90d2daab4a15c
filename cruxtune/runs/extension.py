"""Make a finished run longer in place, so that it ends as one that was that long from the start.

Batches, seeds and learning rates follow from the step's number. So the longer run goes on from the
last checkpoint that the two have in common, and takes any steps after it again.
"""

import logging
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import DONE, SETTINGS, RunFolder
from cruxtune.core.run_folder.metrics import rewind_metrics
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.run_folder.stages import (
    Settings,
    describe_changes,
    exclusive,
    has_ended,
    refuse_changes,
)
from cruxtune.core.run_folder.token_budget import forget_steps, settle_steps
from cruxtune.runs.continuation import continuing_command, is_tuned_longer
from cruxtune.runs.snapshot import remove_report, take_snapshot
from cruxtune.train.checkpoint import checkpoints
from cruxtune.train.data.schedule import decay_start
from cruxtune.train.hooks import stopped_early

log = logging.getLogger(__name__)

_LENGTH = ("train.max_steps", "train.max_tokens", "reward.steps", "eval.patience")
_TRAINING = ("seed", "train", "reward", "eval")
"""The sections in which a run that continues from a checkpoint may differ."""


@dataclass(frozen=True)
class Extension:
    before: Config
    """Of the run as it is."""
    end: int
    """The last step that it took."""
    start: int
    """The step whose checkpoint the longer run goes on from."""


def find_extension(config: Config, folder: RunFolder, command: str = "run") -> Extension | None:
    """None unless `config` asks for a longer run than `folder` holds. Writes nothing.

    If that cannot be had in place, the refusal gives a `command` that continues from a checkpoint.
    """
    if not (changed := _changed_keys(config, folder)):
        return None
    provenance = read_provenance(folder)
    before = Config.model_validate(provenance["launches"][-1]["config"])
    finished = _finished(folder, provenance["settings"])
    settled = settle_steps(before, finished or folder)
    if not _is_longer(config, settled) or any(k.split(".")[0] not in _TRAINING for k in changed):
        return None
    changes = describe_changes(folder.root, provenance["settings"], config.essentials())
    if finished is None:
        raise InputError(
            f"{changes} Only a finished run can be made longer. Go back to those settings to "
            "finish it, or choose another --out."
        )
    end = max(finished.checkpoint_folders(), default=0)
    fork = settled.train.max_steps
    if is_tuned_longer(config, settled):
        fork = decay_start(settled.train) or fork
    start = max((s for s in checkpoints.resumable_checkpoints(folder) if s <= fork), default=0)

    if others := sorted(key for key in changed if not _may_change(key, config, before)):
        obstacle = f"A run that is made longer in place cannot change {', '.join(others)}"
    elif is_tuned_longer(config, settled) and not before.train.is_extendable:
        obstacle = (
            f"Under the {before.train.schedule} schedule every learning rate depends on the run's "
            "length, so it cannot be made longer in place, as under constant or wsd"
        )
    elif not start:
        obstacle = f"It has no checkpoint with the optimiser's state up to step {fork:,}"
    elif stopped_early(config, finished, end):
        raise InputError(
            f"{changes} It ran out of patience at step {end:,}, as a longer run would. Add "
            "eval.patience=null to go on all the same, or choose another --out."
        )
    else:
        return Extension(before, end, start)
    way_on = continuing_command(config, settled, folder, command)
    advice = f"To continue from its checkpoint as a new run: {way_on}"
    raise InputError(f"{changes} {obstacle}. {advice if way_on else 'Choose another --out.'}")


def awaits_extension(config: Config, folder: RunFolder) -> bool:
    """Whether the folder has yet to take on the length of `config`. Safe while it does."""
    return any(key in _LENGTH for key in _changed_keys(config, folder))


def check_inputs(folder: RunFolder, settings: Settings) -> None:
    """Refuse other data or other starting weights than the train stage has recorded."""
    recorded = read_json(folder.train / SETTINGS)
    refuse_changes(folder.train, _without_length(recorded), _without_length(settings))


def extend(extension: Extension, config: Config, folder: RunFolder) -> dict[str, Any]:
    """Leave the folder as the longer run would be at the start step, and return its provenance.

    Until the caller has written that, the same command can begin this again after a kill.
    """
    before, end, start = extension.before, extension.end, extension.start
    shorter = folder.shorter(end)
    with exclusive(folder.train), exclusive(folder.eval):
        if has_ended(folder.train):
            take_snapshot(folder, before, shorter)
            (folder.train / DONE).unlink()
        remove_report(folder)
        if start < end:
            _take_back(folder, start)
        if config.train.max_tokens != before.train.max_tokens:
            forget_steps(folder)
        length = {k: v for k, v in config.essentials().items() if _is_length(k)}
        recorded = _without_length(read_json(folder.train / SETTINGS))
        write_json(folder.train / SETTINGS, recorded | length)
    log.info(
        "Making the run longer from step %s%s. The run as it was is kept in %s.",
        f"{start:,}",
        f", so steps {start + 1:,} to {end:,} are trained again" if start < end else "",
        shorter.root,
    )
    provenance = read_provenance(folder)
    done = [*provenance.get("extensions", ()), {"last_step": end, "resumed_from": start}]
    return provenance | {"settings": config.essentials(), "extensions": done}


def _take_back(folder: RunFolder, step: int) -> None:
    rewind_metrics(folder.metrics, step)
    for later, path in folder.checkpoint_folders().items():
        if later > step:
            checkpoints.delete(path)
    for later, path in folder.eval_steps().items():
        if later > step:
            shutil.rmtree(path)
    # wandb keeps the first values of a step, so the longer run must be a new one there.
    folder.wandb_id.unlink(missing_ok=True)


def _changed_keys(config: Config, folder: RunFolder) -> set[str]:
    if not (folder.provenance.is_file() and folder.train.joinpath(SETTINGS).exists()):
        return set()
    stored, asked = read_provenance(folder)["settings"], config.essentials()
    return {key for key in {*stored, *asked} if stored.get(key, ...) != asked.get(key, ...)}


def _finished(folder: RunFolder, settings: Settings) -> RunFolder | None:
    """The run, or its snapshot if a kill came while it was being made longer."""
    if has_ended(folder.train):
        return folder
    kept = folder.shorter_runs()
    return next((run for run in kept if read_provenance(run)["settings"] == settings), None)


def _is_longer(config: Config, before: Config) -> bool:
    """In fine-tuning or in the reward, and shorter in neither."""
    rewarded = config.reward.steps - before.reward.steps
    if is_tuned_longer(config, before):
        return rewarded >= 0
    now, then = config.train, before.train
    is_tuned_alike = now.max_tokens == then.max_tokens and (
        now.max_tokens is not None or now.max_steps == then.max_steps
    )
    return is_tuned_alike and rewarded > 0


def _may_change(key: str, config: Config, before: Config) -> bool:
    if key == "eval.patience":
        return config.eval.patience is None
    return key in _LENGTH or (key.startswith("reward.") and not before.reward.steps)


def _is_length(key: str) -> bool:
    return key in _LENGTH or key.startswith("reward.")


def _without_length(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not _is_length(key)}
