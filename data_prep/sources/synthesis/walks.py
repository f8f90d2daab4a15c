"""Ways to iterate over a value: the header of a loop or comprehension, and the scope inside it."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.expressions import condition, derive, sides
from cruxtune.data_prep.sources.synthesis.kinds import Kind, is_sequence, parts
from cruxtune.data_prep.sources.synthesis.scope import (
    ATOM,
    NAME,
    Scope,
    Term,
    block,
    mentions,
    require,
    take,
)
from cruxtune.data_prep.sources.synthesis.vocabulary import item_names_for

_INDEX_NAMES = "i i i idx j"


class Walk(NamedTuple):
    head: str
    """`for x in xs` or `while xs`, without the colon."""
    scope: Scope
    item: Term
    key: Term | None = None
    """The item's index or key, if the head provides it."""
    place: str = ""
    """Where the item lies in the subject, if it can be assigned to there."""
    before: tuple[str, ...] = ()
    first: tuple[str, ...] = ()
    last: tuple[str, ...] = ()
    """With `before` and `first`, the lines that drive a `while` loop."""

    def around(self, body: list[str]) -> list[str]:
        return [*self.before, *block(self.head, [*self.first, *body, *self.last])]

    def value(self, *, plain: float, wanted: str = "int char str list<int>") -> Term:
        """Something made from the item; with probability `plain`, the item or its key as it is."""
        dice = self.scope.dice
        if not dice.chance(plain):
            return derive(self.scope, self.item, wanted)
        unused_key = self.key and self.key.text in self.scope.unread
        return self.key if self.key and unused_key and dice.chance(0.6) else self.item

    def fork(self) -> tuple[str, "Walk", "Walk"]:
        """A test of the item or its key, and the walk as seen from either side of it."""
        scope, key = self.scope, self.key
        on_key = key and scope.dice.chance(0.4 if key.text in scope.unread else 0.15)
        test = condition(scope, key if key and on_key else self.item)
        scope = scope.after_reading(test.text)
        holds, fails = (
            self._replace(
                scope=scope.rows(rows), item=take(self.item, rows), key=key and take(key, rows)
            )
            for rows in sides(test)
        )
        return test.text, holds, fails

    def is_used_by(self, body: list[str], outer: Scope) -> bool:
        """Whether `body` reads both of the variables that the head may define."""
        text = "\n".join(body)
        owed = [name for name in self.scope.unread if name not in outer.unread]
        return self.item.text in text and all(mentions(text, name) for name in owed)


def for_walk(scope: Scope, subject: Term) -> Walk:
    kind = subject.kind
    if kind == "int":
        return _over_range(scope, subject)
    if kind.startswith("dict"):
        return scope.dice.weighted(_OVER_DICTS)(scope, subject)
    require(is_sequence(kind))
    if kind.startswith("list<pair"):
        return _over_pairs(scope, subject.text, subject.values, parts(parts(kind)[1]))
    return scope.dice.weighted(_OVER_SEQUENCES)(scope, subject)


def while_walk(scope: Scope, subject: Term) -> Walk:
    """A loop that takes its subject apart, or that steps an index through it."""
    name, dice = subject.text, scope.dice
    if subject.kind.startswith("dict"):
        items = [list(mapping.items())[::-1] for mapping in subject.values]
        walk = _over_pairs(scope, "", items, parts(subject.kind))
        targets = walk.head.removeprefix("for ").removesuffix(" in ")
        return walk._replace(head=f"while {name}", first=(f"{targets} = {name}.popitem()",))
    if subject.kind == "int":
        return _over_digits(scope, subject)
    require(is_sequence(subject.kind))
    if subject.kind != "str" and dice.chance(0.55):
        walk = _over_items(scope, name, subject.values, parts(subject.kind)[1])
        head = dice.pick((f"while {name}", f"while {name}", f"while len({name}) > 1"))
        pop = f"{walk.item.text} = {name}.pop({dice.pick(('', '0'))})"
        return walk._replace(head=head, first=(pop,))
    start, stride = dice.pick(((0, 1), (0, 1), (0, 2), (1, 2), (0, 3), (1, 1)))
    walk = _over_indices(scope, subject, "", lambda size: range(start, size, stride))
    index = walk.head.split()[1]
    return walk._replace(
        head=f"while {index} < len({name})",
        before=(f"{index} = {start}",),
        last=(f"{index} += {stride}",),
    )


