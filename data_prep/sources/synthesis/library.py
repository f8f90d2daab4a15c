"""The standard-library modules that rules may use, which they always spell `module.name`."""

import re
from importlib import import_module

_NAMES = (
    "bisect", "collections", "copy", "functools", "heapq", "itertools", "json", "math", "operator",
    "re", "statistics", "string",
)  # fmt: skip
MODULES = {name: import_module(name) for name in _NAMES}
REFERENCE = re.compile(rf"(?<![\w.$@])({'|'.join(_NAMES)})\.(\w+)")
