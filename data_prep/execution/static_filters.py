"""The filters that read a program's text: its arguments, imports and use of the world outside.

They choose good samples and give true reasons. Safety is the sandbox's job, not theirs.
"""

import ast
import sys
from importlib import import_module

from cruxtune.core.filters import RejectedError
from cruxtune.data_prep.execution.survey import Survey, parameters

HARMLESS = frozenset(
    """
    __future__ abc array ast base64 binascii bisect calendar cmath codecs collections colorsys
    contextlib copy csv dataclasses datetime decimal difflib enum fnmatch fractions functools
    graphlib hashlib heapq hmac html ipaddress itertools json keyword math numbers operator pickle
    pprint queue random re secrets shlex statistics string struct textwrap time types typing
    unicodedata uuid warnings weakref zlib
    io.BytesIO io.StringIO os.path.basename os.path.commonprefix os.path.dirname os.path.join
    os.path.normpath os.path.split os.path.splitext os.sep os.urandom pathlib.PurePosixPath
    sys.float_info sys.maxsize sys.maxunicode sys.setrecursionlimit urllib.parse
    """.split()  # noqa: SIM905
)
"""Modules, or parts of them, that touch no file, process, network or setting of the machine."""

_SYSTEM_BUILTINS = frozenset({"open", "input", "breakpoint", "help", "__import__"})
_REFLECTION = frozenset({"eval", "exec", "getattr", "setattr", "globals", "vars", "__import__"})
_HASH_BUILTINS = frozenset({"set", "frozenset", "hash", "id"})
_ORDERLY_MODULES = frozenset(
    {"bisect", "collections", "functools", "heapq", "itertools", "math", "re", "string", "typing"}
)
_SET_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Sub)

_UNREPEATABLE = (
    "os.urandom", "random.SystemRandom", "secrets.", "uuid.uuid1", "uuid.uuid4",
    "time.time", "time.clock", "time.monotonic", "time.perf_counter", "time.process_time",
    "time.thread_time", "datetime.date.today", "datetime.datetime.now", "datetime.datetime.today",
    "datetime.datetime.utcnow",
)  # fmt: skip
_CLOCK_METHODS = frozenset({"now", "today", "utcnow"})
_ARGUMENTS_TO_BE_REPEATABLE = {
    "time.asctime": 1,
    "time.ctime": 1,
    "time.gmtime": 1,
    "time.localtime": 1,
    "time.strftime": 2,
    "random.Random": 1,
    "random.seed": 1,
}


def check_function(code: Survey, function_name: str, filters: frozenset[str]) -> None:
    """Raise `RejectedError` for the first filter that the code fails."""
    for module in imported_modules(code):
        if module.partition(".")[0] not in sys.stdlib_module_names:
            raise RejectedError("import", f"imports {module}, which is not in the standard library")
        if "import" in filters:
            raise RejectedError("import", f"imports {module}")
    check_names(code, code, filters)
    if "unused_argument" in filters and (definition := code.definition(function_name)):
        alone = getattr(code.tree, "body", None) == [definition]
        read = (code if alone else Survey(definition)).read_names
        for name in parameters(definition):
            if name not in read:
                raise RejectedError("unused_argument", f"never uses its argument {name}")


def check_names(text: Survey, code: Survey, filters: frozenset[str]) -> None:
    """Check what `text`, which is `code` itself or a call of it, takes from outside."""
    builtins = text.read_names - code.bound_names
    library = _library_uses(text, code) if code.has(ast.Import, ast.ImportFrom) else {}
    if "system_access" in filters:
        outside = [*builtins & _SYSTEM_BUILTINS, *(n for n in library if not _is_harmless(n))]
        if outside:
            detail = f"uses {min(outside)}, which is not known to leave the machine alone"
            raise RejectedError("system_access", detail)
    if "side_effect" in filters:
        if "print" in builtins:
            raise RejectedError("side_effect", "prints")
        if text.has(ast.Global):
            raise RejectedError("side_effect", "declares a global variable")
    if "nondeterminism" in filters and library:
        _check_repeatable(library)
        # These are methods too, so any date or another name for its class reaches them.
        called = {getattr(call.func, "attr", "") for call in text.nodes(ast.Call)}
        clocks = (called & _CLOCK_METHODS) - code.bound_names
        if clocks and "datetime" in imported_modules(code):
            raise RejectedError("nondeterminism", f"reads the clock through {min(clocks)}()")


