"""`evaluate --task code`, and code writing as a hook of a run."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from cruxtune import InputError, evaluate, run, watch
from cruxtune.analysis.curves import accuracy_curves
from cruxtune.analysis.run_report.transfer import section
from cruxtune.core.config.load import load_config
from cruxtune.core.files import read_json, read_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import read_metrics, record_metrics
from cruxtune.eval_hooks.tasks.code_writing.problems import Problem
from cruxtune.inference.generator import Completion
from cruxtune.train.hooks import run_items
from tests.analysis.scripted_runs import scripted_run
from tests.eval_hooks.tasks.code_writing.problems import (
    HALVE,
    NEEDS_SOCKET,
    SAVE,
    giving,
    write_benchmark,
)
from tests.inference.servers import chat_reply, completion, scripted_server
from tests.tiny_run import write_tiny_config

WHOLE = SAVE.code_prompt + SAVE.canonical_solution


def ask(tmp_path, tasks, reply, **options):
    file = write_benchmark(tmp_path / "toys.jsonl", *tasks)
    with scripted_server(lambda request: completion(reply)) as (address, requests):
        options |= {"task": "code", "benchmark": file, "temperature": 0, "endpoint": address}
        scored = evaluate("served", tmp_path / "out", **options)["code"]
        assert evaluate("served", tmp_path / "out", **options) == {"code": scored}
    return scored, [request.json for request in requests]


def test_a_base_model_continues_available_tasks_once_and_is_cut_where_it_runs_on(tmp_path):
    reply = f"\n{HALVE.canonical_solution}\nassert halve(1) == 'wrong'\ndef more("
    scored, (request,) = ask(tmp_path, [HALVE, NEEDS_SOCKET], reply)
    assert request["prompt"] + "\n" == HALVE.prompt
    assert (scored.results(), list(scored.unavailable)) == ({HALVE.id: [True]}, [NEEDS_SOCKET.id])
    generations = read_json(tmp_path / "out" / "code" / "generations.json")
    assert generations == {HALVE.id: [HALVE.canonical_solution + "\n"]}


@pytest.mark.parametrize(
    ("chat", "reply"),
    [(True, f"Sure!\n```python\n{WHOLE}\ntask_func()\n```"), (False, f"{WHOLE}\n```\nDone.")],
)
def test_an_instruction_is_answered_with_a_whole_program(tmp_path, chat, reply):
    scored, (request,) = ask(tmp_path, [SAVE], reply, prompt="instruct", chat=chat)
    asked = request["messages"][0]["content"] if chat else request["prompt"]
    assert asked.startswith("Save a value as JSON.")
    assert scored.results() == {SAVE.id: [True]}
    assert scored.benchmark.startswith("toys (instruct")


def test_code_is_taken_from_no_failure_filtered_reply_or_reasoning(tmp_path, caplog):
    block = f"```python\n{WHOLE}\n```"
    script = iter(
        [
            chat_reply("error", content=block[:30]),
            chat_reply(content=block),
            chat_reply("content_filter", content=block),
            chat_reply(content="", reasoning_content=block),
        ]
    )
    options = {"task": "code", "benchmark": write_benchmark(tmp_path / "toys.jsonl", SAVE)}
    options |= {"chat": True, "samples": 3, "concurrency": 1}
    with scripted_server(lambda _: next(script)) as (address, _):
        scored = evaluate("served", tmp_path / "out", endpoint=address, **options)["code"]
    assert scored.verdicts["strict"] == {SAVE.id: ["passed", "no_code", "no_code"]}
    assert scored.endings == {"filtered": 1, "empty": 1}
    assert "1 of 3 code replies count as failed" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "instruct"}, "no instruct prompts"),
        ({"prompt": "cot"}, "complete, instruct"),
        ({"rename_variables": True}, "--rename-variables"),
    ],
)
def test_options_that_do_not_apply_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        ask(tmp_path, [HALVE], "", **options)


def test_a_run_is_decontaminated_of_the_benchmarks_that_it_tracks(tmp_path):
    config = write_tiny_config(tmp_path, "unused")
    plain = RunFolder(run(config, tmp_path / "plain", until="decontam"))
    code = next(read_jsonl(plain.train_samples))["code"]
    head, _, body = code.partition("):\n")
    copy = Problem("Toy/copy", f'{head}):\n    """Words."""\n', body, HALVE.test, "f")
    file = write_benchmark(tmp_path / "toys.jsonl", HALVE, copy)
    overrides = [f"eval.code.benchmarks={file}", "eval.code.items=1"]
    tracked = RunFolder(run(config, tmp_path / "tracked", overrides=overrides, until="decontam"))
    removed = {
        row["code"]: row["benchmark_id"] for row in read_jsonl(tracked.decontam / "removed.jsonl")
    }
    assert removed[code] == "Toy/copy"
    assert code not in {row["code"] for row in read_jsonl(tracked.train_samples)}


def keep_only_the_labels_text(folder):
    """As the first release stored them."""
    for file in (folder.metrics, *folder.eval.glob("*/*/scored.json")):
        file.write_text(file.read_text().replace('"benchmark_facts":', '"unread":'))


@pytest.mark.parametrize("name", ["toys", "toys (chat)"])
def test_the_report_says_what_training_did_to_code_writing(tmp_path, sandbox, monkeypatch, name):
    from cruxtune.eval_hooks.training import step_evaluator

    class Learner:
        def __init__(self, solved):
            self.solved = solved

        def generate_each(self, asked):
            for index in range(len(asked)):
                yield index, [Completion(f"\n    return {int(index < self.solved)}")]

    tasks = [giving(n, "return 1") for n in range(10)]
    file = write_benchmark(tmp_path / f"{name}.jsonl", *tasks, NEEDS_SOCKET)
    folder = scripted_run(tmp_path, sandbox, settings={"eval.code.benchmarks": [str(file)]})
    assert section(folder) is None
    config, curves = load_config(folder.config), accuracy_curves(read_metrics(folder.metrics))
    monkeypatch.setattr(step_evaluator, "fingerprint", lambda model: "weights")
    monkeypatch.setattr(step_evaluator, "generation_mode", lambda model, *_: nullcontext(model))
    only_code = replace(run_items(config, folder), splits={})
    evaluator = step_evaluator.StepEvaluator(folder, only_code, config.eval, workers=1)
    for step, solved in ((0, 1), (10, 3), (20, 9)):
        record_metrics(folder.metrics, evaluator.evaluate(step, Learner(solved), None))
    sentence, figure, _, causes = section(folder).blocks
    assert sentence.startswith(
        f"{name}, 10 of 11 tasks available: pass@1 went from 10.0 to 90.0 by step 20, "
        "which is a gain"
    )
    (path,) = figure.plot.axes[1].lines
    assert path.get_xydata().tolist() == [[12.5, 10], [37.5, 30], [62.5, 90]]
    assert figure.data.rows[-1][2].low == pytest.approx(59.58, abs=0.01)  # Wilson's, for 9 of 10
    assert causes.rows == [[name, "the sandbox denies a call", 1]]
    assert accuracy_curves(read_metrics(folder.metrics)) == curves

    keep_only_the_labels_text(folder)
    assert section(folder).blocks[0] == sentence


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["inline", "watch"])
def test_a_real_run_tracks_two_benchmarks_from_its_own_copies(tmp_path, tiny_model, mode):
    files = [
        write_benchmark(tmp_path / "first.jsonl", HALVE, NEEDS_SOCKET),
        write_benchmark(tmp_path / "second.jsonl", SAVE, giving("one", "return 1")),
    ]
    settings = {"eval.code.benchmarks": list(map(str, files)), "eval.code.max_new_tokens": 3}
    config = write_tiny_config(tmp_path, tiny_model, **settings, **{"eval.mode": mode})
    run(config, tmp_path / "run", until="data")
    for file in files:
        file.unlink()
    folder = RunFolder(run(config, tmp_path / "run", until="train"))
    if mode == "watch":
        assert watch(folder.root) == [0, 2]
    rows = [m for m in read_metrics(folder.metrics) if (m.task, m.metric) == ("code", "pass@1")]
    assert [(m.step, m.split, m.benchmark, m.n) for m in rows] == [
        (step, "transfer", name, count)
        for step in (0, 2)
        for name, count in (("first", 1), ("second", 2))
    ]
    (said,) = read_jsonl(folder.code_evaluation(2, "first") / "replies.jsonl")
    assert said["replies"][0]["text"]
