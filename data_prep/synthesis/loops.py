"""Steps with a loop: filling an accumulator, rewriting items, repeating an update, scanning."""

from typing import NamedTuple

from cruxtune.data_prep.operators import SMALL
from cruxtune.data_prep.synthesis.comprehensions import loop_condition, loop_value, narrow
from cruxtune.data_prep.synthesis.dice import Odds
from cruxtune.data_prep.synthesis.expressions import condition, sides
from cruxtune.data_prep.synthesis.kinds import is_mutable, is_sequence, matches, parts
from cruxtune.data_prep.synthesis.roles import fill
from cruxtune.data_prep.synthesis.rules import SUM
from cruxtune.data_prep.synthesis.scope import (
    ATOM,
    NAME,
    Scope,
    Step,
    Term,
    indent,
    mentions,
    require,
    require_change,
    require_lively,
)
from cruxtune.data_prep.synthesis.statements import rerun, update
from cruxtune.data_prep.synthesis.walks import Walk, for_walk, while_walk


class Sink(NamedTuple):
    """An accumulator `{a}`, and the lines that feed it a value `{x}`, perhaps under a key `{k}`."""

    takes: str
    kind: str
    start: str
    names: str
    feeds: tuple[str, ...]
    checks: tuple[str, ...] = ()
    """Tests that look at what it holds so far."""


_APPEND = "{a}.append({x})"
_FRESH = ("{x} not in {a}", "{x} not in {a}", "not {a} or {a}[-1] != {x}", "len({a}) < 3")
# fmt: off
_SINKS = Odds([
    (10, Sink("*", "list<{x}>", "[]", "result result res out output kept found items",
        (*[_APPEND] * 8, "{a}.insert(0, {x})", "{a}.insert(0, {x})", "{a} += [{x}]",
         "{a}.extend([{x}, {x}])"), _FRESH)),
    (6, Sink("list<*", "{x}", "[]", "flat merged result out",
        ("{a}.extend({x})", "{a}.extend({x})", "{a} = {x} + {a}"))),
    (10, Sink("char str", "str", "''", "result result out new_text res s output",
        ("{a} += {x}", "{a} += {x}", "{a} += {x}", "{a} = {x} + {a}"), _FRESH)),
    (1, Sink("int", "str", "''", "result out digits s", ("{a} += str({x})",))),
    (4, Sink("int", "int", "0", "total total result acc score",
        ("{a} += {x}", "{a} += {x}", "{a} += {x}", "{a} -= {x}", "{a} = {a} * 2 + {x}"))),
    (3, Sink("*", "int", "0", "count count total counter n hits",
        ("{a} += 1", "{a} += 1", "{a} += 1", "{a} += 1", "{a} += 2", "{a} -= 1"))),
    (1.5, Sink("int", "int", "0", "best top largest high",
        ("{a} = max({a}, {x})", "if {x} > {a}:\n    {a} = {x}"))),
    (1.5, Sink("str", "str", "''", "best longest result",
        ("if len({x}) > len({a}):\n    {a} = {x}", "if len({x}) >= len({a}):\n    {a} = {x}"))),
    (2, Sink("int char str", "dict<{x},int>", "{}", "counts freq seen tally",
        ("{a}[{x}] = {a}.get({x}, 0) + 1", "{a}[{x}] = {a}.get({x}, 0) + 1",
         "{a}.setdefault({x}, len({a}))", "{a}[{x}] = len({a})"))),
    (4, Sink("*", "dict<{k},{x}>", "{}", "result mapping table out d lookup",
        ("{a}[{k}] = {x}", "{a}[{k}] = {x}", "{a}[{k}] = {x}", "{a}.setdefault({k}, {x})",
         "{a}.update({{{k}: {x}}})"))),
    (1.5, Sink("int char str", "dict<{x},{k}>", "{}", "index lookup inverse result seen",
        ("{a}[{x}] = {k}", "{a}.setdefault({x}, {k})"), ("{x} not in {a}",))),
    (1.2, Sink("int char str", "dict<{x},list<{k}>>", "{}", "groups buckets index result",
        ("{a}.setdefault({x}, []).append({k})",))),
])
# fmt: on


