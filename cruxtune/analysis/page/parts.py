"""What a page says, as values. Every string in them is plain text, shown as it stands."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from cruxtune.core.statistics import Estimate

if TYPE_CHECKING:
    from markupsafe import Markup
    from matplotlib import figure


@dataclass(frozen=True)
class Interval:
    """A value and its bounds: one cell on the page, and three columns in the CSV."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Link:
    text: str
    path: str
    """A file, relative to the page. It is quoted here."""


class Mark(NamedTuple):
    """A highlighted range of characters."""

    start: int
    end: int
    kind: str
    """A class of `mark` in page.css."""


@dataclass(frozen=True)
class Code:
    """Text with its white space kept, as a block or as a cell."""

    text: str
    label: str = ""
    marks: Sequence[Mark] = ()
    """In order, and not overlapping."""

    def stretches(self) -> Iterator[tuple[str, str | None]]:
        """All of the text in parts, each with the kind of its mark."""
        place = 0
        for start, end, kind in self.marks:
            if start < end:
                yield from [(self.text[place:start], None), (self.text[start:end], kind)]
                place = end
        yield self.text[place:], None


Cell: TypeAlias = str | float | Interval | Estimate | Link | Code | None
Format: TypeAlias = str | Callable[[float], str]


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of `tables/NAME.csv`."""
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    """Raw values, which the CSV gets in full."""
    caption: str = ""
    formats: Mapping[str, Format] = field(default_factory=dict)
    """By column title, a format spec or a function. Otherwise 1,234 and 12.3."""

    def __post_init__(self) -> None:
        if unknown := set(self.formats) - set(self.header):
            raise ValueError(f"Table {self.name} has no column {sorted(unknown)}.")
        if any(len(row) != len(self.header) for row in self.rows):
            raise ValueError(f"Each row of table {self.name} needs {len(self.header)} cells.")


@dataclass(frozen=True)
class Figure:
    name: str
    """The stem of `figures/NAME.svg` and `figures/NAME.pdf`."""
    caption: str
    plot: figure.Figure
    data: Table | None = None
    """The plotted numbers, offered as a CSV under the figure."""


@dataclass(frozen=True)
class Beside:
    """Blocks side by side, or stacked in a narrow window."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Widget:
    """HTML from one of this package's templates."""

    html: Markup
    data: Table | None = None
    """What it shows, offered as a CSV under it."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    """A string is a paragraph, and a section is a subsection."""
    folded: bool = False
    """Closed until the reader opens it."""


Block: TypeAlias = str | Code | Table | Figure | Beside | Widget | Section


@dataclass(frozen=True)
class Page:
    title: str
    finding: str
    """What it all comes to, in a sentence or two. Each line is a paragraph."""
    sections: Sequence[Section]
    caveats: Sequence[str] = ()
    """What a reader must know before quoting a number."""
    subtitle: str = ""
    diagnosis: Sequence[Block] = ()
    """What holds the result back and what to try next, under a first line that names it."""


def p_value(p: float) -> str:
    """A column format that never rounds a p-value to zero."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
