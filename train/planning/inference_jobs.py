"""Plan the jobs beside training that only generate: `watch`, and the model that writes the data.

Each lays its model over its GPUs by layer, so one of them computes at a time.
"""

import math
from dataclasses import dataclass, replace

from cruxtune.core.config.model import ModelConfig
from cruxtune.core.errors import InputError
from cruxtune.train.planning.architecture import find_architecture
from cruxtune.train.planning.generation import LAYER_SECONDS, SEQUENCES, estimate_generation
from cruxtune.train.planning.hardware import GIB
from cruxtune.train.planning.memory import RUNTIME_BYTES, generation_rates
from cruxtune.train.planning.speeds import find_speeds
from cruxtune.train.planning.workload import Workload

RECIPE_PROMPT_TOKENS = 250
RECIPE_REQUEST_TOKENS = 20
"""Of a prompt, those after its two examples. The examples are cached, since prompts share them."""
RECIPE_REPLY_TOKENS = 95
"""As many as one of those examples takes."""


@dataclass(frozen=True)
class InferenceJob:
    """The default stands for no job."""

    gpus: int = 0
    tasks: int = 0
    """How many copies of the job share the work."""
    seconds: float = 0
    """For `watch` those of one evaluation, and for the recipe those of one task."""
    problem: str | None = None
    """Why the model does not fit."""
    remedies: tuple[str, ...] = ()


class _Loaded(Workload):
    """A model with no training state beside it."""

    @property
    def weight_bytes(self) -> int:
        return self.frozen_bytes or self.width * self.model.parameters


def plan_watch(work: Workload) -> InferenceJob:
    config = work.config
    if config.eval.mode != "watch" or not config.evaluation_steps:
        return InferenceJob()
    inline = {"eval.mode": "inline", "train.zero_stage": 0, "train.offload": "none"}
    alone = _alone(work.changed({**inline, "reward.steps": 0}))
    generation = estimate_generation(
        alone, max(_free_bytes(work, alone), 0), generation_rates(alone)
    )
    # It reads a checkpoint's weights, at most in fp32, and under an adapter the base model too.
    read = 4 * work.trained + work.width * work.frozen
    seconds = generation.evaluation.seconds + read / find_speeds(work).disk
    job = InferenceJob(_gpus(work), 1, seconds)
    way_out = "Evaluate in the training job, with eval.mode=inline."
    return _checked(job, work, alone, "The model that `watch` evaluates", way_out)


def plan_recipe(work: Workload) -> InferenceJob | None:
    """None if the data is written by a local model whose size cannot be found out."""
    data = work.config.data
    if data.mix or not data.needs_local_model:
        return InferenceJob()
    try:
        model = find_architecture(ModelConfig(name=data.recipe.model))
    except InputError:
        return None

    from cruxtune.data_prep.sources.recipe import count_blocks

    plain = work.changed({"train.lora_rank": 0, "train.quantization": "none"})
    alone = _alone(replace(plain, model=model, bf16=work.hardware.on_gpu))
    speeds, cluster, blocks = find_speeds(alone), work.config.cluster, count_blocks(data.functions)
    tasks = min(cluster.recipe_jobs, cluster.max_nodes or blocks, blocks)
    prompts, reply = data.functions / tasks, min(RECIPE_REPLY_TOKENS, data.recipe.max_new_tokens)

    cached_token = 2 * model.layers * model.key_values * alone.width
    room = _free_bytes(work, alone) / 2 / cached_token / (RECIPE_REQUEST_TOKENS + reply)
    at_once = max(min(room, SEQUENCES), 1)
    # Each block of prompts ends with a reply that runs to the cap.
    passes = math.ceil(blocks / tasks) * data.recipe.max_new_tokens + prompts * reply / at_once
    attended = prompts * reply * (RECIPE_PROMPT_TOKENS + reply / 2) * cached_token
    seconds = (
        alone.weight_bytes / speeds.disk
        + passes * max(alone.weight_bytes / speeds.memory, model.layers * LAYER_SECONDS)
        + 2 * model.parameters * prompts * (RECIPE_REQUEST_TOKENS + reply) / speeds.flops
        + attended / speeds.memory
    )
    name = f"{data.recipe.model}, which writes the data,"
    way_out = "Choose a smaller data.recipe.model, or have a server write: data.recipe.endpoint."
    return _checked(InferenceJob(_gpus(work), tasks, seconds), work, alone, name, way_out)


def _alone(work: Workload) -> Workload:
    hardware = replace(work.hardware, nodes=1, ranks_per_node=1)
    return _Loaded(work.config, work.model, hardware, work.bf16)


def _gpus(work: Workload) -> int:
    """Outside SLURM, a process takes all the GPUs that it sees."""
    cluster, hardware = work.config.cluster, work.hardware
    most = hardware.ranks_per_node if hardware.on_gpu else 0
    return most if cluster.gpus_per_node is None else min(cluster.inference_gpus, most)


def _free_bytes(work: Workload, alone: Workload) -> float:
    """What the weights leave of the job's memory."""
    hardware = work.hardware
    device = hardware.gpu_bytes or hardware.host_bytes or math.inf
    return max(_gpus(work), 1) * (device - RUNTIME_BYTES) - alone.weight_bytes


def _checked(
    job: InferenceJob, work: Workload, alone: Workload, name: str, way_out: str
) -> InferenceJob:
    if _free_bytes(work, alone) >= 0:
        return job
    hardware, remedies = work.hardware, [way_out]
    if hardware.gpu_bytes is None:
        has = f"{(hardware.host_bytes or 0) / GIB:.0f} GiB of host memory"
        remedies.append("If its node has more memory, say so in cluster.host_memory_gib.")
    else:
        has = f"{job.gpus} GPU{'s' * (job.gpus > 1)} of {hardware.gpu_bytes / GIB:.0f} GiB"
        # Each also needs room for the KV cache.
        each = hardware.gpu_bytes - 2 * RUNTIME_BYTES
        if each > 0 and (gpus := math.ceil(alone.weight_bytes / each)) <= hardware.ranks_per_node:
            remedies.insert(0, f"Give its job {gpus} GPUs, with cluster.inference_gpus={gpus}.")
    problem = f"{name} has {alone.weight_bytes / GIB:,.1f} GiB of weights, and its job has {has}."
    return replace(job, problem=problem, remedies=tuple(remedies))