def accumulate(scope: Scope) -> Step:
    return _accumulate(scope, for_walk(scope, scope.subject))


def accumulate_while(scope: Scope) -> Step:
    return _accumulate(scope, while_walk(scope, scope.subject))


def rewrite_items(scope: Scope) -> Step:
    """Assign to the items of the subject where they lie."""
    require(is_mutable(scope.subject.kind))
    walk = scope.draft.attempt(4, _walk_with_place, scope)
    inner, tests = walk, []
    if scope.dice.chance(0.65):
        test = loop_condition(walk)
        inner, tests = narrow(walk, sides(walk.scope, test)[0], test.text), [test.text]
    if tests and scope.dice.chance(0.3):
        value = fill(inner.scope, "unlike", inner.item)
    else:
        value = loop_value(inner, plain=0, wanted=walk.item.kind)
    return rerun(scope, _loop(walk, _under(tests, [f"{walk.place} = {value.text}"])))


def sweep(scope: Scope) -> Step:
    """Update the subject once for each item of another value, or a number of times."""
    subject = scope.subject
    if scope.dice.chance(0.35):
        times = fill(scope, "factor", subject, computed=False)
        body = scope.draft.attempt(3, update, scope).lines
        lines = [f"for _ in range({times.text}):", *indent(body)]
        require(scope.run(lines, subject.text) != scope.run(body, subject.text))
        return rerun(scope, lines)
    require(is_sequence(subject.kind))
    others = fill(scope, "other", subject, computed=False)
    walk = for_walk(scope, others)
    item = walk.item.text
    require(walk.item.binding == NAME and walk.key is None)
    inner, tests = walk.scope.owing(item), []
    if scope.dice.chance(0.5):
        wholes = inner.subject.values
        found = [part in whole for part, whole in zip(walk.item.values, wholes, strict=True)]
        holds = scope.dice.chance(0.7)
        tests = [f"{item} {'in' if holds else 'not in'} {subject.text}"]
        require_lively(found, "bool")
        inner = inner.rows([row for row, hit in enumerate(found) if hit == holds])
    body = scope.draft.attempt(6, _update_with, inner, item)
    return rerun(scope, _loop(walk, _under(tests, body)))


def trim(scope: Scope) -> Step:
    """Drop items from one end while a test holds, or count how many pass it."""
    subject, dice = scope.subject, scope.dice
    require(is_sequence(subject.kind) and all(subject.values))
    name, kind = subject.text, parts(subject.kind)[1]
    if dice.chance(0.4):
        require(not scope.unread)
        index = scope.draft.name("i i pos start count")
        item = Term(f"{name}[{index}]", kind, [value[0] for value in subject.values], ATOM)
        head = f"while {index} < len({name}) and {_simple_test(scope, item)}:"
        lines = [f"{index} = 0", head, f"    {index} += 1"]
        counts = scope.run(lines, index)
        require_lively(counts, "int")
        return Step(lines, scope.bind(index, Term(index, "int", counts)).owing(index))
    end = dice.pick((0, -1))
    item = Term(f"{name}[{end}]", kind, [value[end] for value in subject.values], ATOM)
    if subject.kind == "str":
        drop = f"{name} = {name}[{':-1' if end else '1:'}]"
    else:
        drop = f"{name}.pop({'' if end else 0})"
    return rerun(scope, [f"while {name} and {_simple_test(scope, item)}:", f"    {drop}"], 0.4)


def _simple_test(scope: Scope, item: Term) -> str:
    test = condition(scope, item)
    require(" or " not in test.text)
    return test.text


def _update_with(scope: Scope, name: str) -> list[str]:
    lines = update(scope).lines
    require(mentions(lines[0], name))
    return lines


def _walk_with_place(scope: Scope) -> Walk:
    walk = for_walk(scope, scope.subject)
    require(walk.place)
    return walk


