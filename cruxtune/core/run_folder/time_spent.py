"""`train/time.json`: what each launch of training spent its time on, and the work that it did."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal, get_args

from pydantic import TypeAdapter, ValidationError

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import RunFolder

log = logging.getLogger(__name__)

Activity = Literal["training", "rollouts", "evaluation", "saving", "start-up"]
ACTIVITIES: tuple[Activity, ...] = get_args(Activity)


@dataclass
class Launch:
    """One unbroken stretch of training, as rank 0 saw it."""

    device: str
    """The driver's name for the GPU, or `CPU`."""
    ranks: int
    bf16: bool
    first_step: int
    """The step that it started from."""
    last_step: int
    tokens: int = 0
    """Put through the forward and the backward pass, on all ranks."""
    flops: int | None = 0
    """The model FLOPs of those passes. None where they cannot be counted."""
    seconds: dict[str, float] = field(default_factory=dict)
    """By activity."""


def read_launches(folder: RunFolder) -> list[Launch]:
    """Oldest first. No result depends on the record, so a damaged one stops nothing."""
    if not folder.time_spent.exists():
        return []
    try:
        return TypeAdapter(list[Launch]).validate_python(read_json(folder.time_spent))
    except (InputError, ValidationError):
        log.warning("%s is damaged, so the time that it recorded is left out.", folder.time_spent)
        return []


def write_launches(folder: RunFolder, launches: Sequence[Launch]) -> None:
    write_json(folder.time_spent, [asdict(launch) for launch in launches])
