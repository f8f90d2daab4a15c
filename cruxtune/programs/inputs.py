"""Vary a function's arguments, steered by the constants in its code."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from cruxtune.core.types import Sample
from cruxtune.programs.syntax import parse, parse_arguments

_ALPHABETS = (
    "abcdefghijklmnopqrstuvwxyz",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "0123456789",
    "aeiouAEsT  ",
    "ab1 .,-_:/!",
    " \t\n",
    "éßÜ²",
)
_LONGEST = 40
_TRIES_PER_INPUT = 20


@dataclass(frozen=True)
class Constants:
    """The strings and integers that a function's branches are likely to test for."""

    strings: tuple[str, ...]
    integers: tuple[int, ...]


@dataclass(frozen=True)
class Verbatim:
    """An argument that is not a literal, such as a lambda. It is never varied."""

    source: str

    def __repr__(self) -> str:
        return self.source


def vary_inputs(sample: Sample, count: int, seed: int) -> list[str]:
    """Up to `count` distinct inputs of the same types as `sample`'s own, which is not among them.

    Nothing is run, so the function may raise on some of them.
    """
    call = parse_arguments(sample.input)
    if call is None:
        return []
    prefixes = [""] * len(call.args) + [f"{k.arg}=" if k.arg else "**" for k in call.keywords]
    arguments = [argument_value(node) for node in (*call.args, *(k.value for k in call.keywords))]
    constants = find_constants(sample.code)
    rng = Random(f"{seed} {sample.code!a} {sample.input!a}")

    def render(values: Sequence[Any]) -> str:
        return ", ".join(p + _source(value) for p, value in zip(prefixes, values, strict=True))

    seen = {render(arguments): arguments}
    for _ in range(count * _TRIES_PER_INPUT):
        if len(seen) > count:
            break
        parent = arguments if rng.random() < 0.5 else rng.choice(list(seen.values()))
        varied = mutate(parent, constants, rng)
        seen.setdefault(render(varied), varied)
    return list(seen)[1:]


def argument_value(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, RecursionError):
        return Verbatim(ast.unparse(node))


def find_constants(code: str) -> Constants:
    nodes = ast.walk(parse(code) or ast.Pass())
    values = dict.fromkeys(node.value for node in nodes if isinstance(node, ast.Constant))
    return Constants(
        tuple(v for v in values if isinstance(v, str) and 0 < len(v) <= _LONGEST),
        tuple(v for v in values if type(v) is int and abs(v) <= 1000),
    )


def mutate(arguments: Sequence[Any], constants: Constants, rng: Random) -> list[Any]:
    """New arguments of the same types. They reuse parts of each other, so that `in` can hold."""
    varied = list(arguments)
    for _ in range(rng.randint(1, len(varied) + 1) if varied else 0):
        index = rng.randrange(len(varied))
        others = list(_leaves(varied[:index] + varied[index + 1 :]))
        varied[index] = _Mutator(constants, others, rng).vary(varied[index])
    return varied


