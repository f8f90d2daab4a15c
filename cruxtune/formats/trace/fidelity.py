"""Follow a model's trace along the true one, up to its first wrong step."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from cruxtune.formats.trace.text import RETURN, step_line
from cruxtune.programs.expressions import NOT_LITERAL, literal_value, mask_strings, parse_expression
from cruxtune.programs.tracing.steps import SKIP, Step, Trace, skips, variables
from cruxtune.programs.tracing.values import show

Mistake = Literal[
    "proposal", "format", "line", "operand", "exception", "variables", "value", "skip", "result",
    "stopped", "cut_off",
]  # fmt: skip
MISTAKES: tuple[Mistake, ...] = get_args(Mistake)
ONLY_IN_FINE_TRACES: tuple[Mistake, ...] = ("operand",)

_HEAD = re.compile(r"\d+(?: raises \w+)?|\.\.\.|> \w+|<|return")
_SHARED_HEAD = re.compile(r"(?:\.\.\.|>|<|return)(?: |$)")
"""Of the steps that a fine trace writes as any other does."""
_LABEL = re.compile(r"\d+(?=#|$| (?![-+*/%<>=!&|^]+ |in |not in |is ))")
"""The line's number, as opposed to a number that is the first operand."""
_WORD = re.compile(r"(?!True|False|None)\b[^\W\d]\w*| [-+*/%<>=!&|^]+ ")
_RAISES = re.compile(r" raises \w+")
_NAMED = re.compile(r" (\w+)=")
_MARK = re.compile(r"[(\[{]|[)\]}]| (?P<name>[^\W\d]\w*)=")


@dataclass(frozen=True, slots=True)
class Fidelity:
    """The returning of the result is a step too."""

    true_steps: int
    """The steps of the true trace that come before the first mistake, skipped ones included."""
    steps: int
    mistake: Mistake | None = None
    wrote: str = ""
    expected: str = ""

    @property
    def progress(self) -> float:
        """In percent."""
        return 100 * self.true_steps / self.steps


def follow(lines: Sequence[str], trace: Trace, *, cut_off: bool = False) -> Fidelity:
    """`lines` may skip any whole turns of a loop, provided that they say what those changed."""
    steps = [*trace.steps, *([Step(RETURN + trace.result, {})] * (trace.ending == "returned"))]

    def restates(claim: Step, step: Step, end: int) -> bool:
        """Whether the variables that `claim` names, though `step` left them alone, are right."""
        extra = claim.changes.keys() - step.changes.keys()
        known = variables([trace.entry, *steps[:end]], step.call) if extra else {}
        return all(
            name in known and _same_value(claim.changes[name], known[name]) for name in extra
        )

    # Turns that leave the same values behind cannot be told apart, so several places can fit.
    places = {0}
    for line in lines:
        operation = trace.fine and not _SHARED_HEAD.match(line)
        claim = None if operation else _parse(line)
        reached = {
            end
            for place in places
            for end, step in _ways_on(line, steps, place)
            # An abridged value may end inside a string or a bracket, and not parse.
            if line == step_line(step)
            or (claim and _covers(claim, step) and restates(claim, step, end))
        }
        if not reached:
            place = min(places)
            step = steps[place]
            mistake = _fine_mistake(line, step) if operation else _mistake(claim, step)
            return Fidelity(place, len(steps), mistake, line, step_line(step))
        if len(steps) in reached:
            return Fidelity(len(steps), len(steps))
        places = reached
    place = min(places)
    mistake = "cut_off" if cut_off else "stopped"
    return Fidelity(place, len(steps), mistake, "", step_line(steps[place]))


def _ways_on(line: str, steps: Sequence[Step], place: int) -> Iterable[tuple[int, Step]]:
    """The true steps of the line's kind that begin at `place`, each with where it ends."""
    if line.startswith(SKIP):
        return skips(steps, place) if steps[place].loop else ()
    return [(place + 1, steps[place])]


def _covers(claim: Step, step: Step) -> bool:
    return _same_head(claim.head, step.head) and all(
        name in claim.changes and _same_value(claim.changes[name], value)
        for name, value in step.changes.items()
    )


def _same_head(claimed: str, true: str) -> bool:
    (mark, _, value), (true_mark, _, true_value) = claimed.partition(" "), true.partition(" ")
    return mark == true_mark and _same_value(value, true_value)


def _same_value(claimed: str, true: str) -> bool:
    """Quotes, spaces and the order of a set do not count. The type does: `1` is not `True`."""
    if claimed == true:
        return True
    values = [literal_value(parse_expression(text.strip())) for text in (claimed, true)]
    return all(value is not NOT_LITERAL for value in values) and len(set(map(show, values))) == 1


def _mistake(claim: Step | None, step: Step) -> Mistake:
    if claim is None:
        return "format"
    if claim.head == SKIP:
        return "skip"
    mark = claim.head.partition(" ")[0]
    if mark != step.head.partition(" ")[0] or (mark == ">" and claim.head != step.head):
        return "line"
    if mark == RETURN.strip():
        return "result"
    if mark.isdigit() and claim.head != step.head:
        return "exception"
    return "value" if claim.changes.keys() == step.changes.keys() else "variables"


def _fine_mistake(line: str, step: Step) -> Mistake:
    """Of a line that reads as an operation. It is wrong unless it is the true one to the letter."""
    claimed, true = mask_strings(line), mask_strings(step_line(step))
    if _SHARED_HEAD.match(true):
        return "line"
    rest = line.removeprefix(step.head)
    if not line.startswith(step.head) or rest[:1] not in ("", " "):
        words = _WORD.findall(mask_strings(step.head))
        labels = [label and label[0] for label in map(_LABEL.match, (claimed, true))]
        same = labels[0] == labels[1] and _WORD.findall(claimed)[: len(words)] == words
        return "operand" if same else "line"
    if _RAISES.findall(claimed) != _RAISES.findall(true):
        return "exception"
    return "value" if _NAMED.findall(claimed) == _NAMED.findall(true) else "variables"


def _parse(line: str) -> Step | None:
    head = _HEAD.match(line)
    if not head or line[head.end() : head.end() + 1] not in ("", " "):
        return None
    if head[0] in ("<", RETURN.strip()):
        return Step(line, {})
    names, depth = [], 0
    for mark in _MARK.finditer(mask_strings(line), head.end()):
        if not mark["name"]:
            depth += 1 if mark[0] in "([{" else -1
        elif depth == 0:
            names.append(mark)
    starts = [*(mark.start() for mark in names), len(line)]
    changes = {m["name"]: line[m.end() : end] for m, end in zip(names, starts[1:], strict=True)}
    well_formed = starts[0] == head.end() and len(changes) == len(names)
    return Step(head[0], changes) if well_formed else None
