"""What a run has measured, in the form in which the diagnosis asks about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cruxtune.analysis.plateau.history import History, Part
from cruxtune.analysis.plateau.pooling import score_at
from cruxtune.core.config.tree import Config
from cruxtune.core.run_folder.heldout_loss import HeldoutLoss, read_heldout_loss
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.core.run_folder.token_budget import settle_steps, source_epochs_per_step
from cruxtune.core.types import PredictionTask, Split

_LEADING: tuple[Split, ...] = ("heldout", "test", "train")


@dataclass(frozen=True)
class Record:
    folder: RunFolder
    config: Config
    histories: Mapping[Part, History]
    """Not empty. Each goes beyond step 0."""
    metrics: Sequence[Metric]
    margin: float

    @cached_property
    def tasks(self) -> list[PredictionTask]:
        """Those that were trained on, if any of them was evaluated."""
        evaluated = list(dict.fromkeys(task for _, task in self.histories))
        return [task for task in evaluated if task in self.config.train.formats] or evaluated

    def splits(self, task: PredictionTask) -> dict[Split, History]:
        """The first is the one that shows best how training went."""
        return {s: self.histories[s, task] for s in _LEADING if (s, task) in self.histories}

    def leading(self, task: PredictionTask) -> tuple[Split, History]:
        return next(iter(self.splits(task).items()))

    def has_room(self, history: History) -> bool:
        """Whether more than the margin is surely left to gain."""
        return score_at(history, history.steps[-1]).high < 100 - self.margin

    @cached_property
    def unsolved(self) -> list[PredictionTask]:
        return [task for task in self.tasks if self.has_room(self.leading(task)[1])]

    @cached_property
    def last_step(self) -> int:
        """The last one that was evaluated."""
        return max(history.steps[-1] for history in self.histories.values())

    @cached_property
    def tuning_steps(self) -> int:
        return settle_steps(self.config, self.folder).train.max_steps

    @cached_property
    def is_over(self) -> bool:
        """Whether training has ended, and its last step has been evaluated."""
        return has_ended(self.folder.train) and self.last_step >= self.metrics[-1].step

    @property
    def stopped_early(self) -> bool:
        return self.is_over and self.last_step < self.tuning_steps

    @cached_property
    def epochs(self) -> dict[str, float]:
        """Of each trained source of functions. A run with no mixture has one, whose name is ""."""
        if not self.folder.train_summary.exists():
            return {}
        steps = min(self.last_step, self.tuning_steps)
        each = source_epochs_per_step(self.config, self.folder)
        return {name: steps * per_step for name, per_step in each.items()}

    @cached_property
    def heldout_losses(self) -> dict[int, HeldoutLoss]:
        """By step, up to the end of fine-tuning. A reward does not aim to lower them."""
        steps = [step for step in self.logged("heldout", "loss") if step <= self.tuning_steps]
        return {step: loss for step in steps if (loss := read_heldout_loss(self.folder, step))}

    def logged(self, split: Split, metric: str) -> dict[int, float]:
        return {m.step: m.value for m in self.metrics if (m.split, m.metric) == (split, metric)}

    def training_losses(self, after: float, until: float) -> list[float]:
        return [v for step, v in self.logged("train", "loss").items() if after < step <= until]
