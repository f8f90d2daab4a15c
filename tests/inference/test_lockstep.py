"""Ranks with unequal work generate from a model whose every forward call needs them all."""

import json
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from cruxtune.inference.generator import Sampling
from tests.inference.tiny import TEXTS, code_llama_tokenizer, completions, first_texts, random_model

SAMPLING = Sampling(temperature=0.5, max_new_tokens=10)
ROUNDS = [
    ("llama", [TEXTS, []]),
    ("llama", [TEXTS[:1], TEXTS[1:]]),
    ("llama", [[], []]),
    ("bloom", [TEXTS[:1], TEXTS[1:]]),
]


def answer_all_rounds(rank, *, sharded):
    tokenizer, answers = code_llama_tokenizer(), []
    for architecture, shares in ROUNDS:
        model = random_model(tokenizer, architecture)
        if sharded:
            model.register_forward_pre_hook(lambda *_: dist.all_reduce(torch.zeros(7)))
        found = completions(
            model, tokenizer, shares[rank], SAMPLING, batch_size=2, lockstep=sharded
        )
        answers.append(first_texts(found))
    return answers


@pytest.mark.slow
def test_ranks_with_few_or_no_prompts_keep_in_step(tmp_path):
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.inference.test_lockstep", str(rank), tmp_path / "store"],
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[2],
            env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"},
        )
        for rank in range(2)
    ]
    outputs = [process.communicate()[0] for process in ranks]
    for rank, output in enumerate(outputs):
        assert json.loads(output.splitlines()[-1]) == answer_all_rounds(rank, sharded=False)


if __name__ == "__main__":
    own_rank, store = int(sys.argv[1]), f"file://{sys.argv[2]}"
    dist.init_process_group("gloo", store, timedelta(minutes=5), world_size=2, rank=own_rank)
    print(json.dumps(answer_all_rounds(own_rank, sharded=True)))
    dist.destroy_process_group()
