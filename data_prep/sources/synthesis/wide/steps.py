"""Steps that wrap other steps in a helper, a class or a `try`, and steps on more kinds of value."""

from cruxtune.data_prep.sources.synthesis import statements
from cruxtune.data_prep.sources.synthesis.endings import Ending
from cruxtune.data_prep.sources.synthesis.expressions import chain, derive, fork
from cruxtune.data_prep.sources.synthesis.roles import fill
from cruxtune.data_prep.sources.synthesis.scope import (
    Scope,
    Step,
    Term,
    block,
    indent,
    require,
    require_lively,
)
from cruxtune.data_prep.sources.synthesis.vocabulary import FRESH_NAMES, names_for

_ERRORS = ("ValueError", "ValueError", "TypeError", "RuntimeError", "Exception")


def assign(scope: Scope) -> Step:
    """Carry on with a number, a tuple or a set made from the subject."""
    return statements.carry_on(scope, chain(scope, scope.subject, "int float tuple<* set<* pair<*"))


def helper(scope: Scope) -> Step:
    """Do the next step in a function of its own, which may read the variables around it."""
    draft, subject = scope.draft, scope.subject
    name, inner = draft.name(FRESH_NAMES["@fn"]), _renamed(scope)
    body: list[str] = []
    if scope.dice.chance(0.5):
        term = chain(inner, inner.subject)
    else:
        body, after, leaving = scope.dice.weighted(scope.grammar.steps["easy"])(inner)
        require(not leaving and not after.unread and not body[0].startswith(("def ", "class ")))
        term = after.subject
    call = f"{name}({scope.dice.pick(('', '', '', f'{inner.focus}='))}{subject.text})"
    if term.kind == subject.kind and not body and scope.dice.chance(0.25):
        require(subject.kind != "int")
        call = f"{name}({call})"
    definition = block(f"def {name}({inner.focus})", [*body, f"return {term.text}"])
    return _with_result(scope, definition, call, term)


def small_class(scope: Scope) -> Step:
    """Keep the subject in an object, with a method that works on it."""
    draft, subject = scope.draft, scope.subject
    name, field = draft.name(FRESH_NAMES["@class"]), draft.name(FRESH_NAMES["@field"])
    held = f"self.{field}"
    term = derive(scope, subject._replace(text=held))
    method = scope.dice.pick(("get", "run", "apply", "value", draft.name(FRESH_NAMES["@fn"])))
    require(method != field)
    body = block(f"def __init__(self, {field})", [f"{held} = {field}"])
    body += block(f"def {method}(self)", [f"return {term.text}"])
    return _with_result(
        scope, block(f"class {name}", body), f"{name}({subject.text}).{method}()", term
    )


def raising(scope: Scope) -> Step:
    """Raise an exception for some inputs, and catch it."""
    dice = scope.dice
    test, holds, fails = fork(scope, statements.tested(scope))
    error, message = dice.pick(_ERRORS), fill(scope, "label", scope.subject, computed=False).text
    if dice.chance(0.25):
        check, error, holds, fails = [f"assert {test}"], "AssertionError", fails, holds
    else:
        check = block(f"if {test}", [f"raise {error}({message})"])
    lines = block("try", check + statements.update(fails).lines)
    if scope.subject.kind == "str" and dice.chance(0.3):
        caught = scope.draft.name(FRESH_NAMES["@error"])
        lines += block(f"except {error} as {caught}", [f"{scope.focus} += str({caught})"])
    else:
        recovery = ["pass"] if dice.chance(0.4) else statements.update(holds).lines
        lines += block(f"except {error}", recovery)
    if dice.chance(0.2):
        lines += block("finally", statements.update(scope).lines)
    return statements.rerun(scope, lines, 0.2)


def switch(scope: Scope) -> Step:
    """Let an argument that is true or false decide on an update."""
    flag = fill(scope, "flag", scope.subject, computed=False)
    require(flag.text.isidentifier() and len(set(flag.values)) == 2)
    test = scope.dice.pick(("{}", "{}", "not {}", "{} is True", "{} == False")).format(flag.text)
    lines = block(f"if {test}", statements.update(scope).lines)
    if scope.dice.chance(0.4):
        lines += block("else", statements.update(scope).lines)
    return statements.rerun(scope, lines, 0.2)


def verdict_in_words(scope: Scope) -> Ending:
    """One of two constants, as a test decides."""
    dice = scope.dice
    test, _, _ = fork(scope, statements.tested(scope))
    words = [repr(scope.draft.palette.cased_word()) for _ in range(2)]
    yes, no = dice.pick((words, words, ("True", "False"), ("False", "True"), ("1", "0")))
    if dice.chance(0.25):
        return Ending([f"return {yes} if {test} else {no}"], "any")
    last = block("else", [f"return {no}"]) if dice.chance(0.5) else [f"return {no}"]
    return Ending([f"if {test}:", *indent([f"return {yes}"]), *last], "any")


def _renamed(scope: Scope) -> Scope:
    """The scope in a helper that takes the subject under another name."""
    name = scope.draft.name(names_for(scope.subject.kind))
    return Scope(scope.draft, scope.origins, {}, name).bind(name, scope.subject)


def _with_result(scope: Scope, definition: list[str], call: str, like: Term) -> Step:
    subject = scope.subject
    name = scope.draft.name(like.names, like.kind)
    lines = [*definition, f"{name} = {call}"]
    values, subjects = scope.run(lines, name, subject.text)
    require_lively(values, like.kind)
    scope = scope.bind(subject.text, Term("", subject.kind, subjects))
    return Step(lines, scope.bind(name, Term(name, like.kind, values), focus=True))
