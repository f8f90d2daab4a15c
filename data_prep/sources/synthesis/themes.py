"""What a function's first argument is: its kind, its name and how its values are drawn.

The inputs of one function draw on one small set of values, so that they have repeats to count and
share the separators and words that the function's literals search for.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cruxtune.data_prep.sources.synthesis.dice import Dice
from cruxtune.data_prep.sources.synthesis.kinds import Kind
from cruxtune.data_prep.sources.synthesis.vocabulary import (
    DIGITS,
    DOMAINS,
    EXTENSIONS,
    FIELDS,
    FOREIGN,
    LOWER,
    MARKS,
    PEOPLE,
    UPPER,
    WORDS,
)

_RANGES = ((0, 9), (1, 9), (0, 5), (1, 12), (-5, 9), (-9, 20), (0, 30), (1, 99), (-40, 60))
_SEPARATORS = (",", ",", "-", "-", "_", ":", ";", "/", ".", "|", "=", "+", "#", "&")


class Palette:
    def __init__(self, dice: Dice, size: int) -> None:
        self.dice = dice
        self.size = size
        """The most items in a list; text grows with it."""
        self.separator = dice.pick(_SEPARATORS)
        self.low, self.high = dice.pick(_RANGES)
        self.words = dice.several(WORDS, 4, 4)
        self.letters = dice.several(LOWER, 4, 6)
        self.keys: Sequence[str] = dice.pick((FIELDS, FIELDS, "abcde", "abcxyz", PEOPLE, WORDS))
        if len(self.keys) > 6:
            self.keys = dice.several(self.keys, 7, 7)

    def number(self) -> int:
        return self.dice.between(self.low, self.high)

    def word(self) -> str:
        return self.dice.pick(self.words if self.dice.chance(0.4) else WORDS)

    def cased_word(self) -> str:
        case = self.dice.pick((str.lower, str.lower, str.title, str.title, str.upper))
        return case(self.word())

    def foreign(self) -> str:
        return self.dice.pick(FOREIGN)

    def token(self) -> str:
        return self.dice.pick((self.word, self.cased_word, self.digits, self.short_code))()

    def short_code(self) -> str:
        return self.dice.pick(LOWER + UPPER) + self.run(DIGITS + "abxy", 1, 2)

    def digits(self) -> str:
        return self.run(DIGITS, 1, 3)

    def key(self) -> str:
        return self.dice.pick(self.keys)

    def run(self, alphabet: Sequence[str], low: int = 3, high: int = 0) -> str:
        return "".join(self.dice.several(alphabet, low, high or self.size + 4))

    def many(self, draw: Callable[[], Any], fewer: int = 0) -> list[Any]:
        return [draw() for _ in range(self.dice.between(2, max(2, self.size - fewer)))]

    def numbers(self) -> list[int]:
        numbers = self.many(self.number, fewer=1)
        extra = self.dice.pick(numbers) if self.dice.chance(0.5) else self.number()
        numbers.insert(self.dice.between(0, len(numbers)), extra)
        return numbers

    def row(self) -> list[int]:
        return [self.number() for _ in range(self.dice.between(1, 3))]

    def joined(self, glue: str, draw: Callable[[], str]) -> str:
        return glue.join(self.many(draw, fewer=2))

    def mapping(self, key: Callable[[], Any], value: Callable[[], Any], fewer: int = 2) -> Any:
        return {name: value() for name in (key(), *self.many(key, fewer + 1))}


def _padded(p: Palette) -> str:
    pad = p.dice.pick((" ", " ", p.separator))
    return pad * p.dice.between(0, 3) + p.cased_word() + pad * p.dice.between(0, 3)


def _assorted(p: Palette) -> str:
    """One of each class of text that the `is...` methods tell apart."""
    choices = (
        p.word, p.cased_word, p.cased_word, p.digits, p.digits, p.short_code,
        lambda: p.joined(p.dice.pick(" _-\t\n"), p.token),
        lambda: p.run("   \t\n", 1, 3),
        p.foreign,
    )  # fmt: skip
    return p.dice.pick(choices)()


def _spaced(p: Palette) -> str:
    gap = p.dice.pick(("\t", "\n", " ", "  "))
    return gap * 2 if p.dice.chance(0.2) else p.word() + gap + p.token()


def _template(p: Palette, field: str) -> str:
    pieces = [p.cased_word(), field, *p.dice.several((p.word(), p.digits(), "!"), 0, 1)]
    return p.dice.pick((" ", " ", ": ", p.separator)).join(pieces[:: p.dice.pick((1, -1))])


class Theme(NamedTuple):
    weight: float
    kind: Kind
    names: str
    draw: Callable[[Palette], Any]
    favours: str = ""
    """Families of rules that have something to do on these values and seldom on others."""


TEXT = "text text text s string"
NUMS = "nums nums numbers lst arr array values data items"
DICT = "d d data dictionary mapping table"

# fmt: off
THEMES = (
    Theme(7, "str", f"{TEXT} word", lambda p: p.word() + p.dice.pick(("", "", p.word()))),
    Theme(7, "str", f"{TEXT} sentence phrase message", lambda p: p.joined(" ", p.word), "split"),
    Theme(6, "str", f"{TEXT} title line", lambda p: p.joined(" ", p.cased_word), "case split"),
    Theme(4, "str", f"{TEXT} line", lambda p: p.joined(" ", p.token), "split"),
    Theme(5, "str", f"{TEXT} letters", lambda p: p.run(p.letters)),
    Theme(5, "str", TEXT, lambda p: p.run([*p.letters, *"".join(p.letters).upper()]), "case"),
    Theme(5, "str", f"{TEXT} code password",
        lambda p: p.run([*p.letters, *"0127XYZ", p.separator])),
    Theme(2, "str", TEXT, lambda p: p.run(LOWER + UPPER + DIGITS + MARKS + "   ")),
    Theme(6, "str", f"{TEXT} line record", lambda p: p.joined(p.separator, p.token), "split"),
    Theme(2, "str", f"{TEXT} digits number code",
        lambda p: p.run(DIGITS + "00", 2, p.size), "pad"),
    Theme(3, "str", f"{TEXT} line label", _padded, "strip"),
    Theme(6, "str", f"{TEXT} value token", _assorted, "class"),
    Theme(2.5, "str", f"{TEXT} name word",
        lambda p: p.dice.pick((p.foreign, p.cased_word))(), "ascii"),
    Theme(2.5, "str", f"{TEXT} line", _spaced, "blank"),
    Theme(2, "str", "text text content lines", lambda p: p.joined("\n", p.token), "lines"),
    Theme(1.5, "str", "text line row", lambda p: p.joined("\t", p.token), "tabs"),
    Theme(1, "str", "name full_name person",
        lambda p: " ".join(p.dice.several(PEOPLE, 2, 3)), "split"),
    Theme(1, "str", "path filename name",
        lambda p: f"{p.joined('/', p.word)}.{p.dice.pick(EXTENSIONS)}", "split affix"),
    Theme(0.5, "str", "email address",
        lambda p: f"{p.dice.pick(PEOPLE).lower()}@{p.word()}.{p.dice.pick(DOMAINS)}", "split"),
    Theme(0.7, "str", "template fmt pattern text", lambda p: _template(p, "{}"), "fill"),
    Theme(1, "str", "template fmt pattern text", lambda p: _template(p, "{name}"), "fill"),
    Theme(22, "list<int>", NUMS, Palette.numbers),
    Theme(5, "list<str>", "words words items strings lst", lambda p: p.many(p.word, 1)),
    Theme(3, "list<str>", "tokens items values parts", lambda p: p.many(p.token, 1)),
    Theme(1, "list<str>", "names people users", lambda p: p.dice.several(PEOPLE, 2, p.size - 1)),
    Theme(1.5, "list<char>", "chars letters items", lambda p: p.dice.several(p.letters, 3, p.size)),
    Theme(3, "list<list<int>>", "matrix rows grid lists groups", lambda p: p.many(p.row, 3)),
    Theme(1.5, "list<pair<str,int>>", "pairs items entries records",
        lambda p: p.many(lambda: (p.key(), p.number()), 3)),
    Theme(8, "dict<str,int>", f"{DICT} scores counts stock", lambda p: p.mapping(p.key, p.number)),
    Theme(2.5, "dict<str,str>", f"{DICT} config info", lambda p: p.mapping(p.key, p.token, 3)),
    Theme(1.5, "dict<int,str>", DICT, lambda p: p.mapping(p.number, p.word, 3)),
    Theme(1.5, "dict<int,int>", DICT, lambda p: p.mapping(p.number, p.number)),
    Theme(1.5, "dict<str,list<int>>", f"{DICT} groups", lambda p: p.mapping(p.key, p.row, 4)),
    Theme(1.5, "int", "n n num count size", lambda p: p.dice.between(1, p.size + 4)),
    Theme(1.5, "int", "n n num number value",
        lambda p: p.dice.between(5, p.dice.pick((99, 999, 9999)))),
)
# fmt: on
