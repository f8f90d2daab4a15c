"""One real run of a thinking chat model on a mixture, whose served teacher is scripted."""

import csv
import json
import shutil
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

import cruxtune
from cruxtune.cli.commands.run import command
from cruxtune.core.config.load import load_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, read_jsonl, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.inference.models import load_tokenizer
from cruxtune.pipeline import run_teacher_part
from cruxtune.runs.inspection import inspect_examples
from cruxtune.train.data.dataset import load_examples
from tests.chat_models import save_chat_model
from tests.inference.servers import chat_reply, scripted_server
from tests.teacher.scripted import ITEM, LONG, SAMPLES, TESTED, ScriptedTeacher, question_in
from tests.tiny_run import write_tiny_config

pytestmark = pytest.mark.slow

KEY = "sk-kept-out-of-files"
KILLED_AT = 9
BUDGET = 300


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Its first launch is killed while it waits for a reply."""
    root = tmp_path_factory.mktemp("teacher")
    folder, teacher = RunFolder(root / "run"), ScriptedTeacher(root / "run")
    write_jsonl(root / "mine.jsonl", [*SAMPLES, ITEM])
    write_jsonl(root / "replay.jsonl", [{"text": "The tide comes in twice a day."}])
    mix = {
        "made": {"source": "synthesis", "functions": 6, "inputs": 1, "weight": 1},
        "mine": {"source": "import", "file": str(root / "mine.jsonl"), "weight": 2},
        "replay": {"source": "text", "file": str(root / "replay.jsonl"), "weight": 1},
    }
    killed = threading.Event()

    def respond(request):
        if len(requests) == KILLED_AT and not killed.is_set():
            killed.set()
            return first.kill()
        return teacher(request)

    with scripted_server(respond) as (address, requests), pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRUXTUNE_API_KEY", KEY)
        settings = {
            "data.mix": mix,
            "split": {"heldout_functions": 1, "seed": 26},  # It holds out `unseen`.
            "teacher": {"model": "sage", "endpoint": address, "concurrency": 1},
            "train.prompt": "reasoning",
            "train.chat": True,
            "train.thinking": True,
            "train.thinking_tokens": 1,
            "train.reasoning_tokens": BUDGET,
            "eval.train_items": 1,
            "eval.test_items": 0,
            "eval.tasks": ["output"],
        }
        config = write_tiny_config(root, save_chat_model(root / "model"), **settings)
        write_jsonl(root / "items.jsonl", [ITEM])
        words = ["run", config, "--out", folder.root, "--until", "teacher"]
        first = subprocess.Popen([sys.executable, "-m", "cruxtune", *map(str, words)])
        assert first.wait(300) == -signal.SIGKILL
        cruxtune.run(config, folder.root)
        yield SimpleNamespace(config=config, folder=folder, asked=list(requests), requests=requests)


def test_right_replies_are_kept_with_the_teachers_own_input(taught):
    steps = {name: f"Follow {name} line by line." for name in ("right", "late", "hidden")}
    rows = (row for row in read_jsonl(taught.folder.taught_samples) if row["mix_source"] == "mine")
    assert {row["id"]: row["teacher_solutions"] for row in rows} == {
        name: {
            "input": {"reasoning": text, "answer": "f(-3)"},
            "output": {"reasoning": text, "answer": "12"},
        }
        for name, text in (steps | {"long": LONG}).items()
    }


def test_every_other_reply_is_rejected_with_its_reason(taught):
    found = {}
    for row in read_jsonl(taught.folder.teacher / "rejected.jsonl"):
        found.setdefault((row["id"], row["task"]), []).append(row["reason"])
    expected = {
        "late": ["wrong"],
        "wrong": ["wrong", "wrong"],
        "cut": ["cut_off", "cut_off"],
        "bare": ["no_reasoning", "no_reasoning"],
        "quoting": ["quotes_benchmark"],
        "peeking": ["quotes_heldout"],
        "tested": ["shows_answer"],
    }
    assert found == {(n, task): expected[n] for n in expected for task in ("input", "output")}
    summary = read_json(taught.folder.teacher_summary)
    mine = summary["sources"]["mine"]
    assert (mine["questions"], mine["replies"], mine["kept"], mine["yield"]) == (20, 26, 8, 0.4)
    assert (mine["kept_at_first_attempt"], summary["sources"]["made"]["yield"]) == (6, 1)


def test_the_teacher_sees_no_benchmark_or_heldout_function_and_no_answer(taught):
    unseen = [TESTED, *(row["code"] for row in read_jsonl(taught.folder.heldout_samples))]
    for request in taught.asked:
        message, asked = request.json["messages"][0]["content"], question_in(request)
        assert not any(code in message for code in unseen)
        assert asked.endswith(("== ??", "== f(??)"))
        assert ">>>" not in message


def test_a_killed_run_asks_again_only_what_was_in_flight(taught):
    asked = [json.dumps(request.json) for request in taught.asked]
    replies = read_json(taught.folder.teacher_summary)["replies"]
    stored = (taught.folder.teacher_replies / "0.jsonl").read_text().strip().split("\n")
    assert len(set(asked)) == len(stored) == replies
    # The kill may also come before the previous reply is written.
    assert 1 <= len(asked) - replies <= 2


def test_the_key_is_sent_and_never_stored(taught):
    assert {request.headers["Authorization"] for request in taught.asked} == {f"Bearer {KEY}"}
    files = (path for path in taught.folder.root.rglob("*") if path.is_file())
    assert not [path for path in files if KEY.encode() in path.read_bytes()]


def test_the_loss_falls_on_the_thought_and_the_teachers_answer(taught):
    tokenizer = load_tokenizer(load_config(taught.config).model)
    examples = [row for row in load_examples(taught.folder) if row["id"] == "right"]
    learnt = [tokenizer.decode(row["input_ids"][row["prompt_length"] :]) for row in examples]
    thought = "<think>\nFollow right line by line.\n</think>\n\n"
    assert learnt == [
        f"{thought}[ANSWER]\nassert {assertion}\n[/ANSWER]<|im_end|>"
        for assertion in ("12 == f(-3)", "f(3) == 12")
    ]


def test_the_yield_and_the_overlong_replies_are_in_the_terminal_and_the_report(taught, capsys):
    command(str(taught.config), out=taught.folder.root)
    printed, page = capsys.readouterr().out, taught.folder.report.read_text()
    for text in (
        "quotes_benchmark",
        "Dropped: 2 over train.reasoning_tokens.",
        "likely to be easier",
    ):
        assert text in printed
        assert text in page
    with (taught.folder.root / "tables/teacher-yield.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[-1] == ["source mine", "20", "26", "6", "8", "40.0"]
    assert len(taught.requests) == len(taught.asked)


def test_an_export_is_asked_as_it_was_trained_and_scored_by_its_final_answer(taught, tmp_path):
    export = tmp_path / "export"
    cruxtune.export(taught.folder.root, export)
    write_jsonl(tmp_path / "items.jsonl", SAMPLES[:1])
    reply = "<think>\nassert f(3) == 11\nNo.\n</think>\n\n[ANSWER]\nassert f(3) == 12\n[/ANSWER]"
    with scripted_server(lambda _: chat_reply(content=reply)) as (address, requests):
        options = {"benchmark": tmp_path / "items.jsonl", "endpoint": address, "temperature": 0}
        scored = cruxtune.evaluate(export, tmp_path / "eval", task="output", **options)
    assert scored["output"].results() == {"right": [True]}
    body, tokenizer = requests[0].json, load_tokenizer(load_config(taught.config).model)
    sent = tokenizer.apply_chat_template(
        body["messages"], add_generation_prompt=True, tokenize=False, **body["chat_template_kwargs"]
    )
    trained = [row for row in load_examples(taught.folder) if row["id"] == "right"][1]
    assert sent == tokenizer.decode(trained["input_ids"][: trained["prompt_length"]])
    assert body["max_tokens"] == BUDGET + 256 + 1


def test_other_settings_are_refused_once_the_teacher_has_replied(taught):
    with pytest.raises(InputError, match=r"teacher\.temperature was at its default and is now 1"):
        cruxtune.run(taught.config, taught.folder.root, overrides=["teacher.temperature=1"])


def test_a_new_run_reuses_the_replies_of_the_same_teacher_only(taught, tmp_path):
    reuse = [f"teacher.reuse={taught.folder.root}", "train.reasoning_tokens=900"]
    with pytest.raises(InputError, match=r'teacher\.model was "sage" and is now "other"'):
        cruxtune.run(taught.config, tmp_path, overrides=[*reuse, "teacher.model=other"])
    cruxtune.run(taught.config, tmp_path, overrides=reuse, until="teacher")
    assert (
        RunFolder(tmp_path).taught_samples.read_text() == taught.folder.taught_samples.read_text()
    )
    assert len(taught.requests) == len(taught.asked)


def test_the_tasks_of_an_array_give_what_one_process_does(taught, tmp_path):
    copy = RunFolder(tmp_path / "copy")
    shutil.copytree(
        taught.folder.root, copy.root, ignore=shutil.ignore_patterns("teacher", "train")
    )
    with scripted_server(ScriptedTeacher(copy.root)) as (address, requests):
        moved = [f"teacher.endpoint={address}"]
        for part in (2, 0, 1):
            run_teacher_part(load_config(taught.config, moved), copy, part, 3)
        asked = len(requests)
        (copy.teacher_replies / "1.jsonl").rename(tmp_path / "1.jsonl")
        with pytest.raises(InputError, match="has lost the replies to 10 questions"):
            cruxtune.run(taught.config, copy.root, overrides=moved, until="teacher")
        (tmp_path / "1.jsonl").rename(copy.teacher_replies / "1.jsonl")
        cruxtune.run(taught.config, copy.root, overrides=moved, until="teacher")
    assert len(requests) == asked == read_json(copy.teacher_summary)["replies"]
    assert copy.taught_samples.read_text() == taught.folder.taught_samples.read_text()


def test_inspect_shows_the_runs_reasoning_or_a_stand_in(taught):
    def shown(source):
        marked = inspect_examples(source, count=1)
        return next("".join(e.supervised) for e in marked if e.source == "mine")

    assert "Follow right line by line." in shown(taught.folder.root)
    assert "The teacher's reasoning will stand here." in shown(taught.config)


def test_the_kept_replies_can_be_written_for_other_trainers(taught, tmp_path):
    cruxtune.export_examples(taught.folder.taught_samples, tmp_path, prompt="reasoning")
    rows = [row for row in read_jsonl(tmp_path / "prompt_completion.jsonl") if row["id"] == "right"]
    assert rows[0]["completion"] == (
        "Follow right line by line.\n[/THOUGHT]\n[ANSWER]\nassert 12 == f(-3)\n[/ANSWER]"
    )
