"""Two ranks with unequal work generate from a model whose every forward pass needs them both."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from peft import LoraConfig, get_peft_model

from cruxtune.core.errors import StopRequestedError
from cruxtune.inference.generator import Sampling
from cruxtune.inference.local import lockstep
from cruxtune.inference.local.lockstep import Poll, in_lockstep
from cruxtune.inference.local.peers import Peers, TensorParallelPeers
from cruxtune.inference.local.pooled import ARCHITECTURES
from cruxtune.inference.local.tensor_parallel import plan_split, split_over
from tests.inference.tiny import (
    SETTINGS,
    TEXTS,
    code_llama_tokenizer,
    completions,
    first_texts,
    random_model,
)

SAMPLING = Sampling(temperature=0.5, max_new_tokens=10)
UNEVEN = [TEXTS[:1], TEXTS[1:]]
WHOLE = {"gpt2", "gpt_bigcode", "olmo2", "phi3"}
"""transformers has no plan for these, or one that all-gathers between layers."""
ROUNDS = {
    "sharded, one rank idle": ("sharded", "llama", {}, [TEXTS, []]),
    "sharded": ("sharded", "llama", {}, UNEVEN),
    "sharded, both idle": ("sharded", "llama", {}, [[], []]),
    "sharded, padded": ("sharded", "bloom", {}, UNEVEN),
    **{
        f"split {name}": ("split", name, SETTINGS.get(name, {}), UNEVEN)
        for name in sorted(ARCHITECTURES - WHOLE)
    },
    "split, padded": ("split", "mistral", {"sliding_window": 8}, UNEVEN),
    "split, three heads": (
        "split",
        "llama",
        {"hidden_size": 48, "num_attention_heads": 6, "num_key_value_heads": 3},
        [[], TEXTS],
    ),
}


def make_model(tokenizer, architecture, settings):
    model = random_model(tokenizer, architecture, **settings)
    torch.manual_seed(0)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):  # They start at zero, where one that is added twice is hidden.
            parameter.data.normal_(std=0.4)
    return model


def answer(model, tokenizer, texts, layout, should_stop=lambda: False):
    poll = Poll(torch.device("cpu"), should_stop)

    def ask(peers):
        return first_texts(
            completions(model, tokenizer, texts, SAMPLING, batch_size=2, peers=peers)
        )

    if layout == "sharded":
        hook = model.register_forward_pre_hook(lambda *_: dist.all_reduce(torch.zeros(7)))
        with hook, in_lockstep(model, poll):
            return ask(Peers())
    if layout == "split":
        with split_over(model, dist.group.WORLD, nullcontext), poll.finishing_together():
            return ask(TensorParallelPeers(poll, dist.group.WORLD, 0.5))
    with poll.finishing_together():
        return ask(Peers(poll))


def passes_until_stopped(rank, tokenizer, layout):
    """The second rank is told to stop after its third forward pass."""
    model, passes = make_model(tokenizer, "llama", {}), []
    model.register_forward_hook(lambda *_: passes.append(None))
    with pytest.raises(StopRequestedError):
        answer(model, tokenizer, TEXTS, layout, lambda: rank == 1 and len(passes) >= 3)
    return len(passes)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    store = tmp_path_factory.mktemp("ranks") / "store"
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.inference.test_lockstep", str(rank), store],
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[2],
            env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"},
        )
        for rank in range(2)
    ]
    return [json.loads(process.communicate()[0].splitlines()[-1]) for process in ranks]


@pytest.mark.slow
@pytest.mark.xdist_group("lockstep")
@pytest.mark.parametrize("name", ROUNDS)
def test_each_rank_gets_the_answers_that_it_would_get_alone(seen, name):
    _, architecture, settings, shares = ROUNDS[name]
    tokenizer = code_llama_tokenizer()
    model = make_model(tokenizer, architecture, settings)
    for found, texts in zip(seen, shares, strict=True):
        assert found[name] == first_texts(completions(model, tokenizer, texts, SAMPLING))


@pytest.mark.slow
@pytest.mark.xdist_group("lockstep")
def test_a_stop_on_one_rank_stops_both_at_the_same_pass(seen):
    assert [found["stopped"] for found in seen] == [[3, 3, 3]] * 2


@pytest.mark.parametrize("name", sorted(ARCHITECTURES))
def test_only_a_model_with_a_plain_plan_is_split(name):
    model = random_model(code_llama_tokenizer(), name, **SETTINGS.get(name, {}))
    assert bool(plan_split(model).cuts) == (name not in WHOLE)


def test_an_adapter_that_is_not_linear_in_its_layer_is_not_split():
    model = random_model(code_llama_tokenizer())
    get_peft_model(model, LoraConfig(target_modules="all-linear", use_dora=True))
    assert not plan_split(model).cuts


if __name__ == "__main__":
    own, store, pieces = int(sys.argv[1]), f"file://{sys.argv[2]}", code_llama_tokenizer()
    dist.init_process_group("gloo", store, timedelta(minutes=5), world_size=2, rank=own)
    notes = {
        name: answer(make_model(pieces, architecture, settings), pieces, shares[own], layout)
        for name, (layout, architecture, settings, shares) in ROUNDS.items()
    }
    lockstep.SECONDS_BETWEEN_VOTES = 0
    notes["stopped"] = [passes_until_stopped(own, pieces, x) for x in ("sharded", "split", "whole")]
    print(json.dumps(notes))
    dist.destroy_process_group()
