"""Logging to Weights & Biases."""

from typing import Literal

from pydantic import NonNegativeInt

from cruxtune.core.config.section import Section


class WandbConfig(Section):
    mode: Literal["disabled", "offline", "online"] = "disabled"
    """`offline` needs no account: it writes `wandb/` in the run folder, for `wandb sync`."""
    project: str = "cruxtune"
    """The project that the run is filed under."""
    entity: str | None = None
    """A team. None takes the account's default."""
    name: str | None = None
    """The run's name. None takes the run folder's."""
    table_rows: NonNegativeInt = 20
    """Items of each split and task whose answers are shown in a table at each evaluation."""
