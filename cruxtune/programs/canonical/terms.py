"""Programs as nested tuples, and what each part of one reads and writes.

A term is a variable's name, or a tuple of a label and terms: `len(x) + 1` is
`("+", ("len()", "x"), ("#1",))`. Unlike `ast` nodes, terms compare and hash by value in C, which
is what makes a deep canonical form affordable.
"""

import ast
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

Term = Any
Names = frozenset[str]
Build = Callable[[Term], Term]
Rule = Callable[[Term, Build], Term]
"""Gives the canonical form of a term, and of each new part that it makes."""

NO_NAMES: Names = frozenset()
NONE, TRUE, FALSE, ZERO, ONE, EMPTY_STRING = (
    ("#None",), ("#True",), ("#False",), ("#0",), ("#1",), ("#''",),
)  # fmt: skip
EMPTY_BLOCK, BREAK, CONTINUE = ("block",), ("break",), ("continue",)
BACKWARDS = (NONE, NONE, ("#-1",))
"""The bounds of a slice that reverses."""
COMPOUND = ("block", "if", "for", "while", "try", "except")

_WORLD = "the world"
"""Stands for all that lies outside the function. No variable can have this name."""
_MUTATING_METHODS = (
    "add append appendleft clear discard extend insert pop popitem popleft remove reverse "
    "setdefault sort update"
)
MUTATORS = frozenset({"next()", *(f".{name}()" for name in _MUTATING_METHODS.split())})
"""Calls that change their first operand."""


def constant(value: object) -> Term:
    return (f"#{value!r}",)


def label(term: Term) -> str:
    """The label of `term`; that of a variable is empty."""
    return "" if type(term) is str else term[0]


def is_constant(term: Term) -> bool:
    return type(term) is not str and term[0][0] == "#"


@lru_cache(maxsize=4096)
def value_of(term: Term) -> Any:
    """The value of a constant, or of a list or tuple of them. Anything else gives `...`."""
    if is_constant(term):
        try:
            return ast.literal_eval(term[0][1:])
        except ValueError:
            return ...
    if label(term) in ("list", "tuple"):
        items = [value_of(item) for item in term[1:]]
        return ... if ... in items else items if term[0] == "list" else tuple(items)
    return ...


def integer(term: Term) -> int | None:
    value = value_of(term) if is_constant(term) else None
    return value if type(value) is int else None


def iterable(term: Term) -> Term:
    """`term` without the conversions that a loop over it would not notice."""
    while label(term) in ("list()", "tuple()", "iter()", ".keys()") and len(term) == 2:
        term = term[1]
    return term


@lru_cache(maxsize=1024)
def names_in(term: Term) -> tuple[str, ...]:
    """Every mention of a variable. Each statement's are kept, as most outlive many rewrites."""
    if type(term) is str:
        return (term,)
    found: list[str] = []
    if term[0] in COMPOUND:
        for child in term[1:]:
            found += names_in(child)
    else:
        _add_names(term, found)
    return tuple(found)


def _add_names(term: Term, found: list[str]) -> None:
    for child in term[1:]:
        if type(child) is str:
            found.append(child)
        elif len(child) > 1:
            _add_names(child, found)


def parts_of(term: Term) -> list[Term]:
    """`term` and every term within it, but for variables."""
    parts = [term]
    for part in parts:
        parts += [child for child in part[1:] if type(child) is not str]
    return parts


def shape(term: Term) -> str:
    """`term` as text without its variables' names, to order things whose order means nothing."""
    return "" if type(term) is str else " ".join([term[0], *map(shape, term[1:])])


class Effects(NamedTuple):
    reads: Names
    """Variables whose earlier value may be used."""
    binds: Names = NO_NAMES
    """Variables that may be assigned."""
    mutates: Names = NO_NAMES
    """Variables whose object may be changed in place."""
    kills: Names = NO_NAMES
    """Variables that are assigned on every path."""
    jumps: bool = False
    """Whether a path ends in `break` or `continue`."""


_NO_EFFECTS = Effects(NO_NAMES)


@lru_cache(maxsize=2048)
def effects(term: Term) -> Effects:
    """Aliasing is ignored: two names are taken for two objects."""
    if type(term) is str:
        return Effects(frozenset((term,)))
    rule = _STATEMENTS.get(term[0])
    return rule(term) if rule else _expression(term)


def live_before(statements: list[Term], live: Names) -> Names:
    """The variables needed before `statements`, given those needed after them."""
    if not statements:
        return live
    block = ("block", *statements)
    found = effects(block)
    if found.jumps:
        return found.reads | live
    return found.reads if leaves(block) else found.reads | (live - found.kills)


def is_live(name: str, statements: list[Term], live: Names) -> bool:
    """Whether `name` is among `live_before`, which the first few statements usually settle."""
    jumps = False
    for statement in statements:
        found = effects(statement)
        if name in found.reads:
            return True
        if name in found.kills and not jumps:
            return name in live and effects(("block", *statements)).jumps
        jumps |= found.jumps
    return name in live and (jumps or not leaves(("block", *statements)))


