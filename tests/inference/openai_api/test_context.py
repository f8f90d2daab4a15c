"""A prompt that fits in the context gets the room that is left, as in local generation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.errors import InputError
from cruxtune.inference.generator import Completion, Sampling
from cruxtune.inference.openai_api.context import Overflow, complete_within_context
from tests.inference.asking import ask_once
from tests.inference.servers import completion

WITH_FIGURES = [
    "This model's maximum context length is 100 tokens. However, you requested {total} tokens "
    "({prompt} in the messages, {cap} in the completion).",
    "This model's maximum context length is 100 tokens, however you requested {total} tokens "
    "({prompt} in your prompt; {cap} for the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: {cap}. This model's maximum context "
    "length is 100 tokens and your request has {prompt} input tokens.",
    "Requested token count exceeds the model's maximum context length of 100 tokens. You requested "
    "a total of {total} tokens: {prompt} tokens from the input messages.",
    "`inputs` tokens + `max_new_tokens` must be <= 100. Given: {prompt} `inputs` tokens.",
]
WITHOUT_FIGURES = [
    "maximum context length is 100 tokens. Your prompt contains at least {least} input tokens.",
    "max_tokens={cap} cannot be greater than max_model_len=100.",
    "Requested tokens exceed context window of 100",
]


def endless_model(error, prompt, status=400):
    def respond(request):
        cap = request.json["max_tokens"]
        if prompt + cap <= 100:
            return completion("x" * cap, "length")
        message = error.format(prompt=prompt, cap=cap, total=prompt + cap, least=101 - cap)
        return status, {"error": {"message": message, "code": 400}}

    return respond


@pytest.mark.parametrize("error", WITH_FIGURES + WITHOUT_FIGURES)
@pytest.mark.parametrize(
    ("prompt", "expected"),
    [(63, Completion("x" * 37, "length")), (100, Completion("", "prompt_too_long"))],
)
def test_a_reply_runs_to_the_end_of_the_context(error, prompt, expected):
    found, requests = ask_once(endless_model(error, prompt), sampling=Sampling(max_new_tokens=64))
    assert found == expected
    assert len(requests) <= (2 if error in WITH_FIGURES else 8)


def test_an_overflow_that_a_gateway_sends_with_the_status_200_is_one_too():
    assert ask_once(endless_model(WITH_FIGURES[0], 63, 200))[0] == Completion("x" * 37, "length")


def test_a_prompt_that_an_error_repeats_is_not_taken_for_its_cause():
    error = {"detail": [{"msg": "Field required", "input": {"prompt": "context_length = 3"}}]}
    with pytest.raises(InputError, match="Field required"):
        ask_once(lambda _: (422, error))


@given(st.integers(1, 40), st.integers(-2, 40), st.integers(1, 40), st.none() | st.integers(0, 9))
def test_the_reply_is_as_long_as_the_cap_the_context_and_the_model_allow(cap, room, wanted, excess):
    def ask(tokens):
        if tokens > room:
            return Overflow(None if excess is None else room + excess)
        return Completion("x" * min(tokens, wanted), "stop" if wanted <= tokens else "length")

    found = complete_within_context(ask, cap)
    assert found.text == "x" * min(cap, room, wanted)
    cut_off = "length" if room > 0 else "prompt_too_long"
    assert found.ending == ("stop" if wanted <= min(cap, room) else cut_off)
