"""Fixtures for generating from small models."""

import pytest

from cruxtune.inference import endpoint
from tests.conftest import SMALL_MODEL
from tests.inference import tiny


@pytest.fixture(scope="session")
def pieces():
    return tiny.code_llama_tokenizer()


@pytest.fixture(scope="session")
def smol_tokenizer():
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(f"{SMALL_MODEL}-Instruct")


@pytest.fixture
def llama(pieces):
    return tiny.random_model(pieces)


@pytest.fixture(autouse=True)
def _few_retries_and_no_real_key(monkeypatch):
    monkeypatch.setattr(endpoint, "RETRIES", 4)
    for variable in endpoint.KEY_VARIABLES:
        monkeypatch.delenv(variable, raising=False)
