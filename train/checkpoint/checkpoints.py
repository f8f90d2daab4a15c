"""Find, publish and rotate a run's checkpoint folders."""

import logging
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from uuid import uuid4

from safetensors import SafetensorError

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder import contamination
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.train.data.schedule import decay_start

log = logging.getLogger(__name__)

RECORD = "checkpoint.json"
OPTIMIZER = "optimizer"
"""The folder of the moments. A checkpoint without it holds weights alone."""
SHARD_BYTES = 2 * 2**30
"""A file of tensors is closed once it has reached this size in fp32."""
BACKGROUND_SHARE = 0.5
"""The share of a node's free memory that the copy for a background write may take."""


@dataclass(frozen=True)
class Progress:
    """What a resume needs besides tensors. Batches, rates and seeds follow from the step."""

    step: int = 0
    unlogged_losses: tuple[float, ...] = ()
    """Of the steps since the loss was last logged."""
    bf16: bool = False
    """Whether the model ran in bf16, and so should be evaluated and exported in it."""
    unlogged_rewards: tuple[float, ...] = ()
    """The mean reward of each step since it was last logged."""
    tokens_trained: int = 0
    """Put through the forward and the backward pass since step 0, on all ranks."""
    tokens_prompted: int = 0
    tokens_generated: int = 0
    """Read and written by the model while it sampled answers for the reward."""

    @property
    def tokens(self) -> int:
        return self.tokens_trained + self.tokens_prompted + self.tokens_generated


def staging_path(folder: RunFolder, step: int, *, resumable: bool = True) -> Path:
    """Where a checkpoint lies until it is whole.

    The name is new each time, since on NFS another node may remember where the last one led.
    """
    return folder.checkpoints / f".writing-{step}{'' if resumable else '-weights'}"


def list_checkpoints(folder: RunFolder) -> dict[int, Path]:
    """The whole checkpoints by step, oldest first."""
    return {step: path for step, path in folder.checkpoint_folders().items() if is_whole(path)}


def resumable_checkpoints(folder: RunFolder) -> dict[int, Path]:
    """Those of `list_checkpoints` that have the optimiser's state."""
    found = list_checkpoints(folder).items()
    return {step: path for step, path in found if set(weight_files(path)) != set(_sizes(path))}


def weight_files(path: Path) -> list[str]:
    """The names of all that makes the checkpoint a model or an adapter."""
    return [name for name in _sizes(path) if not name.startswith(f"{OPTIMIZER}/")]


def _sizes(path: Path) -> dict[str, int]:
    sizes: dict[str, int] = read_json(path / RECORD)["bytes"]
    return sizes


def is_whole(path: Path) -> bool:
    """Publishing is atomic, but a copy of the run to another disk is not."""
    try:
        return all((path / name).stat().st_size == size for name, size in _sizes(path).items())
    except (InputError, OSError, KeyError):
        return False


def read_progress(path: Path) -> Progress:
    record = read_json(path / RECORD)
    del record["bytes"]
    series = {name: tuple(value) for name, value in record.items() if isinstance(value, list)}
    return Progress(**record | series)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk into one message."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        raise CruxtuneError(
            f"Cannot write in {path}: {error}. Make room, then run the same command again."
        ) from None


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def follow_umask(path: Path) -> None:
    """Give `path` the mode of a new file in its folder. safetensors would lock colleagues out."""
    # Python cannot read the umask without changing it, and a default ACL would override it.
    probe = path.with_name(f".{path.name}.partial")
    probe.touch()
    with suppress(OSError):  # Some file systems have no modes.
        shutil.copymode(probe, path)
    probe.unlink()


def publish(
    folder: RunFolder, staged: Path, progress: Progress, expected: Collection[str] = ()
) -> None:
    """Record what the staged checkpoint holds, then give it its name.

    The `expected` files come from other nodes, and on NFS a listing may not show them yet.
    """
    path = folder.checkpoint(progress.step)
    listed = (file for file in staged.rglob("*") if file.is_file())
    files = sorted({*listed, *(staged / name for name in expected)})
    for file in files:
        flush_to_disk(file)
    sizes = {str(file.relative_to(staged)): file.stat().st_size for file in files}
    contamination.mark(staged, contamination.of_run(folder))
    write_json(staged / RECORD, {**asdict(progress), "bytes": sizes})
    # What is there already is damaged, or holds weights alone.
    replaced = _set_aside(path) if path.exists() else None
    staged.rename(path)
    flush_to_disk(path.parent)
    if replaced:
        shutil.rmtree(replaced, ignore_errors=True)


def rotate(folder: RunFolder, train: TrainConfig, protected: Collection[int]) -> None:
    """Delete all but the newest resumable checkpoints and those of the `protected` steps.

    The one at which the decay of `wsd` starts stays whole, since a longer run goes on from it.
    """
    resumable = list(resumable_checkpoints(folder))
    for step, path in list_checkpoints(folder).items():
        if step in (*resumable[-train.keep_checkpoints :], decay_start(train)):
            continue
        if step not in protected:
            delete(path)
        elif train.weights_only_checkpoints and step in resumable:
            _drop_optimizer(path)


def discard_after(folder: RunFolder, step: int) -> None:
    """Delete the weights of the steps that a run which resumes from `step` takes again.

    On a GPU they come out slightly different, and the old ones must not be taken for the new.
    """
    later = [path for own, path in folder.checkpoint_folders().items() if own > step]
    damaged = [path for path in later if not is_whole(path)]
    weights = [path for path in later if path not in damaged]
    if damaged and weights:
        raise InputError(
            f"{damaged[-1]} is damaged, so training would go back to step {step:,} and delete "
            f"{weights[-1]}. If the run was copied here, finish the copy. To go back all the "
            "same, delete the damaged checkpoint."
        )
    for path in weights:
        log.info("Deleting %s, which holds weights alone: its step is trained again.", path)
        delete(path)


def delete(path: Path) -> None:
    """On NFS, files that `watch` has open cannot go yet. `clear_leftovers` gets them later."""
    shutil.rmtree(_set_aside(path), ignore_errors=True)


def _set_aside(path: Path) -> Path:
    """Renamed before it is deleted, so that a kill leaves nothing that looks like a checkpoint."""
    return path.rename(path.with_name(f".deleting-{path.name}-{uuid4().hex}"))


def _drop_optimizer(path: Path) -> None:
    """The weights stay as they are, since `watch` or another run may be reading them."""
    record = read_json(path / RECORD)
    kept = {name: record["bytes"][name] for name in weight_files(path)}
    write_json(path / RECORD, record | {"bytes": kept})
    shutil.rmtree(path / OPTIMIZER, ignore_errors=True)


def clear_leftovers(folder: RunFolder) -> None:
    """Delete what a killed run was writing or deleting, and name the damaged checkpoints."""
    leftovers = [*folder.checkpoints.glob(".writing-*"), *folder.checkpoints.glob(".deleting-*")]
    resumable = resumable_checkpoints(folder)
    leftovers += [p / OPTIMIZER for s, p in list_checkpoints(folder).items() if s not in resumable]
    for path in leftovers:
        shutil.rmtree(path, ignore_errors=True)
    name_damaged(folder)


def name_damaged(folder: RunFolder) -> None:
    for path in folder.checkpoint_folders().values():
        if not is_whole(path):
            log.warning("Skipping %s: some of its files are missing or cut short.", path)
