"""A response with the status 200 holds an answer, an ending without one, or a failure."""

import json

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.errors import CruxtuneError
from cruxtune.inference import endpoint
from cruxtune.inference.generator import Completion, Prompt, Sampling
from cruxtune.inference.openai_api.errors import outcome_of
from cruxtune.inference.openai_api.responses import read_completion
from tests.inference.asking import ask_once, generate
from tests.inference.servers import chat_reply, completion, scripted_server

WHOLE = json.dumps(completion("half")[1])
FAILURES = [
    {"error": {"message": "Provider returned error", "code": 502}},
    {"error": {"message": "Context size has been exceeded.", "code": 500}},
    {"error": "overloaded"},
    {**completion("half")[1], "error": {"message": "upstream closed"}},
    {"choices": [{**completion("half")[1]["choices"][0], "error": {"code": 502}}]},
    *(
        completion("half", reason)[1]
        for reason in ("error", "abort", "insufficient_system_resource")
    ),
    completion("", None)[1],
    completion(7)[1],
    {"choices": []},
    {"choices": None},
    {"choices": [None]},
    {"choices": [{"finish_reason": "stop"}]},
    {},
    WHOLE[:-20],
    "\n\n",
    "",
]


@pytest.mark.parametrize("chat", [False, True])
def test_a_failure_with_the_status_200_is_asked_again(chat):
    waiting = dict(enumerate(FAILURES))

    def respond(request):
        text = request.json["messages"][0]["content"] if chat else request.json["prompt"]
        return 200, waiting.pop(int(text), completion("whole")[1])

    prompts = [Prompt(str(number), chat=chat) for number in waiting]
    with scripted_server(respond) as (address, _):
        found = generate(address, prompts, concurrency=len(prompts))
    assert found == {number: [Completion("whole")] for number in range(len(FAILURES))}


def test_a_gateways_web_page_is_retried_once_the_address_has_proved_right():
    script = iter([completion("1"), (200, "<html>Busy</html>"), completion("2")])
    with scripted_server(lambda _: next(script)) as (address, _):
        found = generate(address, [Prompt("x")] * 2, concurrency=1)
    assert found == {0: [Completion("1")], 1: [Completion("2")]}


def test_a_failure_that_lasts_stops_the_work_and_never_shows_the_key(monkeypatch):
    monkeypatch.setattr(endpoint, "RETRIES", 1)
    monkeypatch.setenv("CRUXTUNE_API_KEY", "made-up-key")
    with pytest.raises(
        CruxtuneError, match=r"failed 2 times.*200.*\[key\] has no credit.*carry on"
    ):
        ask_once(lambda _: (200, {"error": "made-up-key has no credit"}))


def text_part(text):
    return {"type": "text", "text": text}


def with_usage(response, reasoning_tokens):
    usage = {"completion_tokens_details": {"reasoning_tokens": reasoning_tokens}}
    return 200, {**response[1], "usage": usage}


@pytest.mark.parametrize(
    ("response", "text", "ending", "reasoning"),
    [
        (chat_reply(content="7", refusal=None, reasoning=None), "7", "stop", None),
        (chat_reply(None, content="7"), "7", "stop", None),
        (chat_reply("eos_token", content="7"), "7", "stop", None),
        (chat_reply(content=None, refusal="No."), "No.", "refused", None),
        (chat_reply(content=[{"type": "refusal", "refusal": "No."}]), "No.", "refused", None),
        (chat_reply("refusal", content=""), "", "refused", None),
        (chat_reply("content_filter", content="[1,"), "[1,", "filtered", None),
        (chat_reply("content_filter"), "", "filtered", None),
        ((400, {"error": {"code": "content_filter", "param": "prompt"}}), "", "filtered", None),
        (chat_reply(content=""), "", "empty", None),
        (chat_reply(content=None), "", "empty", None),
        (chat_reply(content=[]), "", "empty", None),
        (chat_reply(content="\n\n", reasoning="7?"), "\n\n", "empty", "7?"),
        (chat_reply("tool_calls", content=None, tool_calls=[{}]), "", "empty", None),
        (chat_reply(content=[text_part("4"), {"type": "image"}, "2"]), "42", "stop", None),
        (
            chat_reply(
                content=[{"type": "thinking", "thinking": [text_part("6?")]}, text_part("7")]
            ),
            "7",
            "stop",
            "6?",
        ),
        (
            chat_reply(content=[{"type": "reasoning", "text": "6?"}, text_part("7")]),
            "7",
            "stop",
            "6?",
        ),
        (chat_reply(content="7", reasoning_content="6?", reasoning="6?"), "7", "stop", "6?"),
        (chat_reply(content="7", reasoning_details=[text_part("6?")]), "7", "stop", "6?"),
        (chat_reply("length", content=None, reasoning="6?"), "", "length", "6?"),
        (chat_reply("length", content=""), "", "length", ""),
        (with_usage(chat_reply("length", content="[1,"), 250), "[1,", "length", ""),
        (with_usage(chat_reply("model_length", content="[1,"), 0), "[1,", "length", None),
        ((400, "max_tokens or model output limit was reached"), "", "length", ""),
    ],
)
def test_a_chat_reply_is_read_into_its_text_ending_and_reasoning(response, text, ending, reasoning):
    found, requests = ask_once(lambda _: response)
    assert (found.text, found.ending, found.reasoning) == (text, ending, reasoning)
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (completion(""), Completion("", "empty")),
        (completion("\nassert", "length"), Completion("", "stop")),
        (completion(" [1,", "content_filter"), Completion(" [1,", "filtered")),
        (completion(" 'error: context length'"), Completion(" 'error: context length'")),
    ],
)
def test_continued_text_has_the_same_endings(response, expected):
    assert ask_once(lambda _: response, chat=False, sampling=Sampling(stop=("\n",)))[0] == expected


KEYS = ["choices", "message", "content", "text", "type", "finish_reason", "error", "code", "usage"]
ANY_JSON = st.recursive(
    st.sampled_from([None, True, 400, 0.5, "", "stop", "length", "thinking", "7"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


@given(ANY_JSON, st.sampled_from(["completions", "chat/completions"]), st.integers(0, 2))
def test_no_json_breaks_the_reader(value, route, depth):
    message = {"message": {"content": value}, "text": value, "finish_reason": "stop"}
    content = [value, {"choices": [value]}, {"choices": [message]}][depth]
    request = httpx2.Request("POST", f"http://127.0.0.1/v1/{route}")
    response = httpx2.Response(200, text=json.dumps(content), request=request)
    found = read_completion(response, Sampling())
    assert found is None or found.text or found.ending != "stop"
    assert outcome_of(response) is None
