"""Servers that want other fields in a request than the usual ones."""

import pytest

from cruxtune.core.errors import InputError
from cruxtune.inference.generator import Completion, Prompt, Sampling
from cruxtune.inference.openai_api.request_fields import RequestFields, split_fields, typed
from tests.inference.asking import ask_once, generate
from tests.inference.servers import completion, scripted_server


@pytest.mark.parametrize(
    "refusal",
    [
        (
            400,
            {"error": {"message": "Use 'max_completion_tokens' instead.", "param": "max_tokens"}},
        ),
        (400, "Unsupported parameter: max_tokens"),
        (
            422,
            {"detail": [{"loc": ["body", "max_tokens"], "msg": "Extra inputs are not permitted"}]},
        ),
    ],
)
def test_a_server_that_wants_max_completion_tokens_gets_it_from_then_on(refusal):
    def respond(request):
        return refusal if "max_tokens" in request.json else completion("1")

    with scripted_server(respond) as (address, requests):
        found = generate(address, [Prompt("x", chat=True)] * 3, concurrency=1)
    assert list(found.values()) == [[Completion("1")]] * 3
    assert [r.json.get("max_completion_tokens") for r in requests] == [None, 128, 128, 128]


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("'temperature' does not support 0.0", "refuses temperature=0.0.*--drop-field temperature"),
        ("topP and seed: unknown", "--drop-field top_p.*--drop-field seed"),
        ("Unrecognized argument: top_k", "refuses top_k=0. Change that added field"),
        ("max_tokens or max_completion_tokens is too large", "max_tokens=128. Change --max-new"),
        ("max_tokens and max_completion_tokens are unsupported", "max_completion_tokens=128"),
    ],
)
def test_a_refused_setting_is_named_with_its_remedy(error, advice):
    with pytest.raises(InputError, match=advice):
        ask_once(lambda _: (400, {"error": error}), fields=RequestFields(added={"top_k": 0}))


def test_without_its_temperature_a_server_is_asked_for_every_sample():
    fields = RequestFields(["temperature", "top_p"], {"reasoning_effort": "low"})
    with scripted_server(lambda _: completion("1")) as (address, requests):
        generate(address, sampling=Sampling(samples=3, temperature=0), fields=fields)
    sent = {"model", "prompt", "max_tokens", "seed", "reasoning_effort"}
    assert [request.json.keys() for request in requests] == [sent] * 3


def test_a_value_is_json_where_it_can_be_and_else_text():
    pairs = ["a=-1", "b=low", 'c={"d": [false]}', 'e="7"', "f=False", "g=x=y", "a=-1"]
    expected = {"a": -1, "b": "low", "c": {"d": [False]}, "e": "7", "f": False, "g": "x=y"}
    assert typed(split_fields(pairs)) == expected


@pytest.mark.parametrize(
    ("dropped", "added", "message"),
    [
        (["temprature"], [], "Did you mean 'temperature'"),
        (["model"], [], "Cannot drop the field 'model'"),
        ([], ["temperature=1"], "use --temperature"),
        ([], ["stream=true"], "Leave it out"),
        (["stop"], ["stop=END"], "also dropped"),
        ([], ["top_k"], "not NAME=VALUE"),
        ([], ["top_k=NaN"], "not JSON"),
        ([], ["extra={a: 1}"], "double quotes"),
    ],
)
def test_a_field_that_cannot_be_changed_is_refused(dropped, added, message):
    with pytest.raises(InputError, match=message):
        RequestFields(dropped, typed(split_fields(added)))
