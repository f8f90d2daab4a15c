"""The order of a mixture's examples, and the tokens of its replay that carry loss."""

import numpy as np
import pytest
from transformers import AutoTokenizer

from cruxtune.core.config.train import TrainConfig
from cruxtune.train.data.mixed_schedule import MixedSchedule
from cruxtune.train.data.packing import separate_trees
from cruxtune.train.data.replay import encode_replay

MEMBERS = {"a": np.arange(60), "b": np.arange(60, 70), "c": np.arange(70, 100)}
TEXT = "The tide comes in twice a day, and twice a day it goes out again. " * 3
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Two and two?"},
    {"role": "assistant", "content": "Four."},
    {"role": "user", "content": "And three more?"},
    {"role": "assistant", "content": "Seven."},
]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def stream(steps, name=None, weights=(5, 3, 2), batch_size=7, **more):
    weights = dict(zip(MEMBERS, weights, strict=True))
    schedule = MixedSchedule(MEMBERS, weights, np.arange(100) // 2, batch_size, 0, **more)
    batches = [schedule.batch(step).tolist() for step in steps]
    assert {len(batch) for batch in batches} == {batch_size}
    return [n for batch in batches for n in batch if not name or n in MEMBERS[name]]


def test_a_step_takes_the_same_examples_whichever_steps_came_before():
    assert stream([31]) + stream([32]) == stream(range(33))[-14:]


def test_each_source_ends_an_epoch_before_it_repeats_and_is_then_shuffled_anew():
    small = stream(range(20), "b")
    assert len(small) == 42
    assert sorted(small[:10]) == sorted(small[10:20]) == list(MEMBERS["b"])
    assert small[:10] != small[10:20]


def test_a_source_has_one_order_whatever_the_weights_and_the_batch_size():
    assert stream(range(20), "c") == stream(range(20), "c", (0, 1, 1), 4)[:28]


def test_the_curriculum_sorts_the_first_epoch_of_each_source():
    hardness = 50 - np.arange(100) // 2
    for name, own in MEMBERS.items():
        first = stream(range(30), name, difficulties=hardness, curriculum=1)[: len(own)]
        assert list(hardness[first]) == sorted(hardness[own])


@pytest.fixture(scope="module")
def tokenizers(tiny_model):
    return {
        "plain": AutoTokenizer.from_pretrained(tiny_model),
        "start token": AutoTokenizer.from_pretrained(tiny_model, add_bos_token=True),
        "chat": AutoTokenizer.from_pretrained(
            tiny_model, chat_template=TEMPLATE, eos_token="<|im_end|>"
        ),
    }


def encode(tokenizer, max_length=1024, **row):
    """The examples, the text that a trainer's trees put the loss on, and what befell the row."""
    (encoded,) = encode_replay(
        [{"id": "row", **row}], TrainConfig(max_length=max_length), tokenizer
    )
    labels = [label for tree in separate_trees(encoded.examples) for _, label in tree.targets]
    assert all(len(example.input_ids) <= max_length for example in encoded.examples)
    return encoded.examples, tokenizer.decode(labels), encoded.outcomes


@pytest.mark.parametrize("limit", [8, 17, 1024])
def test_every_token_of_a_text_is_predicted_once_however_it_is_divided(tokenizers, limit):
    pieces, trained, outcomes = encode(tokenizers["start token"], limit, text=TEXT)
    assert trained == TEXT + "<|endoftext|>"
    assert {piece.input_ids[0] for piece in pieces} == {tokenizers["start token"].bos_token_id}
    assert outcomes == ["divided"] * (limit < 1024)
    # Without a start token, there is nothing to predict the first word from.
    assert encode(tokenizers["plain"], limit, text=TEXT)[1] == trained.removeprefix("The")


def test_a_chat_is_trained_on_its_replies_and_cut_only_after_one(tokenizers):
    tokenizer = tokenizers["chat"]
    (whole,), trained, outcomes = encode(tokenizer, messages=CHAT)
    assert (trained, outcomes) == ("Four.<|im_end|>Seven.<|im_end|>", [])
    templated = tokenizer.apply_chat_template(CHAT, tokenize=False)
    assert tokenizer.decode(whole.input_ids) == templated.rstrip()
    shorter = encode(tokenizer, len(whole.input_ids) - 1, messages=CHAT)
    assert shorter[1:] == ("Four.<|im_end|>", ["shortened"])
    assert encode(tokenizer, whole.prompt_length, messages=CHAT) == ([], "", ["overlong"])


def test_a_model_with_no_template_gets_a_chat_as_plain_text(tokenizers):
    (example,), trained, outcomes = encode(tokenizers["plain"], messages=CHAT)
    assert tokenizers["plain"].decode(example.input_ids) == (
        "System: Be brief.\n\nUser: Two and two?\n\nAssistant: Four.<|endoftext|>\n\n"
        "User: And three more?\n\nAssistant: Seven.<|endoftext|>"
    )
    assert (trained, outcomes) == (" Four.<|endoftext|> Seven.<|endoftext|>", ["untemplated"])
