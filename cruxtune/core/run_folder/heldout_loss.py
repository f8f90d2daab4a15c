"""`heldout-loss.json`: a step's heldout loss by function, so that two steps can be paired."""

from dataclasses import asdict, dataclass
from typing import Self

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.core.statistics import Estimate, estimate_ratio


@dataclass(frozen=True)
class HeldoutLoss:
    items: int
    """The heldout items that have an example. A format may drop some."""
    tokens: list[int]
    """The supervised tokens of each function, in the same order at every step."""
    sums: list[float]
    """The cross-entropy of each function, summed over those tokens, in nats."""

    @property
    def mean(self) -> float:
        return sum(self.sums) / sum(self.tokens)

    def fall_to(self, later: Self) -> Estimate | None:
        """By how much the loss is lower at a later step. None if the two cannot be compared."""
        if later.tokens != self.tokens:
            return None
        falls = [a - b for a, b in zip(self.sums, later.sums, strict=True)]
        return estimate_ratio(falls, self.tokens)

    def metric(self, step: int) -> Metric:
        found = estimate_ratio(self.sums, self.tokens)
        low, high = (max(found.low, 0.0), found.high) if found else (None, None)
        return Metric(step, "heldout", None, "loss", self.mean, low, high, self.items)

    def write(self, folder: RunFolder, step: int) -> None:
        write_json(folder.heldout_loss(step), asdict(self))


def read_heldout_loss(folder: RunFolder, step: int) -> HeldoutLoss | None:
    """None for a step that has none, as in a run of an earlier release."""
    if not (path := folder.heldout_loss(step)).exists():
        return None
    stored = read_json(path)
    try:
        tokens, sums = list(map(int, stored["tokens"])), list(map(float, stored["sums"]))
        if len(tokens) == len(sums) and min(tokens) > 0:
            return HeldoutLoss(int(stored["items"]), tokens, sums)
    except (KeyError, TypeError, ValueError):
        pass
    raise InputError(f"{path} is damaged. Restore it from a copy, or delete it.")