@dataclass(frozen=True)
class _Mutator:
    constants: Constants
    others: list[Any]
    """The strings and numbers in the other arguments."""
    rng: Random

    def vary(self, value: Any) -> Any:
        match value:
            case bool():
                return not value
            case int():
                return self._integer(value)
            case float():
                return self._integer(int(max(-1e6, min(value, 1e6)))) + self.rng.choice((0.0, 0.5))
            case str():
                return self._string(value)[: max(_LONGEST, len(value))]
            case bytes():
                return self._string(value.decode("latin-1")).encode("latin-1", "replace")
            case list() | tuple():
                return type(value)(self._items(list(value)))
            case set():
                return set(self._items(sorted(value, key=repr)))
            case dict():
                return self._mapping(value)
        return value

    def _integer(self, value: int) -> int:
        rng = self.rng
        near = rng.choice([value, *self.constants.integers]) + rng.choice((-2, -1, 0, 0, 1, 2))
        related = [len(v) if isinstance(v, str) else v for v in self.others] or [value]
        return rng.choice((near, near, rng.randint(0, 4), rng.randint(-3, 12), rng.choice(related)))

    def _word(self) -> str:
        rng = self.rng
        strings = [other for other in self.others if isinstance(other, str) and other]
        if self.constants.strings and rng.random() < 0.45:
            constant = rng.choice(self.constants.strings)
            return constant if rng.random() < 0.7 else rng.choice(constant)
        if strings and rng.random() < 0.6:
            other = rng.choice(strings)
            start = rng.choice((0, len(other) - 1, rng.randrange(len(other))))
            return other if len(other) < 4 else other[start : start + rng.randint(1, 3)]
        return "".join(rng.choices(rng.choice(_ALPHABETS), k=rng.randint(1, 4)))

    def _string(self, text: str) -> str:
        rng = self.rng
        word, roll = self._word(), rng.random()
        start, end = sorted((rng.randint(0, len(text)), rng.randint(0, len(text))))
        if len(text) == 1 and roll < 0.7:
            # A lone character is often a fill or a separator, which must stay one character.
            return word[0]
        if roll < 0.4:
            place = rng.choice((0, start, end, len(text)))
            return text[:place] + word + text[place:]
        if roll < 0.5:
            return text[:start] + word + text[start:end] + word + text[end:]
        if roll < 0.65:
            return rng.choice((text[:start] + text[end:], text[start:end], text[: end + 1]))
        if roll < 0.75:
            return rng.choice((text.lower(), text.upper(), text.title(), text[::-1]))
        if roll < 0.87:
            return "".join(rng.choices(rng.choice(_ALPHABETS), k=rng.randint(1, 9)))
        return rng.choice(("", " ")).join(self._word() for _ in range(rng.randint(1, 4)))

    def _element(self, like: list[Any]) -> Any:
        if like:
            return self.vary(self.rng.choice(like))
        return self._word() if self.rng.random() < 0.3 else self._integer(0)

    def _items(self, items: list[Any]) -> list[Any]:
        rng, roll = self.rng, self.rng.random()
        if len({type(item) for item in items}) > 1 and roll < 0.7:
            # Mixed types mark a record, whose length and order matter.
            return [self.vary(item) if rng.random() < 0.5 else item for item in items]
        if not items or (roll < 0.35 and len(items) < 10):
            for _ in range(rng.randint(1, 4)):
                items.insert(rng.randint(0, len(items)), self._element(items))
        elif roll < 0.5:
            del items[rng.randrange(len(items))]
        elif roll < 0.6:
            items = rng.sample(items, len(items)) + rng.sample(items, int(len(items) < 10))
        else:
            items = [self.vary(item) if rng.random() < 0.5 else item for item in items]
        return items

    def _mapping(self, mapping: dict[Any, Any]) -> dict[Any, Any]:
        keys, values = self._items(list(mapping)), list(mapping.values())
        for key in keys[len(values) :]:
            values.append(mapping[key] if key in mapping else self._element(values))
        return {
            key: self.vary(value) if self.rng.random() < 0.3 else value
            for key, value in zip(keys, values, strict=False)
        }


def _leaves(value: Any) -> Iterator[str | int]:
    if isinstance(value, str) or type(value) is int:
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _leaves(item)


def _source(value: Any) -> str:
    """Like `repr`, with sets in an order that does not depend on the hash seed."""
    match value:
        case set() if value:
            return "{" + ", ".join(sorted(map(_source, value))) + "}"
        case list():
            return "[" + ", ".join(map(_source, value)) + "]"
        case tuple():
            return "(" + ", ".join(map(_source, value)) + ("," if len(value) == 1 else "") + ")"
        case dict():
            return "{" + ", ".join(f"{_source(k)}: {_source(v)}" for k, v in value.items()) + "}"
    return repr(value)