def may_depend_on_hashes(text: Survey) -> bool:
    """Whether the order of a set, a hash or an address could reach the result."""
    if text.has(ast.Set, ast.SetComp) or not _ORDERLY_MODULES.issuperset(imported_modules(text)):
        return True
    if not text.read_names.isdisjoint(_HASH_BUILTINS | _REFLECTION):
        return True
    # `d.keys() - other` is a set too.
    return not text.attributes.isdisjoint(("keys", "items")) and any(
        isinstance(node.op, _SET_OPERATORS) for node in text.nodes(ast.BinOp)
    )


def imported_modules(code: Survey) -> list[str]:
    modules = [alias.name for node in code.nodes(ast.Import) for alias in node.names]
    return modules + ["." * n.level + (n.module or "") for n in code.nodes(ast.ImportFrom)]


def _import_aliases(code: Survey) -> dict[str, str]:
    """The dotted name behind each name that an import binds."""
    aliases = {}
    for alias in (alias for node in code.nodes(ast.Import) for alias in node.names):
        top = alias.name.partition(".")[0]
        aliases[alias.asname or top] = alias.name if alias.asname else top
    for node in code.nodes(ast.ImportFrom):
        for alias in node.names:
            if alias.name != "*":
                aliases[alias.asname or alias.name] = f"{node.module}.{alias.name}"
                continue
            names = _exported_names(node.module or "") - code.bound_names
            aliases |= {name: f"{node.module}.{name}" for name in names}
    return aliases


def _exported_names(module_name: str) -> set[str]:
    try:
        module = import_module(module_name)
    except ImportError:
        return set()  # Running the code reports it.
    return set(getattr(module, "__all__", (n for n in vars(module) if not n.startswith("_"))))


def _library_uses(text: Survey, code: Survey) -> dict[str, int]:
    """Each imported thing that `text` mentions, with the fewest arguments that it is given."""
    aliases = _import_aliases(code)
    inner = {node.value for node in text.nodes(ast.Attribute)}
    given = {call.func: len(call.args) + len(call.keywords) for call in text.nodes(ast.Call)}
    uses: dict[str, int] = {}
    for node in (*text.nodes(ast.Name), *text.nodes(ast.Attribute)):
        if node not in inner and (name := _dotted_name(node, aliases)):
            uses[name] = min(given.get(node, 0), uses.get(name, sys.maxsize))
    return uses


def _dotted_name(node: ast.expr, aliases: dict[str, str]) -> str | None:
    if isinstance(node, ast.Attribute):
        owner = _dotted_name(node.value, aliases)
        return owner and f"{owner}.{node.attr}"
    return aliases.get(node.id) if isinstance(node, ast.Name) else None


def _is_harmless(name: str) -> bool:
    parts = name.split(".")
    return any(".".join(parts[: end + 1]) in HARMLESS for end in range(len(parts)))


def _check_repeatable(library: dict[str, int]) -> None:
    """Running twice would miss a coin toss half the time, and today's date nearly always."""
    for name, given in sorted(library.items()):
        if name.startswith(_UNREPEATABLE) or given < _ARGUMENTS_TO_BE_REPEATABLE.get(name, 0):
            raise RejectedError("nondeterminism", f"reads the clock or chance through {name}")
        unseeded = name != "random.Random" and "random.seed" not in library
        if name.partition(".")[0] == "random" and unseeded:
            raise RejectedError("nondeterminism", f"uses {name} without a seed")
