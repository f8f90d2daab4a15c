"""The report of a run, read in a real browser and in its CSV files."""

import csv
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest

from cruxtune.analysis.curves import accuracy_curves, floor_caveats, read_scores
from cruxtune.analysis.page.parts import Widget
from cruxtune.analysis.plateau.margin import MARGIN
from cruxtune.analysis.report import report
from cruxtune.analysis.run_report.assembly import run_page
from cruxtune.core.files import read_json, read_jsonl, write_json, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, append_metrics, rewind_metrics
from cruxtune.core.run_folder.time_spent import Launch, write_launches
from tests.analysis.browser import opened
from tests.analysis.scripted_runs import scripted_run, sums

CODE = "def f(s):\n    return s + '</script><!--<script>'"
MARKUP = "'</script><img src=x onerror=alert(1)>'"
FORMULA = '=HYPERLINK("x","y")'
CHATTY = ["0", "0", "-1", "-1", "-2", "-2", "-3", "-4", "9" * 1000, "6"]
BENCHMARK = [*sums(6), {"code": CODE, "input": "'a'", "output": "'a</script><!--<script>'"}]
SOLVED_AT = {"sample_0": (0, 10, 20), "sample_1": (20,), "sample_2": (0,), "sample_3": (10,)}
HALF = {"training": 1350, "evaluation": 250, "saving": 50, "start-up": 150}
LAUNCHES = [
    Launch("NVIDIA H100 80GB HBM3", 8, True, first, last, 13_500_000, 427_248 * 10**13, HALF)
    for first, last in [(0, 13), (10, 20)]
]


def script(step, split, task, index, sample):
    if split != "test":
        return step == 20
    if task == "output" and sample.id == "sample_6":
        return [MARKUP if step < 20 else FORMULA] * 10
    if task == "output" and sample.id == "sample_5":
        return CHATTY
    return task == "output" and step in SOLVED_AT.get(sample.id, ())


@pytest.fixture(scope="module")
def run(tmp_path_factory, sandbox):
    settings = {
        "eval.samples": 10,
        "plant.share": 0.5,
        "plant.kinds": ["verbatim"],
        "decontam.level": "pair",
    }
    root = tmp_path_factory.mktemp("report")
    folder = scripted_run(root, sandbox, script, benchmark=BENCHMARK, settings=settings)
    write_launches(folder, LAUNCHES)
    report(folder.root)
    return folder


@pytest.fixture
def copy(run, tmp_path):
    return RunFolder(shutil.copytree(run.root, tmp_path / "copy"))


@pytest.fixture
def tab(browser, run):
    with opened(browser, run.report) as page:
        yield page


