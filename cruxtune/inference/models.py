"""Load a model and its tokenizer, or say in a sentence why that cannot be done."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    GenerationConfig,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.models.auto.tokenization_auto import get_tokenizer_config
from transformers.utils.hub import cached_file, has_file

from cruxtune.core.config.model import Dtype, ModelConfig
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.inference import quantization
from cruxtune.inference.sources import Source, find_model

log = logging.getLogger(__name__)

_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


def choose_dtype(dtype: Dtype = "auto") -> torch.dtype:
    """`auto` is bf16 on a GPU that has it, else fp32."""
    if dtype != "auto":
        return _DTYPES[dtype]
    native = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def check_model(config: ModelConfig) -> PreTrainedConfig:
    """The model's architecture, read with no weights. For an adapter, that of its base."""
    source = find_model(config.name, config.revision)
    while source.base:
        source = source.base
    with _loading("the config", source):
        architecture: PreTrainedConfig = AutoConfig.from_pretrained(
            source.name, **_options(source, config)
        )
    own_code = "AutoModelForCausalLM" in (getattr(architecture, "auto_map", None) or {})
    masked = any(name.endswith("ForMaskedLM") for name in architecture.architectures or ())
    if masked or not (own_code or type(architecture) in MODEL_FOR_CAUSAL_LM_MAPPING):
        raise InputError(
            f"{config.name} is a {architecture.model_type} model, which does not continue text. "
            "Choose a causal language model."
        )
    return architecture


def load_tokenizer(config: ModelConfig) -> PreTrainedTokenizerBase:
    """The model's tokenizer. An adapter saved without one takes that of its base."""
    source = _tokenizer_source(config)
    with _loading("the tokenizer", source):
        tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
            source.name, **_options(source, config)
        )
    # With no files to read, transformers builds a tokenizer that knows only its special tokens.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise InputError(f"{source.name} has no tokenizer. Save the model's tokenizer there.")
    return tokenizer


def has_chat_template(config: ModelConfig) -> bool:
    """Found out without the second that it takes to load a tokenizer."""
    source = _tokenizer_source(config)
    with _loading("the tokenizer", source):
        settings = get_tokenizer_config(source.name, **_options(source, config))
        return bool(settings.get("chat_template")) or _has_file(source, "chat_template.jinja")


def stated_end_tokens(config: ModelConfig) -> set[int]:
    """The tokens at which the model's own settings have generation stop."""
    source = find_model(config.name, config.revision)
    while source.base:
        source = source.base
    ends = getattr(check_model(config).get_text_config(), "eos_token_id", None)
    with suppress(InputError), _loading("the config", source):  # Not every model has this one.
        ends = GenerationConfig.from_pretrained(
            source.name, revision=source.revision or "main", local_files_only=_is_here(source)
        ).eos_token_id
    return {end for end in (ends if isinstance(ends, list) else [ends]) if end is not None}


def _tokenizer_source(config: ModelConfig) -> Source:
    source = find_model(config.name, config.revision)
    while source.base and not _has_file(source, "tokenizer_config.json"):
        source = source.base
    return source


def load_model(
    config: ModelConfig,
    *,
    dtype: torch.dtype | None = None,
    device_map: str | None = None,
    merge_adapter: bool = True,
    quantize: bool = False,
) -> PreTrainedModel:
    """The model, on the CPU unless `device_map` is given, in `dtype` or else `choose_dtype()`.

    Merging an adapter into 16-bit weights rounds part of it away, so evaluation leaves it apart.
    `quantize` loads the linear layers in 4 bits. The base of a QLoRA adapter always is.
    """
    check_model(config)
    options = {"dtype": dtype or choose_dtype(), "device_map": device_map}
    source = find_model(config.name, config.revision)
    if quantize:
        return _load_quantized(source, config, options)
    return _load(source, config, options, merge_adapter)


def _load_quantized(
    source: Source, config: ModelConfig, options: dict[str, Any]
) -> PreTrainedModel:
    quantization.check_quantizable(source)
    quantization.import_bitsandbytes()
    in_4_bits = options | {"quantization_config": quantization.nf4(options["dtype"])}
    model = _load(source, config, in_4_bits, merge_adapter=False)
    quantization.finish_quantizing(model, source)
    return model


