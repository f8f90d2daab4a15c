"""The callback in a user's own trainer."""

import json
import random
from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch
from transformers import TrainerCallback

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.training.best_step import best_step
from cruxtune.eval_hooks.training.callback import EvaluationCallback
from cruxtune.inference.local.generator import LocalGenerator
from tests.eval_hooks.training.own_trainer import (
    LEARNT,
    UNSEEN,
    AtStep,
    KilledError,
    answers,
    fit,
    make_callback,
    make_trainer,
    replies,
)
from tests.train.runs import save_model

pytestmark = pytest.mark.slow

SPLITS, PREDICTION_TASKS = ("train", "heldout", "test"), ("input", "output")
BY_HEART = {"max_steps": 70, "lr_scheduler_type": "constant", "logging_steps": 10}
GREEDY = {"temperature": 0, "max_new_tokens": 12}
SAVING = {"save_strategy": "steps", "save_steps": 3, "max_steps": 7}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), initializer_range=0.02)


@pytest.fixture(scope="module")
def noisy_model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("noisy"), attention_dropout=0.3)


def rows(out, metric=None):
    lines = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    return [row for row in lines if metric in (None, row["metric"])]


def values(out, metric):
    return {(row["step"], row["split"], row["task"]): row["value"] for row in rows(out, metric)}


def steps(out):
    return sorted({row["step"] for row in rows(out, "pass@1")})


def checkpoints(out):
    return sorted(int(path.name.split("-")[1]) for path in out.glob("checkpoint-*"))


def test_it_needs_nothing_but_a_folder(model, tmp_path, monkeypatch, caplog):
    faulty = {**UNSEEN[0].to_row(), "id": "faulty", "output": "'mistaken'"}
    write_jsonl(tmp_path / "mine.jsonl", [*(sample.to_row() for sample in UNSEEN), faulty])
    monkeypatch.setenv("CRUXTUNE_BENCHMARK", str(tmp_path / "mine.jsonl"))
    trainer = make_trainer(model, tmp_path, max_steps=2)

    trainer.add_callback(EvaluationCallback(tmp_path))
    trainer.train()

    assert set(values(tmp_path, "pass@5")) == set(product((0, 2), ["test"], PREDICTION_TASKS))
    assert {row["benchmark"] for row in rows(tmp_path, "pass@1")} == {"mine"}
    assert caplog.text.count("not every time, for 1 id (faulty)") == 1
    last = RunFolder(tmp_path).evaluation(2, "test", "output")
    assert list(read_json(last / "scored.json")["faulty_items"]) == ["faulty"]
    assert caplog.text.count("Step 2, test output: No answer was found in") == 1
    assert "Step 0, test output: No answer" not in caplog.text


def test_the_curves_show_what_was_learnt_by_heart_and_no_more(model, tmp_path):
    write_jsonl(tmp_path / "train.jsonl", (sample.to_row() for sample in LEARNT))
    callback = make_callback(tmp_path, train=tmp_path / "train.jsonl", every=40, **GREEDY)
    fit(make_trainer(model, tmp_path, **BY_HEART), callback)

    accuracy = values(tmp_path, "pass@1")
    assert set(accuracy) == set(product((0, 40, 70), SPLITS, PREDICTION_TASKS))
    for task in PREDICTION_TASKS:
        assert [accuracy[0, split, task] for split in SPLITS] == [0, 0, 0]
        assert [accuracy[70, split, task] for split in SPLITS] == [100, 0, 0]
    assert answers(tmp_path, 70, "train-output") == {s.id: [s.output] for s in LEARNT}
    assert answers(tmp_path, 70, "train-input") == {s.id: [s.call] for s in LEARNT}
    assert read_json(tmp_path / "eval/step-70/train-input/scored.json")["pass_at_1"] == 100
    floor = dict.fromkeys(product([0], SPLITS, PREDICTION_TASKS), 0)
    # 'd'.lower() is its own input and output, and 'AB' is also an input that gives 'AB'.
    floor |= {(0, "train", "output"): 100 / 3, (0, "train", "input"): 200 / 3}
    assert values(tmp_path, "echo_floor") == pytest.approx(floor)


def test_training_goes_exactly_as_without_it(noisy_model, tmp_path):
    def train(*callbacks):
        trainer = make_trainer(noisy_model, tmp_path, activation_checkpointing=True)
        losses = fit(trainer, *callbacks)
        model = trainer.model
        state = (model.training, model.config.use_cache, model.is_activation_checkpointing)
        return losses, state, random.random(), np.random.rand(), torch.rand(1).item()

    assert train(make_callback(tmp_path, temperature=1)) == train()


def test_loss_speed_and_memory_are_recorded_at_each_log(model, tmp_path):
    trainer = make_trainer(model, tmp_path, include_num_input_tokens_seen="non_padding")
    losses = fit(trainer, make_callback(tmp_path, train=(), heldout=(), test=()))
    assert list(values(tmp_path, "loss").values()) == losses
    for metric in ("tokens_per_second", "peak_memory_gib", "learning_rate", "grad_norm"):
        assert [row["step"] for row in rows(tmp_path, metric) if row["value"] > 0] == [
            1,
            2,
            3,
            4,
            5,
        ]
    assert all(0.1 < row["value"] < 64 for row in rows(tmp_path, "peak_memory_gib"))
    assert steps(tmp_path) == []


