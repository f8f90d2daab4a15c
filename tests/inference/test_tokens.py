"""Training and evaluation see the same tokens, and those tokens spell the text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.types import PREDICTION_TASKS, Example
from cruxtune.formats.assertion import assertion_example
from cruxtune.inference.tokens import (
    decode_continuation,
    encode_example,
    encode_examples,
    encode_prompt,
)
from tests.inference.tiny import code_llama_tokenizer

CODE = st.text("f( ==[]'\né,1", min_size=1, max_size=12)


@pytest.fixture(params=["pieces", "smol_tokenizer"], scope="module")
def tokenizer(request):
    return request.getfixturevalue(request.param)


@given(prompt=CODE, answer=CODE)
def test_training_sees_the_prompt_that_evaluation_sends(tokenizer, prompt, answer):
    prompt_tokens, answer_tokens = encode_example(tokenizer, Example(prompt, answer))
    assert prompt_tokens == encode_prompt(tokenizer, prompt)
    assert answer_tokens[-1] == tokenizer.eos_token_id
    assert decode_continuation(tokenizer, answer_tokens[:-1]) == answer


@pytest.mark.parametrize("task", PREDICTION_TASKS)
def test_every_benchmark_answer_survives_tokenizing(tokenizer, cruxeval, task):
    examples = [assertion_example(sample, task) for sample in cruxeval.samples]
    answers = [tokens[:-1] for _, tokens in encode_examples(tokenizer, examples)]
    assert [decode_continuation(tokenizer, a) for a in answers] == [e.answer for e in examples]


def test_a_merge_across_the_prompts_end_is_undone_without_a_dummy_space(pieces):
    assert pieces.tokenize("1 == f(2)") == ["▁", "1", "▁==", "▁f(", "2", ")"]
    prompt, answer = encode_example(pieces, Example("1 == f", "(2)"))
    assert pieces.convert_ids_to_tokens(prompt) == ["<s>", "▁", "1", "▁==", "▁f"]
    assert pieces.convert_ids_to_tokens(answer) == ["(", "2", ")", "</s>"]


def test_a_prompt_gets_the_start_token_but_never_the_end_token(smol_tokenizer):
    both = code_llama_tokenizer(add_eos_token=True)
    assert both.convert_ids_to_tokens(both("1").input_ids) == ["<s>", "▁", "1", "</s>"]
    assert both.convert_ids_to_tokens(encode_prompt(both, "1")) == ["<s>", "▁", "1"]
    assert smol_tokenizer.convert_ids_to_tokens(encode_prompt(smol_tokenizer, "1")) == ["1"]


@pytest.mark.parametrize("marker", ["<FILL_ME>", "</s>", "<s>", " <PRE>", "<|im_end|>"])
def test_special_token_text_in_code_is_plain_characters(tokenizer, marker):
    example = Example(f"assert f('{marker}', 1) ==", f" '{marker}'")
    prompt, answer = encode_example(tokenizer, example)
    assert not set(prompt[1:] + answer[:-1]) & set(tokenizer.all_special_ids)
    assert decode_continuation(tokenizer, prompt[1:]).endswith(f"f('{marker}', 1) ==")


def test_decoding_keeps_spaces_before_punctuation():
    tidy = code_llama_tokenizer(clean_up_tokenization_spaces=True)
    _, answer = encode_example(tidy, Example("x ==", " 'a , b . c n't !'"))
    assert decode_continuation(tidy, answer[:-1]) == " 'a , b . c n't !'"


def test_a_lone_surrogate_becomes_its_escape(tokenizer):
    assert encode_prompt(tokenizer, "'\ud800'") == encode_prompt(tokenizer, r"'\ud800'")
