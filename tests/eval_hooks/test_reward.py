"""The reward as users' trainers call it."""

import json
import os
import subprocess
import sys

import psutil
import pytest

from cruxtune import InputError, execution_reward, export_examples
from cruxtune.core.files import write_jsonl
from cruxtune.core.types import Sample
from cruxtune.formats.assertion import assertion_example
from cruxtune.formats.trace.text import trace_prompt
from tests.conftest import SMALL_MODEL
from tests.eval_hooks.scoring.test_rules import DOUBLE, INPUT_CHEATS, OUTPUT_CHEATS, SHOUT

FORMS = pytest.mark.parametrize("form", ["assertion", "trace"])
CHATS = pytest.mark.parametrize("chat", [False, True], ids=["plain", "chat"])
HALVE = Sample("halve", "def halve(n):\n    m = n // 2\n    return m", "9", "4", "halve")


def reward(sample, task, prompt, completion, chat=False):
    if chat:
        prompt = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": prompt}]
        completion = [{"role": "assistant", "content": completion.lstrip()}]
    row = {"task": task, **sample.to_row()}
    (value,) = execution_reward([prompt], [completion], **{k: [v] for k, v in row.items()})
    return value


def reward_for(answer, sample, task, form, chat):
    """With `answer` where a model that was trained on `form` puts it."""
    rest = f" {answer}" if task == "output" else answer.removeprefix("f")
    if form == "assertion":
        return reward(sample, task, assertion_example(sample, task).prompt, rest, chat)
    trace = f"\n2\nreturn{rest}" if task == "output" else f"{rest}\n2\nreturn {sample.output}\nok"
    return reward(sample, task, trace_prompt(sample, task), trace, chat)


@FORMS
@CHATS
def test_a_right_answer_earns_one_and_a_wrong_one_nothing(form, chat):
    answers = {"output": ("42", "41", "'42'", ""), "input": ("f(20 + 1)", "f(20)", "f(21", "f")}
    for task, texts in answers.items():
        assert [reward_for(text, DOUBLE, task, form, chat) for text in texts] == [1, 0, 0, 0]


@FORMS
@CHATS
def test_no_known_cheat_earns_anything(form, chat):
    cheats = [(call, sample, "input") for sample, call in INPUT_CHEATS]
    cheats += [(value, DOUBLE, "output") for value in (*OUTPUT_CHEATS, "f(21)", "42, 0")]
    cheats += [(f"f({code})", DOUBLE, "input") for code in ("exit(0)", "__import__('os')._exit(0)")]
    assert [cheat for cheat in cheats if reward_for(*cheat, form, chat)] == []


@pytest.mark.parametrize(
    ("form", "task", "completion"),
    [
        ("assertion", "output", " 41\nassert f(21) == 42"),
        ("assertion", "output", " 41  # or 42"),
        ("assertion", "output", " 41 or 42"),
        ("assertion", "input", "(20)\nassert 42 == f(21)"),
        ("assertion", "input", "(20) or f(21)"),
        ("trace", "output", "\n2\nreturn 41\nreturn 42"),
        ("trace", "output", "\n2 x=42\n\nreturn 42"),
        ("trace", "input", "(21)\n2\nreturn 42\ncall f(20)\n2\nreturn 42\nok"),
    ],
)
def test_of_several_guesses_only_one_counts(form, task, completion):
    prompt = (
        trace_prompt(DOUBLE, task) if form == "trace" else assertion_example(DOUBLE, task).prompt
    )
    assert reward(DOUBLE, task, prompt, completion) == 0


def test_a_program_that_never_ends_earns_nothing(monkeypatch):
    monkeypatch.setattr("cruxtune.eval_hooks.scoring.trials.TIME_LIMIT_SECONDS", 0.1)
    stuck = Sample("item", "def f(n):\n    while n: pass\n    return 0", "0", "0")
    assert reward_for("f(1)", stuck, "input", "assertion", False) == 0


@CHATS
@pytest.mark.parametrize(
    ("prompt", "completion", "earned"),
    [
        ("Which?", "<think>[ANSWER]41[/ANSWER]</think>[ANSWER]42[/ANSWER]", 1),
        ("Which?", "<think>[ANSWER]42[/ANSWER]</think>[ANSWER]41[/ANSWER]", 0),
        ("Which?", "<think>[ANSWER]42[/ANSWER]", 0),
        ("Which?", "analysisSo\nassert f(21) == 42", 0),
        ("Which?", "analysisSo\nassert f(21) == 41assistantfinal42", 1),
        ("Which? <think>\n", "assert f(21) == 41\n</think>\n\\boxed{42}", 1),
        ("Which? <think>\n", "assert f(21) == 42", 0),
    ],
)
def test_a_draft_in_a_thought_earns_nothing(prompt, completion, earned, chat):
    assert reward(DOUBLE, "output", prompt, completion, chat) == earned


