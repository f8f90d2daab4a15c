"""Read a script as the function whose body it is.

Its first assignments, and whatever it reads from outside, become the arguments. What it prints
last becomes the result.
"""

import ast
from collections.abc import Iterator
from copy import copy
from itertools import chain, compress

from cruxtune.programs.canonical.form import Function
from cruxtune.programs.canonical.lowering import BUILTINS

_MOST_ARGUMENTS = 6
_READERS = frozenset({"input", "raw_input", "stdin", "argv"})
_SHOWERS = frozenset({"repr", "dumps"})
_EXITS = frozenset({"exit", "quit", "_exit", "SystemExit"})
_LITERALS = (ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.Set)
_LOOPS = (ast.For, ast.While)

Statements = list[ast.stmt]


def readings(script: Statements, defined: frozenset[str]) -> Iterator[Function]:
    """One for each guess at the arguments: `total = 0` looks just like one.

    `defined` are the names of the functions and modules that the text has elsewhere.
    """
    parts = [list(ast.walk(node)) for node in script]
    reads = [
        bool(_targets(node)) and not _READERS.isdisjoint(map(_name, each))
        for node, each in zip(script, parts, strict=True)
    ]
    for place in _unpackings(script, parts, reads):
        reads[place] = True
    steps = [node for node, is_read in zip(script, reads, strict=True) if not is_read]
    everything = list(chain.from_iterable(parts))
    if any(isinstance(part, ast.Return) or _printed(part) for part in everything):
        bodies = [_prints_returned(_without_checks(steps), last=True, in_last_loop=False)]
    elif body := _returning_last_value(steps):
        bodies = [body]
    else:
        return
    if early := _with_early_returns(bodies[0]):
        bodies.append(early)
    names = [part for part in everything if isinstance(part, ast.Name)]
    bound = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    given = [name for node in compress(script, reads) for name in _targets(node)]
    given += sorted({name.id for name in names} - bound - BUILTINS - defined)
    for body in bodies:
        for places in _argument_places(body, defined, has_others=bool(given)):
            own = [name for place in places for name in _targets(body[place])]
            rest = [node for place, node in enumerate(body) if place not in places]
            yield Function("", given + own, rest)


def is_main_guard(node: ast.stmt) -> bool:
    match node:
        case ast.If(test=ast.Compare(left=ast.Name("__name__"))):
            return True
    return False


def is_argument(node: ast.stmt) -> bool:
    """Whether the statement may only give a value to an argument."""
    return bool(_targets(node)) and (
        isinstance(value := getattr(node, "value", None), _LITERALS)
        or not _READERS.isdisjoint(map(_name, ast.walk(value or node)))
    )


def _unpackings(script: Statements, parts: list[list[ast.AST]], reads: list[bool]) -> list[int]:
    """The statements that take a record apart, if it was read and has no other use."""
    records = {name for node in compress(script, reads) for name in _targets(node)}
    places: dict[str, list[int]] = {name: [] for name in records}
    for place, (node, each) in enumerate(zip(script, parts, strict=True)):
        match node:
            case _ if reads[place]:
                pass
            case ast.Assign([ast.Name()], ast.Subscript(ast.Name(name), ast.Constant())) | (
                ast.Assign([ast.Tuple()], ast.Name(name))
            ) if name in places and _targets(node):
                places[name].append(place)
            case _:
                for name in records.intersection(map(_name, each)):
                    places.pop(name, None)
    return list(chain.from_iterable(places.values()))


def _targets(node: ast.stmt) -> list[str]:
    """The variables that an assignment sets, if it sets nothing else."""
    match node:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), value=ast.expr()):
            return [name]
        case ast.Assign([ast.Tuple(parts) | ast.List(parts)]):
            names = [part.id for part in parts if isinstance(part, ast.Name)]
            return names if len(names) == len(parts) else []
    return []


def _name(node: ast.AST | None) -> str:
    """The name of a variable or an attribute, or of the function that is called."""
    node = node.func if isinstance(node, ast.Call) else node
    return getattr(node, "id", "") or getattr(node, "attr", "")


