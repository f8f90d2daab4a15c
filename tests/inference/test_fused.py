"""A GPU's kernel and recorded steps give the answers of plain attention."""

import logging
import sys
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model

from cruxtune.inference.local import fused
from cruxtune.inference.local.attention import Span
from cruxtune.inference.local.pooled import ARCHITECTURES
from tests.inference.tiny import (
    GREEDY,
    SAMPLED,
    SETTINGS,
    TEXTS,
    assert_matches_stock,
    completions,
    random_model,
    use_budget,
)

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture
def replays(monkeypatch):
    """The graphs replayed so far."""
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: (seen.append(id(g)), replay(g)))
    return seen


def test_a_step_is_cut_into_tiles_of_one_sequence_each():
    spans = [Span(np.array([7, 3, 9]), 1), Span(np.arange(100, 120), 18)]
    step = fused.lay_out([5] * 19, spans, [0, 18])
    assert step.positions.tolist() == [2, *range(2, 20)]
    assert step.fresh_slots.tolist() == [9, *range(102, 120)]
    assert step.slots.tolist() == [7, 3, 9, *range(100, 120)]
    assert step.tiles.tolist() == [[0, 1, 0, 2], [1, 16, 3, 2], [17, 2, 3, 18]]


def test_a_model_that_runs_python_of_its_own_in_a_step_is_not_replayed(pieces, llama):
    assert fused.can_replay(llama)
    llama.model.layers[1].register_forward_pre_hook(lambda *_: None)
    assert not fused.can_replay(llama)
    assert not fused.can_replay(random_model(pieces, "mixtral"))
    assert not fused.can_replay(random_model(pieces, "qwen3_moe", **SETTINGS["qwen3_moe"]))


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.float16, 4e-3), (torch.bfloat16, 3e-2)]
)
@pytest.mark.parametrize(
    ("shared_heads", "group", "width"), [(4, 1, 128), (2, 7, 96), (1, 48, 8), (2, 2, 256)]
)
def test_the_kernel_is_causal_attention_over_scattered_slots(
    dtype, tolerance, shared_heads, group, width
):
    from cruxtune.inference.local.kernel import attend_in_place

    torch.manual_seed(0)
    lengths, fresh = [1, 300, 64, 65, 50], [1, 1, 64, 17, 3]
    slots = np.split(torch.randperm(900).numpy(), list(accumulate(lengths)))[:-1]
    step = fused.lay_out([0] * sum(fresh), list(map(Span, slots, fresh)), [0])
    store = torch.full((900, 2, shared_heads, width), torch.nan, dtype=dtype)
    store[step.slots] = torch.randn(sum(lengths), *store.shape[1:], dtype=dtype)
    query = torch.randn(sum(fresh), shared_heads * group, width, dtype=dtype)

    expected = []
    rows = iter(query.double())
    for sequence, count in zip(slots, fresh, strict=True):
        for end in range(len(sequence) - count + 1, len(sequence) + 1):
            keys, values = store[sequence[:end]].double().repeat_interleave(group, 2).unbind(1)
            weights = (0.2 * torch.einsum("hw,khw->hk", next(rows), keys)).softmax(-1)
            expected.append(torch.einsum("hk,khw->hw", weights, values))
    found = attend_in_place(query.cuda(), store.cuda(), step.tiles.cuda(), step.slots.cuda(), 0.2)
    torch.testing.assert_close(found.double().cpu(), torch.stack(expected), atol=tolerance, rtol=0)


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("architecture", sorted(ARCHITECTURES))
def test_a_gpu_gives_stocks_answers(pieces, architecture, replays):
    model = random_model(pieces, architecture, **SETTINGS.get(architecture, {})).cuda()
    assert fused.can_fuse(model)
    assert_matches_stock(model, pieces)
    assert bool(replays) == (architecture not in ("mixtral", "qwen3_moe"))


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("budget", [{}, {"sequences": 3}, {"cached_tokens": 0}], ids=str)
def test_a_gpu_draws_the_cpus_samples(pieces, llama, monkeypatch, replays, budget):
    sampling = replace(SAMPLED, max_new_tokens=150, stop=("7ab",))
    on_cpu = completions(llama, pieces, TEXTS, sampling)
    use_budget(monkeypatch, **budget)
    assert completions(llama.cuda(), pieces, TEXTS, sampling) == on_cpu
    assert replays


@pytest.mark.gpu
@needs_gpu
def test_recorded_steps_apply_an_adapter_as_it_is_now(pieces, llama, replays):
    torch.manual_seed(0)
    lora = LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", init_lora_weights=False)
    adapted = get_peft_model(llama, lora).eval().cuda()
    assert_matches_stock(adapted, pieces)
    with adapted.disable_adapter():
        assert_matches_stock(adapted, pieces)
    assert replays


@pytest.mark.gpu
@needs_gpu
def test_generating_again_and_again_keeps_no_memory(pieces, llama):
    held = []
    for _ in range(4):
        completions(llama.cuda(), pieces, TEXTS, SAMPLED)
        held.append(torch.cuda.memory_allocated())
    assert max(held) == held[0]


@pytest.mark.gpu
@needs_gpu
def test_without_triton_a_gpu_gives_the_same_answers_and_says_why_it_is_slower(
    pieces, llama, monkeypatch, caplog
):
    expected = completions(llama.cuda(), pieces, TEXTS, GREEDY)
    monkeypatch.setitem(sys.modules, "cruxtune.inference.local.kernel", None)
    monkeypatch.setattr(fused, "_kernel_runs", fused._kernel_runs.__wrapped__)
    with caplog.at_level(logging.WARNING):
        assert completions(llama, pieces, TEXTS, GREEDY) == expected
    assert "Triton cannot run here" in caplog.text
