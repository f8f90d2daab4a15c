"""Two ranks, and then four, that train under ZeRO-3 with the callback set up in several ways."""

import logging
import sys
from dataclasses import asdict
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path

from peft import LoraConfig, get_peft_model
from transformers import TrainerCallback

from benchmarks.sharded_generation import Bench, on_ranks
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.files import write_json
from cruxtune.eval_hooks.training import collectives, generation_mode
from cruxtune.eval_hooks.training.collectives import from_each_rank, rank, world_size
from cruxtune.inference.local import lockstep
from cruxtune.inference.local.generator import LocalGenerator
from tests.eval_hooks.training.own_trainer import fit, make_callback, make_trainer
from tests.train.runs import make_samples

DEEPSPEED = {
    "train_micro_batch_size_per_gpu": "auto",
    "gradient_clipping": "auto",
    "zero_optimization": {
        "stage": 3,
        "stage3_param_persistence_threshold": 40,
        # Small enough for a model this size to be fetched piece by piece, as a large one is.
        "stage3_prefetch_bucket_size": 2000,
        "stage3_max_reuse_distance": 0,
        "stage3_max_live_parameters": 2000,
    },
}
# An adapter usually starts at zero, where cutting it wrongly would not show.
LORA = {"r": 2, "target_modules": "all-linear", "init_lora_weights": False}
ADAPTERS = {
    "full": lambda model: model,
    "lora": lambda model: get_peft_model(model, LoraConfig(**LORA)),
}
ROOM = {"unhooked": None, "roomy": 100, "snug": 1.2, "cramped": 0.01}
"""The last rank's free memory, in whole copies of the weights. The others have plenty."""
GENERATE_EACH = LocalGenerator.generate_each


def sizes(model):
    return [getattr(p, "ds_numel", p.numel()) for p in model.parameters()]


def train(model, out, adapt, room, steps, **settings):
    notes = {"asked": [], "held": [], "prefetched": [], "whole_afterwards": [], "traced": []}
    trainer = make_trainer(
        model,
        out,
        adapt=adapt,
        deepspeed=DEEPSPEED,
        per_device_train_batch_size=3,
        activation_checkpointing=True,
        save_strategy="steps",
        save_steps=4,
        max_steps=steps,
    )
    whole = sum(sizes(trainer.model))

    def held():
        return sum(p.numel() for p in trainer.model.parameters()) / whole

    def is_traced():
        coordinator = trainer.optimizer.optimizer.parameter_offload.get_param_coordinator()
        return coordinator.is_complete_trace()

    def observe(generator, asked):
        notes["asked"].append([prompt.key for prompt, _ in asked])
        notes["held"].append(held())
        yield from GENERATE_EACH(generator, asked)
        notes["prefetched"].append(is_traced())

    class Observer(TrainerCallback):
        def on_step_end(self, *_, **__):
            notes["traced"].append(is_traced())
            notes["whole_afterwards"].append(held())

    LocalGenerator.generate_each = observe
    is_last = rank() == world_size() - 1
    generation_mode._free_bytes = lambda device: 4 * whole * (room if is_last else 100)
    # As in a script that names the folder by the time of day.
    own = out / "unused" if rank() else out
    callback = partial(make_callback, own, every=4, heldout=(), temperature=1, **settings)
    notes["losses"] = fit(trainer, *([callback()] if room else []), Observer())
    write_json(out / f"rank-{rank()}.json", notes)
    LocalGenerator.generate_each = GENERATE_EACH


def count_bytes(root):
    bench, rows = Bench(make_samples(3), hidden=256, layers=2, root=root), {}
    asked = partial(EvalConfig, samples=3, temperature=1, top_p=1)
    for name, config in {
        "warm-up": asked(tensor_parallel=2, max_new_tokens=2),
        "split-short": asked(tensor_parallel=2, max_new_tokens=32),
        "split": asked(tensor_parallel=2, max_new_tokens=128),
        "sharded-short": asked(gather=False, max_new_tokens=32),
    }.items():
        rows[name] = {"counted": asdict(bench.count(config)), "planned": asdict(bench.plan(config))}
    write_json(root / f"rank-{rank()}.json", rows)


def warn_on_each_rank(root):
    ours, heard = logging.getLogger("cruxtune"), BufferingHandler(99)
    ours.addHandler(heard)
    ours.setLevel(logging.ERROR if rank() else logging.INFO)  # As in a run.
    from_each_rank(lambda: logging.getLogger("cruxtune.judge").warning("From rank %d.", rank()))
    write_json(root / f"rank-{rank()}.json", [record.getMessage() for record in heard.buffer])


def two(model, root):
    for kind, adapt in ADAPTERS.items():
        for name, room in ROOM.items():
            train(model, root / f"{kind}-{name}", adapt, room, 7)
    count_bytes(root / "bytes")
    warn_on_each_rank(root / "warnings")


def four(model, root):
    """On two nodes that take the ranks in turn, with a vote after every forward pass."""
    collectives.socket.gethostname = lambda: f"node-{rank() % 2}"
    lockstep.SECONDS_BETWEEN_VOTES = 0
    for kind, adapt in ADAPTERS.items():
        train(model, root / f"{kind}-unhooked-4", adapt, None, 2)
    train(model, root / "full-snug-4", ADAPTERS["full"], ROOM["snug"], 2)
    train(model, root / "lora-forced-4", ADAPTERS["lora"], ROOM["roomy"], 2, tensor_parallel=4)


if __name__ == "__main__":
    for count, work in ((2, two), (4, four)):
        on_ranks(count, partial(work, *map(Path, sys.argv[1:])))
