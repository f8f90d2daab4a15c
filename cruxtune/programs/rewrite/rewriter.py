"""Apply rewrites to samples, and keep those that still give the sample's output."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from random import Random

from cruxtune.core.types import Sample
from cruxtune.programs.rename import rename_variables
from cruxtune.programs.rewrite import deep, disguises, surface
from cruxtune.programs.rewrite.editing import Draft
from cruxtune.programs.syntax import parse
from cruxtune.sandbox.guest import evaluate
from cruxtune.sandbox.pool import Sandbox

_REWRITES: dict[str, Callable[[Draft], None]] = {
    "rename": surface.rename_function,
    **{
        rule.__name__: rule
        for rule in (
            surface.for_to_while, surface.invert_branches, surface.ternaries, surface.dead_code,
            surface.true_conditions, surface.split_constants, surface.spell_out_updates,
            surface.temporaries, surface.reorder_arguments, surface.helper, surface.wrappers,
            disguises.flatten_control, disguises.box_variables, disguises.operator_calls,
            disguises.dynamic_methods,
            deep.opaque_predicates, deep.raised_results, deep.yielded_results, deep.attribute_state,
            deep.longhand_calls, deep.flagged_exits,
        )
    },
}  # fmt: skip

KINDS = tuple(_REWRITES)
HELDOUT_KINDS = tuple(kind for kind in KINDS if _REWRITES[kind].__module__ == deep.__name__)
"""Neither the canonical form nor its tokens are tuned on these."""


def rewrite(sample: Sample, kinds: Sequence[str], seed: int = 0) -> Sample | None:
    """`sample` after each of `kinds` in turn, or None if none of them changes it.

    A rewrite can change behaviour in rare cases, such as a loop over a list that it also edits.
    `behaving_alike` filters those out.
    """
    rng, current = Random(f"{seed} {sample.id} {' '.join(kinds)}"), sample
    changed = False
    for kind in kinds:
        draft = _draft(rename_variables(current) if kind == "rename" else current, rng)
        if draft is None:
            return None
        before = ast.dump(draft.module)
        _REWRITES[kind](draft)
        changed |= ast.dump(draft.module) != before
        name = draft.function.name
        current = replace(
            current,
            code=ast.unparse(ast.fix_missing_locations(draft.module)),
            input=ast.unparse(draft.call)[len(name) + 1 : -1],
            function_name=name,
        )
    return current if changed else None


def behaving_alike(rewrites: Iterable[Sample], sandbox: Sandbox) -> list[Sample]:
    """The `rewrites` that give their recorded output."""
    samples = list(rewrites)
    checks = ({"code": s.code, "expression": f"{s.call} == {s.output}"} for s in samples)
    outcomes = sandbox.map(evaluate, checks)
    return [s for s, outcome in zip(samples, outcomes, strict=True) if outcome.value == "True"]


def _draft(sample: Sample, rng: Random) -> Draft | None:
    source = f"{sample.code}\n{sample.call}"
    match parse(source):
        case ast.Module([*body, ast.Expr(ast.Call() as call)]):
            for node in reversed(body):
                if isinstance(node, ast.FunctionDef) and node.name == sample.function_name:
                    taken = set(re.findall(r"\w+", source))
                    return Draft(ast.Module(body, []), node, call, rng, taken)
    return None
