"""The endpoint client, against scripted failures and against a real server."""

import logging
import sys
import threading
import time
from dataclasses import replace

import pytest

from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.inference import endpoint
from cruxtune.inference.endpoint import EndpointGenerator, parse_endpoint
from cruxtune.inference.generator import Completion, Prompt, Sampling
from cruxtune.inference.local.generator import LocalGenerator
from tests.inference.asking import generate
from tests.inference.servers import closed_port, completion, real_server, scripted_server
from tests.inference.tiny import TEXTS, random_model

KEY = "made-up-key-123"
AT_ONCE = {"Retry-After": "0.01"}


@pytest.mark.parametrize(
    "path", ["", "/", "/v1", "/v1/", "/v1/completions", "/v1/chat/completions"]
)
def test_an_address_may_be_given_in_any_usual_form(path):
    assert str(parse_endpoint(f"http://127.0.0.1:8000{path}")) == "http://127.0.0.1:8000/v1"


@pytest.mark.parametrize(
    "address",
    ["localhost:8000", "", "http://", f"http://me:{KEY}@localhost", f"http://localhost?k={KEY}"],
)
def test_a_bad_address_is_refused_and_not_repeated(address):
    with pytest.raises(InputError) as refusal:
        parse_endpoint(address)
    assert KEY not in str(refusal.value)


def test_each_sample_is_asked_for_with_its_own_seed_and_kept_in_order():
    sampling = Sampling(samples=3, temperature=0.8, max_new_tokens=9, stop=("\n",))
    prompts = [Prompt("a", key="first"), Prompt("b", key="second", chat=True)]
    with scripted_server(lambda r: completion(f"{r.json['seed']}\nmore")) as (address, requests):
        found = generate(address, prompts, sampling)
        again = generate(address, prompts[1:], sampling, concurrency=1)
    assert len({c.text for samples in found.values() for c in samples}) == 6
    assert again[0] == found[1] == [Completion(str(r.json["seed"])) for r in requests[-3:]]
    shared = {"model": "served", "max_tokens": 9, "temperature": 0.8, "top_p": 0.95, "stop": ["\n"]}
    assert {r.path: {**r.json, "seed": 0} for r in requests} == {
        "/v1/completions": {**shared, "seed": 0, "prompt": "a"},
        "/v1/chat/completions": {
            **shared,
            "seed": 0,
            "messages": [{"role": "user", "content": "b"}],
        },
    }


def test_a_greedy_answer_is_paid_for_once():
    with scripted_server(lambda _: completion("1", "length")) as (address, requests):
        assert generate(address, sampling=Sampling(samples=4)) == {
            0: [Completion("1", "length")] * 4
        }
    assert len(requests) == 1


def test_requests_overlap_up_to_the_concurrency():
    gate, room = threading.Barrier(3, timeout=120), threading.Semaphore(3)

    def respond(_):
        if not room.acquire(blocking=False):
            return 400, "a fourth request"
        gate.wait()
        room.release()
        return completion("1")

    with scripted_server(respond) as (address, _):
        assert len(generate(address, [Prompt("x")] * 9, concurrency=3)) == 9


def test_passing_failures_are_retried():
    script = iter([None, (429, "slow down", AT_ONCE), (503, "", AT_ONCE), completion("1")])
    with scripted_server(lambda _: next(script)) as (address, _):
        assert generate(address) == {0: [Completion("1")]}


