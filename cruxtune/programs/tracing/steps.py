"""An execution trace, and the ways to shorten its loops."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

SKIP = "..."
"""The head of a step that stands for several turns of a loop."""

_KEPT_TURNS = ((16, 1), (8, 1), (4, 1), (2, 1), (1, 1), (1, 0))
"""The turns to keep at the start and at the end of every loop, from the most to the fewest."""


class Step(NamedTuple):
    head: str
    """A line's number, perhaps with `raises KeyError`; `> g` into a call; `< 3` out of it."""
    changes: Mapping[str, str]
    """The new value of each variable that changed."""
    call: int = 0
    """Numbers the call whose variables these are."""
    loop: int = 0
    """Where the line is a loop's header, numbers that run of the loop."""
    outcome: str = ""
    """In a fine trace the head is an operation, and this is what came of it, such as ` -> 3`."""


@dataclass(frozen=True, slots=True)
class Trace:
    ending: Literal["returned", "raised", "too_long", "failed"]
    """After `too_long` the steps are only the first ones, and after `failed` there are none."""
    result: str
    """The `repr` of what was returned."""
    steps: tuple[Step, ...]
    entry: Step = Step("", {})  # noqa: RUF009 (a tuple)
    """The step into the outermost call, which is left out of `steps`: the question gives it."""
    fine: bool = False
    """Whether a step is an operation, and not a statement."""


def shortenings(steps: Sequence[Step]) -> Iterator[Sequence[Step]]:
    """`steps` whole, and then with ever fewer turns of their loops."""
    yield steps
    headers, length = loop_headers(steps), len(steps)
    for first, last in _KEPT_TURNS:
        # A loop's last header is the one that ends it, or else opens the turn that breaks out.
        jumps = {at[first]: at[-1 - last] for at in headers.values() if len(at) > first + last + 2}
        if jumps and len(shorter := list(_jumping(steps, jumps))) < length:
            length = len(shorter)
            yield shorter


def loop_headers(steps: Sequence[Step]) -> dict[int, list[int]]:
    """For each run of a loop, the places of its header among `steps`."""
    headers = defaultdict(list)
    for place, step in enumerate(steps):
        if step.loop:
            headers[step.loop].append(place)
    return headers


def variables(steps: Iterable[Step], call: int) -> dict[str, str]:
    """The latest value that `steps` give each variable of one call."""
    return {name: new for step in steps if step.call == call for name, new in step.changes.items()}


def skips(steps: Sequence[Step], start: int) -> Iterator[tuple[int, Step]]:
    """Each later header of the loop at `start`, with the step that stands for all before it."""
    header = steps[start]
    before = variables(steps[:start], header.call)
    changed: dict[str, str] = {}
    for place in range(start, len(steps)):
        step = steps[place]
        if step.loop == header.loop and place > start:
            net = {name: new for name, new in sorted(changed.items()) if new != before.get(name)}
            yield place, Step(SKIP, net, header.call)
        if step.call == header.call:
            changed.update(step.changes)


def _jumping(steps: Sequence[Step], jumps: Mapping[int, int]) -> Iterator[Step]:
    place = 0
    while place < len(steps):
        if end := jumps.get(place):
            yield next(skip for reached, skip in skips(steps, place) if reached == end)
            place = end
        yield steps[place]
        place += 1
