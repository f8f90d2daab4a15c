"""The names of the filters that a sample may have to pass, and the two usual sets of them."""

from typing import Literal, get_args

Filter = Literal[
    "length",
    "unused_argument",
    "non_literal",
    "float",
    "true_division",
    "power",
    "large_integers",
    "long_sequences",
    "import",
    "side_effect",
    "system_access",
    "nondeterminism",
]
"""A filter's name is also the reason counted for the samples that it rejects."""

FilterSet = Literal["paper", "runnable"]

PAPER: frozenset[str] = frozenset(get_args(Filter))
RUNNABLE: frozenset[str] = frozenset({"non_literal", "system_access", "nondeterminism"})
FILTER_SETS: dict[str, frozenset[str]] = {"paper": PAPER, "runnable": RUNNABLE}


class RejectedError(Exception):
    """A function, an input or a row cannot become a sample."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        """A short fixed name, so that reasons can be counted."""
        self.detail = detail
