"""Take a tiny model through what the real run will do: train, evaluate, save and restore."""

import shutil
from math import isclose
from pathlib import Path
from typing import Any

from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.load import dump_config, load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.files import write_jsonl, write_text
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.eval_hooks.training.best_step import evaluated_steps
from cruxtune.eval_hooks.training.collectives import from_first_rank
from cruxtune.formats.lookup import DEFAULT_FORMAT
from cruxtune.pipeline import run
from cruxtune.train.checkpoint.checkpoints import list_checkpoints
from cruxtune.train.distributed.devices import ranks_per_node
from cruxtune.train.distributed.launch import train

STEPS = 2
LEARNING_RATE = 0.01
"""So high that one step changes the loss by more than `ROUNDING`."""
ROUNDING = 1e-4


def rehearse(config: Config, scratch: Path) -> None:
    """Call this on every rank, inside their process group."""
    tiny, folder = scratch / "smoke.yaml", RunFolder(scratch / "run")
    from_first_rank(lambda: write_text(tiny, dump_config(_tiny_config(config, scratch))))
    run(tiny, folder.root, until="train")
    unbroken = from_first_rank(lambda: _take_back_to_step_1(folder))
    train(load_config(tiny), folder)
    resumed = from_first_rank(lambda: _last_loss(folder))
    if not isclose(resumed, unbroken, rel_tol=ROUNDING):
        raise CruxtuneError(
            f"The tiny run in {folder.root} had a loss of {unbroken} at step {STEPS}, but "
            f"{resumed} once restored from the step before. Check that all nodes see the same disk."
        )


def _take_back_to_step_1(folder: RunFolder) -> float:
    """Leave the run as a failure after its first checkpoint would, and return its last loss."""
    saved = list_checkpoints(folder)
    if not {1, STEPS} <= saved.keys():
        raise CruxtuneError(f"The tiny run left no whole checkpoints in {folder.checkpoints}.")
    if not {0, STEPS} <= evaluated_steps(folder):
        raise CruxtuneError(f"The tiny run left no evaluations in {folder.eval}.")
    loss = _last_loss(folder)
    for step, path in saved.items():
        if step > 1:
            shutil.rmtree(path)
    return loss


def _last_loss(folder: RunFolder) -> float:
    metrics = read_metrics(folder.metrics)
    return next(m.value for m in metrics if (m.step, m.split, m.metric) == (STEPS, "train", "loss"))


def _layout(config: Config) -> dict[str, Any]:
    """Left to choose, a tiny model would never split its weights to generate, as large ones do."""
    chosen = config.eval.model_dump(include={"gather", "tensor_parallel"}, exclude_none=True)
    can_split = config.train.zero_stage == 3 and ranks_per_node(config.cluster) % 2 == 0
    return chosen or ({"tensor_parallel": 2} if can_split else {})


def _tiny_config(config: Config, scratch: Path) -> Config:
    """The run's own way of training, with its tokenizer, on a small Llama of random weights."""
    from transformers import LlamaConfig, LlamaForCausalLM

    from cruxtune.inference.models import load_tokenizer
    from cruxtune.train.lab.tokenizer import build_tokenizer

    from_scratch, model = config.model.from_scratch, scratch / "model"
    tokenizer = build_tokenizer([], 257) if from_scratch else load_tokenizer(config.model)
    architecture = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=8,
        head_dim=32,
    )
    LlamaForCausalLM(architecture).save_pretrained(model)
    tokenizer.save_pretrained(model)
    benchmark = scratch / "items.jsonl"
    write_jsonl(benchmark, [{"code": "def f(x):\n    return x", "input": "0", "output": "0"}])
    brief = {
        "max_steps": STEPS,
        "max_tokens": None,
        "batch_size": 32,
        "warmup_steps": 0,
        "learning_rate": LEARNING_RATE,
        "checkpoint_every": 1,
        "keep_checkpoints": STEPS + 1,
        "log_every": 1,
        "thinking_tokens": 4,  # Random weights would think up to any cap.
        # No teacher is asked for a test of the nodes.
        "prompt": DEFAULT_FORMAT if config.teacher.model else config.train.prompt,
    }
    return Config(
        benchmark=str(benchmark),
        model=config.model.saved_at(model),
        data=DataConfig(functions=32),
        train=config.train.model_copy(update=brief),
        reward=config.reward.model_copy(
            update={"steps": min(config.reward.steps, 1), "prompts": 8}
        ),
        eval=EvalConfig(
            train_items=0, heldout_items=2, samples=2, max_new_tokens=4, **_layout(config)
        ),
        cluster=config.cluster,
    )
