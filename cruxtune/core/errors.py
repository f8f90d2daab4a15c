"""The failures that reach a user as one message, with no traceback."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice
from typing import TypeVar

_Value = TypeVar("_Value")

_MOST_NAMED = 10


class CruxtuneError(Exception):
    """The work failed for a reason that the message explains. Exit status 1."""

    exit_status = 1


class InputError(CruxtuneError):
    """A file, setting or argument is wrong; the message says where, and the fix. Exit status 2."""

    exit_status = 2


class PausedError(CruxtuneError):
    """Training was asked to stop, has saved, and will resume. Exit status 75, "try again"."""

    exit_status = 75


class StopRequestedError(CruxtuneError):
    """An evaluation or a rollout was cut short on all ranks, so that training can save and stop."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to `word`, or all of them when none is near."""
    options = sorted(choices)
    nearest = get_close_matches(word, options, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(options)}."


def name_ids(ids: Collection[str]) -> str:
    """Such as "2 ids (sample_3, sample_9)"."""
    named = ", ".join(islice(ids, _MOST_NAMED))
    more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
    return f"{len(ids):,} id{'' if len(ids) == 1 else 's'} ({named}{more})"


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} cannot be '{value}'. {suggest(str(value), choices)}")


def one_value_each(pairs: Iterable[tuple[str, _Value]], option: str = "") -> dict[str, _Value]:
    """Like `dict`, but a name with two different values is refused. `option` goes before it."""
    values: dict[str, _Value] = {}
    for name, value in pairs:
        if (first := values.setdefault(name, value)) is not value and first != value:
            raise InputError(
                f"{f'{option} {name}'.strip()} is given twice, as '{first}' and as '{value}', but "
                "only one can be used. Keep one."
            )
    return values
