"""Local generation gives stock's answers, however its work is arranged."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model

from cruxtune.core.config.model import ModelConfig
from cruxtune.core.errors import InputError
from cruxtune.formats.few_shot import EXAMPLES
from cruxtune.formats.lookup import prompt_style
from cruxtune.inference.generator import Completion, Prompt, Sampling
from cruxtune.inference.local import generator as local
from cruxtune.inference.local.pooled import ARCHITECTURES, can_pool
from cruxtune.inference.models import load_model, load_tokenizer
from tests.conftest import SMALL_MODEL
from tests.inference.tiny import (
    GREEDY,
    SAMPLED,
    SETTINGS,
    TEXTS,
    assert_matches_stock,
    completions,
    first_texts,
    random_model,
    stock_greedy,
    use_budget,
)


def tokens_fed(model):
    counts = []
    model.get_input_embeddings().register_forward_hook(
        lambda _, inputs, __: counts.append(inputs[0].numel())
    )
    return counts


@pytest.mark.parametrize("architecture", sorted(ARCHITECTURES))
def test_pooled_greedy_answers_are_stocks(pieces, architecture):
    model = random_model(pieces, architecture, **SETTINGS.get(architecture, {}))
    assert can_pool(model, 100)
    assert_matches_stock(model, pieces)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("mistral", {"sliding_window": 8}),
        ("gemma2", {"head_dim": 8, "sliding_window": 8}),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}),
        ("bloom", {}),
        ("mamba", {"tie_word_embeddings": False}),
    ],
)
def test_other_architectures_fall_back_and_still_give_stocks_answers(
    pieces, architecture, settings
):
    model = random_model(pieces, architecture, **settings)
    assert not can_pool(model, 100)
    assert_matches_stock(model, pieces)


@pytest.mark.slow
def test_a_real_model_gives_stocks_answers_in_fewer_steps_than_tokens():
    config = ModelConfig(name=SMALL_MODEL)
    model, tokenizer = load_model(config, dtype=torch.float32), load_tokenizer(config)
    texts = [
        prompt_style("assertion").prompt(EXAMPLES[0], "output"),
        "x = [1, 2, 3, 1, 2, 3, 1, 2,",
    ]
    expected = [stock_greedy(model, tokenizer, text, 10) for text in texts]
    steps = tokens_fed(model)
    found = completions(model, tokenizer, texts, Sampling(max_new_tokens=10))
    assert first_texts(found) == expected
    assert len(steps) < 10


def test_a_lora_adapter_is_applied(pieces, llama):
    before = completions(llama, pieces, TEXTS, GREEDY)
    lora = LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", init_lora_weights=False)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        adapted = get_peft_model(llama, lora).eval()
    assert_matches_stock(adapted, pieces)
    assert completions(adapted, pieces, TEXTS, GREEDY) != before


@pytest.mark.parametrize(
    "budget",
    [
        {"sequences": 1},
        {"sequences": 3, "step_tokens": 1, "keys_at_once": 1},
        {"spare_tokens": 0},
        {"spare_tokens": 500},
        {"cached_tokens": 0},
    ],
    ids=str,
)
def test_samples_do_not_depend_on_the_batch_or_on_memory(pieces, llama, monkeypatch, budget):
    expected = completions(llama, pieces, TEXTS, SAMPLED)
    use_budget(monkeypatch, **budget)
    assert completions(llama, pieces, TEXTS, SAMPLED) == expected


def test_samples_do_not_depend_on_the_other_prompts_or_on_how_many_are_drawn(pieces, llama):
    together = completions(llama, pieces, TEXTS, SAMPLED)
    alone = completions(llama, pieces, TEXTS[3:4], replace(SAMPLED, samples=2))
    assert alone == [together[3][:2]]
    assert len(set(together[3])) > 1
    assert completions(llama, pieces, TEXTS, replace(SAMPLED, seed=1)) != together


@pytest.mark.parametrize("scale", [0.4, 0.02], ids=["varied", "repetitive"])
@pytest.mark.parametrize("temperature", [0.02, 0.5])
def test_pooling_and_guessing_leave_samples_as_plain_decoding_draws_them(
    pieces, monkeypatch, scale, temperature
):
    model = random_model(pieces, initializer_range=scale, tie_word_embeddings=True)
    sampling = replace(SAMPLED, temperature=temperature, max_new_tokens=40)
    use_budget(monkeypatch, spare_tokens=200)
    pooled = completions(model, pieces, TEXTS, sampling)
    monkeypatch.setattr(local, "can_pool", lambda *_: False)
    assert completions(model, pieces, TEXTS, sampling) == pooled


@pytest.mark.parametrize("pooled", [True, False])
def test_prompts_with_their_own_sampling_get_in_one_call_what_they_get_apart(
    pieces, llama, monkeypatch, pooled
):
    ways = [SAMPLED, replace(SAMPLED, samples=2, max_new_tokens=5, stop=("e",)), GREEDY]
    apart = [completions(llama, pieces, TEXTS, sampling) for sampling in ways]
    monkeypatch.setattr(local, "can_pool", lambda *_: pooled)
    asked = [(Prompt(text, key=text), sampling) for sampling in ways for text in TEXTS]
    together = dict(local.LocalGenerator(llama, pieces).generate_each(asked))
    assert [together[index] for index in range(len(asked))] == [c for way in apart for c in way]


def test_no_token_is_padded_or_computed_twice(pieces, llama, monkeypatch):
    use_budget(monkeypatch, spare_tokens=0)
    counts = tokens_fed(llama)
    texts = ["x" * 50 + ending for ending in ("a", "bc", "bd123")]
    completions(llama, pieces, texts, Sampling(samples=10, temperature=1.0, max_new_tokens=1))
    assert counts == [len(["<s>", "▁"]) + 50 + len("a" + "bc" + "d123")]


def test_a_finished_sequence_leaves_the_batch(pieces, llama, monkeypatch):
    use_budget(monkeypatch, spare_tokens=0)
    llama.config.max_position_embeddings = 32
    counts = tokens_fed(llama)
    # After the start token and the dummy space, the context has room for 2 tokens and for 5.
    found = completions(llama, pieces, ["x" * 28, "y" * 25], GREEDY)
    assert [samples[0].ending for samples in found] == ["length", "length"]
    assert counts[1:] == [2, 1, 1, 1]


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_the_models_own_generation_settings_are_ignored(pieces, architecture):
    model = random_model(pieces, architecture)
    expected = completions(model, pieces, TEXTS, SAMPLED)
    model.generation_config.update(do_sample=True, top_k=1, repetition_penalty=5.0, num_beams=2)
    assert completions(model, pieces, TEXTS, SAMPLED) == expected
    assert model.generation_config.top_k == 1


@pytest.mark.parametrize("architecture", ["gpt2", "bloom"])
def test_the_model_and_the_random_state_are_left_as_found(pieces, architecture):
    model = random_model(pieces, architecture)
    expected = completions(model, pieces, TEXTS, SAMPLED)
    model.train().get_input_embeddings().eval()

    def state():
        generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state()
        modes = [module.training for module in model.modules()]
        return *generators[:2], generators[2].tolist(), modes, model.config._attn_implementation

    before = state()
    assert completions(model, pieces, TEXTS, SAMPLED) == expected
    assert state() == before


@pytest.mark.parametrize("pooled", [True, False])
def test_the_context_ends_a_completion_and_never_cuts_a_prompt(pieces, monkeypatch, pooled):
    monkeypatch.setattr(local, "can_pool", lambda *_: pooled)
    model = random_model(pieces, "gpt2", max_position_embeddings=32)
    too_long, tight, short = completions(model, pieces, ["x" * 30, "y" * 27, "z"], GREEDY)
    assert too_long == [Completion("", "prompt_too_long")]
    assert tight == [Completion(stock_greedy(model, pieces, "y" * 27, 3), "length")]
    assert short[0].text == stock_greedy(model, pieces, "z", 12)


def test_a_token_beyond_the_embedding_is_named(pieces):
    model = random_model(pieces, vocab_size=100)
    with pytest.raises(InputError, match=r"token '▁=='.*embeds only 100"):
        completions(model, pieces, ["x =="], GREEDY)


def test_the_models_own_end_tokens_end_a_completion(pieces, llama):
    first = llama(pieces(TEXTS[0], return_tensors="pt").input_ids).logits[0, -1].argmax().item()
    llama.generation_config.eos_token_id = [0, first]
    assert completions(llama, pieces, TEXTS[:1], GREEDY) == [[Completion("")]]


@pytest.mark.parametrize(("ending", "opened"), [("<think>\n", True), ("<think></think>", False)])
def test_a_thought_that_the_chat_template_opens_is_part_of_the_text(
    llama, pieces, monkeypatch, ending, opened
):
    monkeypatch.setattr(pieces, "chat_template", "{{ messages[0].content }}" + ending)
    prompts = [Prompt("<think>", chat=True), Prompt("<think>")]
    drawn = dict(local.LocalGenerator(llama, pieces).generate(prompts, GREEDY))
    assert [drawn[n][0].text.startswith("<think>") for n in (0, 1)] == [opened, False]
