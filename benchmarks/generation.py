"""Time cruxtune's generator against transformers' `generate` and its continuous batching.

All use one model in one precision, with one token cap and the same stop string. Each peer is timed
with several settings, by turns with ours; best times count, and `ratio` is to the faster peer. The
first `ratio` is for greedy decoding of two-shot prompts.
"""

import argparse
import json
import math
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any

import torch
from generation_peers import Continuous, Padded, Peer
from transformers import AutoModelForCausalLM, PreTrainedModel, PreTrainedTokenizerBase

from cruxtune.core.benchmark import Benchmark, subset
from cruxtune.core.config.model import ModelConfig
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.core.types import PREDICTION_TASKS
from cruxtune.formats.lookup import prompt_style
from cruxtune.formats.trace.text import TRACE_STOP
from cruxtune.inference.generator import Prompt, Sampling
from cruxtune.inference.local.generator import LocalGenerator
from cruxtune.inference.models import check_model, choose_dtype, load_model, load_tokenizer
from cruxtune.io.benchmarks import load_benchmark


@dataclass(frozen=True)
class Case:
    style: str
    sampling: Sampling
    items: int
    batch_sizes: tuple[int, ...]
    """Sequences in a batch of `generate`, around its best."""
    continuous: tuple[tuple[int, int, int], ...] = ((1024, 8192, 256), (1024, 8192, 32))
    """Sequences, tokens in a step and tokens in a page, for continuous batching."""


GREEDY = Sampling(stop=("\n",))
TEN_SAMPLES = replace(GREEDY, samples=10, temperature=0.2)
LONG = Sampling(temperature=0.8, max_new_tokens=256)
TRACED = Sampling(max_new_tokens=512, stop=(TRACE_STOP,))

CPU_CASES = {
    "two_shot_greedy": Case("few-shot", GREEDY, 32, (16, 8), ((32, 256, 16), (16, 128, 32))),
    "bare_greedy": Case("assertion", GREEDY, 32, (16, 8), ((32, 128, 16), (32, 512, 16))),
    "bare_10_samples": Case(
        "assertion", TEN_SAMPLES, 12, (20, 40), ((60, 128, 16), (120, 256, 16))
    ),
}
GPU_CASES = {
    "two_shot_greedy": Case("few-shot", GREEDY, 400, (100, 200, 50)),
    "bare_greedy": Case("assertion", GREEDY, 800, (400, 200, 800)),
    "bare_10_samples": Case("assertion", TEN_SAMPLES, 100, (340, 500, 200)),
    "long": Case("assertion", LONG, 256, (256, 128)),
    "long_8_samples": Case("assertion", replace(LONG, samples=8), 8, (64,)),
    "trace_greedy": Case("trace", TRACED, 400, (400, 200)),
}
CASES = GPU_CASES if torch.cuda.is_available() else CPU_CASES


def ours(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    texts: Sequence[str],
    sampling: Sampling,
) -> list[list[str]]:
    prompts = [Prompt(text, key=str(index)) for index, text in enumerate(texts)]
    found = dict(LocalGenerator(model, tokenizer).generate(prompts, sampling))
    return [[completion.text for completion in found[index]] for index in range(len(texts))]