def table(run, name):
    with (run.root / f"tables/{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def listed(tab, text="", **choices):
    tab.get_by_role("searchbox").fill(text)
    for select in tab.locator("#item-filters select").all():
        select.select_option(choices.pop(select.get_attribute("name"), ""))
    assert not choices
    return tab.locator(".item > summary > b").all_text_contents()


def answer_rows(tab):
    rows = tab.locator(".item[open] tbody tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")


def titles(page):
    return [section.title for section in page.sections]


def test_the_filters_find_items_by_outcome_overlap_verdict_and_text(tab, run):
    def tested(**choices):
        return listed(tab, split="test", task="output", **choices)

    assert tested(outcome="always solved") == ["sample_0"]
    assert tested(outcome="learned") == ["sample_1"]
    assert tested(outcome="forgotten") == ["sample_2"]
    assert tested(outcome="never solved") == ["sample_4", "sample_5", "sample_6"]
    assert tested(verdict="passed") == ["sample_0", "sample_1", "sample_5"]
    planted = {row["leak"] for row in read_jsonl(run.planted)}
    assert planted <= set(tested(overlap="touched"))
    assert sorted(tested(overlap="touched") + tested(overlap="clean")) == tested()
    assert tested(text="X + 3") == ["sample_3"]
    assert listed(tab, "hyperlink") == ["sample_6"]
    assert listed(tab, "in no item") == []
    assert tab.get_by_role("status").text_content() == "0 of 46 questions"


def test_turning_the_pages_reaches_every_question_once(tab):
    seen = tab.locator(".item > summary").all_text_contents()
    while (button := tab.get_by_role("button", name="Next")).is_enabled():
        button.click()
        seen += tab.locator(".item > summary").all_text_contents()
    assert len(set(seen)) == len(seen) == 2 * (7 + 8 + 8)


def test_code_and_answers_stay_text_in_the_page(tab):
    assert listed(tab, "</script>", split="test") == ["sample_6", "sample_6"]
    tab.locator(".item > summary").last.click()
    shown = tab.locator(".item[open] pre").all_inner_texts()
    assert shown == [CODE, "f('a') == ??", "'a</script><!--<script>'"]
    assert answer_rows(tab) == [
        ["0", "10 of 10", "wrong", MARKUP],
        ["10", "10 of 10", "wrong", MARKUP],
        ["20", "10 of 10", "unparsable", FORMULA],
    ]
    assert tab.locator("img").count() == 0


def test_code_and_answers_stay_text_in_the_csv(run):
    (row,) = (r for r in table(run, "items") if (r["id"], r["task"]) == ("sample_6", "output"))
    assert (row["code"], row["answer at step 0"]) == (CODE, MARKUP)
    assert row["answer at step 20"] == f"'{FORMULA}"


def test_of_many_answers_the_commonest_and_a_rare_right_one_are_shown(tab):
    listed(tab, "sample_5", split="test", task="output")
    assert [row[1:] for row in answer_rows(tab)[:5]] == [
        ["2 of 10", "wrong", "0"],
        ["2 of 10", "wrong", "-1"],
        ["2 of 10", "wrong", "-2"],
        ["1 of 10", "passed", "6"],
        ["3 of 10", "", "other answers"],
    ]


def test_the_page_flags_the_planted_leak_and_fits_a_phone(tab):
    assert "contaminated on purpose" in tab.locator(".caveats").text_content()
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_the_audit_sets_a_copy_beside_its_item_and_says_what_became_of_it(tab, run):
    removed = {row["id"] for row in read_jsonl(run.decontam / "removed.jsonl")}
    planted = {row["id"]: row for row in read_jsonl(run.planted)}
    pair = tab.locator("#decontamination .beside:has(pre)").first
    ours, theirs = pair.locator("small").all_text_contents()
    copy = planted[ours.split(",")[0]]
    assert ("removed" in ours) == (copy["id"] in removed)
    assert theirs == f"sums: {copy['leak']}"
    assert pair.locator("pre").all_text_contents() == [copy["code"]] * 2


def test_the_results_are_the_scripts_beside_the_echo_floor(run):
    (row,) = (r for r in table(run, "results") if (r["split"], r["task"]) == ("test", "output"))
    assert float(row["pass@1 at step 0"]) == pytest.approx(100 * 2.1 / 7)
    assert float(row["pass@5 at step 20"]) == pytest.approx(100 * 2.5 / 7)
    assert float(row["echo floor"]) == pytest.approx(100 / 7)
    assert float(row["pass@1 at step 20 low"]) < 30 < float(row["pass@1 at step 20 high"])


def test_a_floor_that_an_earlier_release_stored_is_worked_out_again_or_else_flagged(copy):
    rows = [
        row for row in read_jsonl(copy.metrics) if not re.match("echo_(?!floor)", row["metric"])
    ]
    write_jsonl(
        copy.metrics, (r | {"value": 1.0} if r["metric"] == "echo_floor" else r for r in rows)
    )

    def floor():
        curves = accuracy_curves(read_scores(copy))
        (curve,) = (c for c in curves if (c.split, c.task) == ("test", "output"))
        return curve.echo_floor, any("too low on test" in note for note in floor_caveats(curves))

    assert floor() == (pytest.approx(100 / 7), False)
    copy.benchmark.unlink()
    assert floor() == (1, True)


def test_the_data_card_counts_both_sets(run):
    counts = Counter()
    for row in (row for row in table(run, "data-card") if row["trait"] == "output_types"):
        counts[row["set"]] += int(row["count"])
    assert counts == {"data": len(list(read_jsonl(run.samples))), "benchmark": 7}


def test_copies_in_the_train_curve_and_a_score_at_the_echo_floor_are_flagged(copy):
    tracked = read_json(copy.evaluation(0, "train", "output") / "generations.json")
    copies = sum(item.startswith("planted_") for item in tracked)
    notes = " ".join(run_page(copy, MARGIN).caveats)
    assert f"{copies} of the 8 items of the train split are copies" in notes
    assert "On output prediction, the last test score is not clearly above the echo floor" in notes


def test_a_run_that_has_only_begun_is_drawn_up_to_its_last_recorded_step(copy):
    (copy.train / "done.json").unlink()
    rewind_metrics(copy.metrics, 0)
    append_metrics(copy.metrics, [Metric(3, "train", None, "loss", 1.0)])
    page = run_page(copy, MARGIN)
    assert "replies.jsonl" in page.caveats[0]  # A scripted run keeps none.
    assert page.caveats[1:3] == [
        "This run has not finished training.",
        "Training has reached step 3, but the scores end at step 0.",
    ]
    blocks = page.sections[titles(page).index("Items")].blocks
    (items,) = (block.data for block in blocks if isinstance(block, Widget))
    assert items.header[-1] == "verdict at step 0"
    assert {row[items.header.index("outcome")] for row in items.rows} == {None}


def test_a_reward_phase_is_marked_on_the_curves_and_drawn_beside_the_loss(copy):
    record = read_json(copy.provenance)
    record["settings"]["reward.steps"] = 10
    record["launches"][-1]["config"]["train"]["max_steps"] = 10
    write_json(copy.provenance, record)
    append_metrics(copy.metrics, [Metric(20, "train", None, "reward", 0.5)])
    sections = {section.title: section.blocks for section in run_page(copy, MARGIN).sections}
    lines = {line.get_label(): line for line in sections["Accuracy"][1].plot.axes[0].lines}
    assert list(lines["reward begins"].get_xdata()) == [10, 10]
    assert sections["Training"][0].data.rows[-1] == [20, "reward", 0.5]


def test_a_run_whose_answers_were_deleted_keeps_its_curves(copy):
    shutil.rmtree(copy.eval)
    page = run_page(copy, MARGIN)
    assert "Accuracy" in titles(page)
    assert "Items" not in titles(page)


def test_before_any_evaluation_the_finding_is_what_was_removed(copy):
    copy.metrics.unlink()
    removed = len(list(read_jsonl(copy.decontam / "removed.jsonl")))
    assert f"level pair removed {removed} of" in run_page(copy, MARGIN).finding


def test_a_margin_that_makes_no_sense_is_refused(cli, run):
    result = cli("report", run.root, "--margin", "0")
    assert result.returncode == 2
    assert "The margin is 0" in result.stderr


def time_text(folder):
    sections = {section.title: section.blocks for section in run_page(folder, MARGIN).sections}
    return " ".join(block for block in sections["Time"] if isinstance(block, str))


def test_the_time_is_added_up_over_launches_and_set_against_the_gpus_peak(tab, run):
    text = tab.locator("#time").text_content()
    # 3,600 s, of which 2,700 are training. At 989 TFLOP/s, 8 GPUs do 21,362 PFLOP in those.
    assert "8 GPUs (NVIDIA H100 80GB HBM3) for 60 min, over 2 launches, and spent 75%" in text
    assert "That is 8.0 GPU-hours. 3 steps had to be trained again" in text
    assert "it read 10,000 tokens a second. That is 395.6 TFLOP/s on each rank" in text
    assert "(MFU) is 40.0% while training, and 30.0% over all the time held" in text
    seconds = {row["activity"]: float(row["seconds"]) for row in table(run, "time")}
    assert seconds == {"training": 2700, "evaluation": 500, "saving": 100, "start-up": 300}


@pytest.mark.parametrize("device", ["CPU", "Tesla V100-SXM2-32GB"])
def test_an_unknown_peak_is_said_to_be_unknown(copy, device):
    write_launches(copy, [replace(LAUNCHES[1], device=device)])
    text = time_text(copy)
    assert f"The peak rate of the {device} is unknown" in text
    assert "The time up to step 10 was not recorded." in text
    assert "while training, and" not in text


def test_a_run_from_before_the_record_of_time_is_drawn_without_it(copy):
    copy.time_spent.unlink()
    assert {"Training", "Time"} & {*titles(run_page(copy, MARGIN))} == {"Training"}
