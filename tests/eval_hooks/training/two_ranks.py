"""One of two ranks that train under ZeRO-3 with the callback set up in several ways."""

import sys
from pathlib import Path

from peft import LoraConfig, get_peft_model
from torch import distributed
from transformers import TrainerCallback

from cruxtune.core.files import write_json
from cruxtune.core.ranks import launched_ranks
from cruxtune.eval_hooks.tasks.evaluation import Evaluation
from cruxtune.eval_hooks.training import generation_mode
from cruxtune.train.distributed.zero import start_deepspeed
from tests.eval_hooks.training.own_trainer import fit, make_callback, make_trainer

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
ADAPTERS = {
    "full": lambda model: model,
    "lora": lambda model: get_peft_model(model, LoraConfig(r=2, target_modules="all-linear")),
}
ROOMY, CRAMPED = 2**40, 2**10
FREE_BYTES = {"unhooked": None, "roomy": (ROOMY, ROOMY), "cramped": (ROOMY, CRAMPED)}


def whole_share(model):
    return sum(p.numel() for p in model.parameters()) / sum(p.ds_numel for p in model.parameters())


def train(model, out, adapt, free_bytes):
    notes = {"asked": [], "whole_while_generating": [], "whole_afterwards": [], "traced": []}
    trainer = make_trainer(
        model,
        out,
        adapt=adapt,
        deepspeed=DEEPSPEED,
        per_device_train_batch_size=3,
        activation_checkpointing=True,
        save_strategy="steps",
        save_steps=4,
        max_steps=7,
    )

    def observe(evaluation, generator, ids):
        notes["asked"].append(list(ids))
        notes["whole_while_generating"].append(whole_share(trainer.model))
        return ask(evaluation, generator, ids)

    class Observer(TrainerCallback):
        def on_step_end(self, args, state, control, optimizer, **_):
            coordinator = optimizer.optimizer.parameter_offload.get_param_coordinator()
            notes["traced"].append(coordinator.is_complete_trace())
            notes["whole_afterwards"].append(whole_share(trainer.model))

    Evaluation.ask = observe
    generation_mode._free_bytes = lambda device: free_bytes[ranks.rank]
    callbacks = [make_callback(out, every=4, heldout=(), temperature=1)] if free_bytes else []
    notes["losses"] = fit(trainer, *callbacks, Observer())
    write_json(out / f"rank-{ranks.rank}.json", notes)


if __name__ == "__main__":
    model, root = map(Path, sys.argv[1:])
    ranks, ask = launched_ranks(), Evaluation.ask
    distributed.init_process_group("gloo")
    start_deepspeed()
    for kind, adapt in ADAPTERS.items():
        for room, free_bytes in FREE_BYTES.items():
            train(model, root / f"{kind}-{room}", adapt, free_bytes)
    distributed.destroy_process_group()
