"""A rule of the grammar: a line of Python with holes, which can be both written out and run.

In a rule's form, `$x` is the subject, any other `$name` an operand with that role, and `@name`
a fresh variable.
"""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from cruxtune.data_prep.execution.operator_limits import OperatorLimits, add_operator_checks
from cruxtune.data_prep.execution.survey import Survey
from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.kinds import Kind, matches, resolve
from cruxtune.data_prep.sources.synthesis.library import MODULES
from cruxtune.data_prep.sources.synthesis.roles import fill
from cruxtune.data_prep.sources.synthesis.scope import (
    ATOM,
    COMPARISON,
    LOOSEST,
    NAME,
    NEGATION,
    PRODUCT,
    SUM,
    Scope,
    Term,
    copies,
    evaluate,
    require,
)
from cruxtune.data_prep.sources.synthesis.vocabulary import FRESH_NAMES

Entry = tuple[float, str, str] | tuple[float, str, str, str]
"""A weight, a form, the kind of its result, and names that suit the result."""
Listing = Mapping[tuple[str, str], Iterable[Entry]]
"""Entries by the kinds of subject that they take and by their family."""

HOLE = re.compile(r"[$@][a-z]+")
_CLUMSY = re.compile(
    r"""
      (?<![\w\])])\d+\ [-+*]\ \d      # 2 + 1
    | '\ \*\ \d | len\(' | '\.upper   # '-' * 2, len('ab'), 'a'.upper()
    | len\([^()]*\ \+                 # len(text + '!')
    | \w\(list\(                      # sum(list(d.values()))
    | :[^][]*\]\[                     # text[1:][:2]
    """,
    re.VERBOSE,
)
"""What rules can compose but a person would have simplified."""
GROWTH = "growth"
"""The family of rules, such as a factorial, that may only be run on a very small subject."""
_MOST_TO_GROW, _LONGEST_TO_GROW = 9, 4
_BIT_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.RShift)


@dataclass(frozen=True, eq=False)
class Rule:
    family: str
    form: str
    result: str
    names: str
    layout: str
    """The form as a format string, with the subject, then the operands, then the fresh names."""
    roles: tuple[str, ...]
    fresh: tuple[str, ...]
    needs: tuple[int, ...]
    """How tightly the subject and each operand must bind to stand in it without parentheses."""
    binding: int
    is_statement: bool
    definition: str
    """The source of `plain`."""
    plain: Callable[..., Any]
    computes: bool
    """Whether it has an operator that the filters may limit."""

    def operands(self, scope: Scope, subject: Term, *, computed: bool = True) -> list[Term]:
        require(subject.binding >= self.needs[0])
        # A computed operand may turn out empty, and `while '' in text` never ends.
        loops = self.layout.startswith("while")
        terms = [subject]
        for role, needed in zip(self.roles, self.needs[1:], strict=True):
            term = fill(scope, role, subject, computed=computed and not loops)
            require(term.binding >= needed and all(term.text != other.text for other in terms))
            require(not loops or all(term.values))
            terms.append(term)
        return terms

    def run(self, scope: Scope, terms: list[Term]) -> list[Any]:
        columns = [term.values for term in terms]
        if self.is_statement:
            columns[0] = copies(terms[0])
        if self.family == GROWTH:
            require_small(columns[0])
        if self.computes and scope.draft.limits:
            return evaluate(_define(self.definition, scope.draft.limits), columns)
        return evaluate(self.plain, columns)

    def write(self, scope: Scope, terms: list[Term]) -> tuple[str, dict[str, str]]:
        """The rule's text, and the name given to each fresh variable."""
        names = {hole: scope.draft.name(FRESH_NAMES[hole]) for hole in self.fresh}
        text = self.layout.format(*[term.text for term in terms], *names.values())
        require(not _CLUMSY.search(text))
        return text, names


class Listed(NamedTuple):
    kinds: str
    """Of the subjects that the rule takes."""
    weight: float
    rule: Rule


