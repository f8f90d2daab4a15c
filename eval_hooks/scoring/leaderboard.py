"""Warn where the leaderboard's figures mislead, or differ from those of the reference rules."""

import logging
from collections.abc import Mapping

from cruxtune.core.errors import name_ids
from cruxtune.eval_hooks.scoring.verdicts import Scored

log = logging.getLogger(__name__)


def warn_of_inflation(scored: Scored) -> None:
    short = [item for item, results in scored.results("reference").items() if len(results) < 5]
    if short and scored.rules == "reference":
        log.warning(
            "pass@5 is inflated: the reference rules give 100 wherever fewer than 5 generations "
            "count, here on %s.",
            name_ids(short),
        )


def explain_differences(scored: Scored, published: Mapping[str, object]) -> None:
    """Say where the reference rules depart from the verdicts in a file of the leaderboard's."""
    ours = scored.results("reference")
    theirs = {item: found for item in ours if isinstance(found := published.get(item), list)}
    if other := [item for item in theirs if theirs[item].count(True) != sum(ours[item])]:
        log.warning(
            "The file's own verdicts give another number of passes for %s. The usual cause is "
            "an answer that depends on the order of a set, or on the time limit.",
            name_ids(other),
        )
    longer = [item for item in theirs if len(theirs[item]) > len(ours[item]) and item not in other]
    if longer:
        log.warning(
            "The file's own verdicts come from an earlier scorer. For %s it failed generations "
            "that today's drops, so its pass@k is lower than the reference figure.",
            name_ids(longer),
        )
