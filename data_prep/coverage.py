"""Operation coverage: how many functions of a file use only operations that the data practises.

It reads the code and runs none of it.
"""

import ast
import builtins
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value, read_json, read_jsonl, write_json
from cruxtune.core.run_folder.layout import SAMPLES, SUMMARY
from cruxtune.core.types import Rejection
from cruxtune.io.samples import read_user_codes
from cruxtune.programs.syntax import parse

SURVEYED = 20_000
"""The most functions of the data that are read."""
ENOUGH = 5
"""An operation is covered if this many of them have it."""
_LISTED = 200
_PARTS = (ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context, ast.Module)
"""Nodes that count as part of another."""


@dataclass(frozen=True)
class Target:
    """The functions that the data should cover."""

    name: str
    functions: list[frozenset[str]]
    """The operations of each distinct function."""
    unreadable: int
    """Rows with no code, and functions that do not parse."""


def read_target(source: str | Path) -> Target:
    """Read any file, folder or hub data set of functions, with or without their inputs."""
    codes, unreadable = dict[str, None](), 0
    for item in read_user_codes(source):
        if isinstance(item, Rejection):
            unreadable += 1
        else:
            codes[item[1]] = None
    functions = [operations(tree) for tree in map(parse, codes) if tree and tree.body]
    if not functions:
        raise InputError(f"No code in {source} parses as Python, so there is nothing to cover.")
    return Target(Path(source).name, functions, unreadable + len(codes) - len(functions))


def add_coverage(out: Path, target: Target) -> None:
    """Put the coverage of `target` in the card of the finished data folder `out`."""
    summary = read_json(out / SUMMARY)
    identity = hash_value([target.name, target.unreadable, list(map(sorted, target.functions))])
    if summary["card"].get("coverage", {}).get("hash") != identity:
        trees = filter(None, map(parse, _surveyed(out / SAMPLES, summary)))
        found = coverage(list(map(operations, trees)), target)
        summary["card"]["coverage"] = {**found, "hash": identity}
        write_json(out / SUMMARY, summary)


def coverage(data: list[frozenset[str]], target: Target) -> dict[str, Any]:
    """`missing` lists the operations that most functions lack, as far as a limit."""
    practised = Counter(operation for function in data for operation in function)
    gaps = [[name for name in each if practised[name] < ENOUGH] for each in target.functions]
    missing = Counter(name for gap in gaps for name in gap)
    covered = sum(not gap for gap in gaps)
    return {
        "name": target.name,
        "functions": len(gaps),
        "unreadable": target.unreadable,
        "covered": covered,
        "percent": 100 * covered / len(gaps),
        "surveyed": len(data),
        "missing": [
            {"operation": name, "functions": missing[name], "in_data": practised[name]}
            for name in sorted(missing, key=lambda name: (-missing[name], name))[:_LISTED]
        ],
    }


def describe_coverage(found: dict[str, Any]) -> str:
    text = (
        f"The data covers every operation of {found['covered']:,} of the {found['functions']:,} "
        f"functions in {found['name']} ({found['percent']:.1f}%)."
    )
    if found["unreadable"]:
        text += f" Another {found['unreadable']:,} could not be read."
    if most := [f"{gap['operation']} in {gap['functions']:,}" for gap in found["missing"][:5]]:
        text += f" Most often missing: {'; '.join(most)}."
    return text


def operations(tree: ast.Module) -> frozenset[str]:
    """Kinds of node, as in `While` and `BinOp:Pow`, and calls, as in `sorted(_, key=)`."""
    nodes = list(ast.walk(tree))
    imported, defined = _imported(nodes), _defined(nodes)
    found = set()
    for node in nodes:
        kind = type(node).__name__
        if isinstance(node, (ast.BinOp, ast.AugAssign, ast.UnaryOp, ast.BoolOp)):
            found.add(f"{kind}:{type(node.op).__name__}")
        elif isinstance(node, ast.Compare):
            found.update(f"{kind}:{type(operator).__name__}" for operator in node.ops)
        elif isinstance(node, ast.Constant):
            found.add(f"{kind}:{type(node.value).__name__}")
        elif isinstance(node, ast.Call):
            name = _callee(node.func, imported, defined)
            keywords = sorted(f"{each.arg}=" if each.arg else "**" for each in node.keywords)
            shape = ", ".join(["_"] * len(node.args) + keywords)
            found.add(f"{name}({shape})" if name else "Call:helper")
        elif not isinstance(node, _PARTS):
            found.add(kind)
    return frozenset(found)


def _callee(function: ast.expr, imported: dict[str, str], defined: set[str]) -> str | None:
    """The name of a built-in, a library function or a method. None for the code's own."""
    match function:
        case ast.Name(name) if name in imported:
            return imported[name]
        case ast.Name(name) if name in vars(builtins) and name not in defined:
            return name
        case ast.Attribute(ast.Name(owner), name) if owner in imported:
            return f"{imported[owner]}.{name}"
        case ast.Attribute(ast.Attribute(ast.Name(owner), inner), name) if owner in imported:
            return f"{imported[owner]}.{inner}.{name}"
        case ast.Attribute(_, name) if name not in defined:
            return f".{name}"
    return None


def _imported(nodes: list[ast.AST]) -> dict[str, str]:
    """The dotted name behind each imported one, so that the style of an import does not count."""
    names: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            names |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
        elif isinstance(node, ast.Import):
            for each in node.names:
                top = each.name.partition(".")[0]
                names[each.asname or top] = each.name if each.asname else top
    return names


def _defined(nodes: list[ast.AST]) -> set[str]:
    return {node.name for node in nodes if isinstance(node, (ast.FunctionDef, ast.ClassDef))}


def _surveyed(samples: Path, summary: dict[str, Any]) -> Iterator[str]:
    """The code of `SURVEYED` functions spread evenly over the file, or of all if it has fewer."""
    # Synthesised functions come in no order, so the first ones will do.
    total = SURVEYED if summary["source"] == "synthesis" else summary["card"]["data"]["functions"]
    seen: set[int] = set()
    for row in read_jsonl(samples):
        if (digest := hash(row["code"])) not in seen:
            if len(seen) == total:
                return
            if len(seen) * SURVEYED % total < SURVEYED:
                yield row["code"]
            seen.add(digest)
