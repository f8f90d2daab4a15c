"""The reward's steps, in one process."""

import re
from dataclasses import replace
from statistics import fmean, stdev

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback

from cruxtune.core.config.load import dump_config, load_config
from cruxtune.core.errors import InputError, PausedError
from cruxtune.core.files import read_json, write_json, write_text
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.core.run_folder.time_spent import ACTIVITIES, read_launches
from cruxtune.train import stage
from cruxtune.train.checkpoint.checkpoints import list_checkpoints
from cruxtune.train.checkpoint.export import export
from cruxtune.train.distributed.launch import train
from cruxtune.train.reward.questions import choose_questions
from cruxtune.train.reward.rollouts import Rollouts
from cruxtune.train.watch import watch
from tests.train.runs import (
    NO_EVALUATION,
    copy_at_step,
    curve,
    easy_samples,
    make_run,
    make_samples,
    reward_config,
    save_guesser,
    save_model,
    saved_tensors,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("reward")]

HELDOUT = NO_EVALUATION | {"heldout_items": 2, "samples": 1, "every": 5}


@pytest.fixture(scope="module")
def guesser(tmp_path_factory):
    return save_guesser(tmp_path_factory.mktemp("guesser"))


@pytest.fixture(scope="module")
def recorded(guesser, tmp_path_factory):
    """A run, and the groups of answers that each of its steps drew."""
    folder, steps = make_run(tmp_path_factory.mktemp("recorded"), easy_samples()), []
    draw = Rollouts.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Rollouts, "draw", lambda *a: steps.append(draw(*a)) or steps[-1])
        train(reward_config(guesser, evaluation=HELDOUT, keep_checkpoints=2), folder)
    return folder, steps


def steps_of(folder, metric):
    rows = (row for row in read_metrics(folder.metrics) if row.task or row.is_of_training)
    return sorted({row.step for row in rows if row.metric == metric})


def test_the_mean_reward_rises_on_an_easy_task(guesser, tmp_path):
    reward = {"steps": 20, "prompts": 10, "samples": 8, "temperature": 1, "learning_rate": 5e-3}
    folder = make_run(tmp_path, easy_samples())
    train(reward_config(guesser, reward=reward, formats=["input"], checkpoint_every=99), folder)
    rewards = curve(folder, "reward")
    assert fmean(rewards[-5:]) > fmean(rewards[:5]) + 0.25


def test_the_updates_are_those_of_a_plain_loop_over_each_answer(recorded):
    folder, steps = recorded
    model = AutoModelForCausalLM.from_pretrained(list_checkpoints(folder)[2])
    decays = [
        {"params": [p for p in model.parameters() if p.ndim == ndim], "weight_decay": decay}
        for ndim, decay in ((2, 0.1), (1, 0.0))
    ]
    optimizer, norms = torch.optim.AdamW(decays, lr=1e-3), []
    for groups in steps:
        tokens = sum(len(answer) for group in groups for answer in group.completions)
        for group in groups:
            for answer, reward in zip(group.completions, group.rewards, strict=True):
                advantage = (reward - fmean(group.rewards)) / (stdev(group.rewards) + 1e-4)
                logits = model(torch.tensor([group.prompt + answer[:-1]])).logits[0, -len(answer) :]
                chosen = (logits / 0.8).log_softmax(-1)[range(len(answer)), answer]
                (-advantage * chosen.sum() / tokens).backward()
        norms.append(float(torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)))
        optimizer.step()
        optimizer.zero_grad()
    assert min(norms) > 0
    assert curve(folder, "grad_norm")[2:] == pytest.approx(norms, rel=1e-3)
    saved = saved_tensors(folder)
    for name, weights in model.named_parameters():
        torch.testing.assert_close(saved["model", name], weights, atol=1e-4, rtol=0)


