"""A function half written: its variables, and the value of each for every input.

Each new step is run on these values, and the grammar backtracks if the step fails, changes nothing
or gives every input the same result.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from operator import ne
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from cruxtune.data_prep.execution.operator_limits import OPERATOR_FILTERS
from cruxtune.data_prep.sources.synthesis.dice import Dice
from cruxtune.data_prep.sources.synthesis.kinds import Kind, is_mutable
from cruxtune.data_prep.sources.synthesis.library import MODULES
from cruxtune.data_prep.sources.synthesis.themes import Palette, Theme
from cruxtune.data_prep.sources.synthesis.vocabulary import names_for

if TYPE_CHECKING:
    from cruxtune.data_prep.sources.synthesis.grammar import Grammar

T = TypeVar("T")

LOOSEST, NEGATION, COMPARISON, SUM, PRODUCT, ATOM, NAME = 1, 4, 5, 6, 7, 9, 10
"""Operator precedence, from `a or b` to a call or subscript and a bare variable."""

_BLANKS: tuple[Any, ...] = ("", [], {}, 0, -1, None)
_MAX_ITEMS, _MAX_NUMBER, _MAX_FLOAT_CHARS = 40, 99_999, 8
_VARIABLE = re.compile(r"(?<![\w.'])[a-z_]+")


class DeadEndError(Exception):
    """The choices made so far lead to nothing worth keeping."""


class Term(NamedTuple):
    """An expression, with its value in each row of a scope."""

    text: str
    kind: Kind
    values: list[Any]
    binding: int = NAME
    family: str = ""
    """That of the last rule applied, which the next one must not repeat."""
    before: list[Any] | None = None
    """The values without that rule, if it kept the kind. The next rule must tell them apart."""
    names: str = ""
    """Names that would suit a variable holding it."""
    roles: str = ""
    """The roles that such a variable may fill as an operand; any, if there are none."""


class Draft:
    """What all scopes of one function share. Parameters are added as steps come to need them."""

    def __init__(
        self,
        grammar: "Grammar",
        theme: Theme,
        palette: Palette,
        inputs: int,
        filters: frozenset[str],
    ) -> None:
        self.grammar = grammar
        self.theme = theme
        self.dice = palette.dice
        self.palette = palette
        self.inputs = inputs
        self.filters = filters
        self.limits = filters & OPERATOR_FILTERS
        """Those of the filters that operators must keep to."""
        self.parameters: list[tuple[str, Term]] = []
        """Each with the role that it was made for, and a value for every input."""
        self.taken: list[str] = []
        self.wish = ""
        """A call, such as `.zfill(`, that the function should have and does not have yet."""

    def name(self, wishes: str, kind: Kind = "") -> str:
        """Take a free name, from `wishes` if one is left."""
        for names in (wishes, names_for(kind)):
            free = [name for name in names.split() if name not in self.taken]
            if free:
                self.taken.append(self.dice.pick(free))
                return self.taken[-1]
        raise DeadEndError

    def attempt(self, tries: int, write: Callable[..., T], *arguments: Any) -> T:
        """Call `write` until it succeeds, taking back the names and parameters of each failure."""
        parameters, taken = len(self.parameters), len(self.taken)
        for _ in range(tries):
            try:
                return write(*arguments)
            except DeadEndError:
                del self.parameters[parameters:], self.taken[taken:]
        raise DeadEndError


class Scope(NamedTuple):
    """One point in the function. It has a row for each time that an input gets there."""

    draft: Draft
    origins: list[int]
    """The input that each row comes from."""
    variables: dict[str, Term]
    focus: str
    """The variable that the next step works on."""
    unread: tuple[str, ...] = ()
    """Other variables that a later step has to use."""

    @property
    def dice(self) -> Dice:
        return self.draft.dice

    @property
    def grammar(self) -> "Grammar":
        return self.draft.grammar

    @property
    def subject(self) -> Term:
        return self.variables[self.focus]

    def spread(self, parameter: Term) -> Term:
        """A parameter, with a value for each row."""
        return Term(parameter.text, parameter.kind, [parameter.values[i] for i in self.origins])

    def visible(self) -> dict[str, Term]:
        return {term.text: self.spread(term) for _, term in self.draft.parameters} | self.variables

    def rows(self, chosen: Sequence[int]) -> "Scope":
        """The scope of a branch, or with rows repeated, of a loop's body."""
        variables = {name: take(term, chosen) for name, term in self.variables.items()}
        origins = [self.origins[row] for row in chosen]
        return Scope(self.draft, origins, variables, self.focus, self.unread)

    def bind(self, name: str, term: Term, *, focus: bool = False) -> "Scope":
        variable = Term(
            name, term.kind, term.values, NAME, term.family, term.before, "", term.roles
        )
        variables = self.variables | {name: variable}
        return Scope(
            self.draft, self.origins, variables, name if focus else self.focus, self.unread
        )

    def owing(self, *names: str) -> "Scope":
        return Scope(self.draft, self.origins, self.variables, self.focus, (*self.unread, *names))

    def after_reading(self, text: str) -> "Scope":
        if not self.unread:
            return self
        unread = tuple(name for name in self.unread if not mentions(text, name))
        return Scope(self.draft, self.origins, self.variables, self.focus, unread)

    def run(self, lines: Iterable[str], *results: str) -> list[list[Any]]:
        """Execute `lines` in every row, on copies of the variables, and evaluate `results`."""
        variables = self.visible()
        body = "\n ".join([*lines, f"return [{', '.join(results)}]"])
        namespace: dict[str, Any] = dict(MODULES)
        exec(f"def step({', '.join(variables)}):\n {body}", namespace)
        rows = evaluate(namespace["step"], [copies(term) for term in variables.values()])
        return [list(column) for column in zip(*rows, strict=True)]


