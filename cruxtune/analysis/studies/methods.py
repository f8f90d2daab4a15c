"""The section that compares direct answers, traces and the reward for the compute they took."""

from collections.abc import Iterator, Sequence
from itertools import product

from cruxtune.analysis.page.parts import Block, Cell, Section, Table
from cruxtune.analysis.plateau.history import History, Part
from cruxtune.analysis.plateau.pooling import gain_between, pool
from cruxtune.analysis.studies import head_to_head
from cruxtune.analysis.studies.arms import Arm, title_of
from cruxtune.analysis.studies.compute import compute, compute_figure
from cruxtune.core.registry import FORMATS
from cruxtune.core.statistics import Estimate

VARIED = ("train.prompt", "reward.", "teacher.", "train.reasoning_tokens")


def methods_answers(arms: Sequence[Arm]) -> Iterator[tuple[str, Section]]:
    found = list(head_to_head.rivals(arms, VARIED, _method))
    for family in found:
        family.sort(key=_method)
        if parts := [part for part in family[0].histories if part[0] != "train"]:
            rewarded = any(arm.config.reward.steps for arm in family)
            blocks: list[Block] = [
                _counting(rewarded=rewarded),
                compute_figure("compute-curves", family, parts),
                _table(family, parts, rewarded=rewarded),
                *head_to_head.difference_blocks("method-differences", family, parts),
                head_to_head.settings_table("method-settings", family),
            ]
            question = "Do traces and the reward help?" if rewarded else "Do traces help?"
            if any(arm.config.teacher.model for arm in family):
                question = "Does a teacher's reasoning help?"
            title = title_of(family, question, alone=len(found) == 1)
            yield head_to_head.finding(family, parts), Section(title, blocks)


def _method(arm: Arm) -> tuple[int, bool]:
    return list(FORMATS).index(arm.config.train.prompt), arm.config.reward.steps > 0


def _counting(*, rewarded: bool) -> str:
    reward = (
        "A token that the reward only reads or generates counts a third, or with an adapter half. "
    )
    return (
        f"Compute is counted in tokens trained on. {reward if rewarded else ''}Evaluation is not "
        "counted, though a trace takes longer to write than an answer."
    )


def _table(family: Sequence[Arm], parts: Sequence[Part], *, rewarded: bool) -> Table:
    first = family[0]
    rows: list[list[Cell]] = [
        [
            *reversed(part),
            arm.name,
            round(compute(arm)[-1]),
            arm.last(part),
            None if arm is first else head_to_head.difference(arm, first, part),
            *([_reward_gain(arm, part)] if rewarded else []),
        ]
        for part, arm in product(parts, family)
    ]
    signed, caption = [f"minus {first.name}"], "At the last step."
    if rewarded:
        signed.append("reward's gain")
        caption += " The reward's gain is since the end of that arm's supervised steps."
    header = ["task", "split", "arm", "compute", "pass@1", *signed]
    return Table("methods", header, rows, caption, dict.fromkeys(signed, "+.1f"))


def _reward_gain(arm: Arm, part: Part) -> Estimate | None:
    """Under a budget of tokens, the reward begins at another step for each seed."""
    steps, ends = arm.config.reward.steps, {}
    for member in arm.members:
        run = member.histories.get(part)
        if not steps or run is None or (start := run.steps[-1] - steps) not in run.steps:
            return None
        scores = run.scores[:, [run.steps.index(start), -1]]
        ends[member.config.seed] = History((0, steps), run.items, run.functions, scores)
    return gain_between(pool(ends), 0, steps)
