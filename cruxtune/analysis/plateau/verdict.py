"""Say whether a curve has levelled off, is still rising, or is too small to tell."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from cruxtune.analysis.plateau.history import Floats, History
from cruxtune.analysis.plateau.margin import MARGIN, check_margin
from cruxtune.analysis.plateau.trend import HORIZON, Trend, fit_trend
from cruxtune.core.statistics import Estimate

FEWEST_EVALUATIONS = 5
"""A curve has up to four parameters, and only further points show how far checkpoints wobble."""

_CONFIDENCE = 0.95
_EVALUATIONS_AFTER = 2
"""A plateau must have been seen, and not only foreseen."""


@dataclass(frozen=True)
class Plateau:
    verdict: Literal["plateau", "rising", "undetermined"]
    reason: str
    step: int | None = None
    """With a plateau, the first evaluated step after which less than the margin is gained."""
    ceiling: Estimate | None = None
    """With a plateau, the fitted curve's highest accuracy by twice the length of the run."""
    fall: Estimate | None = None
    """With a plateau, what the curve has lost since, if it has with confidence lost anything."""

    @property
    def label(self) -> str:
        if self.verdict == "plateau":
            return f"plateau from step {self.step}{', then a fall' if self.fall else ''}"
        return "still rising" if self.verdict == "rising" else "undetermined"


def find_plateau(history: History, margin: float = MARGIN) -> Plateau:
    check_margin(margin)
    if (count := len(history.steps)) < FEWEST_EVALUATIONS:
        return Plateau(
            "undetermined",
            f"A verdict takes {FEWEST_EVALUATIONS} evaluations, and there "
            f"{'is one' if count == 1 else f'are {count}'}.",
        )
    trend, last, items = fit_trend(history), history.steps[-1], len(history.items)
    functions, needed = len(set(history.functions)), functions_needed(margin)
    if functions >= needed and (step := _first_level_step(trend, margin)) is not None:
        return _levelled(trend, step, last, items)

    late = _estimate(trend.at(last) - trend.at(last / 2), items)
    if late.low > 0 and np.median(trend.at(last) - trend.at(0.75 * last)) > margin / 4:
        return Plateau("rising", f"The second half of the run gained {_points(late)}.")
    if functions < needed:
        return Plateau(
            "undetermined",
            f"To rule out a gain of {margin:g} points takes {needed:,} functions, "
            f"and the split has {functions}.",
        )
    return Plateau(
        "undetermined",
        f"The second half of the run gained {_points(late)}: neither a plateau nor a lasting rise "
        "is certain.",
    )


def functions_needed(margin: float) -> int:
    """The rule of three: if none of n functions changes, 3 in n of all functions still may."""
    return ceil(min(300 / margin, 1e9))


def schedule_caveats(plateaus: Iterable[Plateau], schedule: str) -> list[str]:
    verdicts, notes = {plateau.verdict for plateau in plateaus}, []
    if schedule != "constant" and "plateau" in verdicts:
        notes.append(
            f"The {schedule} schedule takes the learning rate towards zero, which flattens any "
            "curve. The plateaus and ceilings here are those of this schedule, and a longer run "
            "may pass them. Set train.schedule=constant to tell the two apart."
        )
    if schedule == "wsd" and "rising" in verdicts:
        notes.append(
            "The wsd schedule lowers the learning rate late in the run, which by itself often "
            "lifts accuracy. A curve that is still rising may not do so at a constant rate."
        )
    return notes


def _first_level_step(trend: Trend, margin: float) -> int | None:
    last = trend.evaluated[-1]
    for step in trend.evaluated[:-_EVALUATIONS_AFTER]:
        # Little is left of any curve near its end, so a late step is judged beyond the end.
        at_most = np.quantile(trend.most_gained(step, max(last, HORIZON * step)), _CONFIDENCE)
        # Nor has a curve levelled off if it is slow, but sure to gain the margin in the long run.
        at_least = np.quantile(trend.most_gained(step, HORIZON * last), 1 - _CONFIDENCE)
        if max(at_most, at_least) < margin:
            return step
    return None


def _levelled(trend: Trend, step: int, last: int, items: int) -> Plateau:
    end = max(last, HORIZON * step)
    at_most = np.quantile(trend.most_gained(step, end), _CONFIDENCE)
    ceiling = _estimate(trend.curves.max(axis=1), items)
    fall = _estimate(trend.at(step) - trend.at(last), items)
    reason = f"From step {step} to {end} it gains at most {at_most:.1f} points."
    if fall.low <= 0:
        return Plateau("plateau", reason, step, ceiling)
    return Plateau("plateau", f"{reason} It has lost {_points(fall)}.", step, ceiling, fall)


def _estimate(draws: Floats, items: int) -> Estimate:
    value, low, high = np.quantile(draws, (0.5, 0.025, 0.975)).tolist()
    return Estimate(value, low, high, items)


def _points(estimate: Estimate) -> str:
    return f"{estimate.value:z.1f} points ({estimate.low:z.1f} to {estimate.high:z.1f})"