class Step(NamedTuple):
    lines: list[str]
    scope: Scope
    """What holds after the lines."""
    leaving: Scope | None = None
    """The rows that return early, if the lines end with the test for that."""


def mentions(text: str, name: str) -> bool:
    """A name with a digit or a capital is unusual enough to be told by its spelling alone."""
    return name in text and (name in _VARIABLE.findall(text) or not _VARIABLE.fullmatch(name))


def take(term: Term, rows: Sequence[int]) -> Term:
    values = list(map(term.values.__getitem__, rows))
    return Term(term.text, term.kind, values, term.binding, term.family, None, "", term.roles)


def copies(term: Term) -> list[Any]:
    return [copy(value) for value in term.values] if is_mutable(term.kind) else term.values


def copy(value: Any) -> Any:
    """A deep copy of nested lists, dicts and sets, many times quicker than `copy.deepcopy`."""
    if type(value) is list:
        return [copy(item) for item in value] if value and type(value[0]) is list else value[:]
    if type(value) is dict:
        return {key: item[:] if type(item) is list else item for key, item in value.items()}
    return set(value) if type(value) is set else value


def evaluate(function: Callable[..., Any], columns: Sequence[Sequence[Any]]) -> list[Any]:
    try:
        values = list(map(function, *columns))
    except Exception:
        raise DeadEndError from None
    # A `StopIteration` in the function only cuts the list short.
    if len(values) < len(columns[0]):
        raise DeadEndError
    return values


def indent(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def block(head: str, body: Iterable[str]) -> list[str]:
    return [f"{head}:", *indent(body)]


def require(condition: object) -> None:
    if not condition:
        raise DeadEndError


def require_lively(values: list[Any], kind: Kind) -> None:
    """Values must differ between rows, be small enough to follow by hand, and seldom be blank."""
    rows = len(values)
    if kind == "bool":
        require(rows < 2 or rows <= 8 * values.count(True) <= 7 * rows)
        return
    require(rows < 3 or values.count(values[0]) < rows)
    require(5 * sum(map(_BLANKS.__contains__, values)) <= (3 if kind == "int" else 2) * rows)
    if kind == "int":
        require(max(map(abs, values)) <= _MAX_NUMBER)
    elif kind == "float":
        require(5 * sum(len(repr(value)) > _MAX_FLOAT_CHARS for value in values) <= rows)
    elif kind != "any":
        require(max(map(len, values)) <= _MAX_ITEMS)


def require_change(before: list[Any], after: list[Any], share: float = 0.5) -> None:
    changed = sum(map(ne, before, after))
    # Dicts that hold the same items in another order compare equal, yet print differently.
    if not changed and type(after[0]) is dict:
        changed = sum([list(old) != list(new) for old, new in zip(before, after, strict=True)])
    require(changed >= share * len(after))
