"""Progress bars on stderr: live in a terminal, a line now and then in a log file."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(label: str, total: int | None, *, done: int = 0) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar by a count. Silent unless INFO is being logged."""
    if not log.isEnabledFor(logging.INFO):
        yield lambda count: None
    elif sys.stderr.isatty():
        from tqdm import tqdm

        with tqdm(desc=label, total=total, initial=done, leave=False, dynamic_ncols=True) as bar:
            yield bar.update
    else:
        yield _log_lines(label, total, done)


def _log_lines(label: str, total: int | None, done: int) -> Callable[[int], None]:
    last_line = time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, last_line
        done += count
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %s%s", label, f"{done:,}", f" of {total:,}" if total else "")

    return advance