def _argument_places(
    body: Statements, defined: frozenset[str], *, has_others: bool
) -> set[tuple[int, ...]]:
    places, seen = list[int](), set[str]()
    for place, node in enumerate(body[:_MOST_ARGUMENTS]):
        if not (targets := _targets(node)) or seen.intersection(targets):
            break
        parts = list(ast.walk(node.value))  # type: ignore[attr-defined]
        own = {part.arg for part in parts if isinstance(part, ast.arg)}
        own |= {_name(part.target) for part in parts if isinstance(part, ast.comprehension)}
        if not {p.id for p in parts if isinstance(p, ast.Name)} - own - BUILTINS - defined:
            places.append(place)
        seen.update(targets)
    guesses = {tuple(places[:count]) for count in range(len(places) + 1)}
    guesses.add(tuple(place for place in places if not _is_blank(body[place])))
    return guesses if has_others or not places else guesses - {()}


def _is_blank(node: ast.stmt) -> bool:
    """Whether it assigns what a counter or a collection starts from."""
    match getattr(node, "value", None):
        case ast.Constant(value):
            return not value
        case ast.List([]) | ast.Dict([]) | ast.Call(args=[], keywords=[]):
            return True
    return False


def _without_checks(script: Statements) -> Statements:
    return [node for node in script if not isinstance(node, ast.Assert)]


def _returning_last_value(script: Statements) -> Statements | None:
    """For a script that prints nothing."""
    match script:
        case [*before, ast.Expr(value) | ast.Assert(ast.Compare(left=value))]:
            return [*before, ast.Return(value)]
        case [*_, (ast.Assign() as last) | ast.If(body=[*_, last])] if names := _targets(last):
            return [*script, ast.Return(ast.Name(names[0]))]
    return None


def _prints_returned(block: Statements, *, last: bool, in_last_loop: bool) -> Statements:
    """`last`: nothing runs after the block. `in_last_loop`: nothing runs after a `break`."""
    result: Statements = []
    for place, node in enumerate(block):
        following = block[place + 1] if place + 1 < len(block) else None
        ends = (
            _exits(following) or (in_last_loop and isinstance(following, ast.Break))
            if following
            else last
        )
        if ends and (value := _printed(node)):
            return [*result, ast.Return(value)]
        result.append(node := copy(node))
        for holder in (node, *_handlers(node)):
            for field in ("body", "orelse"):
                if inner := getattr(holder, field, None):
                    is_turn = field == "body" and isinstance(node, _LOOPS)
                    inner = _prints_returned(
                        inner,
                        last=ends and not is_turn,
                        in_last_loop=ends if is_turn else in_last_loop,
                    )
                    setattr(holder, field, inner)
    return result


def _handlers(node: ast.stmt) -> list[ast.ExceptHandler]:
    """Copies, which take the place of the node's own."""
    if isinstance(node, ast.Try):
        node.handlers = list(map(copy, node.handlers))
    return getattr(node, "handlers", [])


def _exits(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(value) | ast.Raise(value):
            return _name(value) in _EXITS
    return isinstance(node, ast.Return) and node.value is None


def _printed(node: ast.AST) -> ast.expr | None:
    """What a statement prints, without a label such as "Result:"."""
    match node:
        case ast.Expr(ast.Call(args=[*values]) as call) if _name(call) in ("print", "write"):
            if len(values) > 1 and _is_label(values[0]):
                values = values[1:]
        case _:
            return None
    match values:
        case []:
            return None
        case [ast.JoinedStr([label, ast.FormattedValue(value)])] if _is_label(label):
            return value
        case [ast.Call(args=[value]) as call] if _name(call) in _SHOWERS:
            return value
    return values[0] if len(values) == 1 else ast.Tuple(values)


def _is_label(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and str(node.value).rstrip().endswith((":", "=", " is"))


def _with_early_returns(body: Statements) -> Statements | None:
    """A script cannot return from a loop, so it sets its result and breaks."""
    match body:
        case [*before, ast.For() | ast.While() as loop, ast.Return() as end]:
            if any(isinstance(node, ast.Break) for node in ast.walk(loop)):
                loop = copy(loop)
                loop.body = _breaks_replaced(loop.body, end)
                return [*before, loop, end]
    return None


def _breaks_replaced(block: Statements, end: ast.stmt) -> Statements:
    result = [end if isinstance(node, ast.Break) else copy(node) for node in block]
    for node in result:
        if isinstance(node, ast.If):
            node.body = _breaks_replaced(node.body, end)
            node.orelse = _breaks_replaced(node.orelse, end)
    return result
