"""Fixtures that all tests share, and the rule that CI skips nothing it could run."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cruxtune.core.garbage import skip_needless_collections

skip_needless_collections()
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

os.environ.pop("CRUXTUNE_BENCHMARK", None)
os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", OMP_NUM_THREADS="1")
os.environ["MATPLOTLIBRC"] = str(Path(__file__).with_name("matplotlibrc"))

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M"


def pytest_collection_finish():
    gc.freeze()  # Or each collection that training asks for would walk all the libraries.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    may_skip = "gpu" in item.keywords or item.get_closest_marker("llama_cpp")
    if report.skipped and os.environ.get("CRUXTUNE_FORBID_SKIPS") and not may_skip:
        report.outcome = "failed"
        report.longrepr = f"CI must run this test, but it was skipped: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def cache_apart(tmp_path_factory):
    """What tests check of their benchmarks stays out of the user's cache."""
    os.environ["CRUXTUNE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets that docs/development.md describes."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CRUXTUNE_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"needs the public data sets in {folder}; see docs/development.md")
    return folder


@pytest.fixture(scope="session")
def cruxeval(public_data):
    from cruxtune.io.benchmarks import load_benchmark

    return load_benchmark(public_data / "cruxeval.jsonl")


@pytest.fixture(scope="session")
def sandbox():
    from cruxtune.sandbox.pool import Sandbox

    with Sandbox() as box:
        yield box


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A folder with a two-layer Llama of random weights and SmolLM2's real tokenizer."""
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    folder = tmp_path_factory.mktemp("tiny-model")
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        tie_word_embeddings=True,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run the real command in a process of its own."""

    def run(*arguments, env=None, cwd=None):
        return subprocess.run(
            [sys.executable, "-m", "cruxtune", *map(str, arguments)],
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
            cwd=cwd,
        )

    return run
