"""One score has one interval wherever it is shown, whatever bounds the run stored."""

import csv
from dataclasses import replace

import pytest
from scipy import stats

from cruxtune.analysis.comparison import compare
from cruxtune.analysis.curves import accuracy_curves, read_scores, results_table
from cruxtune.analysis.intervals import with_intervals
from cruxtune.analysis.report import report
from cruxtune.core.files import read_json, write_jsonl
from cruxtune.core.run_folder.layout import EvalFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics
from cruxtune.eval_hooks.tasks.replies_file import write_replies
from cruxtune.formats.question import Reply
from cruxtune.formats.trace.metrics import CAPPED, measure_traces
from cruxtune.io.samples import read_samples
from tests.analysis.scripted_runs import scripted_run, sums

SETTINGS = {"eval.tasks": ["output"], "eval.train_items": 0, "eval.heldout_items": 0}


@pytest.fixture
def run(tmp_path, sandbox):
    """Of its 20 test items, 0, 5 and 10 are solved at steps 0, 10 and 20."""

    def script(step, split, task, index, sample):
        return index < step // 2

    settings = SETTINGS | {"eval.temperature": 0, "eval.samples": 1}
    return scripted_run(tmp_path, sandbox, script, benchmark=sums(20), settings=settings)


def wilson(passes):
    return pytest.approx(
        [100 * end for end in stats.binomtest(passes, 20).proportion_ci(method="wilson")]
    )


def test_a_report_replaces_stored_bounds_of_another_method_and_leaves_the_file_alone(run):
    rows = read_metrics(run.metrics)
    old = [replace(m, low=m.value, high=m.value) if m.task and m.step < 20 else m for m in rows]
    write_jsonl(run.metrics, map(Metric.to_row, old))
    stored = run.metrics.read_bytes()

    report(run.root)

    with (run.root / "tables" / "accuracy.csv").open() as file:
        shown = [
            [float(row[f"pass@1 {end}"]) for end in ("low", "high")] for row in csv.DictReader(file)
        ]
    assert shown == [wilson(0), wilson(5), wilson(10)]
    assert run.metrics.read_bytes() == stored


def test_the_reports_gain_is_the_difference_that_compare_gives(run):
    report(run.root)
    gain = read_json(run.analysis)["gaps"][0]["gains"]["test"]
    found = compare(run.root, run.eval / "step-0").overall
    assert gain == {"value": 50, "low": found.low, "high": found.high, "n": 20}


def test_a_new_runs_stored_bounds_are_those_that_are_shown(run):
    rows = [row for row in read_metrics(run.metrics) if row.metric == "pass@1"]
    assert [[row.low, row.high] for row in rows] == [wilson(0), wilson(5), wilson(10)]
    assert with_intervals(run, rows) == rows


@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_a_score_whose_file_is_gone_is_shown_without_an_interval(run, replaced):
    first, last = (run.evaluation(step, "test", "output") / "scored.json" for step in (0, 20))
    last.unlink()
    if replaced:
        last.write_bytes(first.read_bytes())
    _, (row,) = results_table(accuracy_curves(read_scores(run)))
    assert row[3:6] == ["0.0", "50.0", ""]


def test_the_bounds_of_a_trace_figure_are_worked_out_afresh_too(run, sandbox):
    place, samples = run.evaluation(20, "test", "output"), list(read_samples(run.benchmark))
    replies = {s: [Reply("", "", "length" if i < 5 else "stop")] for i, s in enumerate(samples)}
    write_replies(EvalFolder(place).replies, {sample.id: r for sample, r in replies.items()})
    figures = measure_traces(replies, "output", lambda call, sample: True, sandbox, place)
    assert measure_traces({}, "output", None, None, place) == figures  # Kept: needs no replies.
    (row,) = with_intervals(run, [Metric(20, "test", "output", CAPPED, 25, 10, 45, 20)])
    assert [row.low, row.high] == wilson(5)
