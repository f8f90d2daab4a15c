"""Where the checks of a benchmark are remembered, so that a machine makes each only once."""

import os
from pathlib import Path


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("CRUXTUNE_CACHE") or Path(home, "cruxtune"))
