"""What a reader must know before quoting a number from a study's page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cruxtune.analysis.curves import Curve, caveats, floor_caveats
from cruxtune.analysis.run_report import traces
from cruxtune.analysis.studies.arms import Arm, Member, group, spell, twins
from cruxtune.core.run_folder.integrity import edited_results
from cruxtune.core.run_folder.provenance import read_provenance

_NUMBER = re.compile(r"\d[\d,.]*")


def study_caveats(arms: Sequence[Arm]) -> list[str]:
    concerned: dict[str, list[Member]] = defaultdict(list)
    for arm in arms:
        for caveat, runs in _of_arm(arm):
            concerned[caveat] += runs
    members = [member for arm in arms for member in arm.members]
    notes = [
        caveat if len(runs) == len(members) else f"In {_naming(runs, arms)}: {caveat}"
        for caveat, runs in concerned.items()
    ]
    notes += [
        f"{' and '.join(f'({arm.name})' for arm in same)} were left with the same samples and have "
        f"the same {'seeds' if len(same[0].seeds) > 1 else 'seed'}. That they agree does not show "
        "how little runs vary."
        for same in twins(arms)
    ]
    if (benchmarks := len({member.benchmark for member in members})) > 1:
        notes.append(
            f"The runs were tested on {benchmarks} different benchmarks. Only runs that share one "
            "are compared."
        )
    return [*notes, _coverage(arms)] if arms else notes


def _of_arm(arm: Arm) -> Iterator[tuple[str, list[Member]]]:
    """Each caveat and its runs. Of those that differ only in their numbers, one stands for all."""
    found = [
        (caveat, member)
        for member in arm.members
        for caveat in (
            *caveats(member.curves, read_provenance(member.folder)),
            *traces.caveats(member.folder),
            *edited_results(member.folder),
        )
    ]
    for alike in group(found, lambda pair: _NUMBER.sub("", pair[0])):
        (caveat, first), runs = alike[0], [member for _, member in alike]
        if all(other == caveat for other, _ in alike):
            yield caveat, runs
        else:
            yield f"{caveat} For the arm's other seeds, see their own pages.", [first]
    for caveat in floor_caveats([_last_of(arm, curve) for curve in arm.members[0].curves]):
        yield caveat, list(arm.members)


def _last_of(arm: Arm, curve: Curve) -> Curve:
    """One run's curve, cut down to the last score of the whole arm."""
    part = next((own for own in arm.histories if own == (curve.split, curve.task)), None)
    if part is None:
        return curve
    last = arm.last(part)
    point = replace(curve.after, value=last.value, low=last.low, high=last.high)
    return replace(curve, points=(point,))


def _naming(runs: Sequence[Member], arms: Sequence[Arm]) -> str:
    whole = [arm for arm in arms if len(arm.members) > 1 and all(m in runs for m in arm.members)]
    rest = [run for run in runs if not any(run in arm.members for arm in whole)]
    names = [*(arm.name for arm in whole), *(spell(run.values) for run in rest)]
    if len(names) > 2:
        return f"{len(runs)} of the runs"
    return " and ".join(f"({name})" for name in names)


def _coverage(arms: Sequence[Arm]) -> str:
    counts = [len(arm.seeds) for arm in arms]
    if (most := max(counts)) == 1:
        return "Each arm is one run. Intervals are over functions, and not over seeds."
    seeds = str(most) if min(counts) == most else f"{min(counts)} to {most}"
    scratch = all(arm.config.model.from_scratch for arm in arms)
    fixed = "the data" if scratch else "the data or of the starting model"
    text = (
        f"Each arm is the mean of {seeds} seeds. Its 95% intervals cover both the choice of "
        f"functions and the variation between seeds. They do not cover another draw of {fixed}, "
        "which an arm's seeds share."
    )
    if min(counts) == 1:
        text += " An arm with one seed has intervals over functions only, unless it is set against "
        text += "an arm with more."
    return text
