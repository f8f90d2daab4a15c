"""Packed micro-batches against transformers' own loss on one example at a time."""

import random
from contextlib import nullcontext

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForCausalLM

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.ranks import Ranks
from cruxtune.train.data.batches import split_step, summed_loss
from cruxtune.train.data.packing import Encoded
from cruxtune.train.data.tree_attention import packing_obstacle, tree_attention


def make_model(family, attention=None, **settings):
    sizes = {
        "vocab_size": 50,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "initializer_range": 0.2,
        "pad_token_id": None,
    }
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, **sizes | settings)
    return AutoModelForCausalLM.from_config(config, attn_implementation=attention).eval()


def make_examples():
    draw = random.Random(0)

    def tokens(most, kinds=50):
        return draw.choices(range(kinds), k=draw.randint(1, most))

    examples = []
    for function in range(5):
        code = tokens(25)
        for _ in range(1 + 2 * function):
            prompt = code + tokens(3, kinds=2)
            examples.append(Encoded("id", function, [*prompt, *tokens(4), 0], len(prompt)))
    return examples


def take_gradients(model):
    gradients = {name: p.grad for name, p in model.named_parameters()}
    model.zero_grad()
    return gradients


def one_at_a_time(model, examples):
    labels = sum(len(example.input_ids) - example.prompt_length for example in examples)
    total = 0.0
    for example in examples:
        tokens = torch.tensor([example.input_ids])
        answer = tokens.masked_fill(torch.arange(tokens.shape[1]) < example.prompt_length, -100)
        share = (answer >= 0).sum() / labels
        loss = model(input_ids=tokens, labels=answer, use_cache=False).loss * share
        loss.backward()
        total += loss.item()
    return total, take_gradients(model)


def in_micro_batches(model, examples, *, packed=True, world_size=1, **train):
    total = 0.0
    for rank in range(world_size):
        ranks = Ranks(rank, rank, world_size)
        step = split_step(examples, TrainConfig(**train), ranks, packed=packed)
        for batch in step.micro_batches:
            with tree_attention(model) if packed else nullcontext():
                loss = summed_loss(model, batch.inputs) / step.labels
                loss.backward()
            total += loss.item()
    return total, take_gradients(model)


def assert_same(actual, expected):
    assert actual[0] == pytest.approx(expected[0], abs=1e-5)
    torch.testing.assert_close(actual[1], expected[1], atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"shared_prefix": False},
        {"micro_batch_tokens": 40},
        {"micro_batch_tokens": 1},
        {"world_size": 3},
        {"world_size": 7},  # More ranks than trees.
        {"packed": False, "world_size": 2, "micro_batch_tokens": 100},
    ],
    ids=str,
)
def test_loss_and_gradients_equal_those_of_separate_examples(settings):
    model, examples = make_model("llama"), make_examples()
    assert_same(in_micro_batches(model, examples, **settings), one_at_a_time(model, examples))


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "mistral", "phi3", "qwen3", "starcoder2"])
def test_other_transformers_share_prefixes_too(family):
    model, examples = make_model(family), make_examples()
    assert packing_obstacle(model, max_length=1024) is None
    assert_same(in_micro_batches(model, examples), one_at_a_time(model, examples))


@pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
@pytest.mark.parametrize("limit", [1, 100, 300])
def test_flex_attention_gives_the_loss_of_separate_examples_on_rows_of_one_length(limit):
    """Its backward pass needs a GPU, where `test_gpu.py` checks it."""
    model, examples = make_model("llama"), make_examples() * 2
    train = TrainConfig(micro_batch_tokens=limit)
    step = split_step(examples, train, Ranks(), packed=True, flex=True)
    assert len({batch.inputs["input_ids"].shape for batch in step.micro_batches}) == 1
    with torch.no_grad(), tree_attention(model, flex=True):
        loss = sum(summed_loss(model, batch.inputs) for batch in step.micro_batches) / step.labels
    assert loss == pytest.approx(one_at_a_time(model, examples)[0], abs=1e-5)


@given(st.lists(st.integers(2, 400), min_size=1, max_size=6))
def test_flex_attention_visits_just_the_tiles_in_which_a_node_sees_another(lengths):
    examples = [Encoded("id", n, [1] * length, 1) for n, length in enumerate(lengths)]
    step = split_step(
        examples, TrainConfig(micro_batch_tokens=1024), Ranks(), packed=True, flex=True
    )
    row = step.micro_batches[0].inputs
    tree_of = (row["position_ids"][0] == 0).cumsum(0)
    sees = (tree_of == tree_of[:, None]).tril().view(8, 128, 8, 128).any(3).any(1)
    assert row["blocks"].to("cpu").to_dense()[0, 0].tolist() == sees.int().tolist()


def test_checkpointed_layers_recompute_with_the_same_attention():
    model, examples = make_model("llama").train(), make_examples()
    expected = one_at_a_time(model, examples)
    model.activation_checkpointing_enable()
    assert_same(in_micro_batches(model, examples), expected)


@pytest.mark.parametrize(
    ("family", "settings", "reason"),
    [
        ("llama", {"attention": "eager"}, "back end is eager"),
        ("mistral", {"sliding_window": 8}, "sliding window of 8"),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, "other means"),
        ("mamba", {"initializer_range": 0.02}, "other means"),
        ("bloom", {}, "attention of its own"),
    ],
)
def test_a_model_that_cannot_take_trees_says_why_and_is_exact_on_padded_rows(
    family, settings, reason
):
    model, examples = make_model(family, **settings), make_examples()
    assert reason in packing_obstacle(model, max_length=1024)
    assert_same(in_micro_batches(model, examples, packed=False), one_at_a_time(model, examples))


def test_layers_get_no_padding_and_the_head_only_what_predicts_a_label():
    model, examples = make_model("llama"), make_examples()
    rows = {}
    for module in (model.model.layers[0].mlp, model.lm_head):
        module.register_forward_pre_hook(lambda m, x: rows.update({m: x[0].shape[:2].numel()}))
    in_micro_batches(model, examples)

    def contexts(first):
        return {
            (example.function, *example.input_ids[:end])
            for example in examples
            for end in range(first(example), len(example.input_ids))
        }

    assert rows[model.model.layers[0].mlp] == len(contexts(lambda example: 1))
    assert rows[model.lm_head] == len(contexts(lambda example: example.prompt_length))
