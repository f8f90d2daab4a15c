"""What can hold a run back, and what to do about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from cruxtune.core.statistics import Estimate

LimitName = Literal[
    "token_cap", "schedule", "too_few_steps", "memorisation", "transfer", "too_few_items"
]
TITLES: Mapping[LimitName, str] = {
    "token_cap": "the token cap",
    "schedule": "the learning-rate schedule",
    "too_few_steps": "too few steps",
    "memorisation": "memorisation",
    "transfer": "failure to transfer",
    "too_few_items": "too few items to tell",
}

Basis = Literal["distortion", "accuracy", "loss", "doubt", "hint"]
"""What shows a limit, from the weightiest down. A distortion spoils the run's other evidence."""


@dataclass(frozen=True)
class Remedy:
    advice: str
    command: str


@dataclass(frozen=True)
class Limit:
    name: LimitName
    evidence: str
    remedy: Remedy
    basis: Basis
    points: float = 0.0
    """The accuracy that is at stake, which ranks the limits of one basis."""


def in_points(estimate: Estimate) -> str:
    return f"{estimate.value:z.1f} points ({estimate.low:z.1f} to {estimate.high:z.1f})"


def in_percent(estimate: Estimate) -> str:
    return f"{estimate.value:.1f}% ({estimate.low:.1f} to {estimate.high:.1f})"


def in_nats(estimate: Estimate) -> str:
    return f"{estimate.value:.3g} ({estimate.low:.3g} to {estimate.high:.3g})"
