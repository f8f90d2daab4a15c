"""Steps without a `for` loop: assignments, mutations and branches."""

from cruxtune.data_prep.sources.synthesis import statement_rules
from cruxtune.data_prep.sources.synthesis.comprehensions import comprehension
from cruxtune.data_prep.sources.synthesis.expressions import chain, derive, fork
from cruxtune.data_prep.sources.synthesis.kinds import is_container, is_mutable, matches, resolve
from cruxtune.data_prep.sources.synthesis.roles import fill
from cruxtune.data_prep.sources.synthesis.rules import GROWTH, RuleBook
from cruxtune.data_prep.sources.synthesis.scope import (
    Scope,
    Step,
    Term,
    block,
    require,
    require_change,
    require_lively,
)

_MEASURES = {
    "length": "width size index cut bound item value number twin",
    "search": "index cut item bound twin",
    "item": "char part member extreme item new key value twin",
    "reduce": "item member extreme bound value twin",
    "longest": "item member extreme twin",
}
"""The families of rule whose result is worth setting aside, and the roles that it may fill."""
_PIECE_ROLES = "new word item member other anykey value index few twin"


def assign(scope: Scope) -> Step:
    """Carry on with something made from the subject, under its name or a new one."""
    return carry_on(scope, chain(scope, scope.subject, "str bytes list<* dict<*"))


def assign_comprehension(scope: Scope) -> Step:
    term = comprehension(scope, scope.subject)
    require(term.kind != "bool")
    return carry_on(scope, term)


def measure(scope: Scope) -> Step:
    """Set aside a length, a position or an item of the subject for a later step."""
    require(is_container(scope.subject.kind) and not scope.unread)
    term = derive(scope, scope.subject, "int char" if scope.subject.kind == "str" else "int str")
    require(term.family in _MEASURES)
    name = scope.draft.name(term.names, term.kind)
    after = scope.bind(name, term._replace(roles=_MEASURES[term.family]))
    return Step([f"{name} = {term.text}"], after.owing(name))


def update(scope: Scope) -> Step:
    """One line that changes the subject and leaves its kind."""
    subject = scope.subject
    if scope.dice.chance(0.15 if subject.kind == "str" else 0.85):
        return _apply(scope.grammar.updates, scope)
    term = derive(scope, subject, subject.kind)
    require(term.family != GROWTH)  # A loop may repeat the line.
    line = f"{subject.text} = {term.text}"
    if term.text.startswith(f"{subject.text} ") and term.text.count(" ") == 2:
        name, operator, operand = term.text.split(" ")
        line = line if operator.isalpha() else f"{name} {operator}= {operand}"
    return Step([line], scope.bind(subject.text, term))


def update_copy(scope: Scope) -> Step:
    """Change a copy of the subject, which leaves the original at hand for later steps."""
    require(is_mutable(scope.subject.kind))
    name = scope.draft.name("result copy new out updated")
    after = scope.bind(name, scope.subject, focus=True)
    lines, after, _ = _apply(scope.grammar.updates, after)
    after = after.owing(scope.focus) if scope.dice.chance(0.4) else after
    return Step([f"{name} = {scope.focus}.copy()", *lines], after)


def unpack(scope: Scope) -> Step:
    require(not scope.unread)
    return _apply(scope.grammar.unpackings, scope)


def while_update(scope: Scope) -> Step:
    return _apply(scope.grammar.while_loops, scope)


def branch(scope: Scope) -> Step:
    """Update the subject only if a test holds, or in one of two or three ways."""
    test, holds, fails = fork(scope, tested(scope))
    arms = {f"if {test}": _arm(holds)}
    if len(fails.origins) > 2 and scope.dice.chance(0.15):
        test, holds, fails = fork(fails, tested(fails))
        arms[f"elif {test}"] = _arm(holds)
    if scope.dice.chance(0.4):
        arms["else"] = _arm(fails)
    require(len({arm[0] for arm in arms.values()}) == len(arms))
    return rerun(scope, [line for head, arm in arms.items() for line in block(head, arm)], 0.2)


def guarded_update(scope: Scope) -> Step:
    """An update that fails for some inputs, with the exception caught."""
    subject = scope.subject
    risks = [risk for kinds, *risk in statement_rules.RISKS if matches(subject.kind, kinds)]
    require(risks)
    role, form, error = scope.dice.pick(risks)
    operand = fill(scope, role, subject, computed=False)
    found = [part in whole for part, whole in zip(operand.values, subject.values, strict=True)]
    require_lively(found, "bool")
    fallback = _arm(scope.rows([row for row, hit in enumerate(found) if not hit]))
    line = form.format(x=subject.text, operand=operand.text)
    return rerun(scope, block("try", [line]) + block(f"except {error}", fallback))


def tested(scope: Scope) -> Term:
    """What a test should look at: a value that was set aside, else the subject."""
    if scope.unread and scope.dice.chance(0.5):
        return scope.variables[scope.dice.pick(scope.unread)]
    return scope.subject


def rerun(scope: Scope, lines: list[str], share: float = 0.5) -> Step:
    """Run `lines`, which must change the subject in a `share` of the rows."""
    subject = scope.subject
    (values,) = scope.run(lines, subject.text)
    require_lively(values, subject.kind)
    require_change(subject.values, values, share)
    changed = Term(subject.text, subject.kind, values, before=subject.values)
    return Step(lines, scope.bind(subject.text, changed))


def _arm(scope: Scope) -> list[str]:
    if is_mutable(scope.subject.kind) and scope.dice.chance(0.08):
        return [f"{scope.focus}.clear()"]
    step = scope.draft.attempt(3, update, scope)
    if scope.dice.chance(0.12):
        return step.lines + scope.draft.attempt(3, update, step.scope).lines
    return step.lines


def carry_on(scope: Scope, term: Term) -> Step:
    """Assign `term` to the subject's name or a new one, and make it the subject."""
    same = term.kind == scope.subject.kind and scope.dice.chance(0.55)
    name = scope.focus if same else scope.draft.name(term.names, term.kind)
    return Step([f"{name} = {term.text}"], scope.bind(name, term, focus=True))


def _apply(book: RuleBook, scope: Scope) -> Step:
    subject = scope.subject
    rule = book.choose(scope, subject)
    terms = rule.operands(scope, subject)
    values, *columns = map(list, zip(*rule.run(scope, terms), strict=True))
    require_lively(values, subject.kind)
    if not columns:
        require_change(subject.values, values)
    text, names = rule.write(scope, terms)
    before = None if columns else subject.values
    scope = scope.bind(
        subject.text, Term("", subject.kind, values, family=rule.family, before=before)
    )
    for defined, column in zip(rule.result.split(), columns, strict=True):
        hole, form = defined.removeprefix("*").split(":")
        name, kind, leads = names[hole], resolve(form, subject.kind), defined.startswith("*")
        if hole != "@mark":
            require_lively(column, kind)
        term = Term(name, kind, column, roles="glue new fill" if hole == "@mark" else _PIECE_ROLES)
        scope = scope.bind(name, term, focus=leads)
        scope = scope if leads else scope.owing(name)
    return Step(text.split("\n"), scope)
