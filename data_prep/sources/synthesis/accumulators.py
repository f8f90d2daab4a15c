"""Loops that build a new value: a list, a string, a count, a best so far or a dict."""

from typing import NamedTuple

from cruxtune.data_prep.execution.operator_limits import SMALL
from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.expressions import SCALARS, derive
from cruxtune.data_prep.sources.synthesis.kinds import Kind, is_mutable, matches
from cruxtune.data_prep.sources.synthesis.roles import fill
from cruxtune.data_prep.sources.synthesis.scope import (
    ATOM,
    NAME,
    SUM,
    Scope,
    Step,
    Term,
    block,
    require,
    require_change,
    require_lively,
)
from cruxtune.data_prep.sources.synthesis.walks import Walk, for_walk, while_walk


class Sink(NamedTuple):
    """An accumulator `{a}`, and lines that feed it a value `{x}`, perhaps with a key `{k}`."""

    takes: str
    kind: str
    start: str
    names: str
    feeds: tuple[str, ...]
    checks: tuple[str, ...] = ()
    """Tests that look at what it holds so far."""


_APPEND = "{a}.append({x})"
_FRESH = ("{x} not in {a}", "{x} not in {a}", "not {a} or {a}[-1] != {x}", "len({a}) < 3")
_ARITHMETIC = ("+= {x}", "-= {x}", "+ {x}", "{x} +")
# fmt: off
_SINKS = Odds([
    (10, Sink("*", "list<{x}>", "[]", "result result res out output items new_list",
        (*[_APPEND] * 10, "{a}.insert(0, {x})", "{a}.insert(0, {x})", "{a} += [{x}]",
         "{a}.extend([{x}, {x}])"), _FRESH)),
    (6, Sink("list<*", "{x}", "[]", "flat merged result out",
        ("{a}.extend({x})", "{a}.extend({x})", "{a} = {x} + {a}"))),
    (12, Sink("char str", "str", "''", "result result out new_text res s output",
        ("{a} += {x}", "{a} += {x}", "{a} += {x}", "{a} = {x} + {a}"), _FRESH)),
    (1, Sink("int", "str", "''", "result out digits s", ("{a} += str({x})",))),
    (5, Sink("int", "int", "0", "total total result acc score",
        ("{a} += {x}", "{a} += {x}", "{a} += {x}", "{a} -= {x}", "{a} = {a} * 2 + {x}"))),
    (6, Sink("*", "int", "0", "count count total counter n hits",
        ("{a} += 1", "{a} += 1", "{a} += 1", "{a} += 1", "{a} += 2"))),
    (1.5, Sink("int", "int", "0", "best top largest high",
        ("{a} = max({a}, {x})", "if {x} > {a}:\n    {a} = {x}"))),
    (1.5, Sink("str", "str", "''", "best longest result",
        ("if len({x}) > len({a}):\n    {a} = {x}", "if len({x}) >= len({a}):\n    {a} = {x}"))),
    (1.5, Sink(SCALARS, "dict<{x},int>", "{}", "counts freq tally",
        ("{a}[{x}] = {a}.get({x}, 0) + 1",))),
    (0.4, Sink(SCALARS, "dict<{x},int>", "{}", "ids order seen",
        ("{a}.setdefault({x}, len({a}))", "{a}[{x}] = len({a})"), ("{x} not in {a}",))),
    (4, Sink("*", "dict<{k},{x}>", "{}", "result mapping table out d lookup",
        (*["{a}[{k}] = {x}"] * 5, "{a}.setdefault({k}, {x})", "{a}.update({{{k}: {x}}})"))),
    (1.2, Sink(SCALARS, "dict<{x},{k}>", "{}", "index lookup inverse result seen",
        ("{a}[{x}] = {k}", "{a}[{x}] = {k}", "{a}.setdefault({x}, {k})"), ("{x} not in {a}",))),
    (1, Sink(SCALARS, "dict<{x},list<{k}>>", "{}", "groups buckets index result",
        ("{a}.setdefault({x}, []).append({k})",))),
])
_SHAPES = Odds([
    (2.5, "always"), (4, "if"), (3, "else"), (0.8, "elif"), (0.6, "continue"), (0.8, "break"),
    (1.2, "check"),
])
# fmt: on


class Accumulator(NamedTuple):
    sink: Sink
    name: str
    feed: str
    first: Term
    """The first value that it is fed, which fixes the kind of the others."""

    def fed(self, walk: Walk, value: Term) -> list[str]:
        feed, key = self.feed, walk.key or walk.item
        require(feed.count("{x}") < 2 or (value.binding >= ATOM and len(value.text) < 10))
        if "{k}" in feed:
            require(key.text != value.text and matches(key.kind, SCALARS))
        if "+ {x}" in feed or "{x} +" in feed:
            require(value.binding > SUM)
        if walk.scope.draft.limits and any(form in feed for form in _ARITHMETIC):
            sizes = map(abs, value.values) if value.kind == "int" else map(len, value.values)
            require(max(sizes) <= SMALL)
        return feed.format(a=self.name, x=value.text, k=key.text).split("\n")

    def fed_otherwise(self, walk: Walk) -> list[str]:
        """What another branch of the loop's body does."""
        dice, first, item = walk.scope.dice, self.first, walk.item
        require(not self.feed.startswith(("if", "{a} = max")))
        if dice.chance(0.1):
            empties = is_mutable(self.sink.kind)
            return [f"{self.name}.clear()" if empties else f"{self.name} = {self.sink.start}"]
        if "{x}" not in self.feed:
            return [f"{self.name} {dice.pick(('-= 1', '-= 1', '+= 3'))}"]
        wanted = "char str" if self.sink.kind == "str" and first.kind != "int" else first.kind
        if first.text == item.text and dice.chance(0.3):
            return self._replace(feed=dice.pick(self.sink.feeds)).fed(walk, item)
        if first.text != item.text and matches(item.kind, wanted) and dice.chance(0.6):
            return self.fed(walk, item)
        if first.kind in ("char", "int") and dice.chance(0.4):
            role = "fill" if first.kind == "char" else "number"
            return self.fed(walk, fill(walk.scope, role, item))
        return self.fed(walk, walk.value(plain=0, wanted=wanted))


