"""`evaluate` from a benchmark file to scores, with scripted servers and a small local model."""

import json
import os
import re

import pytest

from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.eval_hooks.evaluate import evaluate
from cruxtune.inference import endpoint
from tests.inference.servers import chat_reply, completion, scripted_server

CODE = "def f(number):\n    return number + 10"


@pytest.fixture(autouse=True)
def _no_retries_and_no_real_key(monkeypatch):
    monkeypatch.setattr(endpoint, "RETRIES", 0)
    for variable in endpoint.KEY_VARIABLES:
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def benchmark(tmp_path):
    rows = [{"id": f"n{n}", "code": CODE, "input": f"{n}", "output": f"{n + 10}"} for n in range(8)]
    path = tmp_path / "sums.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def knows_small_numbers(request):
    """Right on 6 of the 8 outputs, and on 2 of the 8 inputs."""
    question = request.json["prompt"].splitlines()[-1]
    number = int(re.search(r"\d+", question)[0])
    if question.endswith("=="):
        return completion(f" {min(number, 5) + 10}\nassert")
    return completion(f"({min(number, 11) - 10})\nassert")


@pytest.fixture
def server():
    with scripted_server(knows_small_numbers) as address_and_requests:
        yield address_and_requests


def read(path):
    return json.loads(path.read_text())


def test_the_command_scores_both_tasks_and_keeps_no_key(cli, server, benchmark, tmp_path):
    out, key = tmp_path / "out", "made-up-key-123"
    arguments = ["--endpoint", server[0], "--benchmark", benchmark, "--out", out]
    result = cli("evaluate", "served", *arguments, env={"OPENAI_API_KEY": key})
    assert result.returncode == 0, result.stderr
    assert read(out / "output" / "scored.json")["pass_at_1"] == 75
    assert read(out / "input" / "scored.json")["pass_at_5"] == 25
    assert read(out / "input" / "generations.json")["n7"] == ["f(1)"] * 10
    assert "75.00" in result.stdout
    assert "honours the temperature" in result.stderr
    assert {(r.json["temperature"], r.json["top_p"]) for r in server[1]} == {(0.2, 0.95)}
    assert server[1][0].headers["Authorization"] == f"Bearer {key}"
    written = "".join(path.read_text() for path in out.rglob("*") if path.is_file())
    assert key not in written + result.stdout + result.stderr


def test_a_faulty_item_is_named_before_the_first_request_and_a_misread_reply_after(
    benchmark, tmp_path, caplog
):
    benchmark.write_text(benchmark.read_text().replace('"17"', '"71"'))
    logged = []

    def rambles(request):
        logged.append(caplog.text)
        return completion(" hard to say")

    with scripted_server(rambles) as (address, _):
        results = evaluate("served", tmp_path, benchmark=benchmark, endpoint=address, temperature=0)
    assert "n7 gives 17, not 71" in logged[0]
    assert caplog.text.count("n7 gives 17, not 71") == 1
    assert [list(scored.faulty_items) for scored in results.values()] == [["n7"], ["n7"]]
    assert "n0 has 'assert f(0) == hard to say'" in caplog.text


def test_an_interrupted_evaluation_asks_only_for_what_it_lacks(benchmark, tmp_path):
    def breaks_once(request):
        return (503, "") if len(requests) == 6 else knows_small_numbers(request)

    with scripted_server(breaks_once) as (address, requests):
        options = {"task": "output", "temperature": 0, "endpoint": address, "concurrency": 1}
        with pytest.raises(CruxtuneError, match="again to carry on"):
            evaluate("served", tmp_path / "broken", benchmark=benchmark, **options)
        journal = tmp_path / "broken" / "output" / "replies.jsonl"
        journal.write_bytes(journal.read_bytes()[:-9])  # As a kill tears the fifth item's line.
        for _ in range(2):
            evaluate("served", tmp_path / "broken", benchmark=benchmark, **options)
        assert len(requests) == 6 + 4
        evaluate("served", tmp_path / "whole", benchmark=benchmark, **options)
    for name in ("replies.jsonl", "generations.json", "scored.json"):
        broken, whole = (tmp_path / run / "output" / name for run in ("broken", "whole"))
        assert broken.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"prompt": "few-shot"}, {"limit": 3}, {"rename_variables": True}],
    ids=str,
)
def test_a_folder_takes_a_second_task_but_no_other_settings(server, benchmark, tmp_path, change):
    options = {"benchmark": benchmark, "temperature": 0, "endpoint": server[0]}
    evaluate("served", tmp_path / "out", task="output", **options)
    with pytest.raises(InputError, match="made with other settings"):
        evaluate("served", tmp_path / "out", task="input", **options, **change)
    assert list(evaluate("served", tmp_path / "out", concurrency=2, **options)) == [
        "input",
        "output",
    ]
    assert len(server[1]) == 16


