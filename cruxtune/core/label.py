"""What a score was measured on: a benchmark's name, and the facts that a reader must know.

Programs read the facts. The label's text is for people, and can be reworded freely.
"""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Facts:
    """How an evaluation differs from the whole benchmark as it is usually asked."""

    instruct: bool = False
    """Code writing was asked for in words."""
    chat: bool = False
    """Code writing was asked for in a user's message."""
    subset: tuple[int, int] | None = None
    """The number of items that were asked, and the number that the benchmark has."""
    renamed: bool = False
    """The items' variables were renamed."""
    leak: bool = False
    """The benchmark's functions were put in the training data on purpose."""


@dataclass(frozen=True)
class Label:
    name: str
    facts: Facts = field(default_factory=Facts)

    def __str__(self) -> str:
        """Such as `cruxeval (subset: 100 of 800; leak run)`."""
        facts = self.facts
        notes = (
            facts.instruct and "instruct",
            facts.chat and "chat",
            facts.subset and "subset: {} of {}".format(*facts.subset),
            facts.renamed and "variables renamed",
            facts.leak and "leak run",
        )
        text = "; ".join(note for note in notes if note)
        return f"{self.name} ({text})" if text else self.name

    def to_json(self) -> dict[str, Any]:
        """Its keys in `scored.json` and in a row of `metrics.jsonl`."""
        return {
            "benchmark": str(self),
            "benchmark_facts": {"name": self.name, **asdict(self.facts)},
        }


def read_label(record: Mapping[str, Any]) -> Label:
    """The label in a record with the keys of `Label.to_json`, or with only its text."""
    if (stored := record.get("benchmark_facts")) is None:
        return _from_text(record["benchmark"])
    known = {fact.name: stored[fact.name] for fact in fields(Facts) if fact.name in stored}
    if known.get("subset"):
        known["subset"] = tuple(known["subset"])
    return Label(stored["name"], Facts(**known))


# The wording of files that have no `benchmark_facts`. It must not follow a change to `Label`.
_STORED_NOTES = re.compile(
    r"(?P<name>.*) \((?!\))"
    r"(?P<instruct>instruct(?:; )?)?(?P<chat>chat(?:; )?)?"
    r"(?:subset: (?P<asked>\d+) of (?P<total>\d+)(?:; )?)?"
    r"(?P<renamed>variables renamed)?(?P<leak>leak run)?\)",
    re.DOTALL,
)


def _from_text(text: str) -> Label:
    if not (found := _STORED_NOTES.fullmatch(text)):
        return Label(text)
    flags = {name: bool(found[name]) for name in ("instruct", "chat", "renamed", "leak")}
    subset = (int(found["asked"]), int(found["total"])) if found["asked"] else None
    return Label(found["name"], Facts(subset=subset, **flags))
