"""Count the bytes that ZeRO-3 ranks send one another during an evaluation, and their peak memory.

A Llama with random weights answers three splits and two tasks on CPU ranks, through a run's own
evaluator. It may write only letters, so every answer runs to the cap. `ours` splits the weights by
tensor. `peer` leaves them sharded and asks each split and task in a call of its own. The bytes are
those that a rank writes to its sockets, as Linux counts them.
"""

import argparse
import ctypes
import gc
import json
import logging
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import psutil
import torch
import torch.distributed as dist
from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.types import PREDICTION_TASKS, Sample
from cruxtune.eval_hooks.training import step_evaluator
from cruxtune.eval_hooks.training.collectives import from_all_ranks, rank, world_size
from cruxtune.eval_hooks.training.generation_mode import generation_mode
from cruxtune.eval_hooks.training.items import Items
from cruxtune.formats.assertion import assertion_example
from cruxtune.formats.protocol import Lengths
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.train.distributed.zero import deepspeed_config, start_deepspeed
from cruxtune.train.planning.architecture import measure
from cruxtune.train.planning.generation import Rates, estimate_generation
from cruxtune.train.planning.hardware import described_hardware
from cruxtune.train.planning.workload import Workload

M_MMAP_THRESHOLD = -3
"""glibc gives a freed block above this size back at once, so resident memory is live memory."""


@dataclass(frozen=True)
class Counts:
    """The most of any rank."""

    weight_bytes: float
    other_bytes: float
    """In all-reduces and broadcasts: activations, tokens and votes."""
    peak_bytes: float
    """Above what the rank held before."""

    @property
    def total(self) -> float:
        return self.weight_bytes + self.other_bytes


def written() -> int:
    return int(psutil.Process().io_counters().write_chars)


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class Meter:
    """Adds up the uses of `generation_mode`, within which nothing is written to a file."""

    def __init__(self) -> None:
        self._total = self._other = self._peak = 0

    @contextmanager
    def generation_mode(self, *arguments: Any) -> Iterator[Any]:
        Path("/proc/self/clear_refs").write_text("5")  # Resets this process's high-water mark.
        memory, before = resident("VmRSS"), written()
        with ExitStack() as stack:
            for name in ("all_reduce", "broadcast", "all_gather_object"):
                stack.enter_context(
                    patch.object(dist, name, partial(self._other_call, getattr(dist, name)))
                )
            with generation_mode(*arguments) as generator:
                yield generator
        self._total += written() - before
        self._peak = max(self._peak, resident("VmHWM") - memory)

    def _other_call(self, collective: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        before = written()
        result = collective(*arguments, **options)
        self._other += written() - before
        return result

    def counts(self) -> Counts:
        own = (self._total - self._other, self._other, self._peak)
        return Counts(*map(max, zip(*from_all_ranks(own), strict=True)))


class Bench:
    """A sharded model and the items that it is asked. Every rank must call each method."""

    def __init__(self, samples: Sequence[Sample], hidden: int, layers: int, root: Path) -> None:
        import deepspeed

        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 16384)
        self._root, self._evaluations = root, 0
        thirds = (tuple(samples[first::3]) for first in range(3))
        self._items = Items(dict(zip(("train", "heldout", "test"), thirds, strict=True)), {})
        prompts = [assertion_example(s, task).prompt for s in samples for task in PREDICTION_TASKS]
        pieces = ByteLevelBPETokenizer()
        pieces.train_from_iterator(prompts, 512, special_tokens=["<end>"], show_progress=False)
        self._tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer)
        self._prompt_tokens = round(fmean(map(len, self._tokenizer(prompts).input_ids)))

        self._model = self._random_model(hidden, layers)
        self._architecture = measure(self._model)
        settings = deepspeed_config(TrainConfig(zero_stage=3), bf16=False)
        settings["zero_optimization"] |= {  # As transformers fills in "auto".
            "reduce_bucket_size": hidden**2,
            "stage3_prefetch_bucket_size": int(0.9 * hidden**2),
            "stage3_param_persistence_threshold": 10 * hidden,
        }
        adam = torch.optim.AdamW(self._model.parameters())
        self._engine, *_ = deepspeed.initialize(model=self._model, optimizer=adam, config=settings)

    def _random_model(self, hidden: int, layers: int) -> LlamaForCausalLM:
        """In the proportions of Code Llama 34B's layers."""
        torch.manual_seed(0)
        shape: dict[str, Any] = {
            "vocab_size": len(self._tokenizer),
            "hidden_size": hidden,
            "intermediate_size": hidden * 43 // 16,
            "num_hidden_layers": layers,
            "num_attention_heads": 32,
            "num_key_value_heads": 4,
            "bos_token_id": None,
            "eos_token_id": None,
        }
        model = LlamaForCausalLM(LlamaConfig(**shape))
        texts = self._tokenizer.batch_decode([[token] for token in range(len(self._tokenizer))])
        barred = torch.tensor([not (text.isascii() and text.isalpha()) for text in texts])
        model.lm_head.register_forward_hook(lambda _, __, out: out.masked_fill(barred, -1e9))
        return model

    def count(self, config: EvalConfig, *, one_call: bool = True) -> Counts:
        parts = [(self._items, config)]
        if not one_call:
            parts = [
                (Items({split: samples}, {}), config.model_copy(update={"tasks": (task,)}))
                for (split, samples), task in product(self._items.splits.items(), config.tasks)
            ]
        meter = Meter()
        with patch.object(step_evaluator, "generation_mode", meter.generation_mode):
            for items, part in parts:
                self._evaluations += 1
                folder = RunFolder(self._root / f"evaluation-{self._evaluations}")
                evaluator = step_evaluator.StepEvaluator(folder, items, part, workers=1)
                evaluator.evaluate(1, self._model, self._tokenizer, self._engine)
        return meter.counts()

    def plan(self, config: EvalConfig) -> Counts:
        """What the formulas of `cruxtune plan` give for these items and this model."""
        sizes = {f"{split}_items": len(samples) for split, samples in self._items.splits.items()}
        run = Config.model_validate(
            {
                "train": {"zero_stage": 3},
                "eval": config.model_copy(update=sizes),
                "cluster": {"gpus_per_node": 0, "cpu_ranks": world_size()},
            }
        )
        work = Workload(run, self._architecture, described_hardware(run.cluster), bf16=False)
        lengths = Lengths(self._prompt_tokens, config.max_new_tokens, 0)
        with patch.object(Workload, "lengths", lengths):
            cost = estimate_generation(work, float("inf"), Rates(1, 1, 1, 1, 1)).evaluation
        return Counts(cost.weight_bytes_moved, cost.activation_bytes_moved, cost.peak_bytes)


