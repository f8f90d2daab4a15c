"""A rule of the grammar: a line of Python with holes, which can be both written out and run.

In a rule's form, `$x` is the subject, any other `$name` an operand with that role, and `@name`
a fresh variable.
"""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from cruxtune.data_prep.execution.operator_limits import (
    OPERATOR_FILTERS,
    OperatorLimits,
    add_operator_checks,
)
from cruxtune.data_prep.execution.survey import Survey
from cruxtune.data_prep.sources.synthesis.dice import Odds
from cruxtune.data_prep.sources.synthesis.kinds import Kind, matches, resolve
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

Entry = tuple[float, str, str] | tuple[float, str, str, str]
"""A weight, a form, the kind of its result, and names that suit the result."""
Listing = Mapping[tuple[str, str], Iterable[Entry]]
"""Entries by the kinds of subject that they take and by their family."""

_HOLE = re.compile(r"[$@][a-z]+")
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
_FRESH_NAMES = {
    "@i": "i i j idx", "@k": "k key", "@v": "v value val", "@e": "e x item el",
    "@head": "head left before first start", "@tail": "tail right after rest end",
    "@mark": "sep mid found", "@taken": "last item removed top value",
    "@front": "first head front item", "@map": "table trans",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Rule:
    family: str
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
    plain: Callable[..., Any]
    limited: Callable[..., Any]
    """`plain`, but raising where the paper's limits on operators are broken."""

    def operands(self, scope: Scope, subject: Term) -> list[Term]:
        require(subject.binding >= self.needs[0])
        # A computed operand may turn out empty, and `while '' in text` never ends.
        computed = not self.layout.startswith("while")
        terms = [subject]
        for role, needed in zip(self.roles, self.needs[1:], strict=True):
            term = fill(scope, role, subject, computed=computed)
            require(term.binding >= needed and all(term.text != other.text for other in terms))
            require(computed or all(term.values))
            terms.append(term)
        return terms

    def run(self, scope: Scope, terms: list[Term]) -> list[Any]:
        columns = [term.values for term in terms]
        if self.is_statement:
            columns[0] = copies(terms[0])
        return evaluate(self.limited if scope.draft.limited else self.plain, columns)

    def write(self, scope: Scope, terms: list[Term]) -> tuple[str, dict[str, str]]:
        """The rule's text, and the name given to each fresh variable."""
        names = {hole: scope.draft.name(_FRESH_NAMES[hole]) for hole in self.fresh}
        text = self.layout.format(*[term.text for term in terms], *names.values())
        require(not _CLUMSY.search(text))
        return text, names


class RuleBook:
    def __init__(self, *listings: Listing) -> None:
        self._rules = [
            (kinds, [(entry[0], _compile(family, *entry[1:])) for entry in entries])
            for listing in listings
            for (kinds, family), entries in listing.items()
        ]
        self._odds: dict[tuple[str, str, str], Odds[Rule]] = {}

    def choose(self, scope: Scope, subject: Term, wanted: str = "*") -> Rule:
        """A rule for `subject` with a result of a `wanted` kind."""
        favours = scope.draft.favours if scope.dice.chance(0.5) else ""
        odds = self._matching(subject.kind, wanted, favours)
        if not odds.options:
            odds = self._matching(subject.kind, wanted, "")
        require(odds.options)
        rule = scope.dice.weighted(odds)
        require(rule.family != subject.family)
        return rule

    def _matching(self, kind: Kind, wanted: str, families: str) -> Odds[Rule]:
        key = kind, wanted, families
        if key not in self._odds:
            self._odds[key] = Odds(
                (weight, rule)
                for kinds, rules in self._rules
                if matches(kind, kinds) and (not families or rules[0][1].family in families.split())
                for weight, rule in rules
                if wanted == "*" or matches(resolve(rule.result, kind), wanted)
            )
        return self._odds[key]


def _compile(family: str, form: str, result: str, names: str = "") -> Rule:
    holes = list(dict.fromkeys(["$x", *_HOLE.findall(form)]))
    slots = [hole for hole in holes if hole[0] == "$"]
    fresh = [hole for hole in holes if hole[0] == "@"]
    layout = _HOLE.sub(
        lambda hole: f"{{{(slots + fresh).index(hole[0])}}}",
        form.replace("{", "{{").replace("}", "}}"),
    )
    source = form.replace("$", "_").replace("@", "fresh_")
    tree = ast.parse(source)
    first = tree.body[0]
    is_statement = not result or "@" in result
    if is_statement:
        # Its value is the subject as it leaves it, then each variable that it defines.
        outputs = ["_x", *(f"fresh_{hole[1:]}" for hole in _HOLE.findall(result))]
        body = [*source.split("\n"), f"return [{', '.join(outputs)}]"]
    else:
        body = [f"return {source}"]
    parameters = [f"_{slot[1:]}" for slot in slots]
    definition = "\n ".join([f"def rule({', '.join(parameters)}):", *body])
    demands = list(_demands(tree))
    plain = _define(definition, frozenset())
    computes = any(isinstance(node, ast.operator) for node in ast.walk(tree))
    return Rule(
        family=family,
        result=result,
        names=names,
        layout=layout,
        roles=tuple(slot[1:] for slot in slots[1:]),
        fresh=tuple(fresh),
        needs=tuple(_need(name, demands) for name in parameters),
        binding=_binding(first.value) if isinstance(first, ast.Expr) else 0,
        is_statement=is_statement,
        plain=plain,
        limited=_define(definition, OPERATOR_FILTERS) if computes else plain,
    )


def _define(source: str, filters: frozenset[str]) -> Callable[..., Any]:
    tree = ast.parse(source)
    if filters:
        add_operator_checks(Survey(tree))
    namespace = OperatorLimits(filters).names()
    exec(compile(tree, "<rule>", "exec"), namespace)
    function: Callable[..., Any] = namespace["rule"]
    return function


def _binding(node: ast.AST) -> int:
    if isinstance(node, ast.BinOp):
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
