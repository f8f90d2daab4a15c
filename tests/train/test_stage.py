"""Training in one process."""

import logging
import os
import signal

import pytest
import torch
from transformers import AutoModelForCausalLM, TrainerCallback

from cruxtune.core.errors import CruxtuneError, InputError, PausedError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.time_spent import read_launches
from cruxtune.train import stage
from cruxtune.train.checkpoint import writer
from cruxtune.train.checkpoint.checkpoints import list_checkpoints
from cruxtune.train.data.dataset import load_examples, read_batch, schedule_batches
from cruxtune.train.distributed.launch import train
from tests.train.runs import (
    SOME_EVALUATION,
    copy_at_step,
    curve,
    make_config,
    make_run,
    save_model,
    saved_tensors,
    spoil_weights,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def reference(model, tmp_path_factory):
    folder = make_run(tmp_path_factory.mktemp("reference"))
    train(make_config(model), folder)
    return folder


@pytest.fixture
def run(model, tmp_path):
    """Train in a folder named `name`, or carry on there."""

    def run(name="run", of=model, **settings):
        folder = make_run(tmp_path / name)
        train(make_config(of, **settings), folder)
        return folder

    return run


@pytest.fixture
def during_step(monkeypatch):
    """Have `action(model)` called as the trainer begins the given step."""

    def arrange(step, action):
        class Act(TrainerCallback):
            def on_step_begin(self, args, state, control, model, **_):
                if state.global_step + 1 == step:
                    action(model)

        usual = stage.run_callbacks
        monkeypatch.setattr(stage, "run_callbacks", lambda *a: [*usual(*a), Act()])

    return arrange


def test_losses_are_those_of_a_plain_loop_over_padded_batches(model, reference):
    network = AutoModelForCausalLM.from_pretrained(model)
    groups = [
        {"params": [p for p in network.parameters() if p.ndim == ndim], "weight_decay": decay}
        for ndim, decay in ((2, 0.1), (1, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups)
    examples = load_examples(reference)
    schedule = schedule_batches(examples, make_config(model))
    losses = []
    for step, factor in enumerate([0.5, 1, 1, 0.85355339, 0.5, 0.14644661]):
        batch = read_batch(examples, schedule.batch(step))
        tokens = torch.zeros(len(batch), 100, dtype=torch.long)
        labels = torch.full_like(tokens, -100)
        for row, example in enumerate(batch):
            answer = slice(example.prompt_length, len(example.input_ids))
            tokens[row, : answer.stop] = torch.tensor(example.input_ids)
            labels[row, answer] = tokens[row, answer]
        loss = network(input_ids=tokens, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for group in optimizer.param_groups:
            group["lr"] = 3e-3 * factor
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    assert curve(reference) == pytest.approx(losses, abs=1e-5)
    assert losses[-1] < losses[0] - 1


def test_accumulation_matches_one_large_batch(run, reference):
    folder = run(micro_batch_tokens=60, gradient_checkpointing=True)
    assert curve(folder) == pytest.approx(curve(reference), abs=1e-5)


def test_another_attention_back_end_falls_back_with_a_message(model, reference, tmp_path, caplog):
    config = make_config(model)
    eager = config.model.model_copy(update={"attention": "eager"})
    train(config.model_copy(update={"model": eager}), folder := make_run(tmp_path))
    assert "no shared prefixes, since the attention back end is eager" in caplog.text
    assert curve(folder) == pytest.approx(curve(reference), abs=1e-5)


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_neither_evaluation_nor_a_restart_changes_a_bit_even_with_dropout(run, tmp_path, lora_rank):
    settings = {
        "of": save_model(tmp_path / "model", attention_dropout=0.3),
        "lora_rank": lora_rank,
        "log_every": 2,  # The checkpoint of step 3 falls between two records.
    }
    plain = run("plain", **settings)
    evaluated = run("evaluated", evaluation=SOME_EVALUATION, **settings)
    copy_at_step(plain, 3, tmp_path / "resumed")
    resumed = run("resumed", **settings)
    assert curve(evaluated) == curve(plain)
    assert curve(resumed) == curve(plain)[1:]
    for other in (evaluated, resumed):
        torch.testing.assert_close(saved_tensors(other), saved_tensors(plain), atol=0, rtol=0)


def test_a_finished_run_is_not_trained_again(run, reference, tmp_path):
    assert not curve(copy_at_step(reference, 6, tmp_path / "run"))
    assert not curve(run())


def test_the_last_step_is_saved_and_logged_off_the_schedule(run):
    folder = run(max_steps=5, checkpoint_every=2, log_every=3)
    assert list(list_checkpoints(folder)) == [4, 5]
    assert len(curve(folder)) == 2


def test_rotation_spares_protected_steps(run, monkeypatch):
    monkeypatch.setattr(writer, "protected_steps", lambda *_: {2})
    assert list(list_checkpoints(run(checkpoint_every=1, keep_checkpoints=1))) == [2, 6]


def test_ctrl_c_saves_the_step_in_hand(run, reference, during_step, tmp_path):
    during_step(2, lambda _: os.kill(os.getpid(), signal.SIGINT))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run()
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    assert (tmp_path / "run/train/checkpoints/step-2").is_dir()
    assert curve(run()) == curve(reference)


def test_the_stop_flag_pauses_after_saving(run, reference, during_step, tmp_path, caplog):
    flag = tmp_path / "run/train/stop-requested"
    during_step(4, lambda _: flag.touch())
    with pytest.raises(PausedError, match="Saved step 4"):
        run()
    flag.unlink()
    with caplog.at_level(logging.INFO, "cruxtune"):
        assert curve(run()) == curve(reference)
    assert "Resuming from step 4" in caplog.text
    launches = read_launches(RunFolder(tmp_path / "run"))
    assert [(launch.first_step, launch.last_step) for launch in launches] == [(0, 4), (4, 6)]
    assert sum(launch.flops for launch in launches) == read_launches(reference)[0].flops


def test_broken_weights_are_named_as_the_cause(run, tmp_path):
    with pytest.raises(CruxtuneError, match=r"step 1, .* samples s\d+-\d.* lies in .*spoilt"):
        run(of=spoil_weights(save_model(tmp_path / "spoilt")))


def test_divergence_stops_the_run_and_names_the_learning_rate(run):
    with pytest.raises(CruxtuneError, match=r"not finite at step [2-6].*train\.learning_rate"):
        run(learning_rate=1e25)


def test_a_gradient_that_is_not_finite_never_reaches_a_checkpoint(run, during_step, tmp_path):
    during_step(3, lambda model: model.model.norm.weight.register_hook(lambda grad: grad / 0))
    with pytest.raises(CruxtuneError, match="gradient is not finite at step 3"):
        run()
    assert not list(tmp_path.rglob("step-*"))


def test_a_checkpoint_that_cannot_be_written_is_one_message(run, during_step, tmp_path):
    during_step(1, lambda _: (tmp_path / "run/train/checkpoints").touch())
    with pytest.raises(CruxtuneError, match=r"Cannot write in .*checkpoints"):
        run()


@pytest.mark.parametrize(
    ("cluster", "message"),
    [({"nodes": 2}, "torchrun or srun"), ({"gpus_per_node": 999}, "torch sees")],
)
def test_hardware_that_is_not_here_is_refused(model, tmp_path, cluster, message):
    config = make_config(model)
    config = config.model_copy(update={"cluster": config.cluster.model_copy(update=cluster)})
    with pytest.raises(InputError, match=message):
        train(config, make_run(tmp_path))
