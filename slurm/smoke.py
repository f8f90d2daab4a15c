"""Try the training nodes for a few minutes: devices, network, sandbox, a step and a save."""

import logging
import shutil
import socket
import time
from pathlib import Path

import torch
from torch import distributed

from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.load import dump_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.files import write_jsonl, write_text
from cruxtune.core.ranks import Ranks, launched_ranks
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.training.collectives import from_all_ranks, from_first_rank
from cruxtune.pipeline import run
from cruxtune.sandbox import guest
from cruxtune.sandbox.pool import Sandbox
from cruxtune.train.checkpoint.checkpoints import list_checkpoints
from cruxtune.train.distributed.devices import declare_device
from cruxtune.train.distributed.launch import check_devices
from cruxtune.train.distributed.process_group import process_group
from cruxtune.train.planning.hardware import GIB

log = logging.getLogger(__name__)

ALL_REDUCE_BYTES = 64 << 20
LEAST_MEMORY_SHARE = 0.9
"""A GPU has a little less memory than its name says."""


def smoke(config: Config, scratch: Path) -> None:
    """Call this on every rank. `scratch` is a new folder that all of them see."""
    ranks, on_gpu = launched_ranks() or Ranks(), bool(config.cluster.gpus_per_node)
    check_devices(config)
    declare_device(on_gpu=on_gpu)
    say = log.info if ranks.rank == 0 else log.debug
    meeting_file, host = scratch / "address.json", socket.gethostname()
    with process_group(ranks, on_gpu=on_gpu, meeting_file=meeting_file, host=host):
        for line in from_all_ranks(f"{_device(config)}, sandbox {_sandbox_level()}"):
            say("%s", line)
        say("All-reduce over %d ranks: %.2f GB/s.", ranks.world_size, _all_reduce(ranks, on_gpu))
        from_first_rank(lambda: _write_tiny_run(config, scratch))
        folder = RunFolder(scratch / "run")
        run(scratch / "smoke.yaml", folder.root, until="train")
        if not from_first_rank(lambda: list(list_checkpoints(folder))):
            raise CruxtuneError(f"The tiny run left no whole checkpoint in {folder.train}.")
        say("A tiny model took a step under ZeRO-%d, and saved.", config.train.zero_stage)
    if ranks.rank == 0:
        shutil.rmtree(scratch, ignore_errors=True)


def _device(config: Config) -> str:
    host, cluster = socket.gethostname(), config.cluster
    if not cluster.gpus_per_node:
        return f"{host}: CPU"
    gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
    found = f"{gpu.name}, {gpu.total_memory / GIB:.0f} GiB"
    if gpu.total_memory < LEAST_MEMORY_SHARE * (cluster.gpu_memory_gib or 0) * GIB:
        raise CruxtuneError(
            f"{host} has {found}, but the run was planned for {cluster.gpu_memory_gib:.0f} GiB. "
            "Correct cluster.gpu_type or cluster.gpu_memory_gib."
        )
    return f"{host}: {found}"


def _sandbox_level() -> str:
    with Sandbox(1) as sandbox:
        (outcome,) = sandbox.map(guest.evaluate, [{"code": "", "expression": "6 * 7"}])
        if outcome.value != "42":
            raise CruxtuneError(f"The sandbox cannot run a program here: {outcome.detail}")
        return sandbox.level


def _all_reduce(ranks: Ranks, on_gpu: bool) -> float:
    """GB/s, of the second try: the first also sets up the connections."""
    for _ in range(2):
        ones = torch.ones(ALL_REDUCE_BYTES // 4, device="cuda" if on_gpu else "cpu")
        start = time.monotonic()
        distributed.all_reduce(ones)
        if not bool((ones == ranks.world_size).all()):
            raise CruxtuneError("An all-reduce gave a wrong sum. Tell the site's administrators.")
    return ALL_REDUCE_BYTES / (time.monotonic() - start) / 1e9


def _write_tiny_run(config: Config, scratch: Path) -> None:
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
        num_attention_heads=2,
    )
    LlamaForCausalLM(architecture).save_pretrained(model)
    tokenizer.save_pretrained(model)
    benchmark = scratch / "items.jsonl"
    write_jsonl(benchmark, [{"code": "def f(x):\n    return x", "input": "0", "output": "0"}])
    tiny = Config(
        benchmark=str(benchmark),
        model=config.model.saved_at(model),
        data=DataConfig(functions=32),
        train=config.train.model_copy(
            update={"max_steps": 1, "max_tokens": None, "batch_size": 64, "warmup_steps": 0}
        ),
        reward=config.reward.model_copy(
            update={"steps": min(config.reward.steps, 1), "prompts": 8}
        ),
        eval=EvalConfig(
            train_items=0,
            heldout_items=0,
            test_items=0,
            max_new_tokens=4,
            gather=config.eval.gather,
        ),
        cluster=config.cluster,
    )
    write_text(scratch / "smoke.yaml", dump_config(tiny))
