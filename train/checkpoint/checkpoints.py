"""Find, publish and rotate a run's checkpoint folders."""

import logging
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError

from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder import contamination
from cruxtune.core.run_folder.layout import RunFolder

log = logging.getLogger(__name__)

RECORD = "checkpoint.json"
SHARD_BYTES = 2 * 2**30
"""A file of tensors is closed once it has reached this size."""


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


def staging_path(folder: RunFolder, step: int) -> Path:
    """Where a checkpoint lies until it is whole.

    The name is new each time, since on NFS another node may remember where the last one led.
    """
    return folder.checkpoints / f".writing-{step}"


def list_checkpoints(folder: RunFolder) -> dict[int, Path]:
    """The whole checkpoints by step, oldest first."""
    return {step: path for step, path in folder.checkpoint_folders().items() if is_whole(path)}


def is_whole(path: Path) -> bool:
    """Publishing is atomic, but a copy of the run to another disk is not."""
    try:
        sizes = read_json(path / RECORD)["bytes"]
        return all((path / name).stat().st_size == size for name, size in sizes.items())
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


def publish(folder: RunFolder, progress: Progress) -> None:
    """Record what the staged checkpoint holds, then give it its name."""
    staged, path = staging_path(folder, progress.step), folder.checkpoint(progress.step)
    files = sorted(file for file in staged.rglob("*") if file.is_file())
    for file in files:
        flush_to_disk(file)
    sizes = {str(file.relative_to(staged)): file.stat().st_size for file in files}
    contamination.mark(staged, contamination.of_run(folder))
    write_json(staged / RECORD, {**asdict(progress), "bytes": sizes})
    shutil.rmtree(path, ignore_errors=True)  # A damaged one, which the resume passed over.
    staged.rename(path)
    flush_to_disk(path.parent)


def rotate(folder: RunFolder, keep: int, protected: Collection[int]) -> None:
    """Delete all but the newest `keep` checkpoints and those of the `protected` steps."""
    for step, path in list(list_checkpoints(folder).items())[:-keep]:
        if step not in protected:
            # Renamed first, so that a kill leaves nothing that looks like a checkpoint.
            shutil.rmtree(path.rename(path.with_name(f".deleting-{step}")))


def clear_leftovers(folder: RunFolder) -> None:
    """Delete what a killed run was writing or deleting, and name the damaged checkpoints."""
    for path in (*folder.checkpoints.glob(".writing-*"), *folder.checkpoints.glob(".deleting-*")):
        shutil.rmtree(path, ignore_errors=True)
    name_damaged(folder)


def name_damaged(folder: RunFolder) -> None:
    for path in folder.checkpoint_folders().values():
        if not is_whole(path):
            log.warning("Skipping %s: some of its files are missing or cut short.", path)
