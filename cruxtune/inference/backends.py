"""Make the generator for a model's name, importing torch only if the model is to run here."""

from typing import Any

from cruxtune.core.config.model import Dtype, ModelConfig
from cruxtune.core.errors import InputError
from cruxtune.inference.generator import Generator
from cruxtune.inference.openai_api.request_fields import AS_USUAL, RequestFields
from cruxtune.inference.sources import find_model


def open_generator(
    model: ModelConfig,
    *,
    endpoint: str | None = None,
    concurrency: int = 8,
    fields: RequestFields = AS_USUAL,
    dtype: Dtype = "auto",
    batch_size: int | None = None,
) -> Generator:
    """The model that `endpoint` serves under that name, or else the model loaded on all GPUs."""
    if endpoint is not None:
        from cruxtune.inference.endpoint import EndpointGenerator

        return EndpointGenerator(endpoint, model.name, concurrency=concurrency, fields=fields)

    _refuse_fields(fields)

    import torch

    from cruxtune.inference.local.generator import LocalGenerator
    from cruxtune.inference.models import choose_dtype, load_model, load_tokenizer

    tokenizer, precision = load_tokenizer(model), choose_dtype(dtype)
    weights = load_model(
        model,
        dtype=precision,
        device_map="auto" if torch.cuda.is_available() else None,
        merge_adapter=precision == torch.float32,
    )
    return LocalGenerator(weights, tokenizer, batch_size=batch_size)


def identify_model(
    model: ModelConfig,
    *,
    endpoint: str | None = None,
    fields: RequestFields = AS_USUAL,
    dtype: Dtype = "auto",
) -> dict[str, Any]:
    """What tells this generator's answers from another's, found without loading any weights."""
    if endpoint is not None:
        from cruxtune.inference.endpoint import parse_endpoint

        return {"model": model.name, "endpoint": str(parse_endpoint(endpoint)), **fields.settings}

    _refuse_fields(fields)
    weights = find_model(model.name, model.revision).fingerprint()

    from cruxtune.inference.models import choose_dtype

    return {"weights": weights[:16], "dtype": str(choose_dtype(dtype)).removeprefix("torch.")}


def _refuse_fields(fields: RequestFields) -> None:
    if fields.settings:
        raise InputError(
            "Fields are dropped from or added to the requests to an endpoint, but none is given. "
            "Give one, or leave the fields out."
        )
