import json
import shutil

import pytest

from cruxtune.analysis.page.parts import Figure
from cruxtune.analysis.plateau.history import read_histories
from cruxtune.analysis.plateau.sections import plateau_report
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import rewind_metrics
from tests.analysis.scripted_runs import scripted_run, sums

MARGIN = 8


def memorising(step, split, task, index, sample):
    """Of 40 items, heldout solves 4 and then 16, test 4 and then 16, and train ever more."""
    if split == "train":
        return index < 4 + step // 2
    return index < (16 if step else 4)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, sandbox):
    settings = {
        "data.functions": 500,
        "decontam.level": "none",
        "split.heldout_functions": 40,
        "train.max_steps": 70,
        "eval.train_items": 40,
        "eval.heldout_items": 40,
        "eval.samples": 1,
    }
    root = tmp_path_factory.mktemp("plateau")
    return scripted_run(root, sandbox, memorising, benchmark=sums(40), settings=settings)


@pytest.fixture
def run(finished, tmp_path):
    return RunFolder(shutil.copytree(finished.root, tmp_path / "run"))


def row(rows, **wanted):
    (found,) = (row for row in rows if wanted.items() <= row.items())
    return found


def test_a_run_that_memorises_is_said_to(run):
    finding, sections = plateau_report(run, MARGIN)
    assert "On output prediction, test accuracy gained 30.0 points" in finding
    assert finding.count("is level from step 10") == 2
    assert finding.count("under a decaying learning rate") == 2
    assert finding.endswith(
        "On both, train accuracy is still rising, and the gap between the splits shows "
        "memorisation."
    )
    assert any("cosine schedule" in block for block in sections[0].blocks if type(block) is str)
    drawn = [block.name for s in sections for block in s.blocks if isinstance(block, Figure)]
    assert drawn == ["fitted-curves", "accuracy-by-group", "failures"]

    stored, test = json.loads(run.analysis.read_text()), {"split": "test", "task": "input"}
    ceiling = row(stored["plateaus"], **test)["ceiling"]
    assert ceiling["low"] < 40 < ceiling["high"]
    gaps = row(stored["gaps"], task="input")
    assert (gaps["memorisation"]["value"], gaps["transfer"]["value"]) == (57.5, 0)
    outcomes = row(stored["fates"], **test)["items"]
    assert (outcomes["learned"], outcomes["always solved"], outcomes["never solved"]) == (12, 4, 24)
    integers = row(stored["groups"], **test, facet="output type", label="int")
    assert [integers[key]["value"] for key in ("before", "after", "gain")] == [10, 40, 30]
    assert row(stored["failures"], **test, step=70)["answers"]["passed"] == 16


@pytest.mark.parametrize(
    ("step", "words", "sections"),
    [(-1, "Nothing has been evaluated", 0), (0, "No gain can be given", 1), (10, "too small", 5)],
)
def test_an_unfinished_run_says_what_it_can(run, step, words, sections):
    rewind_metrics(run.metrics, step)
    finding, found = plateau_report(run, MARGIN)
    assert words in finding
    assert len(found) == sections


def test_missing_splits_tasks_and_samples_leave_the_rest(run):
    for pattern in ("*/test-*", "*/*-input"):
        for evaluation in list(run.eval.glob(pattern)):
            shutil.rmtree(evaluation)
    (run.train / "seen.jsonl").unlink()
    finding, _ = plateau_report(run, MARGIN)
    assert finding.startswith("On output prediction, heldout accuracy gained 30.0 points")
    stored = json.loads(run.analysis.read_text())
    assert {group["split"] for group in stored["groups"]} == {"heldout"}
    assert row(stored["gaps"])["transfer"] is None


def test_steps_that_were_scored_on_different_items_are_refused(run):
    other = run.evaluation(10, "train", "input") / "scored.json"
    shutil.copy(other, run.evaluation(10, "test", "input"))
    with pytest.raises(InputError, match=r"step-10/test-input/scored.json holds other items"):
        read_histories(run)
