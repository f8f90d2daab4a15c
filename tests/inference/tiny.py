"""A small SentencePiece tokenizer, small random models, and stock generation to compare with."""

import string
from dataclasses import replace

import torch
from transformers import AutoConfig, AutoModelForCausalLM, CodeLlamaTokenizer

from cruxtune.inference.generator import Prompt, Sampling
from cruxtune.inference.local import generator as local
from cruxtune.inference.local.budget import CPU
from cruxtune.inference.local.generator import LocalGenerator

MERGES = [("▁", "▁"), ("=", "="), ("▁", "=="), ("▁", "["), ("▁", "f"), ("▁f", "("), ("]", "\n")]
TEXTS = [
    "def f(x):\n    return x + 1\n\nassert f(1) ==",
    "def f(x):\n    return x + 1\n\nassert f(1) == 2\nassert f(41) ==",
    "def f(x):\n    return x + 1\n\nassert f(1) ==",
    "def f(words):\n    return sorted(words)[::-1]\n\nassert ['b', 'a'] == f",
    "def f(a, b):\n    return a * b\n\nassert f('é', 2) ==",
    "x",
]
GREEDY = Sampling(max_new_tokens=12)
SAMPLED = Sampling(samples=5, temperature=0.5, max_new_tokens=20, stop=("7", "ab"))
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
SETTINGS = {
    "gpt_bigcode": {"num_key_value_heads": 1},
    "gemma": {"head_dim": 16},
    "granite": {"attention_multiplier": 0.7},
    "qwen3": {"head_dim": 16},
    "qwen3_moe": EXPERTS,
    "smollm3": {"no_rope_layer_interval": 2},
}


def code_llama_tokenizer(**settings):
    """Code Llama's own class over a vocabulary of characters. Its infilling tokens come last."""
    pieces = ["<unk>", "<s>", "</s>", "▁", "\n", *string.printable[:94]]
    pieces += [f"<0x{byte:02X}>" for byte in range(128, 256)] + ["".join(pair) for pair in MERGES]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    return CodeLlamaTokenizer(vocab=vocabulary, merges=MERGES, **settings)


def random_model(tokenizer, architecture="llama", **settings):
    """Weights large enough that every token of the context moves the answer."""
    sizes = {
        "vocab_size": tokenizer.vocab_size,
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
        "initializer_range": 0.4,
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": None,
    }
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        config = AutoConfig.for_model(architecture, **{**sizes, **settings})
        return AutoModelForCausalLM.from_config(config).eval()


def stock_greedy(model, tokenizer, text, max_new_tokens):
    """What `generate` adds to one prompt alone."""
    prompt = tokenizer(text, return_tensors="pt").input_ids.to(model.device)
    tokens = model.generate(
        input_ids=prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=max_new_tokens,
        do_sample=False,
        pad_token_id=0,
    )[0].tolist()
    added = [token for token in tokens[prompt.shape[1] :] if token != tokenizer.eos_token_id]
    letter = tokenizer.convert_tokens_to_ids("z")
    return tokenizer.decode([letter, *added])[1:]


def completions(model, tokenizer, texts, sampling, **options):
    """Each text's completions, in order. A text is its own key."""
    prompts = [Prompt(text, key=text) for text in texts]
    found = dict(LocalGenerator(model, tokenizer, **options).generate(prompts, sampling))
    return [found[index] for index in range(len(texts))]


def first_texts(found):
    return [samples[0].text for samples in found]


def assert_matches_stock(model, tokenizer):
    expected = [stock_greedy(model, tokenizer, text, GREEDY.max_new_tokens) for text in TEXTS]
    assert len(set(expected)) > 2
    assert first_texts(completions(model, tokenizer, TEXTS, GREEDY)) == expected


def use_budget(monkeypatch, **changes):
    budget = replace(CPU, **{"cached_tokens": 10_000, **changes})
    monkeypatch.setattr(local, "choose_budget", lambda *_: budget)
