"""Build expressions by applying rules to a subject, keeping only those that do something."""

from typing import Any

from cruxtune.data_prep.sources.synthesis.kinds import is_container, resolve
from cruxtune.data_prep.sources.synthesis.rules import Rule, RuleBook
from cruxtune.data_prep.sources.synthesis.scope import (
    ATOM,
    LOOSEST,
    NEGATION,
    DeadEndError,
    Scope,
    Term,
    require,
    require_change,
    require_lively,
)

SCALARS = "int char str"
_TRIES = 6


def derive(scope: Scope, subject: Term, wanted: str = "*") -> Term:
    """One rule applied to `subject`, with a result of a `wanted` kind."""
    return scope.draft.attempt(_TRIES, _apply, scope.grammar.expressions, scope, subject, wanted)


def chain(scope: Scope, subject: Term, wanted: str = "*") -> Term:
    """One rule applied to `subject`, or now and then two."""
    if not is_container(subject.kind) or scope.dice.chance(0.65):
        return derive(scope, subject, wanted)
    term = derive(scope, derive(scope, subject, "str list<* dict<*"), wanted)
    require_change(subject.values, term.values)
    return term


def condition(scope: Scope, subject: Term) -> Term:
    """A test of `subject` that holds in some rows and fails in others."""
    test: Term = scope.draft.attempt(_TRIES, _test, scope, subject)
    if scope.dice.chance(0.1):
        try:
            return scope.draft.attempt(2, _compound, scope, subject, test)
        except DeadEndError:
            return test
    return test


def fork(scope: Scope, subject: Term) -> tuple[str, Scope, Scope]:
    """A test of `subject`, the scope where it holds, and the scope where it fails."""
    test = condition(scope, subject)
    holds, fails = sides(test)
    return test.text, scope.rows(holds), scope.rows(fails)


def sides(test: Term) -> tuple[list[int], list[int]]:
    """The rows where `test` holds, and those where it fails."""
    holds = [row for row, value in enumerate(test.values) if value]
    fails = [row for row, value in enumerate(test.values) if not value]
    require(holds and fails)
    return holds, fails


def _apply(book: RuleBook, scope: Scope, subject: Term, wanted: str) -> Term:
    rule = book.choose(scope, subject, wanted)
    terms = rule.operands(scope, subject)
    values = rule.run(scope, terms)
    kind = resolve(rule.result, subject.kind)
    require_lively(values, kind)
    if kind == subject.kind:
        require_change(subject.values, values)
    elif rule.family == "search" and kind == "int":
        misses = values.count(-1) + values.count(0)
        require(5 * misses <= 2 * len(values))
    elif rule.family in ("split", "lines"):
        require_change([[text] for text in subject.values], values)
    if subject.before is not None:
        _require_last_step_to_matter(rule, scope, terms, values)
    before = subject.values if kind == subject.kind else None
    text, _ = rule.write(scope, terms)
    return Term(text, kind, values, rule.binding, rule.family, before, rule.names)


def _require_last_step_to_matter(
    rule: Rule, scope: Scope, terms: list[Term], values: list[Any]
) -> None:
    """Refuse the likes of `len(text.upper())` and `sum(sorted(nums))`."""
    subject, *operands = terms
    try:
        without = rule.run(scope, [subject._replace(values=subject.before or []), *operands])
    except DeadEndError:
        return
    require_change(without, values, share=0.3)


def _test(scope: Scope, subject: Term) -> Term:
    if is_container(subject.kind) and scope.dice.chance(0.25):
        subject = _apply(scope.grammar.expressions, scope, subject, "int char")
        require(subject.family != "length")  # The tests of a length are written out.
    test = _apply(scope.grammar.tests, scope, subject, "*")
    if test.binding == ATOM and scope.dice.chance(0.2):
        return Term(f"not {test.text}", "bool", [not value for value in test.values], NEGATION)
    return test


def _compound(scope: Scope, subject: Term, first: Term) -> Term:
    second = _test(scope, subject)
    word, combine = scope.dice.pick((("and", min), ("or", max)))
    values = list(map(combine, first.values, second.values))
    require(values != first.values and values != second.values)
    require_lively(values, "bool")
    return Term(f"{first.text} {word} {second.text}", "bool", values, LOOSEST)
