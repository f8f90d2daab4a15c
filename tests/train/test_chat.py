"""A run with `train.chat`: training, the reward, evaluation and the export all use the template."""

import logging
import shutil

import pytest
from transformers import AutoTokenizer, GenerationConfig

from cruxtune.core.config.load import dump_config, load_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, read_jsonl, write_json, write_jsonl, write_text
from cruxtune.eval_hooks.evaluate import evaluate
from cruxtune.inference.local.generator import LocalGenerator
from cruxtune.runs.inspection import inspect_examples
from cruxtune.train.chat_check import check_chat
from cruxtune.train.checkpoint.export import export
from cruxtune.train.data.dataset import load_examples
from cruxtune.train.distributed.launch import train
from cruxtune.train.reward.rollouts import Rollouts
from cruxtune.train.watch import watch
from tests.chat_models import save_chat_model
from tests.inference.servers import chat_reply, scripted_server
from tests.train.runs import curve, easy_samples, make_config, make_run, save_model

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("chat")]

STEPS = 60
EVALUATION = {"every": 99, "train_items": 4, "heldout_items": 0, "test_items": 0, "temperature": 0}


def recording_prompts(patch):
    """The tokens of every prompt that a local model is sent from now on."""
    sent, run = [], LocalGenerator._run
    patch.setattr(
        LocalGenerator,
        "_run",
        lambda self, requests: sent.extend(r.prompt for r in requests) or run(self, requests),
    )
    return sent


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its model ends a turn with a token that neither its tokenizer nor its settings name."""
    root = tmp_path_factory.mktemp("chat")
    config = make_config(
        save_chat_model(root / "model", "llama3"),
        evaluation=EVALUATION | {"max_new_tokens": 1},
        reward={"steps": 1, "prompts": 6, "samples": 6, "learning_rate": 1e-4},
        chat=True,
        max_steps=STEPS,
        batch_size=8,
        learning_rate=2e-2,
        checkpoint_every=99,
    )
    folder, groups, draw = make_run(root / "run", easy_samples()), [], Rollouts.draw
    write_text(folder.config, dump_config(config))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Rollouts, "draw", lambda *a: groups.extend(draw(*a)) or groups)
        sent = recording_prompts(patch)
        train(config, folder)
    write_json(folder.train / "settings.json", config.essentials())
    return folder, sent, groups


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    return export(run[0].root, tmp_path_factory.mktemp("export") / "out").folder


def trained_prompts(folder):
    return [row["input_ids"][: row["prompt_length"]] for row in load_examples(folder)]


def test_evaluation_and_the_reward_send_the_prompts_of_training(run):
    folder, sent, groups = run
    trained = trained_prompts(folder)
    assert len(sent) == 3 * 8 + 6
    assert all(prompt in trained for prompt in sent + [group.prompt for group in groups])


def test_the_reward_learns_from_replies_that_end_their_turn(run, exported):
    folder, _, groups = run
    end = AutoTokenizer.from_pretrained(exported).convert_tokens_to_ids("<|eot_id|>")
    assert any(reply[-1] == end for group in groups for reply in group.completions)
    assert not any(end in reply[:-1] for group in groups for reply in group.completions)
    assert 0 < curve(folder, "reward")[0] < 1
    assert curve(folder, "grad_norm")[STEPS] > 0
    assert end in GenerationConfig.from_pretrained(exported).eos_token_id


def test_an_export_and_a_checkpoint_are_asked_as_they_were_trained(
    run, exported, tmp_path, monkeypatch, caplog
):
    folder, sent = run[0], recording_prompts(monkeypatch)
    options = {"benchmark": folder.seen_samples, "task": "output", "temperature": 0, "workers": 1}
    tracked = folder.evaluation(STEPS + 1, "train", "output")
    for name, model in (("export", exported), ("checkpoint", folder.checkpoint(STEPS + 1))):
        assert evaluate(model, tmp_path / name, **options)["output"].pass_at(1).value > 0
        own = tmp_path / name / "output"
        assert read_json(own / "generations.json") == read_json(tracked / "generations.json")
    assert [prompt in trained_prompts(folder) for prompt in sent] == [True] * 8
    evaluate(exported, tmp_path / "plain", plain=True, max_new_tokens=1, **options)
    assert sent[-1] not in trained_prompts(folder)
    assert "was trained in a chat, with thinking off, and is asked otherwise" in caplog.text


@pytest.mark.parametrize(
    ("recorded", "options", "thinking", "cap"),
    [
        ({"train.chat": True}, {}, False, 256),
        ({"train.chat": True, "train.thinking": True, "train.thinking_tokens": 9}, {}, True, 265),
        ({"train.chat": True, "train.prompt": "trace"}, {}, False, 1024),
        ({}, {"chat": True, "thinking": True}, True, 2304),
        ({}, {"chat": True}, None, 256),
    ],
)
def test_a_server_is_told_whether_the_model_thinks(tmp_path, recorded, options, thinking, cap):
    write_json(tmp_path / "export" / "settings.json", recorded)
    options = options | {"benchmark": make_run(tmp_path / "run").benchmark, "temperature": 0}
    with scripted_server(lambda _: chat_reply(content="1")) as (address, requests):
        evaluate(tmp_path / "export", tmp_path / "out", task="output", endpoint=address, **options)
    body = requests[0].json
    assert body.get("chat_template_kwargs", {}).get("enable_thinking") is thinking
    assert body["max_tokens"] == cap
    assert body["messages"][0]["content"].startswith("1 def") == ("train.prompt" in recorded)


def test_the_watcher_asks_every_task_in_a_chat_that_may_think(tmp_path, monkeypatch):
    problem = {"task_id": "p", "prompt": "def one():\n", "canonical_solution": "    return 1\n"}
    problem |= {"entry_point": "one", "test": "def check(f):\n    assert f() == 1\n"}
    write_jsonl(tmp_path / "code.jsonl", [problem])
    code = {"benchmarks": [str(tmp_path / "code.jsonl")], "max_new_tokens": 2}
    config = make_config(
        save_chat_model(tmp_path / "model"),
        evaluation=EVALUATION
        | {"train_items": 1, "max_new_tokens": 1, "mode": "watch", "code": code},
        chat=True,
        thinking=True,
        thinking_tokens=3,
        prompt="trace",
        max_steps=1,
    )
    folder = make_run(tmp_path / "run", easy_samples())
    write_text(folder.config, dump_config(config))
    train(config, folder)
    write_json(folder.provenance, read_json(folder.provenance) | {"format_version": 1})
    asked, generate = [], LocalGenerator.generate_each
    monkeypatch.setattr(
        LocalGenerator,
        "generate_each",
        lambda self, each: asked.extend(each) or generate(self, each),
    )
    assert watch(folder.root, once=True) == [0, 1]
    assert {(prompt.chat, prompt.thinking) for prompt, _ in asked} == {(True, True)}
    assert [sampling.max_new_tokens for _, sampling in asked] == [132, 132, 5, 260, 260, 5]
    labels = {str(row["benchmark"]) for row in read_jsonl(folder.metrics) if row["task"] == "code"}
    assert labels == {"code (chat)"}


def test_inspect_shows_the_templates_tokens(run):
    shown = inspect_examples(run[0].root, count=1)[1]
    assert "".join(shown.prompt).startswith("<|begin_of_text|><|start_header_id|>system")
    assert "".join(shown.supervised) == "[ANSWER]\nassert f(0) == False\n[/ANSWER]<|eot_id|>"


def test_an_unused_template_is_a_warning_only_for_an_instruct_model(exported, tmp_path, caplog):
    def levels(model, **settings):
        caplog.clear()
        with caplog.at_level(logging.INFO, "cruxtune"):
            check_chat(make_config(model, **settings))
        return [r.levelname for r in caplog.records if "train.chat=true" in r.getMessage()]

    base = save_chat_model(tmp_path / "base", "gemma")
    assert levels(base) == ["INFO"]
    assert levels(shutil.copytree(base, tmp_path / "gemma-2-9b-it")) == ["WARNING"]
    for number, source in enumerate(["{{ messages[-1].content ~ eos_token }}", "{% if %}"]):
        other = shutil.copytree(base, tmp_path / f"base-{number}")
        write_text(other / "chat_template.jinja", source)
        assert levels(other) == ["INFO"]
    assert levels(exported, chat=True) == []
    assert levels(exported) == ["WARNING"]
    assert levels(save_model(tmp_path / "plain")) == []
    with pytest.raises(InputError, match=r"no chat template\. Set train\.chat=false"):
        levels(tmp_path / "plain", chat=True)
    with pytest.raises(InputError, match=r"no place for a thought\. Set train\.thinking=false"):
        levels(base, chat=True, thinking=True)


def test_settings_that_need_a_template_are_refused_without_one(tmp_path):
    with pytest.raises(InputError, match=r"set train\.chat=true"):
        load_config("quickstart", ["train.thinking=true"])
    with pytest.raises(InputError, match="A lab model has no chat template"):
        load_config("scratch", ["train.chat=true"])
    with pytest.raises(InputError, match="Give --chat too"):
        evaluate("some/model", tmp_path, thinking=False)
    with pytest.raises(InputError, match="contradict"):
        evaluate("some/model", tmp_path, chat=True, plain=True)