def on_ranks(count: int, work: Callable[[], None]) -> None:
    """Call `work` in `count` forks of this process, which have joined DeepSpeed's group."""
    os.environ.update(DS_ACCELERATOR="cpu", GLOO_SOCKET_IFNAME="lo")
    import deepspeed  # noqa: F401 (once, and not in every fork)

    gc.freeze()  # Or each fork's collections would copy every page of the libraries.

    def join(number: int, store: str) -> None:
        os.environ.update(RANK=str(number), LOCAL_RANK=str(number), MASTER_ADDR="127.0.0.1")
        os.environ.update(WORLD_SIZE=str(count), LOCAL_WORLD_SIZE=str(count), MASTER_PORT="0")
        torch.set_num_threads(1)
        dist.init_process_group("gloo", store, world_size=count, rank=number)
        start_deepspeed()
        work()
        dist.destroy_process_group()

    with tempfile.TemporaryDirectory() as folder:
        store = f"file://{folder}/store"
        torch.multiprocessing.start_processes(join, (store,), count, start_method="fork")  # type: ignore[no-untyped-call,attr-defined]


def compare(options: argparse.Namespace, samples: Sequence[Sample], root: Path) -> None:
    logging.disable()  # The evaluator would point out that the answers are nonsense.
    warnings.simplefilter("ignore", FutureWarning)
    bench = Bench(samples, options.hidden, options.layers, root)
    asked = partial(EvalConfig, samples=options.samples, temperature=1, top_p=1)
    split = partial(asked, tensor_parallel=options.tensor_parallel)
    sharded = asked(gather=False, max_new_tokens=options.tokens)
    cases = {
        "split": split(max_new_tokens=options.tokens),
        "split_shorter_answers": split(max_new_tokens=max(options.tokens // 4, 1)),
        "gathered": asked(gather=True, max_new_tokens=options.tokens),
        "sharded": sharded,
    }
    bench.count(split(max_new_tokens=2))  # The libraries set things up when first used.
    rows = {
        name: asdict(bench.count(config)) | {"planned": asdict(bench.plan(config))}
        for name, config in cases.items()
    }
    rows["sharded_six_calls"] = asdict(bench.count(sharded, one_call=False))
    if rank() == 0:
        write_json(root / "counts.json", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--benchmark", help="default: CRUXTUNE_BENCHMARK, else the hub")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--tensor-parallel", type=int, default=2, help="ranks for each copy")
    parser.add_argument("--hidden", type=int, default=256, help="a multiple of 64")
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--items", type=int, default=2, help="in each split")
    parser.add_argument("--samples", type=int, default=2, help="answers to each question")
    parser.add_argument("--tokens", type=int, default=128, help="in each answer")
    parser.add_argument("--json", action="store_true", help="end with a JSON object")
    options = parser.parse_args()

    samples = load_benchmark(options.benchmark).subset(3 * options.items, 0).samples
    with tempfile.TemporaryDirectory() as root:
        on_ranks(options.ranks, partial(compare, options, samples, Path(root)))
        rows = read_json(Path(root, "counts.json"))
    print(f"{'MB for one rank (planned)':26}{'weights':>20}{'other':>20}{'peak memory':>20}")
    for name, row in rows.items():
        planned = {key: f" ({size / 1e6:,.1f})" for key, size in row.get("planned", {}).items()}
        cells = (f"{row[key] / 1e6:,.1f}{planned.get(key, '')}" for key in row if key != "planned")
        print(f"{name:26}" + "".join(f"{cell:>20}" for cell in cells))
    ours, one_call, peer = (
        rows[name]["weight_bytes"] + rows[name]["other_bytes"]
        for name in ("split", "sharded", "sharded_six_calls")
    )
    print(f"Six sharded calls move {peer / ours:.0f} times as much, and one {one_call / ours:.0f}.")
    if options.json:
        print(json.dumps({"ours": ours, "peer": peer, "ratio": peer / ours, "cases": rows}))


if __name__ == "__main__":
    main()
