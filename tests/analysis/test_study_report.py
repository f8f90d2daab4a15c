"""A study's page, from run folders written by hand."""

import re

from cruxtune.analysis.report import report
from cruxtune.core.files import write_json
from cruxtune.core.layout import StudyFolder
from cruxtune.core.metrics import Metric, record_metrics


def score(step, task, value):
    return Metric(step, "test", task, "pass@1", value, value - 1, value + 2, n=10)


def test_only_the_last_scores_of_finished_runs_are_shown_and_values_stay_text(tmp_path):
    study = StudyFolder(tmp_path)
    early = [score(0, "input", 11), score(0, "output", 12), Metric(9, "train", None, "loss", 1)]
    late = [score(9, "input", 31), score(9, "output", 42)]
    runs = {"done": early + late, "awaiting": early, "training": early}
    benchmark = {"name": "own", "items": 10}
    for name, metrics in runs.items():
        folder = study.run(name)
        record_metrics(folder.metrics, metrics)
        write_json(folder.provenance, {"format_version": 1, "benchmark": benchmark, "settings": {}})
        write_json(folder.train / ("settings.json" if name == "training" else "done.json"), {})
    index = [{"name": name, "values": {"key": f"<{name}>"}} for name in (*runs, "queued")]
    write_json(study.index, {"runs": index})

    rows = re.findall(r"<tr>(.*?)</tr>", report(tmp_path).read_text(), re.DOTALL)
    assert [" ".join(re.sub(r"<.*?>", " ", row).split()) for row in rows] == [
        "key run test input test output",
        "&lt;done&gt; finished 31.0 30.0 to 33.0 42.0 41.0 to 44.0",
        "&lt;awaiting&gt; not evaluated",
        "&lt;training&gt; unfinished",
        "&lt;queued&gt; not begun",
    ]
