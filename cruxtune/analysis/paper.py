"""The paper's fine-tuning results, to draw beside a run's and to simulate from.

Gu et al., 2024, "CRUXEval" (arXiv 2401.03065), fine-tuned Code Llama 34B. All figures are pass@1
in percent, read from its plots.
"""

from collections.abc import Mapping

from cruxtune.core.types import PredictionTask, Split

SOURCE = "Gu et al., 2024 (arXiv 2401.03065), Code Llama 34B, read from its plots"

STEPS = (0, 100, 200, 300, 400, 500, 600, 700, 800, 900)
ITEMS: Mapping[Split, int] = {"train": 500, "test": 800}

CURVES: Mapping[tuple[Split, PredictionTask], tuple[float, ...]] = {
    ("test", "input"): (48.8, 59.2, 61.1, 61.2, 62.6, 62.0, 63.1, 61.6, 62.3, 61.1),
    ("train", "input"): (47.2, 57.3, 62.5, 67.3, 72.3, 76.1, 79.2, 81.8, 82.4, 85.4),
    ("test", "output"): (41.2, 54.1, 58.3, 58.3, 58.4, 58.8, 58.9, 58.6, 57.4, 58.1),
    ("train", "output"): (40.6, 55.5, 66.5, 76.6, 88.4, 87.2, 91.8, 93.5, 92.5, 94.2),
}
"""At each of `STEPS`, for a model trained in the task's own format."""

PEAKS: Mapping[str, Mapping[PredictionTask, float]] = {
    "before fine-tuning": {"input": 48.8, "output": 41.2},
    "function-level decontamination": {"input": 63.1, "output": 58.9},
    "half benchmark functions": {"input": 68.1, "output": 66.5},
    "the other task's format": {"input": 53.3, "output": 52.3},
}
"""Test accuracy for each way of training."""