def test_deleted_scores_are_made_again_from_the_replies(server, benchmark, tmp_path):
    options = {"benchmark": benchmark, "task": "output", "temperature": 0, "endpoint": server[0]}
    first = evaluate("served", tmp_path, **options)
    (tmp_path / "output" / "scored.json").unlink()
    assert evaluate("served", tmp_path, **options) == first
    assert len(server[1]) == 8


def test_replies_of_unknown_settings_are_never_taken_for_this_models(server, benchmark, tmp_path):
    options = {"benchmark": benchmark, "task": "output", "temperature": 0, "endpoint": server[0]}
    evaluate("served", tmp_path, **options)
    for file in (tmp_path / "output").glob("*.json"):
        file.unlink()
    with pytest.raises(InputError, match="results from elsewhere"):
        evaluate("another", tmp_path, **options)


def test_the_reference_pass_at_5_of_one_sample_draws_a_warning(server, benchmark, tmp_path, caplog):
    options = {"benchmark": benchmark, "task": "output", "temperature": 0, "endpoint": server[0]}
    scored = evaluate("served", tmp_path, rules="reference", **options)["output"]
    assert scored.pass_at(5).value == 100
    assert "pass@5 is inflated" in caplog.text


def test_an_edited_template_is_another_setting(server, benchmark, tmp_path):
    template = tmp_path / "prompt.txt"
    options = {"benchmark": benchmark, "task": "output", "prompt": template, "samples": 1}
    template.write_text("{{ code }}\nassert {{ call }} == \n")
    scored = evaluate("served", tmp_path / "out", endpoint=server[0], **options)["output"]
    assert scored.pass_at(1).value == 75
    template.write_text("# Think.\n{{ code }}\nassert {{ call }} == \n")
    with pytest.raises(InputError, match="prompts was"):
        evaluate("served", tmp_path / "out", endpoint=server[0], **options)


def test_a_piped_template_serves_both_tasks_and_is_recorded_by_its_path(
    server, benchmark, tmp_path
):
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        pipe.write("{{ code }}\nassert 11 == f")
    with os.fdopen(reading):
        options = {"benchmark": benchmark, "prompt": f"/dev/fd/{reading}", "samples": 1}
        evaluate("served", tmp_path, endpoint=server[0], **options)
    for task in ("input", "output"):
        assert read(tmp_path / task / "settings.json")["prompt"] == f"/dev/fd/{reading}"


def test_stored_bounds_of_trace_figures_are_not_printed(cli, benchmark, tmp_path):
    with scripted_server(lambda request: completion("no trace")) as (address, _):
        arguments = ["evaluate", "served", "--endpoint", address, "--benchmark", benchmark]
        arguments += ["--task", "output", "--prompt", "trace", "--out", tmp_path]
        fresh = cli(*arguments).stdout
        stored = read(tmp_path / "output" / "traces.json")
        for figure in stored["figures"].values():
            figure["low"] = figure["high"] = figure["value"]
        (tmp_path / "output" / "traces.json").write_text(json.dumps(stored))
        assert cli(*arguments).stdout == fresh
    assert "true throughout" in fresh


def test_a_subset_and_renaming_are_named_and_the_seed_keeps_the_items(server, benchmark, tmp_path):
    options = {"benchmark": benchmark, "endpoint": server[0], "limit": 3, "rename_variables": True}
    first, second = (
        evaluate("served", tmp_path / f"{seed}", samples=1, seed=seed, **options)["input"]
        for seed in (0, 1)
    )
    assert first.benchmark == "sums (subset: 3 of 8; variables renamed)"
    assert len(first.generations) == 3
    assert first.generations.keys() == second.generations.keys()
    assert all(r.json["prompt"].startswith("def f(x1):\n    return x1 + 10") for r in server[1])


def test_rows_with_their_own_function_name_and_a_whole_call(tmp_path):
    code = "def countUp(nums: List[int]) -> int:\n    return len(nums)"
    row = {"id": "q", "function_name": "countUp", "code": code, "output": "2"}
    (tmp_path / "live.jsonl").write_text(json.dumps({**row, "input": "countUp(nums = [5, 6])"}))
    said = "Sure!\n[ANSWER]\n```python\nassert countUp(nums=[0, 0]) == 2\n```\n[/ANSWER]"
    with scripted_server(lambda _: completion(said)) as (address, requests):
        options = {"endpoint": address, "chat": True, "temperature": 0}
        found = evaluate("served", tmp_path / "out", benchmark=tmp_path / "live.jsonl", **options)
    assert [scored.pass_at(1).value for scored in found.values()] == [100, 100]
    assert "assert countUp(nums = [5, 6]) == ??" in requests[1].json["messages"][0]["content"]


