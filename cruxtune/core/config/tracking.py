"""Logging to Weights & Biases."""

from typing import Literal

from pydantic import NonNegativeInt

from cruxtune.core.config.section import Section


class WandbConfig(Section):
    """Logging to Weights & Biases. See docs/hooks.md."""

    mode: Literal["disabled", "offline", "online"] = "disabled"
    """`online` uploads the metrics during the run.

    `offline` needs no account: it writes `wandb/` in the run folder, which `wandb sync` can upload
    later.
    """
    project: str = "cruxtune"
    """The wandb project that the run belongs to."""
    entity: str | None = None
    """The wandb team. `null` takes the account's default."""
    name: str | None = None
    """The run's name in wandb. `null` takes the name of the run folder."""
    table_rows: NonNegativeInt = 20
    """How many items of each split and task are shown with their answers at each evaluation.

    0 logs no tables.
    """
