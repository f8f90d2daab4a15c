"""Steps that mislead: those that do nothing, dead branches, aliases and forgotten results."""

from cruxtune.data_prep.sources.synthesis import statements
from cruxtune.data_prep.sources.synthesis.endings import Ending
from cruxtune.data_prep.sources.synthesis.expressions import derive
from cruxtune.data_prep.sources.synthesis.kinds import is_mutable, matches
from cruxtune.data_prep.sources.synthesis.roles import fill
from cruxtune.data_prep.sources.synthesis.rules import GROWTH, RuleBook
from cruxtune.data_prep.sources.synthesis.scope import Scope, Step, Term, block, require

_COPIES = {
    "str": ("str({})", "{}[:]", "''.join({})", "{} + ''", "''.join(list({}))"),
    "list<*": ("{}[:]", "list({})", "{}.copy()", "{} + []", "copy.deepcopy({})"),
    "dict<*": ("dict({})", "{}.copy()", "{{**{}}}", "dict({}.items())"),
    "int": ("int({})", "{} * 1", "{} + 0", "+{}"),
}


def unchecked(scope: Scope) -> Step:
    """An update whose operands take no notice of the subject, so that it often does nothing."""
    subject = scope.subject
    if is_mutable(subject.kind):
        line, _ = _blindly(scope, scope.grammar.updates)
    else:
        line = f"{subject.text} = {_blindly(scope, scope.grammar.expressions, subject.kind)[0]}"
    return statements.rerun(scope, line.split("\n"), 0)


def forgotten(scope: Scope) -> Step:
    """Work something out, and leave it unused."""
    term = derive(scope, scope.subject)
    if term.text.startswith(f"{scope.focus}.") and scope.dice.chance(0.6):
        return Step([term.text], scope)
    return Step([f"{scope.draft.name(term.names, term.kind)} = {term.text}"], scope)


def dead_branch(scope: Scope) -> Step:
    """A branch that all the inputs take, or none of them."""
    test, outcomes = _blindly(scope, scope.grammar.tests)
    require(len(set(outcomes)) == 1)
    word = "while" if not outcomes[0] and scope.dice.chance(0.15) else "if"
    body = statements.update(scope).lines
    # Another input may yet enter the loop.
    lines = block(f"{word} {test}", [*body, "break"] if word == "while" else body)
    if word == "if" and scope.dice.chance(0.3):
        lines += block("else", statements.update(scope).lines)
    return statements.rerun(scope, lines, 0)


def alias(scope: Scope) -> Step:
    """Give the subject or a copy of it a second name, update one and carry on with either."""
    dice, subject = scope.dice, scope.subject
    forms = next((forms for kinds, forms in _COPIES.items() if matches(subject.kind, kinds)), ())
    form = dice.pick(forms) if forms and dice.chance(0.45) else "{}"
    require(not (form.startswith("copy.") and "import" in scope.draft.filters))
    name = scope.draft.name("other backup ref saved same temp original")
    both = scope.bind(name, subject, focus=dice.chance(0.6))
    lines = [f"{name} = {form.format(subject.text)}", *statements.update(both).lines]
    for each, values in zip((name, scope.focus), scope.run(lines, name, scope.focus), strict=True):
        both = both.bind(each, Term(each, subject.kind, values))
    kept, other = (name, scope.focus) if dice.chance(0.5) else (scope.focus, name)
    both = both._replace(focus=kept)
    return Step(lines, both.owing(other) if dice.chance(0.25) else both)


def argument(scope: Scope) -> Ending:
    """Return the first argument, whatever has been made of it since."""
    first = scope.draft.parameters[0][1]
    require(first.text != scope.focus)
    if scope.dice.chance(0.35):
        return Ending([f"return {first.text}"], first.kind, is_idle=True)
    if scope.dice.chance(0.25):
        return Ending([f"return {first.text}, {scope.focus}"], "any")
    constant = fill(scope, "anything", first, computed=False).text
    forms = ("{x} if {y} else {c}", "{y} and {x}", "{y} or {x}", "{x} if {y} != {x} else {c}")
    text = scope.dice.pick(forms).format(x=first.text, y=scope.focus, c=constant)
    return Ending([f"return {text}"], "any")


def _blindly(scope: Scope, book: RuleBook, wanted: str = "*") -> tuple[str, list[object]]:
    """The text and values of a rule whose operands were drawn for other values of the subject."""
    subject, draft = scope.subject, scope.draft
    rule = book.choose(scope, subject, wanted)
    require(rule.family != GROWTH)
    stranger = subject
    if subject.kind == draft.theme.kind:
        stranger = subject._replace(values=[draft.theme.draw(draft.palette) for _ in scope.origins])
    terms = [subject, *rule.operands(scope, stranger, computed=False)[1:]]
    return rule.write(scope, terms)[0], rule.run(scope, terms)
