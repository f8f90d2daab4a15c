"""More roles for operands, and less predictable values for some of the basic ones."""

from collections.abc import Callable
from typing import Any

from cruxtune.data_prep.sources.synthesis import roles
from cruxtune.data_prep.sources.synthesis.roles import Role, like, member
from cruxtune.data_prep.sources.synthesis.themes import Palette
from cruxtune.data_prep.sources.synthesis.vocabulary import DIGITS, LOWER, UPPER
from cruxtune.data_prep.sources.synthesis.wide.themes import PUNCTUATION, anything

_CHARACTERS = LOWER + UPPER + DIGITS + PUNCTUATION + "  "
_PATTERNS = (
    r"\d+", r"\d", r"[a-z]+", r"[A-Z]", r"[aeiou]", r"\s+", r"\W+", r"\w+", r"[^a-z]", r"[0-9]+",
    r"[A-Z][a-z]*", r"^\w", r"\w$", r"[a-m]", r"\D", r"[^\w\s]",
)  # fmt: skip


def _sibling(p: Palette, value: Any) -> Any:
    """Another argument like `value`, which has some of its items and often its length."""
    dice = p.dice
    if isinstance(value, int):
        return dice.between(1, max(5, abs(value) + 3)) if dice.chance(0.85) else value
    if isinstance(value, float) or dice.chance(0.25):
        return like(p, value)
    size = len(value) if dice.chance(0.5) else dice.between(1, len(value) + 1)
    items = [member(p, value) for _ in range(min(size, 8))]
    items = [like(p, item) if dice.chance(0.4) else item for item in items]
    if isinstance(value, dict):
        return {key: like(p, member(p, value.values())) for key in items}
    return "".join(items) if isinstance(value, str) else type(value)(items)


def _pattern(p: Palette, text: str) -> str:
    if p.dice.chance(0.7):
        return p.dice.pick(_PATTERNS)
    letter = p.dice.pick([char for char in text if char.isalnum()])
    return p.dice.pick(("{}+", "{}.", "[{}a]", "{}\\w*", "^{}", ".{}")).format(letter)


def _at_times(name: str, share: float, draw: Callable[[Palette, Any], Any]) -> Role:
    """A basic role, with `draw` in place of its own for a `share` of the values."""
    role = roles.ROLES[name]
    return role._replace(draw=lambda p, x: (draw if p.dice.chance(share) else role.draw)(p, x))


def _one_of(*values: Any) -> Callable[[Palette, Any], Any]:
    return lambda p, x: p.dice.pick(values)


# fmt: off
_ROLES = roles.ROLES | {
    "new": _at_times("new", 0.55,
        lambda p, x: p.dice.pick((p.word()[:4], p.run(_CHARACTERS, 0, 3)))),
    "fill": _at_times("fill", 0.5, lambda p, x: p.dice.pick(_CHARACTERS)),
    "glue": _at_times("glue", 0.25, lambda p, x: p.run(_CHARACTERS, 1, 2)),
    "label": _at_times("label", 0.6, lambda p, x: p.cased_word()),
    "part": _at_times("part", 0.2, lambda p, x: x[p.dice.between(0, len(x) - 1) :][:3]),
    "ends": _at_times("ends", 0.3, lambda p, x: x[:2] + p.run(_CHARACTERS, 0, 2) + x[-2:]),
    "width": _at_times("width", 0.2, lambda p, x: p.dice.between(1, len(x) + 1)),
    "number": _at_times("number", 0.4, lambda p, x: p.number()),
    "second": Role("S", "b other second y right", _sibling, 0.01),
    "third": Role("S", "c third z extra", _sibling, 0.001),
    "fourth": Role("S", "d fourth w last", _sibling, 0),
    "offset": Role("int", "start pos index i n",
        lambda p, x: p.dice.between(-len(x) - 1, len(x) + 2), 0.35),
    "back": Role("int", "index idx pos", lambda p, x: -p.dice.between(1, len(x)), 0.6),
    "stop": Role("int", "end stop j last",
        lambda p, x: p.dice.between(len(x) // 2, len(x) + 1), 0.3),
    "stride": Role("int", "step k stride", _one_of(-3, -2, -2, -1, 1, 2, 3, 4), 0.6),
    "copies": Role("int", "n times count", _one_of(0, 1, 2, 2, 3, -1), 0.2),
    "amount": Role("int", "k m n amount y", lambda p, x: p.dice.between(2, 12), 0.55),
    "mask": Role("int", "mask m bits k", _one_of(1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 12, 15), 0.6),
    "divisor": Role("int", "d n parts k", _one_of(2, 2, 2, 4, 4, 5, 10), 0.7),
    "ratio": Role("float", "rate factor scale w", _one_of(0.5, 0.5, 1.5, 2.0, 2.5, 0.25), 0.7),
    "flag": Role("bool", "flag reverse strict mode", _one_of(True, False), 0),
    "anything": Role("any", "value default x obj", lambda p, x: anything(p), 0.4),
    "pattern": Role("str", "pattern regex pat", _pattern, 0.97),
}
# fmt: on
# This grammar has more operands, so more of them are literals, lest most functions take three.
ROLES = {name: role._replace(literal=role.literal**0.7) for name, role in _ROLES.items()}
