"""The grammar's types, spelled `int`, `char`, `list<str>` or `dict<str,list<int>>`.

A `pair` has two items that may differ in kind, and a `tuple` any number of one kind.
"""

from fnmatch import fnmatchcase
from functools import cache

Kind = str


@cache
def parts(kind: Kind) -> tuple[Kind, Kind]:
    """The kinds of a container's keys and items. A pair counts as a key and an item."""
    if kind == "str":
        return "int", "char"
    base, _, inside = kind.removesuffix(">").partition("<")
    if base in ("list", "tuple", "set"):
        return "int", inside
    key, _, item = inside.partition(",")
    return key, item


@cache
def resolve(form: str, subject: Kind) -> Kind:
    """Fill in `S`, `K` and `T`: the kinds of the subject, of its keys and of its items."""
    key, item = parts(subject)
    return form.replace("K", key).replace("T", item).replace("S", subject)


@cache
def matches(kind: Kind, patterns: str) -> bool:
    """Whether one of the space-separated glob `patterns` fits `kind`."""
    return any(fnmatchcase(kind, pattern) for pattern in patterns.split())


def serves_as(kind: Kind, wanted: Kind) -> bool:
    return kind == wanted or (kind, wanted) == ("char", "str")


@cache
def is_sequence(kind: Kind) -> bool:
    return matches(kind, "str list<* tuple<*")


@cache
def is_container(kind: Kind) -> bool:
    return matches(kind, "str list<* dict<* tuple<* set<*")


@cache
def is_mutable(kind: Kind) -> bool:
    return matches(kind, "list<* dict<* set<*")
