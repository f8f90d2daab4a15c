"""The sections of a study's page that set formats or kinds of data against each other."""

from cruxtune.analysis.run_report.assembly import run_page
from cruxtune.analysis.studies.arms import Arm, finished_arms, read_members
from cruxtune.analysis.studies.differences import last_difference
from cruxtune.analysis.studies.head_to_head import settings_table
from cruxtune.analysis.studies.report import study_page
from cruxtune.core.config.grid import load_grid
from cruxtune.core.files import write_jsonl
from cruxtune.core.run_folder.layout import StudyFolder
from cruxtune.core.run_folder.metrics import Metric, record_metrics
from cruxtune.formats.trace.metrics import CAPPED
from cruxtune.runs.study import lay_out, place_runs
from tests.analysis.test_studies import ITEMS, scripted_study, table, values

LAB = {
    "model.from_scratch": True,
    "decontam.level": "function",
    "eval.tasks": ["output"],
    "eval.heldout_items": 4,
}


def solving(counts):
    """By arm, how many items each seed solves."""

    def script(member):
        solved = counts[member.values["arm"]][member.config.seed]
        return lambda step, split, task, index, _: step > 0 and index < solved

    return script


def test_formats_are_compared_across_batch_sizes_amounts_of_data_and_seeds(tmp_path, sandbox):
    arms = {
        "fine": {"train.prompt": "fine-trace", "train.batch_size": 4},
        "direct": {"data.functions": 80},
    }
    script = solving({"direct": (0, 6), "fine": (12, 24)})
    settings = LAB | {"grid": {"arm": arms, "seed": [0, 1]}}
    study, runs = scripted_study(tmp_path, sandbox, script, settings)
    notes = " ".join(run_page(runs[0].folder, 3).caveats)
    for member, share in zip(runs, (10.0, 20.0), strict=False):
        record_metrics(member.folder.metrics, [Metric(10, "test", "output", CAPPED, share)])
    page = study_page(study, 3)

    assert page.sections[0].title == "Do traces help?"
    test, heldout = page.finding.splitlines()
    assert test.startswith("At equal compute, on the test split, direct scores 12.5 on output")
    # Over functions alone, this lead would be beyond doubt.
    assert "fine scores +62.5 points" in test
    assert test.endswith("within the noise.")
    assert "fine scores +50.0 points" in heldout
    assert [row["items"] for row in table(page, "method-differences")] == ["unpaired", "paired"]
    assert table(page, "method-settings")[0] == {
        "arm": "direct",
        "seeds": 2,
        "data.functions": "80",
        "train.batch_size": "256",
        "train.prompt": "assertion",
    }
    assert "mean of 2 seeds. Its 95% intervals cover both" in page.caveats[-1]
    assert sum("ran out of tokens" in note for note in page.caveats) == 1

    assert "starts from random weights" in notes
    assert "untrained" not in notes + " ".join(page.caveats)


def test_kinds_of_data_are_compared_on_the_test_split_alone(tmp_path, sandbox):
    arms = {
        "basic": {},
        "wide": {"data.grammar": "wide"},
        "drills": {"data.difficulty": {"drill": 1, "medium": 3}},
        "sorted": {"train.curriculum": 1},
    }
    script = solving({"basic": [3], "wide": [15], "drills": [6], "sorted": [3]})
    study, _ = scripted_study(tmp_path, sandbox, script, LAB | {"grid": {"arm": arms}})
    page = study_page(study, 3)

    assert [section.title for section in page.sections] == [
        "Which training data is best?",
        "Which arm is best?",
        "Runs",
    ]
    assert "basic scores 12.5 on output prediction. Against that, wide scores +50.0" in page.finding
    assert "heldout" not in page.finding
    rows = table(page, "data-differences")
    assert {row["split"] for row in rows} == {"test"}
    assert values(rows, "difference") == [50, 12.5, 0, -37.5, -50, -12.5]
    assert table(page, "data-settings")[2]["data.difficulty"] == "1 drill + 3 medium"


def test_arms_may_share_settings_that_lie_in_mappings(tmp_path):
    write_jsonl(items := tmp_path / "items.jsonl", ITEMS)
    shared = [f"benchmark={items}", f"eval.benchmarks.dev={items}", "data.mix.made.weight=1"]
    points = load_grid("quickstart", [*shared, "grid.train.prompt=[assertion, trace]"])
    lay_out(place_runs(points, tmp_path / "out"), tmp_path / "out")
    arms = [Arm([member]) for member in read_members(StudyFolder(tmp_path / "out"))]
    assert settings_table("settings", arms).header == ["arm", "seeds", "train.prompt"]


def test_seeds_are_paired_only_between_arms_that_see_the_same_batches(tmp_path, sandbox):
    arms = {"first": {}, "twin": {"decontam.level": "pair"}, "other": {"train.batch_size": 4}}
    script = solving(dict.fromkeys(arms, (3, 21)))
    settings = LAB | {"eval.heldout_items": 0, "grid": {"arm": arms, "seed": [0, 1]}}
    study, _ = scripted_study(tmp_path, sandbox, script, settings)
    first, twin, other = finished_arms(read_members(study))
    assert last_difference(twin, first, ("test", "output")).high < 12
    assert last_difference(other, first, ("test", "output")).high == 100
