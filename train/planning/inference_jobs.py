"""Plan the jobs beside training that only generate: `watch`, the data's writer and the teacher.

Each lays its model over its GPUs by layer, so one of them computes at a time.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.teacher import QUESTIONS_AT_ONCE
from cruxtune.core.errors import InputError
from cruxtune.formats.reasoning import REASONING_TOKENS
from cruxtune.train.planning.architecture import find_architecture
from cruxtune.train.planning.epochs import count_questions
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
TEACHER_PROMPT_TOKENS = 330
TEACHER_REPLY_TOKENS = REASONING_TOKENS + 45


class _Tokens(NamedTuple):
    prompt: int
    request: int
    """The part of a prompt that the others do not share."""
    reply: int
    cap: int


@dataclass(frozen=True)
class InferenceJob:
    """The default stands for no job."""

    gpus: int = 0
    tasks: int = 0
    """How many copies of the job share the work."""
    seconds: float = 0
    """For `watch` those of one evaluation, and otherwise those of one task."""
    problem: str | None = None
    """Why the model does not fit."""
    remedies: tuple[str, ...] = ()

    @property
    def gpu_hours(self) -> float:
        return self.tasks * self.gpus * self.seconds / 3600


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
    if not (alone := _writer(work, ModelConfig(name=data.recipe.model))):
        return None

    from cruxtune.data_prep.sources.recipe import count_blocks

    cluster, blocks, cap = (
        work.config.cluster,
        count_blocks(data.functions),
        data.recipe.max_new_tokens,
    )
    tasks = min(cluster.recipe_jobs, cluster.max_nodes or blocks, blocks)
    tokens = _Tokens(
        RECIPE_PROMPT_TOKENS, RECIPE_REQUEST_TOKENS, min(RECIPE_REPLY_TOKENS, cap), cap
    )
    seconds = _writing_seconds(
        work, alone, tokens, data.functions / tasks, math.ceil(blocks / tasks)
    )
    name = f"{data.recipe.model}, which writes the data,"
    way_out = "Choose a smaller data.recipe.model, or have a server write: data.recipe.endpoint."
    return _checked(InferenceJob(_gpus(work), tasks, seconds), work, alone, name, way_out)


def plan_teacher(work: Workload) -> InferenceJob | None:
    """At most, as if every attempt were needed. None if its model or its questions are unknown."""
    teacher, cluster = work.config.teacher, work.config.cluster
    if not teacher.needs_local_model:
        return InferenceJob()
    alone, questions = _writer(work, teacher.loaded_as), count_questions(work.config)
    if not (alone and questions):
        return None
    tasks = min(cluster.teacher_jobs, cluster.max_nodes or cluster.teacher_jobs)
    reply = min(TEACHER_REPLY_TOKENS, teacher.max_new_tokens)
    tokens = _Tokens(TEACHER_PROMPT_TOKENS, work.lengths.prompt, reply, teacher.max_new_tokens)
    blocks = math.ceil(questions / tasks / QUESTIONS_AT_ONCE) * teacher.attempts
    seconds = _writing_seconds(work, alone, tokens, questions * teacher.attempts / tasks, blocks)
    way_out = "Choose a smaller teacher.model, or serve it: teacher.endpoint."
    job = InferenceJob(_gpus(work), tasks, seconds)
    return _checked(job, work, alone, f"The teacher {teacher.model}", way_out)


def _writer(work: Workload, config: ModelConfig) -> Workload | None:
    try:
        model = find_architecture(config)
    except InputError:
        return None
    plain = work.changed({"train.lora_rank": 0, "train.quantization": "none"})
    return _alone(replace(plain, model=model, bf16=work.hardware.on_gpu))


def _writing_seconds(
    work: Workload, alone: Workload, tokens: _Tokens, prompts: float, blocks: int
) -> float:
    """Of one task, which loads the model and answers `prompts` in so many `blocks`."""
    model, speeds, reply = alone.model, find_speeds(alone), tokens.reply
    cached_token = 2 * model.layers * model.key_values * alone.width
    room = _free_bytes(work, alone) / 2 / cached_token / (tokens.request + reply)
    at_once = max(min(room, SEQUENCES), 1)
    # Each block of prompts ends with a reply that runs to the cap.
    passes = blocks * tokens.cap + prompts * reply / at_once
    attended = prompts * reply * (tokens.prompt + reply / 2) * cached_token
    return (
        alone.weight_bytes / speeds.disk
        + passes * max(alone.weight_bytes / speeds.memory, model.layers * LAYER_SECONDS)
        + 2 * model.parameters * prompts * (tokens.request + reply) / speeds.flops
        + attended / speeds.memory
    )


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
