import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.types import Sample
from cruxtune.formats.assertion import assertion_example
from cruxtune.inference.tokens import decode_continuation, encode_example, encode_prompt
from cruxtune.train.lab.tokenizer import build_tokenizer

CODE = "def f(text, sep):\n    if sep in text:\n        return text.split(sep)\n    return len(sep)"


@pytest.fixture(scope="module")
def tokenizer():
    return build_tokenizer([f"{CODE}\n\nassert f('text', 'sep') == 100"] * 2, 400)


def pieces(tokenizer, text):
    return [tokenizer.decode([token]) for token in encode_prompt(tokenizer, text)]


@pytest.mark.parametrize(
    "value", ["'text'", '"return text"', r"'it\'s text'", "'a, b: c + d'", "100", "'\"sep\"'"]
)
def test_strings_and_numbers_are_spelt_out_even_if_they_are_frequent_words(tokenizer, value):
    assert pieces(tokenizer, f"text, {value}, text") == ["text", ", ", *value, ", ", "text"]


def test_a_frequent_name_is_one_token_wherever_it_stands_and_a_new_one_is_spelt(tokenizer):
    assert pieces(tokenizer, CODE).count("text") == 3
    assert pieces(tokenizer, "return len(words)") == ["return ", "len(", *"words)"]


def test_the_vocabulary_keeps_the_most_frequent_words():
    tokenizer = build_tokenizer(["rare", "common", "common"] * 2, 258)
    assert len(tokenizer) == 258
    assert pieces(tokenizer, "common rare") == ["common", *" rare"]


@given(st.text() | st.text("'\"\\\n text<|endoftext|>é😀"))
def test_any_text_decodes_to_itself(tokenizer, text):
    assert decode_continuation(tokenizer, encode_prompt(tokenizer, text)) == text


@pytest.mark.parametrize("task", ["input", "output"])
def test_no_token_reaches_from_the_prompt_into_the_answer(tokenizer, task):
    example = assertion_example(Sample("s", CODE, "'a', 'b'", "1"), task)
    prompt, answer = encode_example(tokenizer, example)
    assert prompt + answer[:-1] == encode_prompt(tokenizer, example.prompt + example.answer)
