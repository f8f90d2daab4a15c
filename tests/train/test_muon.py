import copy

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from cruxtune.core.config.train import TrainConfig
from cruxtune.train.trainers.muon import orthogonalise, with_muon


def test_singular_values_come_near_one_and_singular_vectors_stay():
    torch.manual_seed(0)
    for matrices in (torch.randn(3, 8, 24), torch.randn(3, 24, 8)):
        left, _, right = torch.linalg.svd(matrices, full_matrices=False)
        values = left.mT @ orthogonalise(matrices) @ right.mT
        torch.testing.assert_close(values, torch.eye(8).expand(3, 8, 8), atol=0.35, rtol=0)
    assert not orthogonalise(torch.zeros(1, 4, 4)).any()


def test_updates_are_those_of_torchs_muon_on_the_layers_and_of_adamw_on_the_rest():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 40, "num_attention_heads": 2}
    start = LlamaForCausalLM(LlamaConfig(vocab_size=20, num_hidden_layers=2, **sizes))
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    adam = {"lr": 1e-3, "weight_decay": 0.5}
    train = TrainConfig(
        optimizer="muon", muon_learning_rate=0.02, embedding_learning_rate=0.1, weight_decay=0.5
    )
    named = dict(theirs.named_parameters())
    embedding, *rest = [p for n, p in named.items() if "_proj" not in n]
    optimisers = [
        with_muon(torch.optim.AdamW(ours.parameters(), **adam), ours, train),
        torch.optim.Muon([p for n, p in named.items() if "_proj" in n], 0.02, weight_decay=0.5),
        torch.optim.AdamW([{"params": embedding, "lr": 0.1}, {"params": rest}], **adam),
    ]
    for _ in range(3):
        for one, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimiser in optimisers:
            optimiser.step()

    models = zip(start.parameters(), ours.parameters(), named.items(), strict=True)
    for before, actual, (name, expected) in models:
        error = (actual - expected).norm() / (expected - before).norm()
        assert error < (0.05 if "_proj" in name else 1e-3), name  # torch's works in bf16.
