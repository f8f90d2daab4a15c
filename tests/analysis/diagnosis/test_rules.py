"""The rules and their commands, on curves that are written out and so cost no training."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest

from cruxtune.analysis.diagnosis import data_remedies, remedies
from cruxtune.analysis.diagnosis.cut_off import is_looping
from cruxtune.analysis.diagnosis.diagnose import diagnose, weigh
from cruxtune.analysis.diagnosis.record import Record
from cruxtune.analysis.plateau.history import History, samples_file
from cruxtune.core.config.load import dump_config, load_config
from cruxtune.core.files import write_json, write_jsonl, write_text
from cruxtune.core.run_folder.heldout_loss import HeldoutLoss
from cruxtune.core.run_folder.layout import EvalFolder, RunFolder
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.core.run_folder.stages import mark_done
from cruxtune.eval_hooks.tasks.replies_file import write_replies
from cruxtune.formats.question import Reply
from cruxtune.train.data.schedule import rate_factor
from tests.analysis.scripted_runs import scripted_run, sums

FUNCTIONS = 400
LEVEL, RISING, FLATTENED = [10, 50, 50, 50, 50], [10, 20, 30, 40, 50], [10, 30, 45, 50, 50]
SETTLED = [2, 1, 1, 1, 1]
CONSTANT = "train.schedule=constant"
MINE = "data.mix.mine={source: import, file: mine.jsonl, weight: 3}"


def record(root, heldout, *overrides, loss=(), training=SETTLED, over=True, **others):
    """A run of 100 steps and 4 epochs, with curves that are spread evenly over its steps."""
    folder, steps = RunFolder(root), tuple(range(0, 101, 100 // (len(heldout) - 1)))
    write_text(base := root / "base.yaml", "train: {max_steps: 100, batch_size: 40}")
    config = load_config(base, overrides)
    write_text(folder.config, dump_config(config))
    write_json(folder.provenance, {"format_version": 1, "benchmark": {"items": 800}})
    sources = {name: {"examples": 500} for name in config.data.mix}
    write_json(folder.train_summary, {"examples": 1000, "steps": 100, "sources": sources})
    write_json(folder.data_summary, {"functions": 300})
    if over:
        mark_done(folder.train, {})
    names, places = tuple(map(str, range(FUNCTIONS))), np.arange(FUNCTIONS)[:, None]
    histories = {
        (split, "output"): History(steps, names, names, 100.0 * (places < 4 * np.array(scores)))
        for split, scores in {"heldout": heldout, **others}.items()
    }
    noise, metrics = np.random.default_rng(0).normal(1, 0.02, 100 + FUNCTIONS), []
    for step, mean in zip(steps, loss, strict=False):
        found = HeldoutLoss(FUNCTIONS, [1] * FUNCTIONS, list(mean * noise[step:][:FUNCTIONS]))
        found.write(folder, step)
        metrics.append(found.metric(step))
    for step in range(1, 101):
        value = noise[step] * np.interp(step, np.linspace(0, 100, len(training)), training)
        rate = rate_factor(config.train, step - 1)
        metrics += [
            Metric(step, "train", None, *row) for row in (("loss", value), ("learning_rate", rate))
        ]
    return Record(folder, config, histories, sorted(metrics, key=lambda m: m.key), 3)


def found(run):
    """Each limit, with the settings that its command changes."""
    return [(limit.name, *shlex.split(limit.remedy.command)[3:-2]) for limit in weigh(run).limits]


@pytest.mark.parametrize(
    ("heldout", "settings", "curves", "expected"),
    [
        # Level while the rate was still high, and so not for want of it.
        (LEVEL, [], {"loss": SETTLED}, None),
        (FLATTENED, [], {}, ("schedule", "train.schedule=constant")),
        (FLATTENED, [CONSTANT], {"loss": SETTLED}, "not the schedule"),
        ([10, 70, 90, 100, 100], [], {"loss": [2, 1, 0.5, 0.2, 0.1]}, None),
        (RISING, [], {}, ("too_few_steps", "train.max_steps=200")),
        (RISING, ["train.max_tokens=5000"], {}, ("too_few_steps", "train.max_tokens=10000")),
        (RISING, ["train.warmup_steps=80"], {}, ("schedule", "train.warmup_steps=5")),
        (
            RISING,
            ["train.max_steps=50", "reward.steps=50"],
            {},
            ("too_few_steps", "reward.steps=100"),
        ),
        (RISING, [], {"over": False}, None),
        (RISING, ["train.max_steps=900", "eval.patience=2"], {}, None),
        # With no heldout loss, as in a run of an earlier release.
        (
            [10, 50],
            [CONSTANT],
            {"training": [4, 3, 2, 1]},
            ("too_few_steps", "train.max_steps=200"),
        ),
        ([10, 50], [CONSTANT], {}, None),
        (
            [30, 30, 0, 0, 0],
            [CONSTANT],
            {"loss": [2, 1, 5, 6, 6], "training": [2, 1, 5, 6, 6]},
            ("schedule", "train.learning_rate=1e-06"),
        ),
        (
            [30] * 5,
            [CONSTANT],
            {"loss": [2, 1.99, 1.98, 1.97, 1.96], "training": [2, 1.96]},
            ("schedule", "train.learning_rate=0.0001"),
        ),
        (
            [30] * 5,
            [CONSTANT],
            {"loss": [2, 1, 1.3, 1.6, 1.96], "training": [2, 1, 0.5, 0.2, 0.1]},
            ("memorisation", "data.functions=560000"),
        ),
        # A gap whose interval reaches into the margin, and a benchmark with no room to gain.
        (LEVEL, [], {"train": [10, 56, 56, 56, 56]}, None),
        (LEVEL, [], {"test": [98, 99, 99, 99, 99]}, None),
        (LEVEL, [], {"test": [10] * 5}, ("transfer", "data.grammar=wide")),
    ],
)
def test_the_likeliest_limit_of_a_curve(tmp_path, heldout, settings, curves, expected):
    limits = found(record(tmp_path, heldout, *settings, **curves))
    if expected == "not the schedule":
        assert "schedule" not in [name for name, *_ in limits]
    else:
        assert limits == ([expected] if expected else [])


def test_limits_that_show_in_accuracy_are_ranked_by_the_points_at_stake(tmp_path):
    run = record(tmp_path, RISING, train=[10, 30, 50, 60, 70], test=[10] * 5)
    assert [name for name, *_ in found(run)] == ["transfer", "memorisation", "too_few_steps"]
    assert "The run also shows: memorisation; too few steps." in str(weigh(run))


@pytest.mark.parametrize(
    ("learnt", "expected"),
    [
        # The train split is mostly of the source that is learnt, and heldout only half.
        ({"mine": ("train", "heldout")}, []),
        ({"mine": ("train",)}, [("memorisation", "data.mix.mine.weight=0.5")]),
        ({"made": ("train",)}, [("memorisation", "data.mix.made.functions=200")]),
    ],
)
def test_a_mixture_is_said_to_memorise_only_within_a_source(tmp_path, learnt, expected):
    run = record(tmp_path, LEVEL, MINE, "data.mix.made={weight: 1, functions: 100}")
    histories = {}
    for split, made in (("train", 40), ("heldout", 200)):
        sources = {str(n): "made" if n < made else "mine" for n in range(FUNCTIONS)}
        rows = (
            {"id": n, "code": f"def f(): return {n}", "input": "", "output": n, "mix_source": name}
            for n, name in sources.items()
        )
        write_jsonl(samples_file(run.folder, split), rows)
        scores = np.outer([split in learnt.get(s, ()) for s in sources.values()], [0, *[100] * 4])
        histories[split, "output"] = replace(run.histories["heldout", "output"], scores=scores)
    assert found(replace(run, histories=histories)) == expected


@pytest.mark.parametrize(("kept", "is_memorised"), [(1000, True), (500, False)])
def test_a_gap_that_the_teachers_yield_explains_is_not_memorisation(tmp_path, kept, is_memorised):
    """A model that learns just what the teacher solves gains twice as much on those items."""
    taught = ("train.prompt=reasoning", "teacher.model=sage", "train.formats=[output]", CONSTANT)
    run = record(tmp_path, LEVEL, *taught, train=[10, 90, 90, 90, 90])
    write_json(run.folder.teacher_summary, {"questions": 1000, "kept": kept})
    write_json(run.folder.split_summary, {"train": 50_000})
    mark_done(run.folder.teacher, {})
    remedy = ("memorisation", "teacher.items=40000", f"teacher.reuse={tmp_path}")
    assert found(run) == [remedy] * is_memorised


def test_no_limit_is_not_passed_off_as_success(tmp_path):
    assert "heldout accuracy ends at 50.0%" in str(weigh(record(tmp_path, LEVEL)))


@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["data.grammar=wide", "data.difficulty={drill: 1, easy: 2}", "train.max_tokens=5000"],
        ["data.grammar=wide", "data.difficulty=hard"],
        ["data.source=recipe", "split.train_functions=50", "eval.heldout_items=0"],
        ["data.source=import", "data.file=my: #1.jsonl", "train.optimizer=muon", "plant.share=0.5"],
        ["data.source=import", "data.file=my: #1.jsonl", "data.columns={code: body}"],
        ["split.train_share=0.5", MINE],
        [MINE, "data.mix.made={weight: 1, grammar: wide}"],
    ],
)
def test_every_command_gives_a_valid_config_that_differs(tmp_path, settings):
    run = record(tmp_path, LEVEL, "eval.test_items=50", *settings, loss=SETTLED)
    for remedy in (
        remedies.higher_cap(run, "heldout"),
        remedies.more_steps(run),
        remedies.constant_rate(run),
        remedies.shorter_warmup(run),
        remedies.scaled_rate(run, 0.1),
        data_remedies.less_repetition(run),
        data_remedies.wider_data(run),
        data_remedies.more_items(run, ["heldout", "test"], 100),
    ):
        _, _, source, *overrides, _, _ = shlex.split(remedy.command)
        assert load_config(source, overrides).essentials() != run.config.essentials(), remedy


def test_a_new_run_goes_in_a_free_folder_outside_its_study_and_by_the_same_way(tmp_path):
    write_json(tmp_path / "sweep/study.json", {})
    for taken in ("sweep/slurm", "sweep-seed=1-constant"):
        (tmp_path / taken).mkdir()
    run = record(tmp_path / "sweep/runs/seed=1", LEVEL)
    words = shlex.split(remedies.constant_rate(run).command)
    assert (words[1], words[-1]) == ("submit", str(tmp_path / "sweep-seed=1-constant-2"))


@pytest.mark.parametrize(
    ("schedule", "saved", "in_place"),
    [
        ("constant", [100], True),
        ("constant", [], False),
        ("cosine", [50, 100], False),
        ("wsd", [51, 100], True),
        ("wsd", [90, 100], False),
    ],
)
def test_a_run_is_made_longer_in_place_only_if_it_can_be(tmp_path, schedule, saved, in_place):
    run = record(tmp_path, RISING, f"train.schedule={schedule}")
    for step in saved:
        run.folder.checkpoint(step).mkdir(parents=True)
    assert (shlex.split(remedies.more_steps(run).command)[-1] == str(tmp_path)) is in_place


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x = '" + "+" * 60, True),
        ("1 start\n" + "3 i=0 total=[1, 2, 3]\n" * 5 + "3 i=", True),
        ("[0, 0, 0, 0", False),
        (json.dumps(list(range(80))), False),
    ],
)
def test_a_loop_is_a_long_end_that_repeats(text, expected):
    assert is_looping(text) is expected


def test_the_cap_is_not_blamed_where_more_tokens_would_not_help(tmp_path, sandbox):
    settings = {"eval.tasks": ["output"], "eval.train_items": 0, "eval.heldout_items": 0}
    folder = scripted_run(
        tmp_path, sandbox, lambda *_: False, benchmark=sums(20), settings=settings
    )
    place = EvalFolder(folder.evaluation(20, "test", "output"))

    def limit(text, *overrides):
        write_text(folder.config, dump_config(load_config(tmp_path / "run.yaml", overrides)))
        replies = {f"sample_{n}": [Reply(text, "", "length")] * 2 for n in range(20)}
        write_replies(place.replies, replies)
        return diagnose(folder).limits[0].name

    assert limit("1", "eval.max_new_tokens=2") == "token_cap"
    assert limit("the right answer would fit") == "too_few_steps"
    assert limit("1 x=1", "train.prompt=trace") == "token_cap"
    assert limit("1 x=1\n" * 30, "train.prompt=trace") == "too_few_steps"
    taught = ("train.prompt=reasoning", "teacher.model=sage")
    assert limit("so it adds up the", *taught) == "too_few_steps"
    astray = {f"sample_{n}": [{"mistake": "value"}] * 2 for n in range(20)}
    write_json(place.root / "traces.json", {"replies": astray})
    assert limit("1 x=1", "train.prompt=trace") == "too_few_steps"