@pytest.mark.parametrize(
    ("response", "error", "message", "tries"),
    [
        ((500, f"no use, {KEY}", AT_ONCE), CruxtuneError, "failed 5 times.*500 no use", 5),
        ((429, "tomorrow", {"Retry-After": "86400"}), CruxtuneError, "429 tomorrow.*carry on", 1),
        ((307, "", {"Location": "/elsewhere"}), InputError, "307.*Check the address", 1),
        ((401, f"{KEY} is wrong"), InputError, "401.*CRUXTUNE_API_KEY", 1),
        ((404, "no such model"), InputError, "404 no such model.*serves the model 'served'", 1),
        ((200, "<html>Welcome</html>"), InputError, "did not answer in OpenAI's format", 1),
    ],
)
def test_a_lasting_failure_is_an_error_that_never_shows_the_key(
    monkeypatch, caplog, response, error, message, tries
):
    monkeypatch.setenv("CRUXTUNE_API_KEY", f"{KEY}\n")
    caplog.set_level(logging.DEBUG)
    with (
        scripted_server(lambda _: response) as (address, requests),
        pytest.raises(error, match=message) as failure,
    ):
        generate(address)
    assert [request.headers["Authorization"] for request in requests] == [f"Bearer {KEY}"] * tries
    assert KEY not in str(failure.value) + caplog.text


def test_a_server_that_is_not_there_is_bad_input():
    with closed_port() as address, pytest.raises(InputError, match="Cannot reach"):
        generate(address)


def test_a_server_that_has_answered_is_waited_for_when_it_goes_away(monkeypatch):
    monkeypatch.setattr(endpoint, "RETRIES", 1)
    monkeypatch.setattr(endpoint, "FIRST_CONTACT_RETRIES", 0)
    with scripted_server(lambda _: completion("1")) as (address, _):
        generator = EndpointGenerator(address, "served")
        list(generator.generate([Prompt("x")], Sampling()))
    with pytest.raises(CruxtuneError, match=r"failed 2 times.*refused.*carry on"):
        list(generator.generate([Prompt("x")], Sampling()))


def test_no_retry_follows_the_end_of_a_generation():
    def respond(request):
        if request.json["prompt"] == "busy":
            asked.set()
            return 503, "", {"Retry-After": "1"}
        asked.wait(120)
        return 404, ""

    asked = threading.Event()
    with scripted_server(respond) as (address, requests):
        with pytest.raises(InputError, match="404"):
            generate(address, [Prompt("busy"), Prompt("refused")])
        seen = len(requests)
        time.sleep(1.5)
    assert len(requests) == seen


@pytest.mark.parametrize("key", [KEY, ""])
def test_the_server_learns_nothing_of_an_openai_account(monkeypatch, key):
    monkeypatch.setenv("CRUXTUNE_API_KEY", key)
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "x-team: private\nauthorization: private")
    with scripted_server(lambda _: completion("1")) as (address, requests):
        generate(address)
    (request,) = requests
    assert request.headers["Authorization"] == (f"Bearer {KEY}" if key else None)
    assert request.headers["Content-Type"] == "application/json"
    assert "private" not in str(request.headers)


def test_a_prompt_beyond_the_servers_context_is_reported():
    refusal = 400, {"message": "This model's maximum context length is 16 tokens."}
    with scripted_server(lambda _: refusal) as (address, _):
        assert generate(address) == {0: [Completion("", "prompt_too_long")]}


@pytest.fixture
def served(tmp_path, smol_tokenizer):
    """`transformers serve` with a small model: its address, its name for it, and the model."""
    model, folder = random_model(smol_tokenizer), str(tmp_path / "model")
    model.generation_config.do_sample = True  # Without it, the server ignores the temperature.
    model.save_pretrained(folder)
    smol_tokenizer.save_pretrained(folder)
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", folder]
    with real_server([*command, "--device", "cpu"], tmp_path / "log") as address:
        yield address, folder, model


@pytest.mark.slow
def test_a_real_server_gives_the_answers_of_local_generation(served, smol_tokenizer):
    address, name, model = served
    remote, local = EndpointGenerator(address, name), LocalGenerator(model, smol_tokenizer)
    prompts = [Prompt(text, chat=chat) for text in TEXTS[:2] for chat in (False, True)]
    for sampling in (Sampling(max_new_tokens=6), Sampling(max_new_tokens=20, stop=("o",))):
        assert dict(remote.generate(prompts, sampling)) == dict(local.generate(prompts, sampling))
    ((_, drawn),) = remote.generate(prompts[:1], replace(sampling, samples=3, temperature=2.0))
    assert len(set(drawn)) > 1