def test_each_drawn_answer_gets_the_reward_that_its_assertion_deserves(guesser, recorded):
    tokenizer = AutoTokenizer.from_pretrained(guesser)
    forms = {
        "output": r"f\((?P<n>\d)\) == (?P<value>True|False)<end>",
        "input": r"(?P<value>True|False) == f\((?P<n>\d)\)<end>",
    }
    seen = set()
    for group in (group for groups in recorded[1] for group in groups):
        for answer, reward in zip(group.completions, group.rewards, strict=True):
            claim = tokenizer.decode(group.prompt + answer).rpartition("assert ")[2]
            for task, form in forms.items():
                if found := re.fullmatch(form, claim):
                    assert reward == (str(int(found["n"]) > 4) == found["value"])
                    seen.add((task, reward))
    assert {task for task, _ in seen} == {"input", "output"}
    assert {reward for _, reward in seen} == {0, 1}


def test_the_curves_go_on_and_count_the_tokens(recorded):
    folder, steps = recorded
    assert steps_of(folder, "pass@1") == [0, 2, 5, 6]
    assert (steps_of(folder, "loss"), steps_of(folder, "reward")) == ([1, 2], [3, 4, 5, 6])
    assert curve(folder, "learning_rate")[2:] == [1e-3] * 4
    assert curve(folder, "reward") == [fmean(r for g in step for r in g.rewards) for step in steps]
    groups = [group for step in steps for group in step]
    assert curve(folder, "tokens_prompted")[-1] == sum(len(g.prompt) for g in groups)
    assert curve(folder, "tokens_generated")[-1] == sum(
        len(a) for g in groups for a in g.completions
    )
    # Where answers differ in reward, each distinct beginning of one is read once.
    beginnings = [
        {tuple((g.prompt + a)[:end]) for a in g.completions for end in range(1, len(g.prompt + a))}
        for g in groups
        if len(set(g.rewards)) > 1
    ]
    trained = curve(folder, "tokens_trained")
    assert trained[-1] - trained[1] == sum(map(len, beginnings))


def test_the_record_of_time_has_every_activity_and_the_work_of_both_phases(recorded):
    folder, _ = recorded
    (launch,) = read_launches(folder)
    assert (launch.device, launch.ranks, launch.first_step, launch.last_step) == ("CPU", 1, 0, 6)
    assert launch.tokens == curve(folder, "tokens_trained")[-1]
    assert [name for name in ACTIVITIES if not launch.seconds[name]] == []


def test_export_takes_the_rewarded_model_with_no_pad_token_added(recorded, tmp_path):
    assert export(recorded[0].root, tmp_path).step == 6
    assert AutoTokenizer.from_pretrained(tmp_path).pad_token is None
    for name in ("config.json", "generation_config.json"):
        assert read_json(tmp_path / name).get("pad_token_id") is None


@pytest.mark.parametrize("step", [2, 3])
def test_a_restart_changes_no_bit_and_no_count(guesser, recorded, tmp_path, step):
    whole, resumed = recorded[0], copy_at_step(recorded[0], step, tmp_path / "run")
    train(reward_config(guesser), resumed)
    torch.testing.assert_close(saved_tensors(resumed), saved_tensors(whole), atol=0, rtol=0)
    for metric in ("reward", "tokens_trained", "tokens_generated"):
        assert curve(resumed, metric) == curve(whole, metric)[step - 6 :]


def test_padded_rows_and_small_micro_batches_learn_the_same(guesser, recorded, tmp_path):
    config = reward_config(guesser, micro_batch_tokens=70, gradient_checkpointing=True)
    eager = config.model.model_copy(update={"attention": "eager"})
    folder = copy_at_step(recorded[0], 2, tmp_path / "run")
    train(config.model_copy(update={"model": eager}), folder)
    assert curve(folder, "grad_norm") == pytest.approx(
        curve(recorded[0], "grad_norm")[2:], rel=1e-3
    )


