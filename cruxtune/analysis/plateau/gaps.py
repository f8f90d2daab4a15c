"""Split the gap between the train and test gains into memorisation and failure to transfer."""

from collections.abc import Mapping
from dataclasses import dataclass

from cruxtune.analysis.plateau.history import History
from cruxtune.analysis.plateau.pooling import gain_between, gain_spread
from cruxtune.core.seed_spread import GAP, cover_seeds
from cruxtune.core.statistics import Estimate, estimate_gain, estimate_gap
from cruxtune.core.types import Split

FROM_SCRATCH = (
    "The model starts from random weights and scores about 0, so a gain is its whole score, and "
    "includes learning the answer format. Step 0 then cannot show how hard each split is: a "
    "failure to transfer may only mean that the test items are harder."
)


@dataclass(frozen=True)
class Gaps:
    """All in points, from step 0 to `step`. A gap is None if the run lacks one of its splits."""

    step: int
    gains: Mapping[Split, Estimate]
    memorisation: Estimate | None
    """The train gain minus the heldout gain."""
    transfer: Estimate | None
    """The failure to transfer: the heldout gain minus the test gain."""
    total: Estimate | None
    """The train gain minus the test gain, which is the sum of the two."""


def split_gap(histories: Mapping[Split, History]) -> Gaps | None:
    """One task's gaps at the last step that all its splits have. None until there is a gain."""
    usable = {split: h for split, h in histories.items() if h.steps[0] == 0 and len(h.steps) > 1}
    shared = set.intersection(*(set(h.steps) for h in usable.values())) if usable else {0}
    if not (step := max(shared)):
        return None
    gains = {split: gain_between(history, 0, step) for split, history in usable.items()}

    def gap(a: Split, b: Split) -> Estimate | None:
        return _gap(usable[a], usable[b], step) if a in gains and b in gains else None

    return Gaps(step, gains, gap("train", "heldout"), gap("heldout", "test"), gap("train", "test"))


def _gap(a: History, b: History, step: int) -> Estimate:
    gains = (estimate_gain(h.at(0), h.at(step), h.functions) for h in (a, b))
    spreads = [gain_spread(history, 0, step) for history in (a, b)]
    # A seed that does well does so on both splits, which cancels in their gap.
    if list(a.seeds) == list(b.seeds):
        spreads = [spreads[0].minus(spreads[1])]
    return cover_seeds(estimate_gap(*gains), spreads, GAP)