def leaves(block: Term) -> bool:
    """Whether no path runs off the end of `block`."""
    last = block[-1]
    if len(block) == 1:
        return False
    if last[0] == "if":
        return leaves(last[2]) and leaves(last[3])
    return last[0] in ("return", "raise", "break", "continue")


def returns(term: Term) -> bool:
    """Whether some path returns."""
    return label(term) == "return" or (label(term) in COMPOUND and any(map(returns, term[1:])))


def _expression(term: Term) -> Effects:
    reads: list[str] = []
    binds: list[str] = []
    mutates: list[str] = []
    pending = [term]
    for node in pending:
        if type(node) is str:
            reads.append(node)
        elif len(node) > 1:
            head = node[0]
            if head in MUTATORS:
                mutates += _root(node[1])
            elif head == ":=":
                binds.append(node[1])
            elif head == "yield":
                mutates.append(_WORLD)
            pending += node[1:]
    if binds or mutates:
        return Effects(frozenset(reads), frozenset(binds), frozenset(mutates))
    return Effects(frozenset(reads))


def _root(term: Term) -> list[str]:
    """The variable that `a` in `a[i].b` stands for."""
    while label(term) == "[]" or label(term).startswith("."):
        term = term[1]
    if label(term) == "?":
        return _root(term[2]) + _root(term[3])
    return [term] if type(term) is str else []


def _sequence(term: Term) -> Effects:
    if len(term) == 1:
        return _NO_EFFECTS
    if len(term) == 2:
        return effects(term[1])
    reads, binds, mutates, kills, jumps = effects(term[1])
    for child in term[2:]:
        found = effects(child)
        reads |= found.reads - kills
        binds |= found.binds
        mutates |= found.mutates
        kills |= NO_NAMES if jumps else found.kills
        jumps |= found.jumps
    return Effects(reads, binds, mutates, kills, jumps)


def _alternatives(term: Term) -> Effects:
    """Parts of which any may be skipped."""
    reads, binds, mutates, _, jumps = zip(_NO_EFFECTS, *map(effects, term[1:]), strict=True)
    union = NO_NAMES.union
    return Effects(union(*reads), union(*binds), union(*mutates), NO_NAMES, any(jumps))


def _branch(term: Term) -> Effects:
    test, yes, no = effects(term[1]), effects(term[2]), effects(term[3])
    return Effects(
        test.reads | yes.reads | no.reads,
        test.binds | yes.binds | no.binds,
        test.mutates | yes.mutates | no.mutates,
        yes.kills & no.kills,
        yes.jumps or no.jumps,
    )


def _loop(term: Term) -> Effects:
    own = term[1:2] if term[0] == "for" else ()
    header, body, orelse = effects(term[-3]), effects(term[-2]), effects(term[-1])
    return Effects(
        header.reads | body.reads.difference(own) | orelse.reads,
        header.binds.union(own, body.binds, orelse.binds),
        header.mutates | body.mutates | orelse.mutates,
        NO_NAMES,
        orelse.jumps,
    )


def _assignment(term: Term) -> Effects:
    target, (reads, binds, mutates, _, _) = term[1], effects(term[2])
    if type(target) is str:
        return Effects(reads, binds | {target}, mutates, frozenset((target,)))
    if target[0] in ("tuple", "list", "star"):
        parts = (("set", part, NONE) for part in target[1:])
        return _sequence(("block", term[2], *parts))
    inner = effects(target)
    return Effects(reads | inner.reads, binds, mutates.union(inner.mutates, _root(target)))


def _do(term: Term) -> Effects:
    """A call that we know nothing of, made for its effect alone, may change any operand.

    One that is given no variable, such as `time.sleep(0)`, is taken to do nothing.
    """
    found = effects(term[1])
    head = label(term[1])
    if found.reads and (head == "call" or (head[:1] == "." and head not in _KNOWN_METHODS)):
        return Effects(found.reads, found.binds, found.reads | {_WORLD})
    return found


_KNOWN_METHODS = MUTATORS | {
    f".{name}()" for kind in (str, bytes, list, dict, int) for name in dir(kind)
}
_STATEMENTS: dict[str, Callable[[Term], Effects]] = {
    "block": _sequence,
    "set": _assignment,
    "del": lambda term: _assignment(("set", term[1], NONE)),
    "do": _do,
    "return": lambda term: effects(term[1]),
    "if": _branch,
    "for": _loop,
    "while": _loop,
    "try": _alternatives,
    "except": _alternatives,
    "with": _sequence,
    "break": lambda term: Effects(NO_NAMES, jumps=True),
    "continue": lambda term: Effects(NO_NAMES, jumps=True),
}
