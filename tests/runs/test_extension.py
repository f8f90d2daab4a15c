"""A finished run that is made longer ends as one that was that long from the start."""

import shlex
import shutil

import pytest
from typer.testing import CliRunner

from cruxtune import pipeline
from cruxtune.analysis.studies.arms import Member
from cruxtune.cli.main import app
from cruxtune.core.config.load import load_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_file, read_json, write_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics, record_metrics
from cruxtune.pipeline import preview, run
from cruxtune.runs.extension import find_extension
from cruxtune.train.checkpoint.checkpoints import list_checkpoints, resumable_checkpoints
from cruxtune.train.hooks import protected_steps
from tests.tiny_run import write_tiny_config
from tests.train.runs import save_model

pytestmark = pytest.mark.slow

SETTINGS = {
    "data.functions": 10,
    "train.max_steps": 7,
    "train.schedule": "wsd",
    "train.warmup_steps": 1,
    "train.log_every": 2,
    "train.keep_checkpoints": 1,
    "train.weights_only_checkpoints": True,
    "eval.every": 6,
    "eval.tasks": ["output"],
    "eval.test_items": 0,
}
DECAY = 5
"""One step of warm-up and four at the peak: half of the six after the warm-up, and one more."""
REWARD = ["reward.steps=1", "reward.prompts=2", "reward.samples=2"]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    home = tmp_path_factory.mktemp("extension")
    return write_tiny_config(home, save_model(home / "model"), **SETTINGS)


def train(config, out, *overrides):
    return RunFolder(run(config, out, overrides=overrides, until="train"))


@pytest.fixture(scope="module")
def short(config):
    return train(config, config.parent / "short")


@pytest.fixture
def copy(short, tmp_path):
    return RunFolder(shutil.copytree(short.root, tmp_path / "it's a run"))


def numbers(folder):
    rows = read_metrics(folder.metrics)
    clocked = ("tokens_per_second", "peak_memory_gib")
    return {row.key: row.value for row in rows if row.metric not in clocked}


def files(root):
    found = (path for path in root.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(root)): hash_file(path) for path in found}


def test_wsd_goes_on_from_where_its_decay_began_even_after_a_kill(
    config, short, copy, tmp_path, monkeypatch
):
    longer = ["train.max_steps=10", *REWARD]
    assert list(resumable_checkpoints(short)) == [DECAY, 7]
    assert preview(load_config(config, longer), copy.root, "train") == ["train"]
    assert files(copy.root) == files(short.root)

    monkeypatch.setattr(pipeline, "record_launch", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(config, copy.root, *longer)
    monkeypatch.undo()
    train(config, copy.root, *longer)

    direct = train(config, tmp_path / "direct", *longer)
    assert numbers(copy) == numbers(direct)
    assert list(copy.eval_steps()) == [0, 6, 10, 11]
    assert files(copy.checkpoints) == files(direct.checkpoints)
    assert read_json(copy.train / "done.json") == read_json(direct.train / "done.json")
    assert load_config(copy.config).last_step == 11
    assert files(copy.shorter(7).root) == files(short.root)
    assert preview(load_config(config, longer), copy.root, "train") == []


def test_a_constant_rate_goes_on_from_the_last_step_and_keeps_every_row(config, tmp_path):
    constant = ["train.schedule=constant", "train.max_steps=4"]
    folder = train(config, tmp_path / "run", *constant, "train.max_steps=3")
    earlier = numbers(folder)
    train(config, folder.root, *constant)
    # Step 3 is off the schedule of the log, so the row of step 4 is the mean of both.
    assert numbers(folder) == earlier | numbers(train(config, tmp_path / "direct", *constant))
    assert read_json(folder.provenance)["extensions"] == [{"last_step": 3, "resumed_from": 3}]
    assert list(list_checkpoints(folder.shorter(3))) == [3]
    # A study sets it beside seeds that never ended there, as it does a run that took its training.
    write_json(folder.provenance, read_json(folder.provenance) | {"extensions": []})
    assert Member(folder, {}, "finished").histories["heldout", "output"].steps == (0, 4)


def test_the_refusal_gives_a_command_that_continues_from_the_checkpoint(config, short, copy):
    with pytest.raises(InputError, match=r"cannot change train\.schedule") as refusal:
        train(config, copy.root, "train.max_steps=9", "train.schedule=cosine")
    assert files(copy.root) == files(short.root)

    command = shlex.split(str(refusal.value).partition("as a new run: ")[2])
    result = CliRunner().invoke(app, [*command[1:], "--until", "train"], catch_exceptions=False)
    continued = RunFolder(copy.root.with_name("it's a run-continued"))
    assert (result.exit_code, list(continued.eval_steps())) == (0, [0, 2])
    assert read_json(continued.evaluated_weights(0)) == read_json(short.evaluated_weights(7))
    assert continued.heldout_samples.read_bytes() == short.heldout_samples.read_bytes()


def rewrite(folder, *overrides):
    """Make the folder's record say that it was trained with other settings."""
    config, record = load_config(folder.config, overrides), read_json(folder.provenance)
    record["launches"][-1]["config"] = config.model_dump(mode="json")
    write_json(folder.provenance, record | {"settings": config.essentials()})


@pytest.mark.parametrize(
    ("trained", "asked", "outcome"),
    [
        (["train.schedule=cosine"], ["train.max_steps=9"], "cosine schedule.* train.max_steps=2 "),
        (["train.schedule=cosine"], REWARD, 7),
        ([], REWARD, 7),
        (["train.decay_share=0.9"], ["train.max_steps=9"], "no checkpoint .* up to step 2"),
        (["eval.patience=1"], ["train.max_steps=9"], "eval.patience=null"),
        (["eval.patience=1"], ["train.max_steps=9", "eval.patience=null"], DECAY),
        (REWARD, ["reward.steps=2"], 7),
        (REWARD, ["reward.steps=2", "reward.prompts=3"], "cannot change reward.prompts"),
        (
            ["train.schedule=linear", "train.lora_rank=2", "train.zero_stage=3"],
            ["train.max_steps=9"],
            "cruxtune export .* && cruxtune run .*run-merged",
        ),
    ],
)
def test_what_can_be_done_in_place(config, copy, trained, asked, outcome):
    rewrite(copy, *trained)
    wanted = load_config(config, [*trained, *asked])
    if isinstance(outcome, int):
        assert find_extension(wanted, copy).start == outcome
    else:
        with pytest.raises(InputError, match=outcome):
            find_extension(wanted, copy)


@pytest.mark.parametrize("overrides", [["train.max_steps=6"], ["train.max_steps=9", "data.seed=1"]])
def test_a_shorter_run_or_other_data_is_refused(config, copy, overrides):
    with pytest.raises(InputError, match="go back to those settings"):
        train(config, copy.root, *overrides)


def test_a_run_that_has_not_finished_is_not_made_longer(config, copy):
    (copy.train / "done.json").unlink()
    with pytest.raises(InputError, match="Only a finished run"):
        train(config, copy.root, "train.max_steps=9")


def test_the_best_step_before_the_decay_is_kept_beside_a_later_best(config, tmp_path):
    folder = RunFolder(tmp_path)
    scores = {0: 1.0, 2: 9.0, 4: 5.0, 6: 20.0, 7: 3.0}
    rows = [Metric(step, "heldout", "output", "pass@1", score) for step, score in scores.items()]
    record_metrics(folder.metrics, rows)
    assert protected_steps(load_config(config, ["eval.every=2"]), folder) == {2, 6}
