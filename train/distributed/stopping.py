"""Save a checkpoint and stop, on Ctrl-C or when a job script asks.

An update of the weights is finished first. An evaluation or a rollout is cut short.
"""

import logging
import signal
import threading
from typing import Any, Self

from transformers import TrainerCallback, TrainerControl, TrainerState

from cruxtune.core.errors import PausedError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.training.collectives import from_all_ranks, from_first_rank, rank

log = logging.getLogger(__name__)


class SaveAndStop(TrainerCallback):
    """Have a checkpoint written whenever training stops. It must be the last callback."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._handles_ctrl_c = False
        self._interrupted = False
        self._cut_short = False
        self._reason: BaseException | None = None

    @property
    def stopping(self) -> bool:
        """Whether the ranks have agreed to stop once this step is saved."""
        return self._reason is not None

    def requested(self) -> bool:
        """Whether this rank knows of a request. Work that hears so must stop on all ranks."""
        self._cut_short |= self._interrupted or self._sees_flag()
        return self._cut_short

    def cause(self, step: int) -> BaseException:
        """What to raise once `step` is saved. Every rank must call it."""
        interrupted = any(from_all_ranks(self._interrupted))
        return KeyboardInterrupt() if interrupted else _paused(self._folder, step)

    def _sees_flag(self) -> bool:
        return rank() == 0 and self._folder.stop_flag.exists()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._handles_ctrl_c:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def on_train_begin(self, args: Any, state: TrainerState, *_: Any, **__: Any) -> None:
        if any(from_all_ranks(self._cut_short)):
            raise self.cause(state.global_step)
        # Until now there was no step to lose, so Ctrl-C could act at once.
        self._handles_ctrl_c = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._handles_ctrl_c:
            signal.signal(signal.SIGINT, self._on_ctrl_c)

    def _on_ctrl_c(self, *_: object) -> None:
        self._interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)
        log.warning("Saving before stopping. Press Ctrl-C again to stop without saving.")

    def on_step_end(
        self, args: Any, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        # After the last step there is nothing to pause, unless its evaluation is still owed.
        flagged = self._sees_flag() and not control.should_training_stop
        # A signal or a file reaches the ranks at different times, and all must save together.
        if any(from_all_ranks(self._interrupted or self._cut_short or flagged)):
            self._reason = self.cause(state.global_step)
        if control.should_training_stop:
            control.should_log = control.should_save = True
        elif self._reason:
            control.should_save = True

    def on_save(self, *_: Any, **__: Any) -> None:
        if self._reason:
            raise self._reason


def pause_if_asked(folder: RunFolder, step: int) -> None:
    """Between two trainers: the first has saved `step`, and did not pause on that, its last."""
    if from_first_rank(folder.stop_flag.exists):
        raise _paused(folder, step)


def _paused(folder: RunFolder, step: int) -> PausedError:
    done = f"Saved step {step:,} and paused" if step else "Paused at step 0"
    return PausedError(
        f"{done}, as {folder.stop_flag} asks. Without that file, the same command carries on."
    )