def _inside(scope: Scope, sequences: Sequence[Sequence[Any]]) -> tuple[Scope, list[Any]]:
    rows = [row for row, items in enumerate(sequences) for _ in items]
    require(1.5 * len(sequences) <= len(rows) <= 16 * len(sequences))
    return scope.rows(rows), [item for items in sequences for item in items]


def _over_items(scope: Scope, text: str, sequences: list[Any], kind: Kind) -> Walk:
    inner, values = _inside(scope, sequences)
    singular = text[:-1] if text.endswith("s") and text.isalpha() and len(text) > 3 else ""
    wishes = singular if singular in _SINGULARS and scope.dice.chance(0.7) else ""
    name = scope.draft.name(wishes or item_names_for(kind), kind)
    item = Term(name, kind, values)
    return Walk(f"for {name} in {text}", inner.bind(name, item), item)


def plain_walk(scope: Scope, subject: Term) -> Walk:
    return _over_items(scope, subject.text, subject.values, parts(subject.kind)[1])


def _prepared(scope: Scope, subject: Term) -> Walk:
    """Over something made from the subject, such as its words or a slice of it."""
    wanted = "list<str>" if subject.kind == "str" and scope.dice.chance(0.75) else subject.kind
    source = derive(scope, subject, wanted)
    require(source.binding >= ATOM and not source.text.startswith("list("))
    return plain_walk(scope, source)


def _backwards(scope: Scope, subject: Term) -> Walk:
    values = [value[::-1] for value in subject.values]
    return _over_items(scope, f"reversed({subject.text})", values, parts(subject.kind)[1])


def _enumerated(scope: Scope, subject: Term) -> Walk:
    require(subject.binding == NAME)
    walk = plain_walk(scope, subject)
    indices = [index for value in subject.values for index in range(len(value))]
    index = Term(
        scope.draft.name(_INDEX_NAMES), "int", indices, roles="few factor index cut bound twin"
    )
    return Walk(
        f"for {index.text}, {walk.item.text} in enumerate({subject.text})",
        walk.scope.bind(index.text, index).owing(index.text),
        walk.item,
        index,
        f"{subject.text}[{index.text}]",
    )


def _indexed(scope: Scope, subject: Term) -> Walk:
    form, indices = scope.dice.weighted(_RANGES)
    return _over_indices(scope, subject, form.format(subject.text), indices)


def _over_indices(
    scope: Scope, subject: Term, text: str, indices: Callable[[int], Sequence[int]]
) -> Walk:
    require(subject.binding == NAME)
    positions = [indices(len(value)) for value in subject.values]
    inner, values = _inside(scope, positions)
    index = Term(scope.draft.name(_INDEX_NAMES), "int", values)
    items = [value[i] for value, own in zip(subject.values, positions, strict=True) for i in own]
    item = Term(f"{subject.text}[{index.text}]", parts(subject.kind)[1], items, ATOM)
    return Walk(
        f"for {index.text} in {text}", inner.bind(index.text, index), item, index, item.text
    )


def _neighbours(scope: Scope, subject: Term) -> Walk:
    kind = parts(subject.kind)[1]
    require(subject.binding == NAME and kind == "int")
    pairs = [list(pairwise(value)) for value in subject.values]
    text = f"zip({subject.text}, {subject.text}[1:])"
    names = scope.dice.pick((("a", "b"), ("x", "y"), ("prev", "cur")))
    return _over_pairs(scope, text, pairs, (kind, kind), names)


def _over_pairs(
    scope: Scope,
    text: str,
    sequences: list[Any],
    kinds: tuple[Kind, Kind],
    names: tuple[str, str] | None = None,
) -> Walk:
    inner, pairs = _inside(scope, sequences)
    names = names or scope.dice.pick((("k", "v"), ("key", "value"), ("key", "val")))
    key = Term(scope.draft.name(names[0], kinds[0]), kinds[0], [pair[0] for pair in pairs])
    item = Term(scope.draft.name(names[1], kinds[1]), kinds[1], [pair[1] for pair in pairs])
    inner = inner.bind(key.text, key).bind(item.text, item).owing(key.text)
    return Walk(f"for {key.text}, {item.text} in {text}", inner, item, key)


