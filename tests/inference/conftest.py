"""Fixtures for generating from small models."""

import pytest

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
