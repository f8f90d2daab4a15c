"""Fill a rule's operands: with a variable, a new parameter or a literal that suits the subject.

An operand has a role, such as a separator of the text or a member of the list, and its values
are drawn from the subject's own. That is why searches find something and indices are in range.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from cruxtune.data_prep.sources.synthesis.kinds import Kind, is_sequence, parts, resolve, serves_as
from cruxtune.data_prep.sources.synthesis.scope import (
    ATOM,
    PRODUCT,
    DeadEndError,
    Scope,
    Term,
    mentions,
    require,
)
from cruxtune.data_prep.sources.synthesis.themes import Palette
from cruxtune.data_prep.sources.synthesis.vocabulary import LOWER

_MISS_RATE = 0.12
_FILLERS = "**--__..##00xx+=~!?"
_GLUES = (" ", " ", "-", ",", ", ", "_", "/", ":", ".", "|", "+", "; ")
_CLASSES = ("aeiou", "aeiou", "aeiouAEIOU", "0123456789", "abc", "xyz", ".,!?", " -_", "01")
_TAGS = ("ab", "xx", "--", "...", "end", "new", "ok", "id", "un", "re", "ing", "ed", "42", "<>")
_LABELS = ("none", "empty", "invalid", "error", "unknown", "ok", "no", "yes", "n/a", "?", "-", "")


def like(p: Palette, example: Any) -> Any:
    """A fresh value of the same sort as `example`."""
    if isinstance(example, int):
        return example + p.dice.between(-3, 6) if p.dice.chance(0.3) else p.number()
    if isinstance(example, str):
        return p.dice.pick(LOWER) if len(example) == 1 else p.word()
    if isinstance(example, float):
        return example + p.dice.between(-4, 4) / 2
    if isinstance(example, dict):
        return {key: like(p, item) for key, item in example.items()}
    if example is None:
        return p.number()
    if isinstance(example, tuple):
        return tuple(like(p, item) for item in example)
    if isinstance(example, set):
        return {like(p, item) for item in sorted(example)}
    return [like(p, item) for item in example[:3]]


def member(p: Palette, container: Any) -> Any:
    return p.dice.pick(sorted(container) if type(container) is set else list(container))


def often(draw: Callable[[Palette, Any], Any]) -> Callable[[Palette, Any], Any]:
    """`draw`, but now and then something that the subject is unlikely to hold."""
    return lambda p, x: like(p, draw(p, x)) if p.dice.chance(_MISS_RATE) else draw(p, x)


def _part(p: Palette, text: str) -> str:
    if " " in text.strip() and p.dice.chance(0.4):
        return p.dice.pick(text.split())
    start = p.dice.between(0, len(text) - 1)
    return text[start : start + p.dice.between(1, 2)]


def _separator(p: Palette, text: str) -> str:
    return p.dice.pick([char for char in text if not char.isalnum()] or text)


def _others(p: Palette, container: Any) -> Any:
    """A short container of the same sort, which overlaps with `container`."""
    if isinstance(container, str):
        return "".join(dict.fromkeys(p.dice.several(container, 2, 3)))
    members = [member(p, container), like(p, member(p, container)), member(p, container)]
    members = members[p.dice.between(0, 1) : p.dice.between(2, 3)]
    if isinstance(container, (list, set)):
        return members
    if isinstance(container, tuple):
        return tuple(members)
    return {key: like(p, member(p, container.values())) for key in members}


def _peer(p: Palette, item: Any) -> Any:
    if p.dice.chance(0.75):
        return item
    return item + p.dice.pick((1, 2)) if isinstance(item, int) else like(p, item)


def _around(p: Palette, item: Any) -> Any:
    """A container that may well hold `item`."""
    if isinstance(item, str) and len(item) == 1:
        return p.dice.pick(_CLASSES) if p.dice.chance(0.3) else p.run(p.letters, 1, 2) + item
    return [like(p, item), item, like(p, item)][p.dice.between(0, 1) :]


def _field(p: Palette, mapping: dict[str, Any]) -> str:
    return p.dice.pick(("<%s>", "%s!", "got %s", "#%s", "(%s)")) % f"{{{member(p, mapping)}}}"


class Role(NamedTuple):
    kind: str
    names: str
    """For a parameter."""
    draw: Callable[[Palette, Any], Any]
    """A value for the operand, given one of the subject."""
    literal: float
    """How often it is written as a literal when it could be a parameter."""
    derived: tuple[tuple[str, Callable[[Any], Any], int], ...] = ()
    """Ways to compute it from the subject: the text, its value and how tightly it binds."""


_FIRST, _LAST = ("{}[0]", lambda x: x[0], ATOM), ("{}[-1]", lambda x: x[-1], ATOM)
_HALF = ("len({}) // 2", lambda x: len(x) // 2, PRODUCT)
_LEAST, _MOST = ("min({})", min, ATOM), ("max({})", max, ATOM)

# fmt: off
ROLES = {
    "char": Role("char", "char char ch c letter target", often(member), 0.4, (_FIRST, _LAST)),
    "part": Role("str", "sub old pattern target search part", often(_part), 0.35, (_FIRST,)),
    "sep": Role("str", "sep sep delimiter separator delim", _separator, 0.65),
    "prefix": Role("str", "prefix prefix start head",
        lambda p, x: x[: p.dice.between(1, 3)] if p.dice.chance(0.7) else p.word()[:2], 0.15),
    "suffix": Role("str", "suffix suffix ending tail",
        lambda p, x: x[-p.dice.between(1, 3) :] if p.dice.chance(0.7) else p.word()[-2:], 0.15),
    "ends": Role("str", "chars chars junk to_strip",
        lambda p, x: "".join(dict.fromkeys(x[0] + x[-1] + p.dice.pick(x))), 0.3),
    "new": Role("str", "new replacement repl extra",
        lambda p, x: p.dice.pick(_FILLERS) if p.dice.chance(0.7) else p.dice.pick(_TAGS), 0.7),
    "fill": Role("char", "fill pad filler symbol mark", lambda p, x: p.dice.pick(_FILLERS), 0.8),
    "glue": Role("str", "sep separator glue joiner", lambda p, x: p.dice.pick(_GLUES), 0.85),
    "word": Role("str", "name word value label", lambda p, x: p.cased_word(), 0.3),
    "label": Role("str", "default fallback", lambda p, x: p.dice.pick(_LABELS), 0.9),
    "width": Role("int", "width width size length n",
        lambda p, x: len(x) + p.dice.between(0, 5), 0.4),
    "size": Role("int", "n size limit length max_len",
        lambda p, x: max(1, len(x) + p.dice.between(-2, 1)), 0.65),
    "index": Role("int", "index idx pos i position",
        lambda p, x: p.dice.between(0, len(x) - 1), 0.35, (_HALF,)),
    "cut": Role("int", "n k count pos size",
        lambda p, x: p.dice.between(1, min(5, max(1, len(x) - 1))), 0.55, (_HALF,)),
    "few": Role("int", "n k count times", lambda p, x: p.dice.between(1, 3), 0.75),
    "times": Role("int", "n times count rounds", lambda p, x: p.dice.between(1, 3), 0.15),
    "factor": Role("int", "k n factor step", lambda p, x: p.dice.pick((2, 2, 3)), 0.8),
    "tab": Role("int", "size tabsize width", lambda p, x: p.dice.pick((1, 2, 3, 4, 4)), 0.5),
    "number": Role("int", "default value n", lambda p, x: p.dice.pick((0, 0, 1, -1, 5, 10)), 0.8),
    "bound": Role("int", "limit threshold target bound k",
        lambda p, x: x + p.dice.between(-1, 1), 0.55),
    "peer": Role("S", "target value other wanted", _peer, 0.35),
    "unlike": Role("S", "default new_value replacement other", like, 0.6),
    "around": Role("list<S>", "allowed keep banned targets known", _around, 0.2),
    "among": Role("str", "chars letters allowed symbols", _around, 0.5),
    "member": Role("T", "value target item x elem", often(member), 0.15, (_FIRST, _LAST)),
    "extreme": Role("T", "value target item x", member, 0.1, (_LEAST, _MOST)),
    "item": Role("T", "value item elem x new_item",
        lambda p, x: like(p, member(p, x)), 0.4, (_FIRST, _LAST)),
    "other": Role("S", "other extra others more", _others, 0.12),
    "key": Role("K", "key key k name target", often(member), 0.2, (_LEAST, _MOST)),
    "anykey": Role("K", "key key k name new_key",
        lambda p, x: member(p, x) if p.dice.chance(0.4) else like(p, member(p, x)), 0.3),
    "field": Role("str", "template fmt pattern", _field, 0.4),
    "value": Role("T", "value value default val v",
        lambda p, x: like(p, member(p, x.values())), 0.5),
}
# fmt: on
_AKIN = {"part": "char", "extreme": "member", "item": "member", "anykey": "key", "cut": "index"}
"""Roles that one parameter can play in turn, since its name suits them all."""


def fill(scope: Scope, role_name: str, subject: Term, *, computed: bool = True) -> Term:
    """An operand for a rule on `subject`. Without `computed`, it is a literal or a parameter."""
    if role_name in ("twin", "whole"):
        return _relative(scope, subject, same_kind=role_name == "twin")
    role, dice = scope.grammar.roles[role_name], scope.dice
    kind = resolve(role.kind, subject.kind)
    if computed:
        for name in scope.unread:
            variable = scope.variables[name]
            if _can_be(variable, role_name, kind) and name != subject.text:
                return variable
    kin = _AKIN.get(role_name, role_name)
    for made_for, parameter in scope.draft.parameters:
        fits = parameter.kind == kind and _AKIN.get(made_for, made_for) == kin
        if fits and parameter.text != subject.text and dice.chance(0.6):
            return scope.spread(parameter)
    try:
        if computed and role.derived and subject.binding > ATOM and dice.chance(0.12):
            form, compute, binding = dice.pick(role.derived)
            values = list(map(compute, subject.values))
            return Term(form.format(subject.text), kind, values, binding)
        # Each parameter makes another less likely.
        arity = len(scope.draft.parameters)
        if arity < scope.grammar.max_parameters and not dice.chance(
            role.literal ** (0.8 / arity**2)
        ):
            return _parameter(scope, role_name, subject, kind)
        value = role.draw(scope.draft.palette, dice.pick(subject.values))
    except (IndexError, TypeError, ValueError):
        raise DeadEndError from None
    require(len(text := repr(value)) <= 20)
    return Term(text, kind, [value] * len(subject.values), ATOM)


def _can_be(variable: Term, role: str, kind: Kind) -> bool:
    return serves_as(variable.kind, kind) and (not variable.roles or role in variable.roles.split())


def _relative(scope: Scope, subject: Term, *, same_kind: bool) -> Term:
    """Another variable of the subject's kind, or else a sequence of items of that kind."""
    found = [
        variable
        for name, variable in scope.variables.items()
        if not mentions(subject.text, name) and (
            _can_be(variable, "twin", subject.kind) if same_kind
            else is_sequence(variable.kind) and parts(variable.kind)[1] == subject.kind
        )
    ]  # fmt: skip
    require(found)
    return scope.dice.pick([term for term in found if term.text in scope.unread] or found)


def _parameter(scope: Scope, role_name: str, subject: Term, kind: Kind) -> Term:
    draft, role, dice = scope.draft, scope.grammar.roles[role_name], scope.dice
    seen: list[list[Any]] = [[] for _ in range(draft.inputs)]
    usable = []
    for origin, value in zip(scope.origins, subject.values, strict=True):
        if value or value == 0:
            seen[origin].append(value)
            usable.append(value)
    values = [role.draw(draft.palette, dice.pick(own or usable)) for own in seen]
    parameter = Term(draft.name(role.names, kind), kind, values)
    draft.parameters.append((role_name, parameter))
    return scope.spread(parameter)
