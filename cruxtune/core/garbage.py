"""Tune the garbage collector of a process that cruxtune owns. A caller's process is left alone."""

import atexit
import gc

MIDDLE_COLLECTIONS_PER_FULL = 1000
"""Python's default is 10."""


def skip_needless_collections() -> None:
    """Importing torch and transformers makes a million objects that live as long as the process.

    Walking them, while they are imported and again at exit, takes a fifth of a short command.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, MIDDLE_COLLECTIONS_PER_FULL)
    atexit.register(gc.freeze)
