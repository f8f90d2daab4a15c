"""Give each scored file its model's name, or the label that the user asks for."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from cruxtune.analysis.models.sources import Source
from cruxtune.core.errors import InputError, one_value_each, suggest


def label_sources(sources: Sequence[Source], labels: Sequence[str]) -> list[str]:
    """A label for each source. The two tasks of one model share theirs.

    `labels` are `NAME=LABEL`. A temperature other than the usual one is part of the label, so
    that no table or figure can hide it.
    """
    homes = {source.home for source in sources}
    names = [_shortest_name(source.home, homes) for source in sources]
    pairs = (split_at_name(text, names, "--label", "NAME=LABEL") for text in labels)
    chosen = one_value_each(pairs, "--label")
    usual = _usual_temperature(sources)
    holders: dict[tuple[str, str], list[Source]] = {}
    found = []
    for name, source in zip(names, sources, strict=True):
        label = chosen.get(name, name)
        if source.temperature not in (None, usual):
            label += f" (T={source.temperature:g})"
        alike = holders.setdefault((label, source.task), [])
        if alike and alike[0].home != source.home:
            raise InputError(
                f"{alike[0].results.path} and {source.results.path} would both be '{label}' on "
                f"{source.task} prediction. Give them different labels."
            )
        alike.append(source)
        found.append(label if len(alike) == 1 else f"{label} #{len(alike)}")
    return found


def split_at_name(text: str, names: Collection[str], option: str, form: str) -> tuple[str, str]:
    """`NAME=REST`, where a name may itself hold `=`, as those of a study's runs do."""
    for name in sorted(names, key=len, reverse=True):
        if text.startswith(f"{name}=") and (rest := text[len(name) + 1 :].strip()):
            return name, rest
    advice = suggest(text.rpartition("=")[0] or text, set(names))
    raise InputError(f"{option} takes {form}, with a model's name first, not '{text}'. {advice}")


def _shortest_name(home: Path, homes: Collection[Path]) -> str:
    length = 1
    while sum(other.parts[-length:] == home.parts[-length:] for other in homes) > 1:
        length += 1
    return Path(*home.parts[-length:]).as_posix()


def _usual_temperature(sources: Sequence[Source]) -> float | None:
    counts = Counter(s.temperature for s in sources if s.temperature is not None)
    return max(sorted(counts), key=counts.__getitem__, default=None)