def _accumulate(scope: Scope, walk: Walk) -> Step:
    name, start, kind, body = scope.draft.attempt(3, _body, walk)
    lines = [f"{name} = {start}", *_loop(walk, body)]
    text = "\n".join(body)
    require(all(mentions(text, owed) for owed in walk.scope.unread if owed not in scope.unread))
    results, subjects = zip(*scope.run(lines, f"{name}, {scope.focus}"), strict=True)
    values = list(results)
    require_lively(values, kind)
    require_change(scope.subject.values, values)
    after = scope.bind(name, Term(name, kind, values), focus=True)
    if list(subjects) != scope.subject.values:
        del after.variables[scope.focus]
    return Step(lines, after)


def _body(walk: Walk) -> tuple[str, str, str, list[str]]:
    """The accumulator's name, start and kind, and the lines that feed it."""
    dice = walk.scope.dice
    shape = dice.weighted(_SHAPES)
    test = None if shape in ("always", "check") else loop_condition(walk)
    taken = other = walk
    if test:
        holds, fails = sides(walk.scope, test)
        if shape in ("continue", "break"):
            holds, fails = fails, holds
        taken, other = narrow(walk, holds, test.text), narrow(walk, fails, test.text)
    value = loop_value(taken, plain={"always": 0.15, "else": 0.25}.get(shape, 0.6))
    sink = next(
        s for s in iter(lambda: dice.weighted(_SINKS), None) if matches(value.kind, s.takes)
    )
    key = walk.key or walk.item
    name = walk.scope.draft.name(sink.names)
    feed = dice.pick(sink.feeds)
    lines = _feed(taken, feed, name, key, value)
    if "{x}" not in feed:
        require(test and value.text in (walk.item.text, key.text))
    if shape == "check":
        require(sink.checks and value.binding == NAME)
        lines = _under([dice.pick(sink.checks).format(a=name, x=value.text)], lines)
    elif test and shape == "else":
        otherwise = _otherwise(other, sink, feed, name, key, value)
        require(otherwise != lines)
        lines = [*_under([test.text], lines), "else:", *indent(otherwise)]
    elif test and shape == "if":
        lines = _under([test.text], lines)
    elif test:
        require(shape == "break" or not walk.last)
        lines = [*_under([test.text], [shape]), *lines]
    return name, sink.start, sink.kind.format(x=value.kind, k=key.kind), lines


def _otherwise(walk: Walk, sink: Sink, feed: str, name: str, key: Term, first: Term) -> list[str]:
    dice = walk.scope.dice
    wanted = "char str" if sink.kind == "str" and first.kind != "int" else first.kind
    if first.text == walk.item.text and dice.chance(0.3):
        return _feed(walk, dice.pick(sink.feeds), name, key, walk.item)
    if matches(walk.item.kind, wanted) and first.text != walk.item.text and dice.chance(0.6):
        value = walk.item
    elif first.kind in ("char", "int") and dice.chance(0.4):
        value = fill(walk.scope, "fill" if first.kind == "char" else "number", walk.item)
    else:
        value = loop_value(walk, plain=0, wanted=wanted)
    return _feed(walk, feed if "{x}" in feed else dice.pick(sink.feeds), name, key, value)


def _feed(walk: Walk, feed: str, name: str, key: Term, value: Term) -> list[str]:
    require(feed.count("{x}") < 2 or value.binding >= ATOM and len(value.text) < 12)
    if "{k}" in feed:
        require(key.text != value.text and matches(key.kind, "int char str"))
    if "+ {x}" in feed or "{x} +" in feed:
        require(value.binding > SUM)
    if walk.scope.draft.limited and any(form in feed for form in _ARITHMETIC):
        size = abs if value.kind == "int" else len
        require(max(map(size, value.values)) <= SMALL)
    return feed.format(a=name, x=value.text, k=key.text).split("\n")


def _under(tests: list[str], lines: list[str]) -> list[str]:
    return [f"if {tests[0]}:", *indent(lines)] if tests else lines


def _loop(walk: Walk, body: list[str]) -> list[str]:
    return [*walk.before, f"{walk.head}:", *indent([*walk.first, *body, *walk.last])]


_ARITHMETIC = ("+= {x}", "-= {x}", "+ {x}", "{x} +")
_SHAPES = Odds(
    [(3, "always"), (4, "if"), (3, "else"), (0.7, "continue"), (0.9, "break"), (1.2, "check")]
)