def _dict_items(scope: Scope, subject: Term) -> Walk:
    items = [mapping.items() for mapping in subject.values]
    walk = _over_pairs(scope, f"{subject.text}.items()", items, parts(subject.kind))
    return walk._replace(place=f"{subject.text}[{walk.key.text}]" if walk.key else "")


def _dict_keys(scope: Scope, subject: Term) -> Walk:
    require(subject.binding == NAME)
    key_kind, item_kind = parts(subject.kind)
    inner, pairs = _inside(scope, [mapping.items() for mapping in subject.values])
    key = Term(scope.draft.name("key key k name"), key_kind, [pair[0] for pair in pairs])
    item = Term(f"{subject.text}[{key.text}]", item_kind, [pair[1] for pair in pairs], ATOM)
    source = scope.dice.pick(("{}", "{}", "{}.keys()", "sorted({})", "list({})"))
    head = f"for {key.text} in {source.format(subject.text)}"
    return Walk(head, inner.bind(key.text, key), item, key, item.text)


def _dict_values(scope: Scope, subject: Term) -> Walk:
    values = [mapping.values() for mapping in subject.values]
    return _over_items(scope, f"{subject.text}.values()", values, parts(subject.kind)[1])


def _over_range(scope: Scope, subject: Term) -> Walk:
    if max(subject.values) > 16:
        digits = [str(number) for number in subject.values]
        return _over_items(scope, f"str({subject.text})", digits, "char")
    form, numbers = scope.dice.weighted(_COUNTS)
    inner, values = _inside(scope, [numbers(number) for number in subject.values])
    item = Term(scope.draft.name("i i k j"), "int", values)
    head = f"for {item.text} in {form.format(subject.text)}"
    return Walk(head, inner.bind(item.text, item), item)


def _over_digits(scope: Scope, subject: Term) -> Walk:
    name, base = subject.text, scope.dice.pick((2, 2, 3))
    digits = [
        [number // base**place % base for place in range(20) if base**place <= number]
        for number in subject.values
    ]
    inner, values = _inside(scope, digits)
    item = Term(scope.draft.name("digit rem r d"), "int", values)
    first, last = f"{item.text} = {name} % {base}", f"{name} //= {base}"
    return Walk(
        f"while {name} > 0", inner.bind(item.text, item), item, first=(first,), last=(last,)
    )


_SINGULARS = frozenset({
    "word", "item", "token", "part", "line", "row", "name", "num", "number", "value", "char",
    "letter", "key", "piece", "field", "chunk", "group", "string", "user", "digit",
})  # fmt: skip
_OVER_SEQUENCES = Odds(
    [(10, plain_walk), (5, _prepared), (0.8, _backwards), (3, _enumerated), (3, _indexed),
     (0.8, _neighbours)]
)  # fmt: skip
_OVER_DICTS = Odds([(6, _dict_items), (3, _dict_keys), (1.5, _dict_values)])
_Spans = Odds[tuple[str, Callable[[int], Sequence[int]]]]
_RANGES: _Spans = Odds([
    (5, ("range(len({}))", range)),
    (1, ("range(1, len({}))", lambda size: range(1, size))),
    (0.7, ("range(len({}) - 1)", lambda size: range(size - 1))),
    (1, ("range(0, len({}), 2)", lambda size: range(0, size, 2))),
    (0.7, ("range(len({}) - 1, -1, -1)", lambda size: range(size - 1, -1, -1))),
    (0.5, ("range(len({}) // 2)", lambda size: range(size // 2))),
])  # fmt: skip
_COUNTS: _Spans = Odds([
    (3, ("range({})", range)),
    (2, ("range(1, {} + 1)", lambda n: range(1, n + 1))),
    (1, ("range({}, 0, -1)", lambda n: range(n, 0, -1))),
    (1, ("range(0, {}, 2)", lambda n: range(0, n, 2))),
])  # fmt: skip
