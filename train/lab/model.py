"""Make the lab model's random weights, from which a run then trains as from any other model."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn
from transformers import PreTrainedTokenizerBase, Qwen3Config, Qwen3ForCausalLM

from cruxtune.core.config.model import ShapeConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.files import line_starts, read_jsonl
from cruxtune.core.run_folder.fine_tuning_samples import fine_tuning_samples
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.types import Sample
from cruxtune.formats.lookup import trained_format
from cruxtune.io.samples import sample_from_row
from cruxtune.sandbox.pool import Sandbox
from cruxtune.train.checkpoint.checkpoints import flush_to_disk, writing
from cruxtune.train.checkpoint.model_files import save_description, save_tokenizer, write_tensors
from cruxtune.train.lab.tokenizer import build_tokenizer

COUNTED_SAMPLES = 10_000
"""The words of this many samples decide the vocabulary."""
CONTEXT = 4096
ROPE_THETA = 300.0
"""Far below the usual 10,000, so that more of a narrow head tells nearby positions apart."""
EMBEDDING_STD = 0.5


def write_initial_model(config: Config, folder: RunFolder) -> None:
    """Write the run's `initial_model`, unless an earlier start did."""
    if folder.initial_model.exists():
        return
    tokenizer = lab_tokenizer(config, _spread(fine_tuning_samples(config, folder)))
    torch.manual_seed(config.seed)
    model = random_model(config.model.shape, tokenizer)
    staged = folder.initial_model.with_name(f".{folder.initial_model.name}.partial")
    shutil.rmtree(staged, ignore_errors=True)
    with writing(staged):
        save_description(model, config.model, staged, bf16=False)
        write_tensors(model.state_dict(), staged / "model.safetensors")
        save_tokenizer(tokenizer, staged)
        for file in staged.iterdir():
            flush_to_disk(file)
        staged.rename(folder.initial_model)


def lab_tokenizer(config: Config, samples: Sequence[Sample]) -> PreTrainedTokenizerBase:
    """The tokenizer for `samples` in the trained format, which may have words of its own."""
    train, size = config.train, config.model.shape.vocabulary
    # A trace is cut to a number of tokens, so a first tokenizer is needed to write one.
    first = build_tokenizer((sample.code for sample in samples), size)
    with Sandbox(config.workers) as sandbox:
        rendered = trained_format(train).render(samples, train.formats, first, sandbox)
    examples = (example for one in rendered for example in one.examples.values())
    return build_tokenizer((example.prompt + example.answer for example in examples), size)


def random_model(shape: ShapeConfig, tokenizer: PreTrainedTokenizerBase) -> Qwen3ForCausalLM:
    """Qwen3 is Llama with normalised queries and keys, which keeps high learning rates stable."""
    architecture = Qwen3Config(
        vocab_size=len(tokenizer),
        num_hidden_layers=shape.layers,
        hidden_size=shape.hidden,
        intermediate_size=shape.mlp,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.heads,
        head_dim=shape.hidden // shape.heads,
        max_position_embeddings=CONTEXT,
        rope_parameters={"rope_type": "default", "rope_theta": ROPE_THETA},
        eos_token_id=tokenizer.eos_token_id,
    )
    model = Qwen3ForCausalLM(architecture)
    # With transformers' small embeddings, the layers' outputs would soon drown out the tokens.
    nn.init.normal_(model.model.embed_tokens.weight, std=EMBEDDING_STD)
    for name, weight in model.named_parameters():
        if name.endswith(("o_proj.weight", "down_proj.weight")):
            nn.init.zeros_(weight)
        elif name.endswith("_proj.weight"):
            nn.init.normal_(weight, std=(2 * shape.hidden) ** -0.5)
    return model


def _spread(path: Path) -> list[Sample]:
    """Samples from all over the file, which may be sorted by their sources."""
    starts = line_starts(path)
    stride = max(len(starts) // COUNTED_SAMPLES, 1)
    return [sample_from_row(next(read_jsonl(path, start))) for start in starts[::stride]]
