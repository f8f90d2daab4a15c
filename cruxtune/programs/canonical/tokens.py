"""The canonical tokens of a function: its operations with their operands, in no order.

Rewrites move statements about and trade loops for comprehensions, which breaks most n-grams of
tokens. They seldom change a method, a literal, or the operands that an operation is given. A
token that tells more is repeated, so that plain Jaccard similarity weighs it more.
"""

from collections.abc import Collection
from functools import lru_cache

from cruxtune.programs.canonical.terms import Term

Token = tuple[str, int]

_LITERAL, _CALL, _STORE = 4, 3, 3
"""Weights. That of every other token is 1."""

_ANY = "$"
"""A variable, or a value that one could as well hold."""
_TRANSPARENT = frozenset(
    {"not", "bool()", "int()", "str()", "list()", "tuple()", "iter()", "copy", "star", "do"}
)
_FRAMES = frozenset(
    {"block", "return", "break", "continue", "try", "except", "and", "list"}
    | {"call", "lambda", "parameters", "#True", "#False"}
)
_HEADERS = {
    # What each is called, and the place of its source or test.
    "for": ("for", 1), "each": ("for", 1), "while": ("for", 0), "if": ("if", 0), "?": ("if", 0),
}  # fmt: skip
_COMMON = frozenset({"#0", "#1", "#-1", "#''", "len()", "range()", ".join()", ".append()", "dict"})
_SYNONYMS = {".find()": ".index()", "dict()": "dict", ".sort()": "sorted()", ".extend()": "+"}
_UNORDERED = frozenset({"==", "is", "or", "*", "+"})


def weighted_tokens(body: Term, builtins: Collection[str]) -> dict[str, int]:
    """Each token with its weight, which is one more if it occurs again."""
    found: list[Token] = []
    _visit(body, builtins, found)
    weights: dict[str, int] = {}
    for token, weight in found:
        weights[token] = weight + (token in weights)
    return weights


def _visit(term: Term, builtins: Collection[str], found: list[Token]) -> str:
    """Add the tokens of `term` to `found`, and return what it is to the operation that takes it."""
    step = [term[0]]
    for child in term[1:]:
        if type(child) is str:
            step.append(child if child in builtins else _ANY)
        else:
            step.append(_visit(child, builtins, found))
    result, tokens = _tokens(*step)
    found += tokens
    return result


@lru_cache(maxsize=1 << 14)
def _tokens(head: str, *operands: str) -> tuple[str, list[Token]]:
    if head == "#None":
        return head, []
    if head in _FRAMES:
        return _ANY, []
    if len(operands) == 1 and (head in _TRANSPARENT or head.endswith("=")):
        return operands[0], []
    if head == "set":
        return _ANY, [] if operands[0] == _ANY else [(f"set {operands[0]}", _STORE)]
    if head in _HEADERS:
        kind, place = _HEADERS[head]
        return _ANY, [(f"{kind} {operands[place]}", 1)]
    head = _SYNONYMS.get(head, head)
    ordered = sorted(operands) if head in _UNORDERED else operands
    tokens = [(f"{head} at {place}", 1) for place, each in enumerate(ordered) if each == _ANY]
    if operands:
        tokens.append((" ".join([head, *ordered]), 1))
    if head not in _COMMON and (head.startswith("#") or head.endswith(")")):
        tokens.append((head, _LITERAL if head.startswith("#") else _CALL))
    return head, tokens
