"""Compose one function and its inputs: an argument, a few steps and an ending."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cruxtune.data_prep.sources.synthesis import accumulators, endings, loops, statements
from cruxtune.data_prep.sources.synthesis.dice import Dice, Odds
from cruxtune.data_prep.sources.synthesis.endings import Ending
from cruxtune.data_prep.sources.synthesis.kinds import is_container
from cruxtune.data_prep.sources.synthesis.scope import (
    Draft,
    Scope,
    Step,
    Term,
    indent,
    mentions,
    require,
)
from cruxtune.data_prep.sources.synthesis.themes import THEMES, Palette, Theme


class Level(NamedTuple):
    steps: tuple[int, ...]
    """Picked from, for the number of steps before the ending."""
    size: int
    """The most items in an input list."""
    loops: float
    """Scales the odds of a step with a loop."""


LEVELS = {
    "easy": Level(steps=(0, 1, 1, 1), size=5, loops=0.4),
    "medium": Level(steps=(0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3), size=6, loops=1),
    "hard": Level(steps=(3, 4, 4, 5), size=7, loops=2),
}

_STEPS = {
    name: Odds[Callable[[Scope], Step]]([
        (5, statements.assign),
        (1.3, statements.assign_comprehension),
        (2.2, statements.measure),
        (3.5, statements.update),
        (1.2, statements.update_copy),
        (1.5, statements.unpack),
        (2.6, statements.branch),
        (0.3, statements.guarded_update),
        (2, endings.early_return),
        (7 * level.loops, accumulators.accumulate),
        (1.2 * level.loops, accumulators.accumulate_while),
        (1.5 * level.loops, loops.rewrite_items),
        (0.5 * level.loops, accumulators.separate),
        (2 * level.loops, loops.sweep),
        (0.5 * level.loops, loops.repeat),
        (0.5 * level.loops, loops.scan),
        (0.8 * level.loops, loops.trim),
        (1.2 * level.loops, statements.while_update),
    ])
    for name, level in LEVELS.items()
}  # fmt: skip
_ENDINGS = Odds[Callable[[Scope], Ending]]([
    (6, endings.derived),
    (1.5, endings.comprehended),
    (1, endings.verdict),
    (0.15, endings.together),
    (2, endings.either),
    (1.8, endings.search),
])  # fmt: skip


class Program(NamedTuple):
    parameters: list[str]
    steps: list[list[str]]
    """The lines of each step; the last is the ending."""
    arguments: list[tuple[Any, ...]]

    @property
    def code(self) -> str:
        body = indent(line for step in self.steps for line in step)
        return "\n".join([f"def f({', '.join(self.parameters)}):", *body])

    @property
    def inputs(self) -> list[str]:
        return [", ".join(map(repr, arguments)) for arguments in self.arguments]


def compose(dice: Dice, inputs: int, difficulty: str, length: int, limited: bool) -> Program:
    """A function that with an assertion takes at most about `length` characters.

    Raises `DeadEndError` if no step or ending was found.
    """
    level, theme = LEVELS[difficulty], dice.weighted(THEMES)
    palette = Palette(dice, level.size)
    draft = Draft(palette, inputs, theme.favours, limited)
    first = Term(draft.name(theme.names), theme.kind, _first_arguments(palette, theme, inputs))
    draft.parameters.append(("", first))
    scope = Scope(draft, list(range(inputs)), {first.text: first}, first.text)
    # The first argument, an output as long, and the words around them and the other arguments.
    room = length - 2 * max(len(repr(value)) for value in first.values) - 45
    steps: list[Step] = []
    for _ in range(dice.pick(level.steps)):
        if len(steps) >= max(1, min(level.steps)) and room < 60:
            break
        steps.append(draft.attempt(8, _step, scope, _STEPS[difficulty], room - 20))
        scope, room = steps[-1].scope, room - _width(steps[-1].lines)
    ending = draft.attempt(8, _ending, scope, steps, room)
    for lines, _, leaving in steps:
        if leaving:
            lines += indent([f"return {endings.alternative(leaving, ending.kind)}"])
    parameters = [term for _, term in draft.parameters]
    arguments = list(zip(*(term.values for term in parameters), strict=True))
    bodies = [*(step.lines for step in steps), ending.lines]
    return Program([term.text for term in parameters], bodies, arguments)


def _first_arguments(palette: Palette, theme: Theme, count: int) -> list[Any]:
    values: list[Any] = []
    if is_container(theme.kind) and palette.dice.chance(0.15):
        values.append(type(theme.draw(palette))())
    for _ in range(8 * count):
        if (value := theme.draw(palette)) not in values:
            values.insert(palette.dice.between(0, len(values)), value)
        if len(values) == count:
            break
    require(len(values) == count)
    return values


def _step(scope: Scope, steps: Odds[Callable[[Scope], Step]], room: int) -> Step:
    lines, after, leaving = scope.dice.weighted(steps)(scope)
    require(_width(lines) <= room)
    # What was set aside is used by the very next step, as a reader would expect.
    left = scope.after_reading("\n".join(lines)).unread
    require(len(left) < len(scope.unread) or not left or scope.dice.chance(0.15))
    unread = tuple(name for name in after.unread if name in left or name not in scope.unread)
    return Step(lines, after._replace(unread=unread), leaving)


def _ending(scope: Scope, steps: list[Step], room: int) -> Ending:
    ending = _choose_ending(scope, steps)(scope)
    text = "\n".join(ending.lines)
    require(_width(ending.lines) <= room and not scope.after_reading(text).unread)
    # A number that was set aside may be returned in place of the subject; a piece of it may not.
    set_aside = [scope.variables[name].kind for name in scope.unread]
    require(mentions(text, scope.focus) or set_aside[:1] == ["int"])
    return ending


def _choose_ending(scope: Scope, steps: list[Step]) -> Callable[[Scope], Ending]:
    dice = scope.dice
    if not steps:
        return dice.pick((endings.comprehended, endings.either, endings.search))
    if scope.unread and len(steps) > 1 and dice.chance(0.04):
        return endings.together
    if not scope.unread and dice.chance(_completeness(steps)):
        return endings.as_it_is
    return dice.weighted(_ENDINGS)


def _completeness(steps: list[Step]) -> float:
    """How likely it is that the last step has left the result in a variable."""
    lines, scope, leaving = steps[-1]
    if leaving or (len(steps) == 1 and len(lines) == 1):
        return 0
    return 0.12 if len(lines) == 1 and lines[0].startswith(f"{scope.focus} = ") else 0.55


def _width(lines: list[str]) -> int:
    return sum(map(len, lines)) + 5 * len(lines)
