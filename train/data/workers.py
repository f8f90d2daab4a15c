"""Compute numbered pieces of work in forked processes, in order and a few pieces ahead."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from torch.utils.data import DataLoader

Piece = TypeVar("Piece")


def in_workers(make: Callable[[int], Piece], numbers: range, workers: int) -> Iterator[Piece]:
    """With 0 `workers`, this process does the work.

    Unlike those of a process pool, torch's workers end with this process however it ends, and so
    never keep its lock on the run.
    """
    yield from DataLoader(
        numbers,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=make,  # type: ignore[arg-type]
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
    )
