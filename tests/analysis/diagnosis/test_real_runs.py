"""Real runs, each built to have one limit, and the commands that they are told to try."""

import html
import shlex
from functools import cache

import pytest
import yaml
from typer.testing import CliRunner

from cruxtune.analysis.diagnosis.diagnose import diagnose
from cruxtune.cli.main import app
from cruxtune.core.files import read_json
from tests.analysis.diagnosis.tiny_runs import larger, prepare, scrambled, small, train
from tests.train.runs import curve

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("diagnosis")]

DATA = {
    "easy": (small, 505, small, 100),
    "unlike": (small, 100, larger, 20),
    "scrambled": (scrambled, 60, scrambled, 2),
}
SLOW = "train.learning_rate=0.003 eval.test_items=0"
RUNS = {
    "healthy": ("easy", "train.max_steps=64 eval.every=32"),
    "token_cap": ("easy", "eval.max_new_tokens=1 eval.heldout_items=0"),
    "too_few_steps": ("easy", f"{SLOW} train.max_steps=8 eval.every=3"),
    "schedule": ("easy", f"{SLOW} train.max_steps=24 eval.every=6 train.schedule=cosine"),
    "too_few_items": ("easy", "eval.every=30 eval.heldout_items=8 eval.test_items=8"),
    "transfer": ("unlike", "eval.every=60"),
    "memorisation": (
        "scrambled",
        "train.max_steps=160 train.batch_size=24 eval.every=80 eval.train_items=48",
    ),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Gives a run by its name, in a folder whose own name a shell and a page must escape."""
    root = tmp_path_factory.mktemp("diagnosis") / "it's <b>$HOME"

    @cache
    def data(name):
        return prepare(root / name, *DATA[name])

    return cache(lambda name: train(data(RUNS[name][0]), name, *RUNS[name][1].split()))


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def follow(folder, *more):
    """Do as the diagnosis says. Return what that prints, and its --out."""
    program, *words = shlex.split(diagnose(folder).limits[0].remedy.command)
    assert program == "cruxtune"
    return invoke(*words, *more).stdout, folder.root / words[words.index("--out") + 1]


def test_a_healthy_run_has_no_limit(runs):
    diagnosis = diagnose(runs("healthy"))
    assert (diagnosis.to_json()["limit"], str(diagnosis)) == (None, "No limit stands out.")


@pytest.mark.parametrize("limit", [name for name in RUNS if name != "healthy"])
def test_a_run_that_is_built_to_have_a_limit_is_told_so(runs, limit):
    assert diagnose(runs(limit)).to_json()["limit"] == limit


def test_a_run_whose_answers_are_cut_off_is_headed_by_that_and_by_no_plateau(runs):
    folder = runs("token_cap")
    said = invoke("report", folder.root)
    stored, head = read_json(folder.analysis), folder.report.read_text().partition("</header>")[0]
    command = diagnose(folder).limits[0].remedy.command
    assert stored["diagnosis"]["limit"] == "token_cap"
    assert said.stdout == f"{folder.report}\n"
    assert "Likeliest limit: the token cap.\nAt step 60, 100.0% (96.3 to 100.0)" in said.stderr
    assert f"\n  {command}\n" in said.stderr
    assert "Likeliest limit: the token cap." in head
    assert command in html.unescape(head)
    assert "<b>" not in head
    assert "but 100% of the last answers were cut off" in stored["finding"]
    assert "level from" not in head
    assert [(one["verdict"], one["ceiling"]) for one in stored["plateaus"]] == [
        ("undetermined", None)
    ]
    assert command in invoke("run", folder.root, "--out", folder.root).stdout


def test_the_higher_cap_shows_what_the_model_knew(runs):
    _, out = follow(runs("token_cap"))
    verdicts = read_json(out / "output/scored.json")["verdicts"]["strict"]
    assert list(verdicts.values()).count(["passed"]) >= 90


def test_more_steps_lower_the_loss_further(runs):
    folder = train(runs("too_few_steps"), "to-go-on")
    before = curve(folder, split="heldout")[-1]
    said, out = follow(folder, "--until", "train")
    assert out == folder.root
    assert "at steps 0 and 16" in said
    assert curve(folder, split="heldout")[-1] < before - 0.5


@pytest.mark.parametrize(
    ("limit", "section", "key", "value"),
    [
        ("schedule", "train", "schedule", "constant"),
        ("too_few_items", "eval", "heldout_items", 500),
        ("memorisation", "train", "max_steps", 80),
    ],
)
def test_the_other_commands_start_a_new_run_with_the_change(runs, limit, section, key, value):
    said, out = follow(runs(limit), "--dry-run")
    assert yaml.safe_load(said)[section][key] == value
    assert not out.exists()
