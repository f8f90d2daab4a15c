"""Tokens are drawn from the distribution asked for, and completions end where they should."""

import numpy as np
import pytest
import torch
from transformers import TemperatureLogitsWarper, TopPLogitsWarper

from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.inference.generator import Completion, Sampling
from cruxtune.inference.local.decoding import Finisher, choose_tokens, draw


@pytest.mark.parametrize(
    ("temperature", "top_p"), [(0.2, 0.95), (0.8, 0.95), (3.0, 0.95), (1.0, 1.0), (1.0, 0.01)]
)
def test_tokens_follow_transformers_own_nucleus_with_no_top_k(temperature, top_p):
    logits = torch.randn(2, 3000, generator=torch.Generator().manual_seed(0))
    logits[1] *= 8  # One row's nucleus is wide and the other's narrow.
    warped = TopPLogitsWarper(top_p)(None, TemperatureLogitsWarper(temperature)(None, logits))
    count = 100_000
    evenly = np.tile((np.arange(count) + 0.5) / count, (2, 1))
    chosen = choose_tokens(logits, evenly, Sampling(temperature=temperature, top_p=top_p))
    shares = np.array([np.bincount(row, minlength=3000) / count for row in chosen])
    np.testing.assert_allclose(shares, warped.softmax(-1), atol=2 / count)


def test_draws_are_those_of_splitmix64():
    first_outputs = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    found = draw(np.zeros(3, dtype=np.uint64), np.arange(3, dtype=np.uint64))
    assert found.tolist() == pytest.approx([value / 2**64 for value in first_outputs])


def test_logits_that_are_not_finite_are_an_error_and_not_an_answer():
    with pytest.raises(CruxtuneError, match="not finite"):
        choose_tokens(torch.tensor([[0.0, torch.nan, 1.0]]), np.zeros((1, 1)), Sampling())


@pytest.mark.parametrize(
    ("spelling", "stop", "expected"),
    [
        ("▁[ 1 ]\n x y", ("\n",), Completion(" [1]")),
        ("1 [ / A ] x", ("[/A]",), Completion("1")),
        ("a b c d", ("cd", "bcd"), Completion("a")),
        ("a <0xC3> <0xA9> b", ("é",), Completion("a")),
        ("a </s> b", (), Completion("a")),
        ("a b c d e f g", ("\n",), Completion("abcdef", "length")),
        ("a b c d e \n", ("\n",), Completion("abcde")),
    ],
)
def test_a_completion_ends_at_the_first_reason_to(pieces, spelling, stop, expected):
    tokens = pieces.convert_tokens_to_ids(spelling.split(" "))
    finisher = Finisher(pieces, {pieces.eos_token_id}, Sampling(stop=stop))
    endings = (finisher.finish(tokens[:length], 6) for length in range(1, len(tokens) + 1))
    assert next(filter(None, endings)) == expected


@pytest.mark.parametrize(
    ("ending", "stop"),
    [("[ / A ]", "[/A]"), ("]\n \n", "\n\n"), ("<0xC3> <0xA9> !", "é!"), ("</s>", "never")],
)
def test_a_long_completion_ends_at_once_and_keeps_its_last_token(pieces, ending, stop):
    drawn = pieces.convert_tokens_to_ids(("a ] ! \n <0xC3> <0xA9> " * 9 + ending).split(" "))
    finisher = Finisher(pieces, {pieces.eos_token_id}, Sampling(stop=(stop,)))
    endings = (finisher.finish((drawn * 2)[:length], 999) for length in range(1, 2 * len(drawn)))
    assert next(filter(None, endings)).tokens == tuple(drawn)


@pytest.mark.parametrize(
    "wrong",
    [
        {"samples": 0},
        {"temperature": -1},
        {"temperature": float("nan")},
        {"top_p": 0},
        {"max_new_tokens": 0},
        {"stop": ("",)},
    ],
)
def test_sampling_out_of_bounds_is_refused_by_name(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Sampling(**wrong)
