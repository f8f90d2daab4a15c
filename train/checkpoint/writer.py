"""Write checkpoints while training goes on, if the nodes have the memory for a copy.

Each rank copies its files' tensors to host memory, and a thread writes them. Between two steps the
ranks tell each other how far they are, and once all have finished, rank 0's thread publishes the
checkpoint. The threads take part in no collective, so they cannot get in the way of training's.
"""

import logging
import shutil
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from torch import Tensor

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.ranks import Ranks
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.training.collectives import from_all_ranks, from_first_rank
from cruxtune.train.checkpoint import checkpoints
from cruxtune.train.checkpoint.checkpoints import Progress
from cruxtune.train.checkpoint.model_files import write_tensors
from cruxtune.train.checkpoint.room import lack_of_memory, rank_memory
from cruxtune.train.checkpoint.state import TrainedState
from cruxtune.train.hooks import protected_steps

log = logging.getLogger(__name__)


@dataclass
class _Save:
    """A checkpoint on its way to the disk."""

    progress: Progress
    resumable: bool
    staged: Path
    names: list[str]
    """Of the files of tensors that the ranks write."""
    jobs: list[futures.Future[None]] = field(default_factory=list)
    is_publishing: bool = False


class CheckpointWriter:
    """Writes one checkpoint at a time. All ranks must call each method together.

    `start` is the step that training begins at, and `describe` writes the config and the tokenizer.
    """

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        ranks: Ranks,
        start: int,
        describe: Callable[[Path], None],
    ) -> None:
        self._config, self._folder, self._ranks, self._describe = config, folder, ranks, describe
        self._resumable_step = start
        self._thread = futures.ThreadPoolExecutor(1, "checkpoint")
        self._save: _Save | None = None
        self._has_warned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None:
                self.wait()
            # A failed rank cannot count on the others, and a second Ctrl-C means at once.
            elif isinstance(error, Exception) and self._ranks.world_size == 1:
                with suppress(CruxtuneError):
                    self.wait()
        finally:
            self._thread.shutdown(cancel_futures=True)

    def save(
        self, state: TrainedState, progress: Progress, *, resumable: bool, background: bool
    ) -> None:
        """Once this returns, `state` may change. Unless `resumable`, save the weights alone."""
        self.wait()
        if progress.step == self._resumable_step:
            return
        files = state.files(resumable=resumable, bf16=progress.bf16)
        own = sum(file.size for file in files[self._ranks.rank :: self._ranks.world_size])
        background = background and self._has_memory_for(own)
        staged = checkpoints.staging_path(self._folder, progress.step, resumable=resumable)
        save = _Save(progress, resumable, staged, [file.name for file in files])

        def begin() -> None:
            with checkpoints.writing(staged):
                staged.mkdir(parents=True, exist_ok=True)
                self._describe(staged)
                state.save_index(staged, files)

        def write(name: str, tensors: dict[str, Tensor]) -> None:
            save.jobs.append(self._thread.submit(_write, tensors, staged, name))
            if not background:
                futures.wait(save.jobs)

        from_first_rank(begin)
        state.copy_to_host(files, self._ranks, write)
        self._save = save
        if not background:
            self.wait()

    def wait(self) -> None:
        """Return once the checkpoint that is being written, if any, has been published."""
        while self._save:
            futures.wait(self._save.jobs)
            self.poll()

    def poll(self) -> None:
        """Take the checkpoint that is being written a stage further, or raise its failure."""
        if not (save := self._save):
            return
        is_done = all(job.done() for job in save.jobs)
        reports = from_all_ranks((is_done, _failure(save) if is_done else None))
        finished, failures = zip(*reports, strict=True)
        if not all(finished):
            return
        self._save = None
        if failure := next(filter(None, failures), None):
            from_first_rank(lambda: shutil.rmtree(save.staged, ignore_errors=True))
            raise CruxtuneError(f"Saving step {save.progress.step:,} failed. {failure}")
        if not save.is_publishing:
            from_first_rank(lambda: self._begin_to_publish(save))
            save.is_publishing = True
            self._save = save
        elif save.resumable:
            self._resumable_step = save.progress.step

    def _begin_to_publish(self, save: _Save) -> None:
        folder, train = self._folder, self._config.train
        resumable_step = save.progress.step if save.resumable else self._resumable_step
        # Read here, since the thread could find the scores of an evaluation half written.
        protected = protected_steps(self._config, folder, resumable_step)

        def publish() -> None:
            with checkpoints.writing(folder.checkpoints):
                checkpoints.publish(folder, save.staged, save.progress, save.names)
                checkpoints.rotate(folder, train, protected)

        save.jobs.append(self._thread.submit(publish))

    def _has_memory_for(self, size: int) -> bool:
        """Whether every node can hold what all its ranks copy. `size` is this rank's part."""
        reason = lack_of_memory(from_all_ranks(rank_memory(size, self._config.cluster)))
        if reason and not self._has_warned:
            log.warning("Training waits while a checkpoint is written, since %s.", reason)
            self._has_warned = True
        return reason is None


def _write(tensors: dict[str, Tensor], staged: Path, name: str) -> None:
    with checkpoints.writing(staged):
        (staged / name).parent.mkdir(exist_ok=True)
        write_tensors(tensors, staged / name)


def _failure(save: _Save) -> str | None:
    try:
        for job in save.jobs:
            job.result()
    except CruxtuneError as error:
        return str(error)
    return None
