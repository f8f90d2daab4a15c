"""Write a finished function out in one of the ways that people do.

This adds its imports, and at times annotations, a default value, an unused parameter or double
quotes. It may move a helper to the top level.
"""

import re
from typing import Any, NamedTuple

from cruxtune.data_prep.sources.synthesis.functions import Program
from cruxtune.data_prep.sources.synthesis.library import MODULES, REFERENCE
from cruxtune.data_prep.sources.synthesis.scope import Draft, indent
from cruxtune.data_prep.sources.synthesis.wide.themes import anything

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
_PATTERN = re.compile(r"(\bre\.\w+\()('[^']*\\\\[^']*')")
_ANNOTATED = (str, int, float, bool, list, dict, tuple, set, bytes)


class Presented(NamedTuple):
    code: str
    arguments: list[tuple[Any, ...]]
    default: str
    """The last parameter's default value, if it has one."""

    def call(self, arguments: tuple[Any, ...]) -> str:
        texts = list(map(repr, arguments))
        return ", ".join(texts[:-1] if texts[-1] == self.default else texts)


def present(program: Program, draft: Draft) -> Presented:
    dice = draft.dice
    parameters, arguments = list(program.parameters), program.arguments
    top, body = _hoisted(program, draft)
    recursive = any("f(" in line for line in body)
    if "unused_argument" not in draft.filters and not recursive and dice.chance(0.03):
        parameters.append(draft.name("extra unused option mode"))
        arguments = [(*each, anything(draft.palette)) for each in arguments]
    if annotated := dice.chance(0.12):
        columns = zip(*arguments, strict=True)
        parameters = list(map(_annotated, parameters, columns))
    default = ""
    if len(parameters) > 1 and type(arguments[0][-1]) in (str, int, bool) and dice.chance(0.06):
        default = repr(arguments[0][-1])
        parameters[-1] += f" = {default}" if annotated else f"={default}"
    code = "\n".join([*top, f"def f({', '.join(parameters)}):", *indent(body)])
    if "import" not in draft.filters:
        code = _with_imports(code, draft, inside=not top and dice.chance(0.3))
    # Where there is no double quote, every single one begins or ends a string.
    if '"' not in code and dice.chance(0.15):
        code = code.replace("'", '"')
    return Presented(code, arguments, default)


def _annotated(name: str, values: tuple[Any, ...]) -> str:
    kind, *others = {type(value) for value in values}
    return f"{name}: {kind.__name__}" if kind in _ANNOTATED and not others else name


def _hoisted(program: Program, draft: Draft) -> tuple[list[str], list[str]]:
    """The lines to put before the function, and those of its body."""
    body = [line for step in program.steps for line in step]
    start = next((i for i, line in enumerate(body) if line.startswith(("def ", "class "))), None)
    if start is None or draft.dice.chance(0.5):
        return [], body
    end = next(i for i in range(start + 1, len(body)) if not body[i].startswith(" "))
    definition, rest = body[start:end], body[:start] + body[end:]
    _, own_name, *inside = _IDENTIFIER.findall("\n".join(definition))
    outside = {*program.parameters, *_IDENTIFIER.findall("\n".join(rest))} - {own_name}
    if outside.intersection(inside, draft.taken):
        return [], body
    return [*definition, ""], rest


def _with_imports(code: str, draft: Draft, *, inside: bool) -> str:
    used: dict[str, set[str]] = {}
    for module, name in REFERENCE.findall(code):
        if module not in draft.taken and hasattr(MODULES[module], name):
            used.setdefault(module, set()).add(name)
    if not used:
        return code
    code = _PATTERN.sub(lambda match: match[1] + "r" + match[2].replace("\\\\", "\\"), code)
    imports = []
    for module, names in sorted(used.items()):
        share = {"re": 0, "collections": 0.8, "itertools": 0.7, "functools": 0.8}.get(module, 0.3)
        if names.isdisjoint(draft.taken) and draft.dice.chance(share):
            imports.append(f"from {module} import {', '.join(sorted(names))}")
            code = re.sub(rf"(?<![\w.]){module}\.(?={'|'.join(names)})", "", code)
        else:
            imports.append(f"import {module}")
    head, _, rest = code.partition("\n")
    return "\n".join([head, *indent(imports), rest] if inside else [*imports, code])