def measure(
    case: Case,
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    benchmark: Benchmark,
    arguments: argparse.Namespace,
) -> dict[str, Any]:
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    samples = subset(benchmark.samples, arguments.items or case.items, arguments.seed)
    render = prompt_style(case.style).prompt
    texts = [render(sample, arguments.task) for sample in samples]
    cap = arguments.max_new_tokens or case.sampling.max_new_tokens
    sampling = replace(case.sampling, max_new_tokens=cap)

    our_seconds, tried, answers = math.inf, dict.fromkeys(peers(case, arguments), math.inf), {}
    for peer in tried:
        # By turns, so that a machine whose speed drifts treats both alike.
        start = clock()
        our_answers = ours(model, tokenizer, texts, sampling)
        our_seconds = min(our_seconds, clock() - start)

        torch.cuda.empty_cache()  # Blocks of our sizes would leave the peer less room.
        with suppress(torch.OutOfMemoryError), peer.ready(model, tokenizer, sampling) as answer:
            # A setting that is already slower than the best of its kind need not finish.
            start = clock()
            end = start + min(tried[other] for other in tried if type(other) is type(peer))
            if found := answer(texts, lambda end=end: clock() < end):
                tried[peer], answers[peer] = clock() - start, found
    if not answers:
        raise InputError("The peers ran out of memory at every batch size. Lower --batch-sizes.")

    best = min(answers, key=tried.__getitem__)
    seconds = {peer: round(tried[peer], 2) if peer in answers else None for peer in tried}
    result = {
        "ours": round(our_seconds, 2),
        "peer": seconds[best],
        "ratio": round(tried[best] / our_seconds, 2),
        "items": len(samples),
        "peer_setting": str(best),
        "peer_batch_size": best.batch_size,
        "peer_by_batch_size": {p.batch_size: seconds[p] for p in tried if isinstance(p, Padded)},
        "peer_by_setting": {str(peer): seconds[peer] for peer in tried},
    }
    if sampling.temperature == 0:
        # SentencePiece drops the first space of the peer's text.
        pairs = zip(our_answers, answers[best], strict=True)
        result["same_answers"] = sum(a[0].lstrip(" ") == b[0].lstrip(" ") for a, b in pairs)
    return result


def peers(case: Case, arguments: argparse.Namespace) -> list[Peer]:
    return [
        *map(Padded, arguments.batch_sizes or case.batch_sizes),
        *starmap(Continuous, arguments.continuous or case.continuous),
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--random-weights", action="store_true", help="take only its shape")
    parser.add_argument("--benchmark", help="default: CRUXTUNE_BENCHMARK, else the hub")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--task", choices=PREDICTION_TASKS, default="output")
    parser.add_argument("--items", type=int, help="default: set for each case and device")
    parser.add_argument("--seed", type=int, default=0, help="chooses the items")
    parser.add_argument("--max-new-tokens", type=int, help="default: set for each case")
    parser.add_argument("--batch-sizes", type=int, nargs="+", help="for `generate` to try")
    parser.add_argument(
        "--continuous",
        type=int,
        nargs=3,
        action="append",
        metavar=("SEQUENCES", "STEP_TOKENS", "PAGE_SIZE"),
        help="a setting for continuous batching to try; repeat it for more",
    )
    parser.add_argument("--dtype", choices=["auto", "bf16", "fp16", "fp32"], default="auto")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    parser.add_argument("--json", action="store_true", help="end with one JSON object")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    benchmark, config = load_benchmark(arguments.benchmark), ModelConfig(name=arguments.model)
    tokenizer = load_tokenizer(config)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    device, dtype = "cuda" if torch.cuda.is_available() else "cpu", choose_dtype(arguments.dtype)
    if arguments.random_weights:
        torch.manual_seed(0)
        with torch.device(device):
            model = AutoModelForCausalLM.from_config(check_model(config), dtype=dtype).eval()
    else:
        model = load_model(config, dtype=dtype, device_map=device)
    # cuDNN's attention compiles anew for each length, which would hold the peer back.
    torch.backends.cuda.enable_cudnn_sdp(False)

    # The peer's first call builds tables for its stop strings, and CUDA's loads its kernels.
    warm_up = Sampling(max_new_tokens=2, stop=("\n",))
    ours(model, tokenizer, ["def f(x):"], warm_up)
    with Padded(1).ready(model, tokenizer, warm_up) as answer:
        answer(["def f(x):"], lambda: True)

    results = {}
    for name in arguments.cases:
        found = results[name] = measure(CASES[name], model, tokenizer, benchmark, arguments)
        same = f", {found['same_answers']} with the same answer" if "same_answers" in found else ""
        print(
            f"{name}: {found['ours']} s against {found['peer']} s "
            f"({found['peer_setting']}), {found['ratio']} times as fast; "
            f"{found['items']} items{same}",
            flush=True,
        )
    if arguments.json:
        lead = results.get("two_shot_greedy") or results[arguments.cases[0]]
        print(json.dumps({**lead, "unit": "seconds", "model": arguments.model, "cases": results}))


if __name__ == "__main__":
    try:
        main()
    except CruxtuneError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
