"""What a reader must know about a line-up before quoting it."""

from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from cruxtune.analysis.models.lineup import Entry, Lineup
from cruxtune.analysis.models.standings import has_pass_at_5
from cruxtune.core.label import Label
from cruxtune.core.types import STAND_IN

_NOTICEABLE_POINTS = 0.5
_SETTINGS = {
    "temperature": "temperatures",
    "top_p": "values of top-p",
    "prompt": "prompts",
    "chat": "settings of --chat",
    "thinking": "settings of --thinking",
}
_CAVEATS: tuple[tuple[Callable[[Label], object], str], ...] = (
    (lambda label: label.name == STAND_IN, "scored on a generated stand-in, not CRUXEval"),
    (lambda label: label.facts.subset, "scored on a subset of the benchmark"),
    (
        lambda label: label.facts.leak,
        "from a run whose data was given benchmark functions on purpose",
    ),
    (lambda label: label.facts.renamed, "asked with renamed variables"),
)


def caveats(lineup: Lineup) -> list[str]:
    entries = [*lineup.entries, *lineup.renamed]
    return [
        *_of_benchmark(lineup, entries),
        *_of_settings(entries),
        *_of_rules(lineup, entries),
    ]


def _of_benchmark(lineup: Lineup, entries: Sequence[Entry]) -> Iterator[str]:
    most = max(len(entry.source.results.by_rules[lineup.rules]) for entry in entries)
    if most > len(lineup.items):
        yield (
            f"Every figure is over the {len(lineup.items):,} items that all files share. "
            f"The largest file has {most:,}."
        )
    names = {entry.source.results.benchmark for entry in lineup.entries}
    if None in names and len(names) > 1:
        unhashed = [entry for entry in entries if entry.source.results.benchmark is None]
        yield (
            f"The files of {_list(unhashed)} do not say which benchmark they answer. They are "
            f"matched by id alone with the items of {', '.join(sorted(filter(None, names)))}."
        )
    for applies, meaning in _CAVEATS:
        if marked := [e for e in lineup.entries if (at := e.source.results.label) and applies(at)]:
            who = "Every model" if len(marked) == len(lineup.entries) else _list(marked)
            yield f"{who}: {meaning}."
    if raw := [entry for entry in entries if entry.source.settings.get("undecontaminated")]:
        yield f"{_list(raw)}: trained on data that was not decontaminated."
    early = {entry.label: entry.source.settings.get("early_step") for entry in entries}
    for label, step in early.items():
        if step:
            yield f"{label}: the run has not finished, and its scores are those of step {step}."


def _of_settings(entries: Sequence[Entry]) -> Iterator[str]:
    for key, plural in _SETTINGS.items():
        groups: dict[str, list[Entry]] = {}
        for entry in entries:
            if (value := entry.source.settings.get(key)) is not None:
                groups.setdefault(str(value).lower(), []).append(entry)
        if len(groups) > 1:
            unknown = sum(map(len, groups.values())) < len(entries)
            ordered = sorted(groups.items(), key=lambda group: len(group[1]))
            parts = [f"{value} for {_list(group)}" for value, group in ordered]
            if not unknown:
                parts[-1] = f"{ordered[-1][0]} for the rest"
            yield f"Different {plural} are compared: {'; '.join(parts)}."
    if unknown_ones := [entry for entry in entries if entry.source.temperature is None]:
        yield f"No temperature is on record for {_list(unknown_ones)}."


def _of_rules(lineup: Lineup, entries: Sequence[Entry]) -> Iterator[str]:
    if others := [entry for entry in entries if entry.source.results.rules != lineup.rules]:
        yield (
            f"All figures are under the {lineup.rules} rules, also those of {_list(others)}, "
            f"whose own are {others[0].source.results.rules}."
        )
    for entry in entries:
        pairs = list(zip(entry.counted, entry.drawn, strict=True))
        undropped = 100 * fmean(sum(counted) / drawn for counted, drawn in pairs)
        if entry.pass_at_1 - undropped >= _NOTICEABLE_POINTS:
            dropped = sum(drawn - len(counted) for counted, drawn in pairs)
            yield (
                f"The reference rules drop {dropped:,} of the {sum(entry.drawn):,} {entry.task} "
                f"answers of {entry.label} as ill-formed. Counted as failures, they would lower "
                f"its pass@1 from {entry.pass_at_1:.1f} to {undropped:.1f}."
            )
    short = [e for e in entries if has_pass_at_5(e) and min(map(len, e.counted)) < 5]
    if short:
        yield (
            f"For {_list(short)}, the reference rules leave some items fewer than 5 answers, "
            "and give those a pass@5 of 100."
        )


def _list(entries: Sequence[Entry]) -> str:
    return ", ".join(dict.fromkeys(entry.label for entry in entries))