@pytest.fixture(scope="module")
def unbroken(noisy_model, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    fit(make_trainer(noisy_model, out, **SAVING), make_callback(out))
    return out


@pytest.mark.parametrize(("killed_at", "resume"), [(2, None), (5, True)])
def test_a_restart_misses_nothing_and_repeats_nothing(
    noisy_model, unbroken, tmp_path, killed_at, resume
):
    with pytest.raises(KilledError):
        fit(
            make_trainer(noisy_model, tmp_path, **SAVING),
            make_callback(tmp_path),
            AtStep(killed_at),
        )
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("eval/*/*/*")}
    fit(make_trainer(noisy_model, tmp_path, **SAVING), make_callback(tmp_path), resume=resume)

    assert len(finished) == (killed_at // 2 + 1) * 6 * 3  # Steps, splits by tasks, and files.
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert replies(tmp_path) == replies(unbroken)
    for metric in ("loss", "pass@1", "echo_floor"):
        assert values(tmp_path, metric) == values(unbroken, metric)
    keys = Counter((r["step"], r["split"], r["task"], r["metric"]) for r in rows(tmp_path))
    assert max(keys.values()) == 1
    assert steps(tmp_path) == [0, 2, 4, 6, 7]


def test_a_kill_within_an_evaluation_loses_only_that_evaluation(
    noisy_model, unbroken, tmp_path, monkeypatch
):
    real, asked = LocalGenerator.generate_each, []

    def fail_once(*arguments):
        asked.append(arguments)
        if len(asked) == 3:
            raise KilledError
        return real(*arguments)

    monkeypatch.setattr(LocalGenerator, "generate_each", fail_once)
    with pytest.raises(KilledError):
        fit(make_trainer(noisy_model, tmp_path, **SAVING), make_callback(tmp_path))
    assert steps(tmp_path) == [0, 2]
    fit(make_trainer(noisy_model, tmp_path, **SAVING), make_callback(tmp_path), resume=True)
    assert len(asked) == 5 + 1
    assert replies(tmp_path) == replies(unbroken)


def test_answers_of_other_weights_are_never_reused(noisy_model, tmp_path):
    def train(out, samples):
        callback = make_callback(out, heldout=(), test=())
        fit(make_trainer(noisy_model, out, samples=samples, max_steps=2), callback)
        return replies(out)

    first = train(tmp_path / "reused", LEARNT)
    assert train(tmp_path / "reused", UNSEEN) == train(tmp_path / "fresh", UNSEEN) != first


def test_early_stopping_goes_by_heldout_while_the_test_score_rises(model, tmp_path):
    callback = make_callback(tmp_path, train=(), test=LEARNT, every=30, patience=2, **GREEDY)
    settings = BY_HEART | {"max_steps": 200, "save_strategy": "steps", "save_steps": 500}
    fit(make_trainer(model, tmp_path, **settings), callback)
    assert steps(tmp_path) == [0, 30, 60]
    assert values(tmp_path, "pass@1")[60, "test", "output"] > 0
    assert best_step(RunFolder(tmp_path)) == 0
    assert checkpoints(tmp_path) == [60]


def test_the_best_checkpoint_is_saved_and_outlives_rotation_and_a_restart(model, tmp_path):
    def train(*more, resume=None):
        settings = BY_HEART | SAVING | {"max_steps": 140, "save_steps": 25, "save_total_limit": 2}
        callback = make_callback(tmp_path, train=(), heldout=LEARNT, test=(), every=70, **GREEDY)
        fit(make_trainer(model, tmp_path, **settings), callback, *more, resume=resume)

    with pytest.raises(KilledError):
        train(AtStep(80))
    train(resume=True)
    assert best_step(RunFolder(tmp_path)) == 70
    assert checkpoints(tmp_path) == [70, 140]


def test_the_last_step_is_evaluated_when_another_callback_ends_training(model, tmp_path):
    class StopAtThree(TrainerCallback):
        def on_log(self, args, state, control, **_):
            control.should_training_stop = state.global_step >= 3

    fit(make_trainer(model, tmp_path), make_callback(tmp_path, train=(), test=()), StopAtThree())
    assert steps(tmp_path) == [0, 2, 3]


@pytest.mark.parametrize(
    ("trainer", "callback", "complaint"),
    [
        ({}, {"temperature": 0.8}, "temperature"),
        ({}, {"test": LEARNT}, "test items"),
        ({"learning_rate": 0.5}, {}, "learning_rate"),
    ],
)
def test_a_folder_of_other_settings_is_refused_and_left_alone(
    noisy_model, unbroken, trainer, callback, complaint
):
    before = rows(unbroken)
    with pytest.raises(InputError, match=complaint):
        fit(make_trainer(noisy_model, unbroken, **trainer), make_callback(unbroken, **callback))
    assert rows(unbroken) == before


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"mode": "watch"}, "cruxtune run"),
        ({"patience": 1, "heldout": ()}, "heldout="),
        ({"train": LEARNT + LEARNT[:1]}, "the id 'upper'"),
        ({"train": "no-such-file.jsonl"}, "no-such-file.jsonl"),
    ],
)
def test_what_cannot_work_is_refused_at_once(tmp_path, settings, complaint):
    with pytest.raises(InputError, match=complaint):
        make_callback(tmp_path, **settings)


def test_a_broken_line_of_samples_is_named(tmp_path):
    path = tmp_path / "heldout.jsonl"
    path.write_text(json.dumps(UNSEEN[0].to_row()) + '\n{"id": "cut off\n')
    with pytest.raises(InputError, match="line 2"):
        make_callback(tmp_path, heldout=path)


def test_the_folder_of_a_run_is_refused(tmp_path):
    write_json(RunFolder(tmp_path).provenance, {})
    with pytest.raises(InputError, match="another folder"):
        make_callback(tmp_path)


def test_a_trainer_without_a_tokenizer_is_told_so(model, tmp_path):
    trainer = make_trainer(model, tmp_path)
    trainer.callback_handler.processing_class = None
    with pytest.raises(InputError, match="processing_class"):
        fit(trainer, make_callback(tmp_path))
