"""A ranking in words and as a table, for the page, the terminal and `export` alike."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from cruxtune.analysis.page.parts import Cell, Table
from cruxtune.analysis.studies.ranking import Ranking, Standing
from cruxtune.core.run_folder import contamination

_MOST_NAMED = 3


def verdict(ranking: Ranking) -> list[str]:
    """Who won and how surely, or why nobody did. Empty until a run has finished."""
    if not ranking.arms:
        return []
    if (winner := ranking.winner) is None:
        return [_no_winner(ranking)]
    others = ranking.groups[0][1:]
    seeds = len(winner.by_seed)
    score = f"{winner.heldout.value:.1f}" + (f", the mean of {seeds} seeds" if seeds > 1 else "")
    if not others:
        spread = sorted(winner.by_seed.values())
        reach = f" They range from {spread[0]:.1f} to {spread[-1]:.1f}." if seeds > 1 else ""
        is_first = winner.arm.name and ranking.unfinished
        subject = (
            f"Only {winner.arm.name} has scores so far. Its heldout" if is_first else "Heldout"
        )
        return [f"{subject} pass@1 is {score}.{reach}", *_warnings(ranking, winner)]
    is_clear = not any(other.within_noise for other in others)
    wins = "leads so far" if ranking.unfinished else "wins" if is_clear else "comes first"
    doubt = "" if is_clear or ranking.unfinished else ", but is no clear winner"
    opening = f"{winner.arm.label} {wins} on heldout pass@1, with {score}{doubt}."
    return [f"{opening} {_lead(winner, others)}", *_warnings(ranking, winner)]


def export_note(ranking: Ranking) -> list[str]:
    if ranking.winner is None:
        return []
    run = ranking.winner.best_run.folder.root.name
    return [f"Given this study's folder, cruxtune export takes the run {run}."]


def ranking_table(ranking: Ranking) -> Table | None:
    if not ranking.groups:
        return None
    apart = len(ranking.groups) > 1
    # A benchmark may have the name of another column, such as "seeds".
    shown = {"test": "test"} | {f"on {name}": name for name in ranking.benchmarks}
    rows: list[dict[str, Cell]] = [
        {
            "arm": standing.arm.label,
            "heldout set": number if apart else None,
            "seeds": len(standing.by_seed),
            "heldout": standing.heldout,
            "seed SD": standing.seed_deviation,
            "minus best": standing.behind,
            "within noise": standing.within_noise if standing.behind else None,
            **{title: ranking.last_score(standing.arm, split) for title, split in shown.items()},
        }
        for number, standings in enumerate(ranking.groups, start=1)
        for standing in standings
    ]
    header = [title for title in rows[0] if any(row[title] is not None for row in rows)]
    tasks = " and ".join(ranking.tasks) + " prediction"
    caption = (
        f"pass@1 at the last step, {'as the mean over' if ranking.tasks[1:] else 'on'} {tasks}, "
        f"with 95% intervals. The best arm{' of each heldout set' if apart else ''} comes first, "
        "and only the heldout split has a say in the order."
    )
    formats = {"minus best": "+.1f"} if "minus best" in header else {}
    return Table("ranking", header, [[row[t] for t in header] for row in rows], caption, formats)


def _no_winner(ranking: Ranking) -> str:
    if not ranking.tasks:
        return "The arms cannot be ranked: they have a heldout score on no task in common."
    if (without := len(ranking.arms) - sum(map(len, ranking.groups))) > 0:
        which = f"{without} of the arms" if ranking.groups else "the runs"
        return (
            f"There is no winner: with eval.heldout_items=0, {which} have no heldout score, and "
            "the test split never chooses one."
        )
    rules = {standings[0].arm.config.eval.rules for standings in ranking.groups}
    if len(rules) > 1:
        return "The arms cannot be ranked: their answers were judged by different eval.rules."
    return (
        f"The arms cannot be ranked: they have {len(ranking.groups)} different heldout sets, so a "
        "higher score may only mean easier functions. Only arms with the same set are compared."
    )


def _lead(winner: Standing, others: Sequence[Standing]) -> str:
    second = others[0]
    gap = second.behind
    assert gap is not None
    close = [standing for standing in others if standing.within_noise]
    if gap.value > -1e-9:
        text = f"That is a tie with {second.arm.label}, which comes later in the grid."
    else:
        text = (
            f"Its lead over {'the next, ' * (len(others) > 1)}{second.arm.label}"
            f"{',' * (len(others) > 1)} is {-gap.value:.1f} points (95% interval {-gap.high:z.1f} "
            f"to {-gap.low:z.1f}), which is {'within' if second.within_noise else 'beyond'} the "
            "noise."
        )
    if rest := [standing.arm.label for standing in close if standing is not second]:
        names = "; ".join(rest) if len(rest) <= _MOST_NAMED else f"{len(rest)} more arms"
        text += f" Its lead over {names} is within the noise."
    if len(winner.by_seed) == len(second.by_seed) == 1:
        text += " With one seed each, the noise is that of the heldout functions alone."
    return text


def _warnings(ranking: Ranking, winner: Standing) -> Iterator[str]:
    before = float(winner.history.scores[:, 0].mean())
    if winner.history.steps[0] == 0 and before >= winner.heldout.value - 1e-9:
        yield f"Training did not help: its heldout pass@1 was {before:.1f} at step 0."
    if origin := contamination.of_run(winner.arm.folder):
        yield contamination.warning(origin)
    if (scored := len(winner.arm.members)) < (planned := ranking.planned_runs(winner.arm)):
        yield (
            f"Only {scored} of its {planned} runs have final scores. If one has failed, as by "
            "diverging, the others flatter it."
        )
    rivals = ranking.groups[0][1:]
    if ranking.unfinished or any(rival.within_noise for rival in rivals):
        return
    for key, own in winner.arm.members[0].values.items():
        with suppress(ValueError):  # Its values are not numbers.
            tried = sorted({float(member.values[key]) for member in ranking.members})
            is_amount = key != "arm" and not key.endswith("seed")
            if is_amount and tried[1:] and float(own) in (tried[0], tried[-1]):
                end = "lowest" if float(own) == tried[0] else "highest"
                yield f"{own} is the {end} {key} in the grid, so a better one may lie beyond it."
