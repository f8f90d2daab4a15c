"""Spread jobs over forked processes, which share the parent's memory and end when it does."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from multiprocessing.util import Finalize
from typing import Any, TypeVar

from cruxtune.core.errors import CruxtuneError
from cruxtune.sandbox.pool import Sandbox

Job = TypeVar("Job")
Result = TypeVar("Result")

_worker: tuple[Callable[[Any, Sandbox], Any], Sandbox]


def in_processes(
    work: Callable[[Job, Sandbox], Result], jobs: Iterable[Job], workers: int
) -> Generator[Result, None, None]:
    """`work` on each job, in order, with few jobs in hand. Spare cores go to the sandboxes.

    Forking, unlike spawning, does not run the caller's script again.
    """
    pending = iter(jobs)
    first = list(islice(pending, workers))
    if len(first) < 2 or multiprocessing.current_process().daemon:
        with Sandbox(workers) as sandbox:
            yield from (work(job, sandbox) for job in chain(first, pending))
        return
    watched, lifeline = os.pipe()
    arguments = (work, -(-workers // len(first)), watched, lifeline)
    pool = ProcessPoolExecutor(len(first), multiprocessing.get_context("fork"), _start, arguments)
    results: deque[Future[Result]] = deque()
    try:
        for job in chain(first, pending):
            results.append(pool.submit(_do, job))
            # A long job holds up the results behind it, but not their work.
            if len(busy := [each for each in results if not each.done()]) >= 2 * len(first):
                wait(busy, return_when=FIRST_COMPLETED)
            while results and results[0].done():
                yield results.popleft().result()
        while results:
            yield results.popleft().result()
        pool.shutdown()
    except BrokenProcessPool:
        raise CruxtuneError(
            "A worker process was killed. The machine may be out of memory; run the command "
            "again, with fewer --workers, to carry on."
        ) from None
    finally:
        os.close(lifeline)
        os.close(watched)
        pool.shutdown()


def _start(work: Callable[[Any, Sandbox], Any], cores: int, watched: int, lifeline: int) -> None:
    global _worker
    gc.freeze()  # or each collection would walk, and so copy, all of the parent's objects
    gc.set_threshold(100_000)  # Rows hold no cycles, and live until their job ends.
    os.close(lifeline)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(watched,), daemon=True).start()
    _worker = work, Sandbox(cores)
    Finalize(None, _worker[1].close, exitpriority=0)  # A forked process skips `atexit`.


def _end_with_parent(watched: int) -> None:
    """An orphan would go on holding the folder's lock."""
    os.read(watched, 1)
    os._exit(1)


def _do(job: object) -> Any:
    work, sandbox = _worker
    return work(job, sandbox)
