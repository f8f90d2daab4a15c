"""Drills: functions that apply one rule of the grammar to their arguments, and nothing else."""

from cruxtune.data_prep.sources.synthesis.functions import Program, finished, opening
from cruxtune.data_prep.sources.synthesis.rules import Rule
from cruxtune.data_prep.sources.synthesis.scope import Draft, require


def drill(draft: Draft, rule: Rule) -> Program:
    scope = opening(draft)
    terms = rule.operands(scope, scope.subject, computed=False)
    values = rule.run(scope, terms)
    require(values.count(values[0]) < len(values))
    text, _ = rule.write(scope, terms)
    if rule.is_statement:
        return finished(draft, [text.split("\n"), [f"return {scope.focus}"]])
    # On one line, most drills would be too short for the length filter.
    if draft.dice.chance(0.7 if "length" in draft.filters else 0.1):
        name = draft.name(rule.names or "result res out answer")
        return finished(draft, [[f"{name} = {text}"], [f"return {name}"]])
    return finished(draft, [[f"return {text}"]])
