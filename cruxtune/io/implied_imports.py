"""Write down the imports that code takes for granted, so that it runs in a plain interpreter."""

import builtins
import re
import symtable
import warnings
from functools import lru_cache

_TYPING = (
    "Any Callable DefaultDict Deque Dict FrozenSet Generator Iterable Iterator List Mapping "
    "Optional Sequence Set Tuple Union"
)
# What contest sites such as LeetCode, the source of LiveCodeBench, load before a solution.
_CONTEST = {
    "bisect": "bisect_left bisect_right insort insort_left insort_right",
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "copy": "deepcopy",
    "functools": "cache cmp_to_key lru_cache partial reduce",
    "heapq": "heapify heappop heappush heappushpop heapreplace merge nlargest nsmallest",
    "itertools": "accumulate chain combinations combinations_with_replacement compress count cycle "
    "dropwhile groupby islice pairwise permutations product repeat starmap takewhile zip_longest",
    "math": "ceil comb dist exp factorial floor gcd hypot inf isqrt lcm log log10 log2 perm pi "
    "prod sqrt",
    "operator": "add and_ eq ge gt iand ior itemgetter ixor le lt mul ne neg or_ sub xor",
    "re": "findall",
    "statistics": "mean median",
    "string": "ascii_letters ascii_lowercase ascii_uppercase digits",
    "sys": "maxsize",
}

_TYPING_IMPORTS = dict.fromkeys(_TYPING.split(), "typing")
_CONTEST_IMPORTS = _TYPING_IMPORTS | {
    name: module for module, names in _CONTEST.items() for name in names.split()
}
_TYPING_NAME = re.compile(_TYPING.replace(" ", "|"))


def add_implied_imports(code: str, *, contest: bool) -> str:
    """Import the `typing` names that `code` leaves undefined; in contest code, the rest too."""
    if not contest and not _TYPING_NAME.search(code):
        return code
    return _completed(code, contest)


@lru_cache(maxsize=64)
def _completed(code: str, contest: bool) -> str:
    if "__future__" in code:  # Nothing may stand before such an import.
        return code
    known = _CONTEST_IMPORTS if contest else _TYPING_IMPORTS
    by_module: dict[str, list[str]] = {}
    lines = []
    for name in sorted(_undefined_names(code)):
        if name in known:
            by_module.setdefault(known[name], []).append(name)
        elif contest and name in _CONTEST:
            lines.append(f"import {name}\n")
    lines += (f"from {m} import {', '.join(names)}\n" for m, names in sorted(by_module.items()))
    return "".join(lines) + code


def _undefined_names(code: str) -> set[str]:
    if "import *" in code:
        return set()
    try:
        with warnings.catch_warnings(action="ignore"):
            module = symtable.symtable(code, "<function>", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    used, defined, tables = set[str](), set(vars(builtins)), [module]
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if table is module or symbol.is_global():
                is_defined = symbol.is_assigned() or symbol.is_imported()
                (defined if is_defined else used).add(symbol.get_name())
    return used - defined
