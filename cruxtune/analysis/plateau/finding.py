"""Put what a run comes to into a sentence for each task."""

from collections.abc import Mapping

from cruxtune.analysis.plateau.history import Part
from cruxtune.analysis.plateau.summary import Summary
from cruxtune.analysis.plateau.verdict import Plateau, schedule_caveats
from cruxtune.core.statistics import Estimate
from cruxtune.core.types import SPLITS, PredictionTask, Split


def state_finding(summary: Summary, schedule: str, cut_off: Mapping[Part, float]) -> str:
    """`cut_off` has the share of the last answers that were cut off, where they are many."""
    if not summary.plateaus:
        return "Nothing has been evaluated yet."
    if not summary.gaps:
        return "No gain can be given without step 0 and a later evaluation."
    outcomes = [_outcome(summary, task, schedule, cut_off) for task in summary.gaps]
    causes = [_causes(summary, task) for task in summary.gaps]
    if len(causes) == 2 and causes[0] and causes[0] == causes[1]:
        return ". ".join([*outcomes, f"On both, {causes[0]}."])
    return " ".join(f"{o}; {c}." if c else f"{o}." for o, c in zip(outcomes, causes, strict=True))


def _outcome(
    summary: Summary, task: PredictionTask, schedule: str, cut_off: Mapping[Part, float]
) -> str:
    gains = summary.gaps[task].gains
    split: Split = next(split for split in reversed(SPLITS) if split in gains)
    plateau = summary.plateaus[split, task]
    course = _course(plateau)
    if share := cut_off.get((split, task)):
        course = f", but {share:.0f}% of the last answers were cut off"
    elif schedule_caveats([plateau], schedule):
        course += " under a decaying learning rate"
    return f"On {task} prediction, {split} accuracy {_change(gains[split])}{course}"


def _change(gain: Estimate) -> str:
    if gain.low > 0:
        return f"gained {gain.value:.1f} points ({gain.low:.1f} to {gain.high:.1f})"
    if gain.high < 0:
        return f"lost {-gain.value:.1f} points ({-gain.high:.1f} to {-gain.low:.1f})"
    return f"shows no clear change ({gain.value:+z.1f} points, {gain.low:z.1f} to {gain.high:z.1f})"


def _course(plateau: Plateau) -> str:
    if plateau.verdict == "rising":
        return " and is still rising"
    if plateau.ceiling is None:
        return ", and the run is too small to tell whether it has levelled off"
    ceiling = plateau.ceiling
    return (
        f" and {'fell after' if plateau.fall else 'is level from'} step {plateau.step}, with a "
        f"ceiling of {ceiling.value:.1f}% ({ceiling.low:.1f} to {ceiling.high:.1f})"
    )


def _causes(summary: Summary, task: PredictionTask) -> str:
    """Only a gap whose interval lies above zero is named."""
    gaps, train = summary.gaps[task], summary.plateaus.get(("train", task))
    named = {"memorisation": gaps.memorisation, "a failure to transfer": gaps.transfer}
    shown = " and ".join(name for name, gap in named.items() if gap and gap.low > 0)
    clauses = []
    if train and train.verdict == "rising" and len(gaps.gains) > 1:
        clauses.append("train accuracy is still rising")
    if shown:
        clauses.append(f"the gap between the splits shows {shown}")
    return ", and ".join(clauses)
