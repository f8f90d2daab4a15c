"""Normalise library calls that stand for an operator, a method or a built-in."""

from cruxtune.programs.canonical.terms import NONE, ZERO, Build, Term, label, value_of

IMPORT = "import "
"""Starts the label of a module, or of something that was taken from one."""
TYPES = frozenset({"str", "list", "dict", "set", "bytes"})
"""Their methods can be called unbound, as in `str.upper(text)`."""

_OPERATORS = {
    "add": "+", "concat": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//",
    "mod": "%", "pow": "**", "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
    "eq": "==", "lt": "<", "is": "is", "getitem": "[]",
}  # fmt: skip
_UNARY = {
    "neg": "neg", "not": "not", "truth": "bool()", "len": "len()", "str": "str()", "copy": "copy",
    "deepcopy": "copy", "array": "list()", "deque": "list()", "iter": "iter()", "next": "next()",
}  # fmt: skip
_NEGATED = {"ne": "eq", "ge": "lt", "le": "gt", "is_not": "is"}
_SWAPPED = {"gt": "<", "contains": "in"}
_LOGGING = ("debug", "info", "warning", "error")


def method_of_import(term: Term, build: Build) -> Term:
    """`math.floor(x)` as `floor(x)`, and `str.upper(x)` as `x.upper()`."""
    head, (source,), *operands = term
    if source.removeprefix(IMPORT) in TYPES and operands:
        return build((head, *operands))
    return named_call(head[1:-2], operands, build)


def named_call(name: str, operands: list[Term], build: Build) -> Term:
    """A function of any module, or a special method, by its name alone."""
    name = name.strip("_")
    match operands:
        case [_, _] if name in _NEGATED:
            return build(("not", named_call(_NEGATED[name], operands, build)))
        case [left, right] if name in _SWAPPED:
            return build((_SWAPPED[name], right, left))
        case [_, _] if name in _OPERATORS:
            return build((_OPERATORS[name], *operands))
        case [_] if name in _UNARY:
            return build((_UNARY[name], *operands))
        case [function, source, start] if name == "reduce":
            step = ("set", "total'", build(("call", function, "total'", "item'")))
            loop = ("for", "item'", source, ("block", step), ("block",))
            body = ("block", loop, ("return", "total'"))
            return "call", ("lambda", ("parameters", "total'"), body), start
        case [] if name.endswith("Queue"):
            return "list", NONE
    return build((f"{name}()", *operands))


def attribute(term: Term) -> Term:
    """`getattr(a, "b")` as `a.b`."""
    name = value_of(term[-1])
    return (f".{name}", term[1]) if len(term) == 3 and isinstance(name, str) else term


def in_one_thread(name: str, operands: list[Term]) -> Term | None:
    """A thread as the call that it makes."""
    keywords = {label(operand): operand[-1] for operand in operands}
    arguments = keywords.get("args=", ("tuple",))
    if name == "Thread" and "target=" in keywords and label(arguments) in ("tuple", "list"):
        return "call", keywords["target="], *arguments[1:]
    return None


def statement(call: Term) -> Term:
    """A call for its effect alone. A queue is a list of one, and a log is not kept."""
    match call:
        case (".put()", queue, value):
            return "set", ("[]", queue, ZERO), value
        case (".start()" | ".join()", str()):
            return ("block",)
    return ("block",) if label(call)[1:-2] in _LOGGING else ("do", call)
