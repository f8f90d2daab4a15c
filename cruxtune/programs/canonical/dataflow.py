"""Inline temporaries, propagate copies and eliminate dead code."""

from cruxtune.programs.canonical.expressions import substitute
from cruxtune.programs.canonical.terms import (
    COMPOUND,
    NO_NAMES,
    NONE,
    Names,
    Term,
    constant,
    effects,
    is_constant,
    is_live,
    label,
    names_in,
    shape,
)

_MOST_COPIED = 64
"""Mentions of variables that inlining one value may write. Unbounded, it grows exponentially."""
_HEADER = {"if": 1, "for": 2, "return": 1, "do": 1, "set": 2}
_NEW_OBJECTS = ("list", "dict", "set()", "set{}", "list()", "copy", "each")


def inline(name: str, value: Term, rest: list[Term], live: Names) -> list[Term] | None:
    """`rest` with the `name = value` before it inlined, if that is safe."""
    if rest and (joined := _into_next(name, value, rest, live)):
        return joined
    found = effects(value)
    if (found.mutates or found.binds) and label(value) != "lambda":
        return None
    inlined = _forward(name, value, rest, live)
    if inlined is not None and type(value) is not str:
        mentions = names_in(("block", *rest)).count(name)
        if mentions * len(names_in(value)) > _MOST_COPIED or mentions * len(shape(value)) > 2000:
            return None
    if inlined is None and type(value) is str and not {name, value} & live:
        # A copy whose original is never used again is the original under another name.
        return None if value in names_in(("block", *rest)) else _rename(rest, name, value)
    return inlined


def unboxed(name: str, value: Term, rest: list[Term]) -> list[Term] | None:
    """A list or dict that is only ever indexed by its own keys, as a variable for each."""
    items = list(value[1:])
    keys = [constant(index) for index in range(len(items))]
    if value[0] == "dict":
        keys, items = items[: len(items) // 2], items[len(items) // 2 :]
    if not all(map(is_constant, keys)) or "star" in map(label, items):
        return None
    cells = {("[]", name, key): f"{name}[{key[0]}]" for key in keys}
    after = substitute(("block", *rest), cells)
    if len(cells) != len(keys) or name in names_in(after):
        return None
    return [*(("set", *pair) for pair in zip(cells.values(), items, strict=True)), *after[1:]]


def renamed(name: str, statements: list[Term]) -> tuple[str, list[Term]]:
    """A name that `statements` do not use, and `statements` with it in the place of `name`."""
    taken, fresh = set(names_in(("block", *statements))), name + "+"
    while fresh in taken:
        fresh += "+"
    return fresh, _rename(statements, name, fresh)


def _rename(statements: list[Term], old: str, new: str) -> list[Term]:
    return [substitute(s, {old: new}) if old in names_in(s) else s for s in statements]


def _into_next(name: str, value: Term, rest: list[Term], live: Names) -> list[Term] | None:
    """A value that is used once, and at once, can move whatever its effects are."""
    statement = rest[0]
    place = _HEADER.get(statement[0])
    if place is None or names_in(statement[place]).count(name) != 1:
        return None
    before, after = statement[:place], statement[place + 1 :]
    if is_live(name, [(*before, NONE, *after), *rest[1:]], live):
        return None
    return [(*before, substitute(statement[place], {name: value}), *after), *rest[1:]]


def _forward(name: str, value: Term, statements: list[Term], live: Names) -> list[Term] | None:
    operands = effects(value).reads
    # Another name for an object follows that object's changes; a computed value does not.
    follows = type(value) is str or label(value) == "lambda" or label(value).startswith("import")
    done = []
    for index, statement in enumerate(statements):
        found = effects(statement)
        written = found.binds if follows else found.binds | found.mutates
        spoils = name in written or not operands.isdisjoint(written)
        if name in found.reads:
            if name in found.mutates and not follows:
                return None
            statement = _into(name, value, statement, spoils)
            if statement is None:
                return None
        done.append(statement)
        if spoils:
            later = statements[index + 1 :]
            stale = name not in found.kills and is_live(name, later, live)
            return None if stale else done + later
    return None if is_live(name, done, live) else done


def _into(name: str, value: Term, statement: Term, spoils: bool) -> Term | None:
    """`statement` with `value` for `name`. If it `spoils` the value, only while that holds."""
    swap = {name: value}
    match statement:
        case ("set", str(target), source):
            return "set", target, substitute(source, swap)
        case ("if", test, yes, no) if spoils:
            yes, no = (_forward(name, value, list(block[1:]), NO_NAMES) for block in (yes, no))
            if yes is None or no is None:
                return None
            return "if", substitute(test, swap), ("block", *yes), ("block", *no)
        case ("for", variable, source, body, orelse) if spoils:
            if name in effects(body).reads | effects(orelse).reads:
                return None
            return "for", variable, substitute(source, swap), body, orelse
    if spoils and (statement[0] in COMPOUND or name in effects(statement).binds):
        return None
    return substitute(statement, swap)


def without_unneeded(body: Term) -> Term:
    """`body` less the statements that cannot reach its result, however they feed each other."""
    if not effects(body).binds:
        return body
    steps = _steps(body, NO_NAMES)
    assignments = [statement for statement, _ in steps if statement[0] == "set"]
    owned = {target for _, target, value in assignments if label(value) in _NEW_OBJECTS}
    owned -= {target for _, target, value in assignments if label(value) not in _NEW_OBJECTS}
    needed: set[str] = set()
    while steps:
        doubtful = []
        for statement, guards in steps:
            found = effects(statement)
            written = found.binds | found.mutates
            if statement[0] in ("set", "do") and found.mutates <= owned and not written & needed:
                doubtful.append((statement, guards))
            else:
                needed |= found.reads | guards
        if len(doubtful) == len(steps):
            return _without({s for s, _ in steps if effects(s).binds | effects(s).mutates}, body)
        steps = doubtful
    return body


def _steps(term: Term, guards: Names) -> list[tuple[Term, Names]]:
    """The simple statements, each with the variables that decide whether it runs."""
    steps = []
    if term[0] == "block":
        for child in term[1:]:
            steps += _steps(child, guards) if child[0] in COMPOUND else [(child, guards)]
        return steps
    if term[0] in ("if", "while", "for"):
        header = term[_HEADER.get(term[0], 1)]
        guards |= effects(header).reads
        if effects(header).mutates:
            steps.append((("header", header), guards))
    for child in term[1:]:
        if label(child) in ("block", "except"):
            steps += _steps(child, guards)
    return steps


def _without(unneeded: set[Term], term: Term) -> Term:
    if not unneeded or label(term) not in COMPOUND:
        return term
    return (term[0], *(_without(unneeded, child) for child in term[1:] if child not in unneeded))
