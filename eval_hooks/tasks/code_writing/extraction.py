"""Find the program in a generation: a continuation, a whole solution or a chat model's reply.

Valid code runs as it stands, as it does in the benchmarks' own scorers. Only what is not valid
code is searched and trimmed.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from cruxtune.eval_hooks.tasks.code_writing.problems import Problem
from cruxtune.formats.replies.json_object import json_fields, opens_object
from cruxtune.formats.replies.thoughts import without_thoughts
from cruxtune.formats.replies.turns import assistant_turn

MAX_GENERATION_CHARS = 200_000

_FENCE = re.compile(
    r"^(?P<indent>[ \t]*+)[^\n`~]*+(?P<fence>`{3,}+|~{3,}+)[\w+ -]*+\n"
    r"(?P<code>.*?)(?:^(?P=indent) ? ?(?P=fence)|(?P=fence)\s*\Z|\Z)",
    re.MULTILINE | re.DOTALL,
)
_TOP_LEVEL_LINE = re.compile(r"^[^\s#]", re.MULTILINE)
_CODE_START = re.compile(r"^(?:import |from \S+ import |def |async def |class |@)", re.MULTILINE)
_CODE_KEYS = ("code", "solution", "completion", "final_answer", "answer")
_MOST_CUTS, _MOST_HELPERS = 40, 500
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom)


@dataclass(frozen=True, slots=True)
class Program:
    source: str
    trimmed: bool = False
    """Whether it had to be cut out of other text."""


def find_program(text: str, problem: Problem) -> Program | None:
    """None if `text` holds no valid code for the task's function."""
    text = text.replace("\r\n", "\n")
    if source := _as_it_stands(text, problem):
        return Program(source)
    said = _what_was_said(text, problem)
    source = (said != text and _as_it_stands(said, problem)) or _cut_out(said, problem)
    return Program(source, trimmed=True) if source else None


def calibrate(source: str, problem: Problem) -> str:
    """BigCodeBench's calibration: the prompt's imports and set-up go back in front."""
    setup = problem.code_prompt or problem.prompt
    return source if source.startswith((problem.prompt, setup)) else f"{setup}\n    pass\n{source}"


def is_whole(text: str, problem: Problem) -> bool:
    """Whether `text` is a program of its own that defines the task's function."""
    return any(_defines(statement, problem.entry_point) for statement in _parse(text))


def function_body(text: str, problem: Problem) -> str:
    """A continuation up to where the function ends, or "" if it is no valid body."""
    cuts = [found.start() for found in islice(_TOP_LEVEL_LINE.finditer(text), _MOST_CUTS)]
    return next((text[:cut] for cut in [*cuts, len(text)] if _continues(text[:cut], problem)), "")


def _as_it_stands(text: str, problem: Problem) -> str:
    if len(text) > MAX_GENERATION_CHARS:
        return ""
    if _continues(text, problem):
        return problem.prompt + text
    return text if is_whole(text, problem) else ""


def _what_was_said(text: str, problem: Problem) -> str:
    """The reply without its prompt and thoughts, or the code field if it is a JSON object."""
    places = (text.find(part.strip()) for part in (problem.prompt, problem.instruct_prompt) if part)
    said = without_thoughts(assistant_turn(text, next((at for at in places if at >= 0), None)))
    fields = json_fields(said) if opens_object(said) or "```json" in said else {}
    values = (fields[key].value for key in _CODE_KEYS if key in fields)
    return next((value for value in values if isinstance(value, str)), said)


def _cut_out(text: str, problem: Problem) -> str:
    if len(text) > MAX_GENERATION_CHARS:
        return ""
    if body := function_body(text, problem):
        return problem.prompt + body
    return _from_blocks(list(_blocks(text)), problem) or _from_blocks(list(_spans(text)), problem)


def _continues(text: str, problem: Problem) -> bool:
    """Whether `text` adds to the function that the prompt leaves open."""
    last_line = problem.prompt.rstrip().count("\n") + 1
    return any(
        isinstance(node, _FUNCTIONS) and node.lineno <= last_line < (node.end_lineno or 0)
        for node in _parse(problem.prompt + text)
    )


def _blocks(text: str) -> Iterator[str]:
    """The code in each fence. The last may be left open."""
    for found in islice(_FENCE.finditer(text), _MOST_CUTS):
        yield "\n".join(line.removeprefix(found["indent"]) for line in found["code"].split("\n"))


def _spans(text: str) -> Iterator[str]:
    """The longest valid code that begins at the first line that looks like code."""
    if start := _CODE_START.search(text):
        code = text[start.start() :]
        cuts = [found.start() for found in islice(_TOP_LEVEL_LINE.finditer(code), _MOST_CUTS)]
        yield next((code[:cut] for cut in [len(code), *reversed(cuts)] if _parse(code[:cut])), "")


def _from_blocks(blocks: list[str], problem: Problem) -> str:
    parsed = [_parse(block) or _parse("".join(_spans(block))) for block in blocks]
    name = problem.entry_point
    whole = [block for block in parsed if any(_defines(statement, name) for statement in block)]
    if not whole:
        bodies = (function_body(block, problem) for block in blocks)
        return next((problem.prompt + body for body in bodies if body), "")
    # A reply may first repeat the empty function, so the one with the most code is the answer.
    main = max(reversed(whole), key=lambda block: _size(block, name))
    place = parsed.index(main)
    earlier = [s for block in parsed[:place] if block not in whole for s in block]
    later = [s for block in parsed[place + 1 :] if block not in whole for s in block]
    end = max(n for n, statement in enumerate(main) if _defines(statement, name)) + 1
    needed = _needed([*earlier, *main[end:], *later], main[:end], name)
    statements = [
        *(s for s in earlier if s in needed),
        *main[:end],
        *(s for s in [*main[end:], *later] if s in needed),
    ]
    try:
        return ast.unparse(ast.Module(statements, []))
    except (RecursionError, ValueError):
        return ""


def _needed(others: list[ast.stmt], kept: list[ast.stmt], entry_point: str) -> set[ast.stmt]:
    """Of `others`, the definitions that `kept` relies on. The rest shows or tests the function."""
    candidates = [
        s
        for s in others
        if isinstance(s, _DEFINITIONS)
        or (isinstance(s, ast.Assign | ast.AnnAssign) and entry_point not in _free_names(s))
    ]
    bound = {statement: _bound_names(statement) for statement in candidates[:_MOST_HELPERS]}
    needed: set[ast.stmt] = set()
    while kept:
        wanted = {name for statement in kept for name in _free_names(statement)}
        kept = [s for s, names in bound.items() if s not in needed and wanted & names]
        needed.update(kept)
    return needed


def _defines(statement: ast.stmt, name: str) -> bool:
    return name in _bound_names(statement)


def _bound_names(statement: ast.AST) -> set[str]:
    """The globals that a top-level statement binds."""
    names, pending = set(), [statement]
    while pending:
        match node := pending.pop():
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(node.name)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.Name(ctx=ast.Store()):
                names.add(node.id)
            case _:
                pending += ast.iter_child_nodes(node)
    return names


def _free_names(statement: ast.stmt) -> set[str]:
    nodes = list(ast.walk(statement))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return {node.id for node in names} - own


def _size(block: list[ast.stmt], name: str) -> int:
    definitions = (statement for statement in block if _defines(statement, name))
    return max(sum(1 for _ in ast.walk(statement)) for statement in definitions)


def _parse(source: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