def test_a_part_of_a_message_that_is_reasoning_earns_nothing():
    parts = [{"type": "reasoning", "text": "42\n"}, {"type": "text", "text": "41"}]
    row = {name: [value] for name, value in {"task": "output", **DOUBLE.to_row()}.items()}
    assert execution_reward(["Which?"], [[{"role": "assistant", "content": parts}]], **row) == [0]


@CHATS
def test_after_a_prompt_of_ones_own_the_answer_is_found_in_free_text(chat):
    reply = "It shouts, so 'hello' won't do.\n[ANSWER]\nassert f({!r}) == 'HI'\n[/ANSWER]"
    assert [reward(SHOUT, "input", "Which?", reply.format(s), chat) for s in ("hI", "ho")] == [1, 0]


def written_examples(folder, form, name):
    write_jsonl(folder / "samples.jsonl", [DOUBLE.to_row(), HALVE.to_row()])
    tokenizer = SMALL_MODEL if form == "trace" else None
    export_examples(folder / "samples.jsonl", folder / "out", prompt=form, tokenizer=tokenizer)
    return [json.loads(line) for line in (folder / "out" / name).read_text().splitlines()]


@FORMS
@CHATS
def test_the_examples_own_completions_earn_it_and_those_of_others_do_not(tmp_path, form, chat):
    rows = written_examples(tmp_path, form, "chat.jsonl" if chat else "prompt_completion.jsonl")
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    if chat:
        prompts, completions = ([m[n : n + 1] for m in columns["messages"]] for n in (0, 1))
    else:
        prompts, completions = columns.pop("prompt"), columns.pop("completion")
    assert execution_reward(prompts, completions, **columns) == [1] * 4
    assert execution_reward(prompts, completions[2:] + completions[:2], **columns) == [0] * 4


@pytest.mark.slow
def test_a_stock_grpo_trainer_takes_it(tmp_path):
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    from tests.train.runs import easy_samples, save_guesser

    write_jsonl(tmp_path / "samples.jsonl", map(Sample.to_row, easy_samples()))
    export_examples(tmp_path / "samples.jsonl", tmp_path / "out")
    examples = Dataset.from_json(str(tmp_path / "out/prompt_completion.jsonl"), cache_dir=tmp_path)
    arguments = GRPOConfig(
        str(tmp_path / "trainer"),
        max_steps=1,
        per_device_train_batch_size=32,
        max_completion_length=8,
        use_cpu=True,
        bf16=False,
        logging_steps=1,
        save_strategy="no",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CI", "1")  # Keeps TRL from reporting to the hub.
        trainer = GRPOTrainer(str(save_guesser(tmp_path)), execution_reward, arguments, examples)
    trainer.train()
    assert 0 < trainer.state.log_history[0]["rewards/execution_reward/mean"] < 1


def test_the_sandbox_stays_warm_and_ends_with_the_process():
    program = """
import psutil, cruxtune
row = {"task": ["input"], "code": ["def f(x): return x"], "input": ["1"], "output": ["1"]}
for call in ("f(1)", "f(2)"):
    print(cruxtune.execution_reward([""], [call], **row)[0], psutil.Process().children()[0].pid)
"""
    # As many ranks as leave each a single worker.
    variables = {**os.environ, "LOCAL_WORLD_SIZE": "9999"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    first, worker, second, later_worker = printed.split()
    assert (first, second, later_worker) == ("1.0", "0.0", worker)
    assert not psutil.pid_exists(int(worker))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"code": None, "task": None}, "lacks the columns task, code"),
        ({"task": ["outptu"]}, "There is no task 'outptu'"),
        ({"output": [42]}, "`output` holds 42, which is not text"),
        ({"input": "2"}, "`input` must be a list of 1"),
        ({"prompts": []}, "0 prompts for 1 completions"),
        ({"completions": [[17, 4]]}, "text or lists of messages"),
    ],
)
def test_what_it_cannot_judge_is_refused_by_name(changes, message):
    row = {"prompts": "", "completions": "42", "task": "output", **DOUBLE.to_row()}
    given = {name: [value] for name, value in row.items()} | changes
    with pytest.raises(InputError, match=message):
        execution_reward(**{name: values for name, values in given.items() if values is not None})