def accumulate(scope: Scope) -> Step:
    walk = for_walk(scope, scope.subject)
    nests = {"str": 0.1, "list<int>": 0.4}.get(walk.item.kind, 0)
    if not scope.dice.chance(nests):
        return _accumulate(scope, [walk])
    return _accumulate(scope, [walk, for_walk(walk.scope, walk.item)])


def accumulate_while(scope: Scope) -> Step:
    return _accumulate(scope, [while_walk(scope, scope.subject)])


def separate(scope: Scope) -> Step:
    """Deal the items out to two lists."""
    require(not scope.unread)
    walk = for_walk(scope, scope.subject)
    test, _, _ = walk.fork()
    wishes = scope.dice.pick(("left right", "kept rest", "first second", "hits misses", "a b"))
    one, two = (scope.draft.name(wish, "list<any>") for wish in wishes.split())
    body = block(f"if {test}", [f"{one}.append({walk.item.text})"])
    body += block("else", [f"{two}.append({walk.item.text})"])
    require(walk.is_used_by(body, scope))
    lines = [f"{one}, {two} = [], []", *walk.around(body)]
    kind = f"list<{walk.item.kind}>"
    for name, values in zip((one, two), scope.run(lines, one, two), strict=True):
        require_lively(values, kind)
        scope = scope.bind(name, Term(name, kind, values), focus=name == one)
    return Step(lines, scope.owing(two))


def _accumulate(scope: Scope, walks: list[Walk]) -> Step:
    if scope.dice.chance(0.15):
        walks[-1] = _with_working_value(walks[-1])
    accumulator, kind, lines = scope.draft.attempt(3, _body, walks[-1])
    require(walks[-1].is_used_by([*walks[-1].first, *lines], scope))
    for walk in reversed(walks):
        lines = walk.around(lines)
    name = accumulator.name
    lines = [f"{name} = {accumulator.sink.start}", *lines]
    values, subjects = scope.run(lines, name, scope.focus)
    require_lively(values, kind)
    require_change(scope.subject.values, values)
    after = scope.bind(name, Term(name, kind, values), focus=True)
    if subjects != scope.subject.values:
        del after.variables[scope.focus]  # The loop has used it up.
    return Step(lines, after)


def _with_working_value(walk: Walk) -> Walk:
    """Begin the loop's body by naming something made from the item."""
    term = derive(walk.scope, walk.item, SCALARS)
    same = term.kind == walk.item.kind and walk.item.binding == NAME and not term.names
    name = walk.item.text if same else walk.scope.draft.name(term.names, term.kind)
    scope = walk.scope.bind(name, term)
    first = (*walk.first, f"{name} = {term.text}")
    return walk._replace(scope=scope, item=scope.variables[name], first=first)


def _body(walk: Walk) -> tuple[Accumulator, Kind, list[str]]:
    dice = walk.scope.dice
    shape = dice.weighted(_SHAPES)
    test, taken, other = ("", walk, walk) if shape in ("always", "check") else walk.fork()
    if shape in ("continue", "break"):
        require(walk.item.text in test if shape == "break" else not walk.last)
        taken = other
    value = taken.value(plain={"always": 0.15, "else": 0.25}.get(shape, 0.6))
    while not matches(value.kind, (sink := dice.weighted(_SINKS)).takes):
        pass
    accumulator = Accumulator(sink, walk.scope.draft.name(sink.names), dice.pick(sink.feeds), value)
    key = walk.key or walk.item
    require("{x}" in accumulator.feed or (test and value.text in (walk.item.text, key.text)))
    lines = accumulator.fed(taken, value)
    if shape == "check":
        require(sink.checks and value.binding == NAME)
        check = dice.pick(sink.checks).format(a=accumulator.name, x=value.text)
        lines = block(f"if {check}", lines)
    elif shape in ("continue", "break"):
        lines = block(f"if {test}", [shape]) + lines
    elif shape == "if":
        lines = block(f"if {test}", lines)
    elif test:
        head = "else"
        if shape == "elif":
            second_test, other, _ = other.fork()
            head = f"elif {second_test}"
        otherwise = accumulator.fed_otherwise(other)
        require(otherwise != lines)
        lines = block(f"if {test}", lines) + block(head, otherwise)
    return accumulator, sink.kind.format(x=value.kind, k=key.kind), lines