def test_it_pauses_between_the_phases_and_within_the_reward(
    guesser, recorded, tmp_path, monkeypatch
):
    folder, usual, due = make_run(tmp_path, easy_samples()), stage.run_callbacks, {2, 5}

    class Flag(TrainerCallback):
        def on_step_begin(self, args, state, control, **_):
            if state.global_step + 1 in due:
                due.remove(state.global_step + 1)
                folder.stop_flag.touch()

    monkeypatch.setattr(stage, "run_callbacks", lambda *a: [*usual(*a), Flag()])
    config = reward_config(guesser, log_every=3, keep_checkpoints=1)
    for step in (2, 4):  # The second request cuts the rollout of step 5 short.
        with pytest.raises(PausedError, match=f"Saved step {step} and paused"):
            train(config, folder)
        folder.stop_flag.unlink()
    train(config, folder)
    first, *others = curve(recorded[0], "reward")
    assert curve(folder, "reward") == [first, fmean(others)]
    assert list(list_checkpoints(folder)) == [2, 6]  # The fine-tuned model is spared.


def test_the_watcher_evaluates_both_phases_of_an_adapter(guesser, tmp_path):
    config = reward_config(guesser, evaluation=HELDOUT | {"mode": "watch"}, lora_rank=2)
    train(config, folder := make_run(tmp_path, easy_samples()))
    write_text(folder.config, dump_config(config))
    write_json(folder.provenance, read_json(folder.provenance) | {"format_version": 1})
    assert watch(folder.root, once=True) == [0, 2, 5, 6]


def test_traces_are_rewarded_after_a_budget_of_tokens(tmp_path):
    traces = {"prompt": "trace", "trace_tokens": 24}
    tracer = save_guesser(tmp_path, max_steps=50, **traces)
    config = reward_config(tracer, max_steps=99, max_tokens=1500, **traces)
    train(config, folder := make_run(tmp_path / "rewarded", easy_samples()))
    last = steps_of(folder, "loss")[-1]
    assert last < 99
    assert steps_of(folder, "reward") == [last + 1, last + 2, last + 3, last + 4]
    assert 0 < fmean(curve(folder, "reward")) < 1


def test_a_reward_that_nothing_earns_is_reported(tmp_path, caplog):
    config = reward_config(save_model(tmp_path / "model"), reward={"steps": 5, "prompts": 1})
    train(config, folder := make_run(tmp_path / "run"))
    assert curve(folder, "reward") == [0] * 5
    assert "Since step 2, no question has had both a right and a wrong answer" in caplog.text


def test_questions_come_once_each_from_the_train_split_less_leaks_and_long_ones(guesser, tmp_path):
    own = make_samples(4)
    leaked = [replace(sample, extra={"leak": "sample_0"}) for sample in make_samples(2, first=50)]
    long = replace(own[0], id="long", code=own[0].code + "  # and so on" * 99)
    config = reward_config(guesser, max_length=200, reward={"steps": 9})
    questions = choose_questions(config, make_run(tmp_path, [*leaked, *own, long]))
    asked = [(q.sample.id, q.task) for step in range(4) for q in questions.batch(step)]
    assert sorted(asked) == [(sample.id, task) for sample in own for task in ("input", "output")]


def test_a_reward_with_nothing_to_ask_is_refused_before_any_training(guesser, tmp_path):
    folder = make_run(tmp_path, [replace(s, extra={"leak": "x"}) for s in easy_samples()])
    with pytest.raises(InputError, match="nothing to ask"):
        train(reward_config(guesser), folder)
    assert not folder.metrics.exists()


def test_early_stopping_and_lone_answers_are_refused():
    with pytest.raises(InputError, match=r"eval\.patience=null or reward\.steps=0"):
        load_config("quickstart", ["reward.steps=1", "eval.patience=2"])
    with pytest.raises(InputError, match=r"reward\.samples"):
        load_config("quickstart", ["reward.samples=1"])