class RuleBook:
    def __init__(self, rules: Iterable[Listed]) -> None:
        self.rules = list(rules)
        self._by_kind: dict[Kind, list[Listed]] = {}
        self._odds: dict[tuple[str, ...], Odds[Rule]] = {}

    @classmethod
    def of(cls, *listings: Listing) -> "RuleBook":
        return cls(
            Listed(kinds, entry[0], _compile(family, *entry[1:]))
            for listing in listings
            for (kinds, family), entries in listing.items()
            for entry in entries
        )

    def choose(self, scope: Scope, subject: Term, wanted: str = "*") -> Rule:
        """A rule for `subject` with a result of a `wanted` kind."""
        draft = scope.draft
        if draft.wish and draft.dice.chance(0.8):
            odds = self._matching(subject.kind, wanted, "", draft.wish)
        else:
            favours = draft.theme.favours if draft.dice.chance(0.5) else ""
            odds = self._matching(subject.kind, wanted, favours)
        if not odds.options:
            odds = self._matching(subject.kind, wanted, "")
        require(odds.options)
        rule = scope.dice.weighted(odds)
        require(rule.family != subject.family)
        return rule

    def _matching(self, kind: Kind, wanted: str, families: str, call: str = "") -> Odds[Rule]:
        key = kind, wanted, families, call
        if key not in self._odds:
            if kind not in self._by_kind:
                self._by_kind[kind] = [each for each in self.rules if matches(kind, each.kinds)]
            self._odds[key] = Odds(
                (weight, rule)
                for _, weight, rule in self._by_kind[kind]
                if call in rule.form and (not families or rule.family in families.split())
                if wanted == "*" or matches(resolve(rule.result, kind), wanted)
            )
        return self._odds[key]


def require_small(values: list[Any]) -> None:
    for value in values:
        if isinstance(value, (int, float)):
            require(abs(value) <= _MOST_TO_GROW)
        else:
            require(len(value) <= _LONGEST_TO_GROW)


def _compile(family: str, form: str, result: str, names: str = "") -> Rule:
    holes = list(dict.fromkeys(["$x", *HOLE.findall(form)]))
    slots = [hole for hole in holes if hole[0] == "$"]
    fresh = [hole for hole in holes if hole[0] == "@"]
    layout = HOLE.sub(
        lambda hole: f"{{{(slots + fresh).index(hole[0])}}}",
        form.replace("{", "{{").replace("}", "}}"),
    )
    source = form.replace("$", "_").replace("@", "fresh_")
    tree = ast.parse(source)
    first = tree.body[0]
    is_statement = not result or "@" in result
    if is_statement:
        # Its value is the subject as it leaves it, then each variable that it defines.
        outputs = ["_x", *(f"fresh_{hole[1:]}" for hole in HOLE.findall(result))]
        body = [*source.split("\n"), f"return [{', '.join(outputs)}]"]
    else:
        body = [f"return {source}"]
    parameters = [f"_{slot[1:]}" for slot in slots]
    definition = "\n ".join([f"def rule({', '.join(parameters)}):", *body])
    demands = list(_demands(tree))
    return Rule(
        family=family,
        form=form,
        result=result,
        names=names,
        layout=layout,
        roles=tuple(slot[1:] for slot in slots[1:]),
        fresh=tuple(fresh),
        needs=tuple(_need(name, demands) for name in parameters),
        binding=_binding(first.value) if isinstance(first, ast.Expr) else 0,
        is_statement=is_statement,
        definition=definition,
        plain=_define(definition, frozenset()),
        computes=any(isinstance(node, ast.operator) for node in ast.walk(tree)),
    )


@cache
def _define(source: str, filters: frozenset[str]) -> Callable[..., Any]:
    """The rule as a function, which raises where an operator breaks one of the `filters`."""
    tree = ast.parse(source)
    if filters:
        add_operator_checks(Survey(tree))
    namespace: dict[str, Any] = OperatorLimits(filters).names() | MODULES
    exec(compile(tree, "<rule>", "exec"), namespace)
    function: Callable[..., Any] = namespace["rule"]
    return function


def _binding(node: ast.AST) -> int:
    if isinstance(node, ast.BinOp):
        if isinstance(node.op, _BIT_OPERATORS):
            return COMPARISON  # They bind a little tighter, but people seldom rely on it.
        return SUM if isinstance(node.op, (ast.Add, ast.Sub)) else PRODUCT
    if isinstance(node, ast.UnaryOp):
        return NEGATION if isinstance(node.op, ast.Not) else PRODUCT
    if isinstance(node, ast.Compare):
        return COMPARISON
    return LOOSEST if isinstance(node, (ast.BoolOp, ast.IfExp)) else ATOM


def _demands(tree: ast.AST) -> Iterator[tuple[str, int]]:
    """Each use of a name, with how tightly an expression must bind to take its place."""
    for parent in ast.walk(tree):
        for child in ast.iter_child_nodes(parent):
            if not isinstance(child, ast.Name):
                continue
            if isinstance(parent, ast.FormattedValue):
                yield child.id, NAME
            elif isinstance(parent, (ast.Attribute, ast.Subscript)) and child is parent.value:
                yield child.id, ATOM
            else:
                yield child.id, _binding(parent) + 1 if _binding(parent) < ATOM else LOOSEST + 1


def _need(name: str, demands: list[tuple[str, int]]) -> int:
    uses = [binding for used, binding in demands if used == name]
    # People name a subject that they use twice.
    return NAME if name == "_x" and len(uses) > 1 else max(uses)
