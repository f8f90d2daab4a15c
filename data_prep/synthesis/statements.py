"""Steps without a loop: assignments, mutations and branches."""

from cruxtune.data_prep.synthesis import statement_rules
from cruxtune.data_prep.synthesis.comprehensions import comprehension
from cruxtune.data_prep.synthesis.expressions import chain, condition, derive, sides
from cruxtune.data_prep.synthesis.kinds import is_container, is_mutable, matches, resolve
from cruxtune.data_prep.synthesis.roles import fill
from cruxtune.data_prep.synthesis.rules import RuleBook
from cruxtune.data_prep.synthesis.scope import (
    Scope,
    Step,
    Term,
    indent,
    require,
    require_change,
    require_lively,
)

UPDATES = RuleBook(statement_rules.UPDATES)
WHILE_LOOPS = RuleBook(statement_rules.WHILE_LOOPS)
UNPACKINGS = RuleBook(statement_rules.UNPACKINGS)


def assign(scope: Scope) -> Step:
    """Carry on with something made from the subject, under its name or a new one."""
    return _name(scope, chain(scope, scope.subject, "str bytes list<* dict<*"))


def assign_comprehension(scope: Scope) -> Step:
    term = comprehension(scope, scope.subject)
    require(term.kind != "bool")
    return _name(scope, term)


def measure(scope: Scope) -> Step:
    """Set aside a length, a position or an item of the subject for a later step."""
    require(is_container(scope.subject.kind) and not scope.unread)
    term = derive(scope, scope.subject, "int char" if scope.subject.kind == "str" else "int str")
    name = scope.draft.name(term.names, term.kind)
    return Step([f"{name} = {term.text}"], scope.bind(name, term).owing(name))


def update(scope: Scope) -> Step:
    """One line that changes the subject and leaves its kind."""
    subject = scope.subject
    if scope.dice.chance(0.85 if is_mutable(subject.kind) else 0.15):
        return _apply(UPDATES, scope)
    term = derive(scope, subject, subject.kind)
    return Step([f"{subject.text} = {term.text}"], scope.bind(subject.text, term))


def unpack(scope: Scope) -> Step:
    require(not scope.unread)
    return _apply(UNPACKINGS, scope)


def while_update(scope: Scope) -> Step:
    return _apply(WHILE_LOOPS, scope)


def branch(scope: Scope) -> Step:
    """Update the subject in one way or another, or only if a test holds."""
    test = condition(scope, tested(scope))
    holds, fails = sides(scope, test)
    lines = [f"if {test.text}:", *indent(_arm(scope.rows(holds)))]
    if scope.dice.chance(0.45):
        otherwise = indent(_arm(scope.rows(fails)))
        require(otherwise != lines[1:])
        lines += ["else:", *otherwise]
    return rerun(scope, lines, share=0.2)


def guarded_update(scope: Scope) -> Step:
    """An update that fails for some inputs, with the exception caught."""
    subject = scope.subject
    forms = next((forms for kinds, forms in _RISKS.items() if matches(subject.kind, kinds)), ())
    require(forms)
    role, line, error = scope.dice.pick(forms)
    operand = fill(scope, role, subject, computed=False)
    found = [part in whole for part, whole in zip(operand.values, subject.values, strict=True)]
    require_lively(found, "bool")
    fallback = _arm(scope.rows([row for row, hit in enumerate(found) if not hit]))
    attempt = line.format(x=subject.text, operand=operand.text)
    return rerun(scope, ["try:", f"    {attempt}", f"except {error}:", *indent(fallback)])


def tested(scope: Scope) -> Term:
    """What a test should look at: a value that was set aside, else the subject."""
    if scope.unread and scope.dice.chance(0.7):
        return scope.variables[scope.dice.pick(scope.unread)]
    return scope.subject


def rerun(scope: Scope, lines: list[str], share: float = 0.5) -> Step:
    """Run `lines`, which must change the subject in a `share` of the rows."""
    subject = scope.subject
    values = scope.run(lines, subject.text)
    require_lively(values, subject.kind)
    require_change(subject.values, values, share)
    changed = Term(subject.text, subject.kind, values, before=subject.values)
    return Step(lines, scope.bind(subject.text, changed))


def _arm(scope: Scope) -> list[str]:
    if is_mutable(scope.subject.kind) and scope.dice.chance(0.04):
        return [f"{scope.focus}.clear()"]
    step = scope.draft.attempt(3, update, scope)
    if scope.dice.chance(0.12):
        return step.lines + scope.draft.attempt(3, update, step.scope).lines
    return step.lines


def _name(scope: Scope, term: Term) -> Step:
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
    after = scope.bind(subject.text, Term("", subject.kind, values, family=rule.family))
    if not columns:
        changed = Term("", subject.kind, values, family=rule.family, before=subject.values)
        after = scope.bind(subject.text, changed)
    for defined, column in zip(rule.result.split(), columns, strict=True):
        hole, form = defined.split(":")
        name, kind = names[hole.lstrip("*")], resolve(form, subject.kind)
        require_lively(column, kind) if hole != "@mark" else None
        after = after.bind(name, Term(name, kind, column), focus=hole[0] == "*")
        after = after if hole[0] == "*" else after.owing(name)
    return Step(text.split("\n"), after)


_RISKS = {
    "list<*": (
        ("member", "{x}.remove({operand})", "ValueError"),
        ("member", "{x} = {x}[{x}.index({operand}):]", "ValueError"),
    ),
    "str": (
        ("part", "{x} = {x}[{x}.index({operand}):]", "ValueError"),
        ("char", "{x} = {x}[:{x}.rindex({operand}) + 1]", "ValueError"),
    ),
    "dict<*": (("anykey", "del {x}[{operand}]", "KeyError"),),
}