def _load_base(
    adapter: Source, config: ModelConfig, options: dict[str, Any], merge_adapter: bool
) -> Any:
    """The weights that `adapter` was trained on."""
    assert adapter.base
    if not _has_file(adapter, quantization.QUANTIZATION_FILE):
        return _load(adapter.base, config, options, merge_adapter=True)
    with _loading("the adapter", adapter):
        where = {"revision": adapter.revision, "local_files_only": _is_here(adapter)}
        file = cached_file(adapter.name, quantization.QUANTIZATION_FILE, **where)
    trained_in = quantization.recorded_dtype(Path(str(file)))
    base = _load_quantized(adapter.base, config, options | {"dtype": trained_in})
    # Merged into 4-bit weights, the adapter would be rounded away.
    if merge_adapter or options["dtype"] != trained_in:
        with _loading("the weights", adapter.base):
            if options["device_map"] is None:
                base.to(torch.device("cpu"))  # transformers loads 4 bits onto a GPU.
            quantization.dequantize(base, options["dtype"])
    return base


def _load(
    source: Source, config: ModelConfig, options: dict[str, Any], merge_adapter: bool
) -> PreTrainedModel:
    model: Any
    if source.base:
        from peft import PeftModel

        quantization.import_bitsandbytes()
        base = _load_base(source, config, options, merge_adapter)
        with _loading("the adapter", source):
            model = PeftModel.from_pretrained(
                base,
                source.name,
                revision=source.revision,
                local_files_only=_is_here(source),
                strict_adapter_check="error",
            )
        adapted: PreTrainedModel = model.merge_and_unload() if merge_adapter else model
        return adapted

    with _loading("the weights", source):
        result: Any = AutoModelForCausalLM.from_pretrained(
            source.name,
            attn_implementation=config.attention,
            output_loading_info=True,
            # On a GPU the default fetches compiled kernels from the hub, and fails with no network.
            use_kernels=False,
            # Its search for an adapter is not told the rest, and would retry a hub that is down.
            adapter_kwargs={"local_files_only": _is_here(source)},
            **options,
            **_options(source, config),
        )
    model, report = result
    # transformers fills what a checkpoint lacks with random numbers, and carries on.
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{source.name} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "Download or save it again."
        )
    loaded: PreTrainedModel = model
    return loaded


def _is_here(source: Source) -> bool:
    return source.offline or source.commit is None


def _has_file(source: Source, name: str) -> bool:
    if source.commit is None:
        return (Path(source.name) / name).is_file()
    return bool(has_file(source.name, name, source.revision, local_files_only=source.offline))


def _options(source: Source, config: ModelConfig) -> dict[str, Any]:
    return {
        "revision": source.revision,
        "local_files_only": _is_here(source),
        "trust_remote_code": config.trust_remote_code,
    }


@contextmanager
def _loading(part: str, source: Source) -> Iterator[None]:
    """Keep the libraries' chatter out of the log, and turn their failures into one message."""
    library = transformers.utils.logging
    verbosity, had_bars = library.get_verbosity(), library.is_progress_bar_enabled()
    library.set_verbosity_error()
    if had_bars and not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
        library.disable_progress_bar()
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise CruxtuneError(
            f"{source.name} does not fit in memory. Free some, or use more GPUs."
        ) from error
    except Exception as error:  # A bad file raises a different class in each library that reads it.
        if "trust_remote_code" in str(error):
            raise InputError(
                f"{source.name} needs its own Python code to load. If you trust that code, set "
                "model.trust_remote_code=true, or pass --trust-remote-code to `evaluate`."
            ) from None
        reason = " ".join(str(error).strip().split("\n\n")[0].split())[:400]
        raise InputError(f"Cannot load {part} of {source.name}: {reason}") from error
    finally:
        library.set_verbosity(verbosity)
        if had_bars:
            library.enable_progress_bar()
