"""How often plateau verdicts and intervals are right, on runs simulated from known curves.

python benchmarks/plateau_calibration.py
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from cruxtune.analysis import paper
from cruxtune.analysis.plateau.gaps import split_gap
from cruxtune.analysis.plateau.history import Floats, History
from cruxtune.analysis.plateau.margin import MARGIN
from cruxtune.analysis.plateau.simulation import Design, simulate
from cruxtune.analysis.plateau.trend import HORIZON
from cruxtune.analysis.plateau.verdict import find_plateau
from cruxtune.cli.tables import print_table
from cruxtune.core.statistics import LEVEL, Difference, Estimate, estimate_difference, estimate_mean
from cruxtune.core.types import SPLITS

LAST = 900
BENCHMARK = Design(800)


@dataclass(frozen=True)
class Case:
    name: str
    curve: Callable[[Floats], Floats]
    """The true accuracy, by the share of the run that is done."""
    design: Design = BENCHMARK
    evaluations: int = 10


@dataclass(frozen=True)
class Size:
    design: Design
    accuracy: float
    """Before training."""
    gains: tuple[float, float, float] = (30, 12, 5)
    """On train, heldout and test."""
    uneven: bool = False

    def thin(self, history: History) -> History:
        """If `uneven`, one function in five keeps all its items, and the others keep one."""
        if not self.uneven:
            return history
        each = self.design.items_per_function
        rows = [n for n in range(len(history.items)) if n % each == 0 or n // each % 5 == 0]
        items, functions = (tuple(of[n] for n in rows) for of in (history.items, history.functions))
        return History(history.steps, items, functions, history.scores[rows])


SIZES = (
    Size(Design(800), 45),
    Size(Design(125, 4, answers=1), 45),
    Size(Design(200, answers=1), 15),
    Size(Design(50, answers=1), 15),
    Size(Design(20, answers=1), 5),
    Size(Design(20), 45),
    Size(Design(100, 10, answers=1), 45, uneven=True),
    Size(Design(20, 10, answers=1), 15, uneven=True),
    Size(Design(100, answers=1), 0.5),
    Size(Design(100), 99.5, gains=(-30, -12, -5)),
    Size(Design(1, 10, answers=1), 45),
)


def levelling(t: Floats) -> Floats:
    return 60 - 15 * np.exp(-12 * t)


def steady(gain: float) -> Callable[[Floats], Floats]:
    """The answer's format is learned at once, and the rest at an even pace."""
    return lambda t: 45 + 12 * (t > 0) + gain * t


def cases() -> Iterator[Case]:
    for (split, task), values in paper.CURVES.items():
        # The plotted values hold the paper's own wobble, and stay level beyond their end.
        yield Case(
            f"paper, {split} {task}",
            lambda t, values=values: np.interp(t * LAST, paper.STEPS, values),
            Design(paper.ITEMS[split], wobble=0),
        )
    yield Case("levels off", levelling)
    yield Case("levels off, 5 evaluations", levelling, evaluations=5)
    yield Case("levels off, 25 evaluations", levelling, evaluations=25)
    yield Case("levels off, wobble 1.5", levelling, Design(800, wobble=1.5))
    yield Case("levels off, 200 functions of 4 items", levelling, Design(200, 4))
    yield Case("levels off at 20, 200 greedy", lambda t: levelling(t) - 40, Design(200, answers=1))
    yield Case("levels off, 40 items", levelling, Design(40))
    yield Case("peaks, then falls *", lambda t: levelling(t) - 8 * np.minimum(t, 1) ** 2)
    yield Case("hyperbola *", lambda t: 45 + 18 * t / (t + 0.05))
    yield Case("straight, level from 60%", lambda t: 45 + 15 * np.minimum(t / 0.6, 1))
    yield Case("jump, then 6 more", steady(6))
    yield Case("jump, then 6 more, slow wobble", steady(6), Design(800, wobble=1, persistence=0.7))
    yield Case("jump, then 12 more", steady(12))
    yield Case("jump, then 12 more, 200 greedy", steady(12), Design(200, answers=1))
    yield Case("square root *", lambda t: 40 + 20 * np.sqrt(t))
    yield Case("level, then a late rise *", lambda t: levelling(t) + 20 * np.clip(t - 0.7, 0, 1))


def covers(interval: Estimate | Difference, truth: float) -> bool:
    return interval.low <= truth <= interval.high


def share(events: Iterable[bool]) -> str:
    found = list(events)
    return f"{100 * np.mean(found):.0f}%" if len(found) >= 20 else ""


def verdict_row(case: Case, runs: int, random: np.random.Generator) -> list[str]:
    steps = np.linspace(0, LAST, case.evaluations).round().astype(int)
    truth = case.curve(np.arange(HORIZON * LAST + 1) / LAST)
    found = [
        find_plateau(simulate(steps.tolist(), truth[steps].tolist(), case.design, random))
        for _ in range(runs)
    ]
    levelled = [plateau.step for plateau in found if plateau.step is not None]
    early = sum(truth[s : max(LAST, HORIZON * s) + 1].max() - truth[s] >= MARGIN for s in levelled)
    return [
        case.name,
        *(share(p.verdict == v for p in found) for v in ("plateau", "rising", "undetermined")),
        f"{median(levelled):.0f}" if levelled else "",
        f"{100 * early / runs:.0f}%",
        share(covers(p.ceiling, truth.max()) for p in found if p.ceiling),
    ]


def interval_row(size: Size, runs: int, random: np.random.Generator) -> list[str]:
    # A gap is that of one checkpoint, so its wobble is part of the truth.
    design, base = replace(size.design, wobble=0), size.accuracy
    train, heldout, test = size.gains
    hits, widths = [], []
    for _ in range(runs):
        histories = {
            split: size.thin(simulate((0, 1), (base, base + gain), design, random))
            for split, gain in zip(SPLITS, size.gains, strict=True)
        }
        gaps, history = split_gap(histories), histories["test"]
        before, after = history.scores.T
        score = estimate_mean(before, history.functions)
        change = estimate_difference(after, before, history.functions)
        level = size.thin(simulate((0, 1), (base, base), design, random))
        hits.append(
            [
                covers(score, base),
                covers(change, test),
                covers(gaps.memorisation, train - heldout),
                covers(gaps.transfer, heldout - test),
                estimate_difference(*level.scores.T, level.functions).p_value < LEVEL,
            ]
        )
        widths.append([found.high - found.low for found in (score, change)])
    items = f"{'1 or ' * size.uneven}{design.items_per_function}"
    return [
        f"{design.functions} x {items} x {design.answers}",
        f"{base:g}%",
        *(f"{100 * rate:.1f}%" for rate in np.mean(hits, axis=0)),
        *(f"{width:.1f}" for width in np.mean(widths, axis=0)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="for each curve")
    parser.add_argument("--interval-runs", type=int, default=4000, help="for each size")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    if options.runs:
        print_table(
            ["curve", "plateau", "rising", "undetermined", "step", "too early", "ceiling covered"],
            [verdict_row(case, options.runs, random) for case in cases()],
        )
        print("* The fitted family does not hold this shape.")
    if options.interval_runs:
        measures = ("pass@1", "compare", "memorisation", "transfer", "false alarms")
        print_table(
            ["functions x items x answers", "accuracy", *measures, "pass@1 width", "compare width"],
            [interval_row(size, options.interval_runs, random) for size in SIZES],
        )


if __name__ == "__main__":
    main()