def test_prompts_that_do_not_fit_fail_and_are_named(benchmark, tmp_path, caplog):
    def respond(request):
        too_long = any(text in request.json["prompt"] for text in ("[PYTHON]", "f(0)"))
        return (400, "over the context length") if too_long else knows_small_numbers(request)

    with scripted_server(respond) as (address, _):
        options = {"benchmark": benchmark, "task": "output", "temperature": 0, "endpoint": address}
        with pytest.raises(InputError, match="No prompt fits"):
            evaluate("served", tmp_path / "out", prompt="few-shot", **options)
        scored = evaluate("served", tmp_path / "out", **options)["output"]
    assert scored.pass_at(1).value == 100 * 5 / 8
    assert re.search("does not fit.*n0", caplog.text)


def number_in(request):
    return int(re.search(r"assert f\((\d)\) == \?\?", request.json["messages"][0]["content"])[1])


def right_answer(request):
    return f"[ANSWER]{number_in(request) + 10}[/ANSWER]"


@pytest.fixture
def in_chat(benchmark, tmp_path):
    """Greedy output prediction in a chat, one request at a time."""

    def ask(address, **options):
        usual = {"benchmark": benchmark, "task": "output", "chat": True, "temperature": 0}
        usual |= {"endpoint": address, "concurrency": 1, "workers": 1}
        return evaluate("served", tmp_path / "out", **usual | options)["output"]

    return ask


def test_a_failure_with_the_status_200_is_neither_scored_nor_kept(in_chat, tmp_path):
    failures = {2: (200, {"error": "busy"}), 4: completion("[ANSWER]1", "abort"), 6: (200, '{"ch')}

    def respond(request):
        return failures.pop(number_in(request), completion(right_answer(request)))

    with scripted_server(respond) as (address, _):
        for _ in range(3):
            with pytest.raises(CruxtuneError, match="carry on"):
                in_chat(address)
            assert not (tmp_path / "out" / "output" / "scored.json").exists()
        scored = in_chat(address)
    assert (scored.pass_at(1).value, scored.endings) == (100, {})


def test_replies_without_an_answer_are_counted_stored_and_warned_of(in_chat, tmp_path, caplog):
    def respond(request):
        answer = right_answer(request)
        return {
            0: chat_reply(refusal="No."),
            1: chat_reply("content_filter", content=answer),
            2: chat_reply(content="", reasoning_content=answer),
            3: chat_reply(content=None),
        }.get(number_in(request), chat_reply(content=[{"type": "text", "text": answer}]))

    with scripted_server(respond) as (address, _):
        in_chat(address)
    caplog.clear()
    assert in_chat(address).pass_at(1).value == 50
    folder = tmp_path / "out" / "output"
    assert read(folder / "scored.json")["endings"] == {"refused": 1, "filtered": 1, "empty": 2}
    assert json.loads((folder / "replies.jsonl").read_text().splitlines()[2])["replies"] == [
        {"text": "", "answer": "", "ending": "empty", "reasoning": "[ANSWER]12[/ANSWER]"}
    ]
    for warning in (r"1 of 8 .*refused.*\(n0\)", r"filter.*\(n1\)", r"2 of 8 .*\(n2, n3\)"):
        assert re.search(warning, caplog.text)


def reasons_at_length(request):
    """From the third item on, it thinks for 3,000 tokens."""
    if number_in(request) > 1 and request.json["max_tokens"] < 3000:
        return chat_reply("length", content=None, reasoning_content="Hm")
    return chat_reply(content=right_answer(request), reasoning_content="Hm, yes.")


def test_the_default_cap_rises_for_a_reasoning_model_and_is_recorded(in_chat, tmp_path, caplog):
    def respond(request):
        if "f(??)" in request.json["messages"][0]["content"]:
            return completion("f(0)")
        raised = request.json["max_tokens"] > 256
        return (raised and failures.pop(number_in(request), None)) or reasons_at_length(request)

    failures = {7: (503, "")}
    with scripted_server(respond) as (address, requests):
        with pytest.raises(CruxtuneError, match="carry on"):
            in_chat(address)
        assert in_chat(address).pass_at(1).value == 100
        assert in_chat(address, task=None).endings == {}
        assert in_chat(address, task=None).endings == {}
        with pytest.raises(InputError, match="max_new_tokens was 16384 and is now 256"):
            in_chat(address, max_new_tokens=256)
    assert sum("f(0) == ??" in r.json["messages"][0]["content"] for r in requests) == 1
    assert read(tmp_path / "out" / "output" / "settings.json")["max_new_tokens"] == 16384
    assert caplog.text.count("raised from 256 tokens to 16384") == 1


