"""Compose one function and its inputs: an argument, a few steps and an ending."""

from typing import Any, NamedTuple

from cruxtune.data_prep.sources.synthesis import endings
from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.endings import Ending
from cruxtune.data_prep.sources.synthesis.grammar import LEVELS, EndingWriter, StepWriter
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
from cruxtune.data_prep.sources.synthesis.themes import Palette, Theme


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


def compose(draft: Draft, difficulty: str, length: int) -> Program:
    """A function that with an assertion takes at most about `length` characters.

    Raises `DeadEndError` if no step or ending was found.
    """
    level, scope = LEVELS[difficulty], opening(draft)
    # The first argument, an output as long, and the words around them and the other arguments.
    room = length - 2 * max(len(repr(value)) for value in scope.subject.values) - 45
    steps: list[Step] = []
    for _ in range(draft.dice.pick(level.steps)):
        if len(steps) >= max(1, min(level.steps)) and room < 60:
            break
        steps.append(draft.attempt(8, _step, scope, draft.grammar.steps[difficulty], room - 20))
        scope, room = steps[-1].scope, room - _width(steps[-1].lines)
        if draft.wish and any(draft.wish in line for line in steps[-1].lines):
            draft.wish = ""
    ending = draft.attempt(8, _ending, scope, steps, room)
    for lines, _, leaving in steps:
        if leaving:
            lines += indent([f"return {endings.alternative(leaving, ending.kind)}"])
    return finished(draft, [*(step.lines for step in steps), ending.lines])


def opening(draft: Draft) -> Scope:
    """The scope at the top of the function, which has only its first parameter so far."""
    theme, inputs = draft.theme, draft.inputs
    name = draft.name(theme.names)
    first = Term(name, theme.kind, _first_arguments(draft.palette, theme, inputs))
    draft.parameters.append(("", first))
    return Scope(draft, list(range(inputs)), {name: first}, name)


def finished(draft: Draft, steps: list[list[str]]) -> Program:
    parameters = [term for _, term in draft.parameters]
    arguments = list(zip(*(term.values for term in parameters), strict=True))
    return Program([term.text for term in parameters], steps, arguments)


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


def _step(scope: Scope, steps: Odds[StepWriter], room: int) -> Step:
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
    require(mentions(text, scope.focus) or set_aside[:1] == ["int"] or ending.is_idle)
    return ending


def _choose_ending(scope: Scope, steps: list[Step]) -> EndingWriter:
    dice, grammar = scope.dice, scope.grammar
    if not steps:
        return dice.pick(grammar.lone_endings)
    if scope.unread and len(steps) > 1 and dice.chance(0.04):
        return endings.together
    if not scope.unread and dice.chance(_completeness(steps)):
        return endings.as_it_is
    return dice.weighted(grammar.endings)


def _completeness(steps: list[Step]) -> float:
    """How likely it is that the last step has left the result in a variable."""
    lines, scope, leaving = steps[-1]
    if leaving or (len(steps) == 1 and len(lines) == 1):
        return 0
    return 0.12 if len(lines) == 1 and lines[0].startswith(f"{scope.focus} = ") else 0.55


def _width(lines: list[str]) -> int:
    return sum(map(len, lines)) + 5 * len(lines)
