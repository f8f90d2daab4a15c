"""The plan of an evaluation and a rollout. Its counts are checked in test_generation_mode.py."""

import pytest

from cruxtune.core.config.load import load_config
from cruxtune.inference.local.budget import GPU
from cruxtune.train.planning.architecture import find_architecture
from cruxtune.train.planning.generation import SEQUENCES, STEP_TOKENS, Rates, estimate_generation
from cruxtune.train.planning.hardware import GIB, described_hardware
from cruxtune.train.planning.workload import Workload

RATES = Rates(125e12, 1.5e12, 150e9, 50e9, 20e9)
WEIGHT_BYTES = 2 * 33_743_970_304


def estimate(preset, free_gib, *overrides):
    config = load_config(preset, overrides)
    work = Workload(
        config, find_architecture(config.model), described_hardware(config.cluster), True
    )
    return estimate_generation(work, free_gib * GIB, RATES)


@pytest.mark.parametrize(
    ("preset", "free_gib", "ranks"),
    [("paper-34b", 40, 4), ("reward-34b", 40, 4), ("lora-34b", 67, 2), ("paper-34b", 100, 1)],
)
def test_the_34b_presets_generate_within_what_their_training_leaves(preset, free_gib, ranks):
    found = estimate(preset, free_gib)
    assert found.ranks_per_copy == ranks
    assert WEIGHT_BYTES / ranks < found.peak_bytes < free_gib * GIB


def test_only_sharded_weights_move_again_for_each_token():
    once = WEIGHT_BYTES * 15 / 16
    for preset in ("paper-34b", "trace-34b"):
        assert estimate(preset, 40).evaluation.weight_bytes_moved == pytest.approx(once)
    assert estimate("paper-34b", 40, "eval.gather=false").evaluation.weight_bytes_moved > 128 * once


def test_an_evaluation_takes_at_least_its_arithmetic_and_a_watched_run_none():
    tokens = 3600 * 60 + 36000 * 12
    assert estimate("paper-34b", 40).evaluation.seconds > tokens * WEIGHT_BYTES / 16 / 125e12
    watched = estimate("reward-34b", 40, "eval.mode=watch")
    assert watched.evaluation.seconds == 0 < watched.rollout.seconds


def test_the_limits_of_a_pass_are_the_generators():
    assert (GPU.step_tokens, GPU.sequences) == (STEP_TOKENS, SEQUENCES)
