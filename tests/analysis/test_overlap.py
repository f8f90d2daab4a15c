"""Accuracy on touched and clean items, from a run folder written by hand."""

from cruxtune.analysis.curves import accuracy_curves
from cruxtune.analysis.overlap import accuracy_by_overlap
from cruxtune.core.layout import RunFolder
from cruxtune.core.metrics import Metric
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.scoring import score_generations


def test_each_group_is_in_percent_and_resampled_by_function(tmp_path, sandbox):
    folder = RunFolder(tmp_path)
    added = {"a": 1, "b": 1, "c": 2, "d": 3}
    items = [
        Sample(name, f"def f(x):\n    return x + {n}", "0", f"{n}") for name, n in added.items()
    ]
    for step, answers in {0: "0000", 9: "1023"}.items():
        generations = {name: [answer] for name, answer in zip(added, answers, strict=True)}
        scored = score_generations(generations, items, "output", sandbox=sandbox)
        scored.write(folder.evaluation(step, "test", "output") / "scored.json")
    curves = accuracy_curves([Metric(step, "test", "output", "pass@1", 0) for step in (0, 9)])

    touched, clean = accuracy_by_overlap(folder, curves, {"a", "b"})
    assert (touched.group, touched.before.value, touched.after.value) == ("touched", 0, 50)
    assert (touched.after.low, touched.after.high) == (50, 50)  # They are of one function.
    assert (clean.group, clean.after.value, clean.after.n) == ("clean", 100, 2)
