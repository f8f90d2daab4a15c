import pytest
from pydantic import ValidationError

from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, record_metrics
from cruxtune.eval_hooks.training.best_step import best_step, out_of_patience


def run_with(tmp_path, heldout):
    """Train, test and pass@5 keep rising, whatever heldout pass@1 does on (input, output)."""
    folder = RunFolder(tmp_path)
    for step, scores in enumerate(heldout):
        for task, score in zip(("input", "output"), scores, strict=True):
            rising = [("train", "pass@1"), ("test", "pass@1"), ("heldout", "pass@5")]
            rows = [Metric(step, split, task, name, 20 * step) for split, name in rising]
            record_metrics(folder.metrics, [*rows, Metric(step, "heldout", task, "pass@1", score)])
    return folder


@pytest.mark.parametrize(
    ("heldout", "best"),
    [
        ([], None),
        ([(10, 10), (40, 0), (25, 25), (0, 45)], 2),
        ([(10, 10), (9, 9)], 0),
        ([(0, 0), (0.3, 0.0), (0.1, 0.2)], 1),
    ],
)
def test_the_best_step_is_the_first_with_the_highest_heldout_mean(tmp_path, heldout, best):
    assert best_step(run_with(tmp_path, heldout)) == best


def test_patience_counts_evaluations_since_the_best_up_to_a_step(tmp_path):
    folder = run_with(tmp_path, [(s, s) for s in (10, 9, 12, 12, 11, 30)])
    assert [step for step in range(6) if out_of_patience(folder, step, 2)] == [4]
    assert not any(out_of_patience(folder, step, None) for step in range(6))


@pytest.mark.parametrize("settings", [{"heldout_items": 0}, {"mode": "watch"}])
def test_patience_is_refused_where_it_could_not_act(settings):
    with pytest.raises(ValidationError, match=r"eval\.patience"):
        EvalConfig(patience=2, **settings)
