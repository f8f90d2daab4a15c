"""Check the arguments that the command and the filter have in common."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import LEVELS, LOWEST_THRESHOLD, DecontamConfig
from cruxtune.core.errors import InputError, suggest
from cruxtune.io.benchmarks import load_benchmark

DEFAULTS = DecontamConfig()


def checked_config(level: str, threshold: float, deduplicate: bool = False) -> DecontamConfig:
    if level not in LEVELS:
        raise InputError(f"There is no level '{level}'. {suggest(level, LEVELS)}")
    try:
        return DecontamConfig(level=level, threshold=threshold, deduplicate=deduplicate)
    except ValidationError:
        raise InputError(
            f"The threshold is {threshold}. Give one from {LOWEST_THRESHOLD} to 1."
        ) from None


def load_benchmarks(sources: Sequence[str | Path] | str | Path) -> list[Benchmark]:
    listed = [sources] if isinstance(sources, str | Path) else sources
    return [load_benchmark(source, code_only=True) for source in listed or [""]]


def listed_fields(fields: Sequence[str]) -> list[str]:
    """In one order, so that the same choice has the same hash."""
    return [fields] if isinstance(fields, str) else sorted(set(fields))
