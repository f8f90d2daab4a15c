"""Examples a second in training, against the best of several stock `SFTTrainer` set-ups.

Both sides train the same model, in the same precision, with the same optimiser and the same number
of updates, on the same tokens: synthesised functions in both formats. The peer packs, and has TRL's
fused loss. Only the training loop is timed, and each set-up counts with its fastest epoch.
"""

import argparse
import gc
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import datasets
import torch
import transformers
from transformers import PrinterCallback, TrainerCallback, TrainerControl, TrainerState
from trl import SFTConfig, SFTTrainer, pack_dataset

from cruxtune.adapters.trl import NoTelemetry
from cruxtune.core.config.tree import Config
from cruxtune.core.files import make_folder
from cruxtune.core.ranks import Ranks
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.data_prep.generate import generate
from cruxtune.inference.models import load_tokenizer
from cruxtune.train.checkpoint.checkpoints import Progress
from cruxtune.train.data.batches import split_step
from cruxtune.train.data.dataset import (
    load_examples,
    prepare_examples,
    read_batch,
    schedule_batches,
)
from cruxtune.train.distributed.devices import uses_bf16
from cruxtune.train.model import load_trainable
from cruxtune.train.trainers.sft import PackedTrainer, training_arguments


class Stopwatch(TrainerCallback):
    """Times each epoch of `steps` steps, and keeps saving out of it."""

    def __init__(self, clock: Callable[[], float], steps: int) -> None:
        self.clock, self.steps = clock, steps
        self.marks: list[float] = []

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        self.marks.append(self.clock())

    def on_step_end(
        self, args: Any, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        control.should_save = False
        if state.global_step % self.steps == 0:
            self.on_train_begin()

    def fastest(self) -> float:
        return min(end - start for start, end in zip(self.marks, self.marks[1:], strict=False))


class StockTrainer(NoTelemetry, SFTTrainer):
    """TRL's trainer, less its report to the hub."""


def fastest_epoch(trainer: SFTTrainer, clock: Callable[[], float], steps: int) -> float:
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(stopwatch := Stopwatch(clock, steps))
    trainer.train()
    return stopwatch.fastest()


def time_ours(config: Config, folder: RunFolder, options: argparse.Namespace) -> float:
    arguments = training_arguments(config, folder)
    trainer = PackedTrainer(
        load_trainable(config, bf16=arguments.bf16),
        arguments,
        load_tokenizer(config.model),
        load_examples(folder),
        config=config,
        folder=folder,
        start=Progress(),
        callbacks=[],
    )
    return fastest_epoch(trainer, options.clock, options.steps)


def time_peer(
    config: Config, folder: RunFolder, options: argparse.Namespace, row_length: int
) -> float:
    examples = load_examples(folder)
    labelled = examples.map(
        lambda row: {
            "labels": [-100] * row["prompt_length"] + row["input_ids"][row["prompt_length"] :]
        },
        remove_columns=["id", "sample", "function", "prompt_length"],
        keep_in_memory=True,
    )
    bf16, tokenizer = uses_bf16(config), load_tokenizer(config.model)
    rows = len(pack_dataset(labelled, row_length))
    # As few passes as the micro-batch allows, shared evenly among the same number of updates.
    rows_a_step = math.ceil(rows / options.steps)
    passes = math.ceil(rows_a_step / max(options.micro_batch_tokens // row_length, 1))
    rows_a_pass = math.ceil(rows_a_step / passes)
    arguments = SFTConfig(
        output_dir=str(folder.root / "peer"),
        packing=True,
        max_length=row_length,
        per_device_train_batch_size=rows_a_pass,
        gradient_accumulation_steps=passes,
        num_train_epochs=options.epochs,
        optim="adamw_torch_fused",
        learning_rate=config.train.learning_rate,
        use_cpu=not torch.cuda.is_available(),
        bf16=bf16,
        activation_checkpointing=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    model = load_trainable(config, bf16=bf16)
    trainer = StockTrainer(model, arguments, train_dataset=labelled, processing_class=tokenizer)
    return fastest_epoch(trainer, options.clock, math.ceil(rows / rows_a_pass / passes))


def prepare(options: argparse.Namespace, folder: RunFolder) -> Config:
    """The config of a run whose epochs have `options.steps` steps, with its examples on disk."""
    generate(options.functions, folder.data)
    lines = folder.samples.read_text().splitlines(keepends=True)
    per_step = len(lines) // options.steps
    make_folder(folder.decontam)
    folder.train_samples.write_text("".join(lines[: per_step * options.steps]))
    train = {
        "max_steps": options.steps * options.epochs,
        "batch_size": 2 * per_step,
        "micro_batch_tokens": options.micro_batch_tokens,
        "lora_rank": options.lora_rank,
    }
    config = Config(model={"name": options.model}, train=train)
    prepare_examples(config, folder)
    return config


def token_saving(config: Config, folder: RunFolder, steps: int) -> float:
    """The tokens of separate examples over those of shared prefixes."""
    examples = load_examples(folder)
    schedule = schedule_batches(examples, config)
    batches = [read_batch(examples, schedule.batch(step)) for step in range(steps)]
    shared = sum(split_step(batch, config.train, Ranks(), packed=True).tokens for batch in batches)
    return sum(len(example.input_ids) for batch in batches for example in batch) / shared


def measure(options: argparse.Namespace, folder: RunFolder) -> dict[str, Any]:
    config = prepare(options, folder)
    examples = load_examples(folder)
    longest = max(map(len, examples["input_ids"]))
    if longest > min(options.row_lengths):
        sys.exit(f"The peer would truncate examples. Give --row-lengths of at least {longest}.")
    peers = {}
    for row_length in options.row_lengths:
        peers[row_length] = len(examples) / time_peer(config, folder, options, row_length)
        gc.collect()
    ours, peer = len(examples) / time_ours(config, folder, options), max(peers.values())
    return {
        "ours": ours,
        "peer": peer,
        "ratio": ours / peer,
        "token_saving": token_saving(config, folder, options.steps),
        "examples": len(examples),
        "peer_by_row_length": peers,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--functions", type=int, default=8)
    parser.add_argument("--steps", type=int, default=1, help="updates in an epoch")
    parser.add_argument("--epochs", type=int, default=1, help="on a GPU, the first is a warm-up")
    parser.add_argument("--lora-rank", type=int, default=0)
    parser.add_argument("--micro-batch-tokens", type=int, default=1024)
    parser.add_argument("--row-lengths", type=int, nargs="+", default=[256, 512], help="the peer's")
    parser.add_argument(
        "--cpu-time",
        dest="clock",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        help="for a busy machine, with OMP_NUM_THREADS=1",
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    datasets.disable_progress_bars()
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        result = measure(options, RunFolder(Path(scratch)))

    for row_length, speed in result["peer_by_row_length"].items():
        print(f"SFTTrainer, rows of {row_length}: {speed:.2f} examples/s")
    print(f"cruxtune: {result['ours']:.2f} examples/s")
    print(
        f"{result['ratio']:.2f} times as fast, on {result['token_saving']:.2f} times fewer tokens"
    )
    if options.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
