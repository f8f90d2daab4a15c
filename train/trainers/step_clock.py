"""Tell the stopwatch when the steps begin and end, on what hardware, and how much they compute."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers import TrainerCallback, TrainerState, TrainingArguments
from transformers.pytorch_utils import Conv1D

from cruxtune.core.run_folder.time_spent import Launch
from cruxtune.eval_hooks.training.stopwatch import running_stopwatch
from cruxtune.train.data.batches import Step


@dataclass(frozen=True)
class ModelFlops:
    """Of the linear layers, forward and backward. Attention and recomputation are left out."""

    per_token: int
    per_label: int
    """The head's, since only labelled tokens get logits."""


def model_flops(model: Any) -> ModelFlops | None:
    """None for a mixture of experts, where a token meets only some of the weights."""
    if any("experts" in name for name, _ in model.named_modules()):
        return None
    head = model.get_output_embeddings()
    body = sum(_flops(module) for module in model.get_decoder().modules() if module is not head)
    return ModelFlops(body, _flops(head))


def _flops(module: Any) -> int:
    # Sharded and quantised weights have lost their shape, but their layer still knows it.
    if isinstance(module, torch.nn.Linear):
        size = module.in_features * module.out_features
    elif isinstance(module, Conv1D):
        size = module.nx * module.nf
    else:
        return 0
    # A frozen weight needs no gradient of its own.
    return (6 if module.weight.requires_grad else 4) * size


class StepClock(TrainerCallback):
    """It must follow the callback that restores the step's number."""

    def __init__(self, model: Any) -> None:
        self._flops = model_flops(model)
        self._stopwatch = running_stopwatch()

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, *_: Any, **__: Any
    ) -> None:
        on_gpu, step = args.device.type == "cuda", state.global_step
        device = torch.cuda.get_device_name(args.device) if on_gpu else "CPU"
        # The reward's trainer carries on in the launch of the fine-tuning before it.
        if self._stopwatch.launch is None:
            self._stopwatch.launch = Launch(device, args.world_size, args.bf16, step, step)

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._stopwatch.switch("training")

    def count(self, step: Step) -> None:
        """Call this once for each step, when its gradients have been taken."""
        launch, flops = self._stopwatch.launch, self._flops
        assert launch is not None
        launch.last_step += 1
        launch.tokens += step.tokens
        if flops is None or launch.flops is None:
            launch.flops = None
        else:
            launch.flops += flops.per_token * step.tokens + flops.per_label * step.labels

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._stopwatch.switch("start-up")