@pytest.mark.parametrize(
    ("opening", "expected"),
    [("<think>Hm", 100), ("Hm.</think>[1,", 100), ("[THOUGHT]Hm", 0), ("So", 0)],
)
def test_a_cut_off_text_raises_the_cap_only_if_it_thinks_unasked(in_chat, opening, expected):
    def respond(request):
        roomy = request.json["max_tokens"] > 256
        return completion(right_answer(request)) if roomy else completion(opening, "length")

    with scripted_server(respond) as (address, _):
        assert in_chat(address).pass_at(1).value == expected


@pytest.mark.parametrize(("cap", "expected"), [(256, 50), (None, 100)])
def test_a_draft_is_no_answer_where_the_servers_template_opens_the_thought(in_chat, cap, expected):
    def respond(request):
        draft = f"Perhaps {right_answer(request)}, but"
        if number_in(request) < 4 and request.json["max_tokens"] == 256:
            return completion(draft, "length")
        return completion(f"{draft} yes.</think>{right_answer(request)}")

    with scripted_server(respond) as (address, _):
        assert in_chat(address, max_new_tokens=cap).pass_at(1).value == expected


def test_replies_that_an_earlier_version_misread_are_read_again_unasked(in_chat, tmp_path):
    def respond(request):
        return completion(f"\\boxed{{{number_in(request) + 10}}}")

    with scripted_server(respond) as (address, _):
        in_chat(address)
    folder = tmp_path / "out" / "output"
    (folder / "checksums.json").unlink()
    for name, today, earlier in [
        ("replies.jsonl", r'"answer": "\d+"', '"answer": ""'),
        ("scored.json", r'"extraction": \d+,', ""),
        ("scored.json", '"passed"(?=])', '"unparsable"'),
    ]:
        (folder / name).write_text(re.sub(today, earlier, (folder / name).read_text()))
    assert in_chat(address).pass_at(1).value == 100


def test_a_cap_that_was_asked_for_never_rises(in_chat, caplog):
    with scripted_server(reasons_at_length) as (address, _):
        assert in_chat(address, max_new_tokens=256).endings == {"length": 6}
    assert "6 of 8 output replies were cut off" in caplog.text


def test_dropped_and_added_fields_are_sent_recorded_and_tied_to_the_folder(
    cli, in_chat, benchmark, tmp_path
):
    def respond(request):
        return (
            (400, "top_p is unsupported") if "top_p" in request.json else reasons_at_length(request)
        )

    recorded = {"drop_fields": ["top_p"], "add_fields": {"top_k": 0}}
    with scripted_server(respond) as (address, requests):
        with pytest.raises(InputError, match="--drop-field top_p"):
            in_chat(address)
        arguments = ["--endpoint", address, "--benchmark", benchmark, "--out", tmp_path / "out"]
        arguments += ["--task", "output", "--chat", "--temperature", 0]
        result = cli("evaluate", "served", *arguments, "--drop-field=top_p", "--add-field=top_k=0")
    assert "100.00" in result.stdout, result.stderr
    assert requests[-1].json["top_k"] == 0
    assert read(tmp_path / "out" / "output" / "scored.json")["request_fields"] == recorded
    assert in_chat(address, **recorded).request_fields == recorded
    for key in recorded:
        with pytest.raises(InputError, match=f"{key} was"):
            in_chat(address, **recorded | {key: ()})
    with pytest.raises(InputError, match="an endpoint, but none is given"):
        in_chat(None, **recorded)


def test_a_local_model_resumes_to_the_same_samples(tiny_model, benchmark, tmp_path, caplog):
    options = {"benchmark": benchmark, "task": "input", "samples": 2, "max_new_tokens": 3}
    evaluate(tiny_model, tmp_path / "out", **options)
    journal = tmp_path / "out" / "input" / "replies.jsonl"
    whole = journal.read_text()
    assert len(set(re.findall(r'"text": "assert \d+ == f(.*?)", "answer"', whole))) > 8
    assert "cut off, at --max-new-tokens 3" in caplog.text
    journal.write_text("".join(whole.splitlines(keepends=True)[2:5]))
    journal.with_name("done.json").unlink()
    evaluate(tiny_model, tmp_path / "out", batch_size=1, **options)
    assert journal.read_text() == whole


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["./absent/model"], "does not exist"),
        (["served", "--endpoint", "localhost"], "must be an address"),
        (["./absent/model", "--prompt", "cto"], "Did you mean 'cot'"),
        (["./absent/model", "--top-p", "1.5"], "top_p is 1.5"),
    ],
)
def test_bad_input_exits_2_and_claims_no_folder(cli, benchmark, tmp_path, arguments, message):
    result = cli("evaluate", *arguments, "--benchmark", benchmark, "--out", tmp_path / "out")
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "out").exists()
