"""More kinds of first argument, and words that nobody would choose."""

from collections.abc import Callable
from typing import Any

from cruxtune.data_prep.sources.synthesis.dice import Dice
from cruxtune.data_prep.sources.synthesis.themes import DICT, NUMS, TEXT, Palette, Theme
from cruxtune.data_prep.sources.synthesis.vocabulary import DIGITS, LOWER, MARKS, UPPER

PUNCTUATION = MARKS + "()[]{}<>~^`'\"\\"
_ALPHABETS = (
    LOWER, LOWER, LOWER, LOWER, LOWER + UPPER, LOWER + UPPER, UPPER, LOWER + DIGITS,
    LOWER + UPPER + DIGITS, LOWER * 2 + UPPER + DIGITS + PUNCTUATION,
)  # fmt: skip


def syllables(dice: Dice) -> str:
    """A word that can be pronounced."""
    onsets = dice.several("bcdfghjklmnprstvwz", 1, 3)
    return "".join(c + dice.pick("aeiou") for c in onsets) + dice.pick(("", "", *"nrstlxm"))


class WidePalette(Palette):
    def __init__(self, dice: Dice, size: int) -> None:
        super().__init__(dice, size)
        self.strangeness = dice.pick((0, 0.2, 0.5, 0.8, 1))
        self.alphabet = dice.pick(_ALPHABETS)
        self.words = [self.word() for _ in self.words]
        if dice.chance(0.7 * self.strangeness):
            self.keys = [self.gibberish(4) for _ in range(6)]
        if dice.chance(0.2):
            self.separator = dice.pick(PUNCTUATION)

    def gibberish(self, longest: int = 7) -> str:
        return self.run(self.alphabet, 1, longest)

    def word(self) -> str:
        if not self.dice.chance(self.strangeness) or self.dice.chance(0.15):
            return super().word()
        return syllables(self.dice) if self.dice.chance(0.3) else self.gibberish()


def _noise(p: Palette) -> str:
    alphabet = p.dice.pick(_ALPHABETS) + p.dice.pick(("", "", "    ", p.separator * 5, " \n\t"))
    return p.run(alphabet, 1, 2 * p.size + 4)


def _long_text(p: Palette) -> str:
    pieces = [p.dice.pick((p.token, p.cased_word, p.word))() for _ in range(p.dice.between(3, 6))]
    gaps = (" ", " ", " ", p.separator, "", "  ", ", ")
    return "".join(piece + p.dice.pick(gaps) for piece in pieces)[:34]


def _runs(p: Palette) -> str:
    return "".join(p.many(lambda: p.dice.pick(p.letters) * p.dice.between(1, 3)))


def _sentence(p: Palette) -> str:
    words = p.many(lambda: p.token() + p.dice.pick(("", "", "", ",", p.separator)))
    return " ".join(words).capitalize() + p.dice.pick(("", ".", "!", "?", " "))


def _bracketed(p: Palette) -> str:
    return p.run(["(", ")", "(", ")", p.dice.pick("[]{}<> "), *p.letters[:2]])


def _large(p: Palette) -> int:
    return p.dice.between(-99, p.dice.pick((99, 999)))


def _real(p: Palette) -> float:
    return p.number() + p.dice.pick((0.0, 0.5, 0.5, 0.25, 0.75))


def anything(p: Palette) -> Any:
    draws: tuple[Callable[[], Any], ...] = (
        p.number,
        p.number,
        p.number,
        p.word,
        p.word,
        p.digits,
        p.row,
        lambda: _real(p),
    )
    return p.dice.pick((None, True, False)) if p.dice.chance(0.12) else p.dice.pick(draws)()


def _square(p: Palette) -> list[list[int]]:
    width = p.dice.between(2, 3)
    return [[p.number() for _ in range(width)] for _ in range(p.dice.between(2, 3))]


# fmt: off
THEMES = (
    Theme(20, "str", TEXT, _noise),
    Theme(3, "str", TEXT, lambda p: p.run([*p.letters, *p.digits(), " ", "A"], 1, 3)),
    Theme(3, "str", TEXT, _runs),
    Theme(5, "str", f"{TEXT} line", _long_text, "split"),
    Theme(0.7, "char", "char ch c letter", lambda p: p.dice.pick(LOWER + UPPER + DIGITS + " .-")),
    Theme(5, "str", f"{TEXT} sentence message", _sentence, "split pattern"),
    Theme(1, "str", f"{TEXT} expr", _bracketed),
    Theme(0.7, "str", "bits binary s", lambda p: p.run("01", 2, p.size), "binary"),
    Theme(1, "str", f"{TEXT} number",
        lambda p: p.dice.pick(("", "", "-", "+")) + p.digits() + p.dice.pick(("", "", ".5", ".0")),
        "number pad"),
    Theme(0.7, "bytes", "data raw b", lambda p: p.joined(" ", p.word).encode()),
    Theme(5, "list<int>", NUMS, lambda p: p.many(p.number)[1:]),
    Theme(2, "list<int>", NUMS, lambda p: sorted(p.numbers())),
    Theme(1.5, "list<int>", NUMS, lambda p: p.many(lambda: _large(p), 1)),
    Theme(2, "list<str>", "lines strings texts items", lambda p: p.many(lambda: _noise(p)[:6], 1)),
    Theme(3, "list<any>", "items values data lst things", lambda p: p.many(lambda: anything(p))),
    Theme(1.2, "list<float>", "values prices weights xs", lambda p: p.many(lambda: _real(p), 1)),
    Theme(2, "list<list<int>>", "matrix grid rows", _square, "matrix"),
    Theme(1.5, "list<pair<int,int>>", "pairs points intervals edges",
        lambda p: p.many(lambda: (p.number(), p.number()), 2)),
    Theme(0.8, "list<dict<str,int>>", "records rows dicts",
        lambda p: p.many(lambda: p.mapping(p.key, p.number, 5), 4)),
    Theme(2.5, "tuple<int>", "t tup values nums", lambda p: tuple(p.numbers())),
    Theme(0.8, "tuple<str>", "t tup names words", lambda p: tuple(p.many(p.word, 1))),
    Theme(0.8, "set<int>", "s pool numbers group", lambda p: set(p.numbers())),
    Theme(1.5, "dict<int,int>", DICT, lambda p: p.mapping(lambda: _large(p), lambda: _large(p))),
    Theme(1.5, "dict<str,str>", DICT, lambda p: p.mapping(p.token, lambda: _noise(p)[:5], 3)),
    Theme(1.5, "dict<str,any>", DICT, lambda p: p.mapping(p.key, lambda: anything(p))),
    Theme(4, "int", "n n num x a", lambda p: p.dice.between(0, 9), "growth"),
    Theme(5, "int", "n num x a number", lambda p: p.dice.between(1, 60), "bits"),
    Theme(2, "int", "n num x a value", Palette.number),
    Theme(1.2, "float", "x value price rate", _real),
    Theme(0.7, "any", "value x obj item", anything),
)
# fmt: on
