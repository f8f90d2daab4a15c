"""What a run will take in memory, disk and time, worked out before any weights are loaded."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.token_budget import with_steps
from cruxtune.train.distributed.devices import uses_bf16
from cruxtune.train.distributed.launch import check_devices
from cruxtune.train.planning.architecture import find_architecture
from cruxtune.train.planning.duration import estimate_duration, speed_assumption
from cruxtune.train.planning.hardware import GIB, Hardware, described_hardware, present_hardware
from cruxtune.train.planning.memory import RUNTIME_BYTES, Memory, estimate_memory
from cruxtune.train.planning.memory_advice import is_hopeless, remedies, shortfalls
from cruxtune.train.planning.workload import Workload

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """On a CPU, read "per rank" for "per GPU"."""

    model: str
    hardware: str
    parameters: int
    trainable_parameters: int

    model_state_gib_per_gpu: float
    """Weights, gradients and the optimiser's state."""
    runtime_gib_per_gpu: float
    activation_gib_per_gpu: float
    evaluation_gib_per_gpu: float
    """The KV cache, and the weights if they are all-gathered."""
    total_gib_per_gpu: float
    """States, runtime, and the larger of activations and evaluation."""
    host_gib_per_node: float
    checkpoint_gib: float
    disk_gib: float
    """All the checkpoints that lie on disk at once."""

    steps: int
    """Of fine-tuning."""
    reward_steps: int
    evaluations: int
    checkpoints: int
    step_seconds: float
    reward_step_seconds: float
    evaluation_seconds: float
    """How long training pauses for one evaluation."""
    checkpoint_seconds: float
    total_seconds: float

    fits: bool
    problems: tuple[str, ...]
    advice: tuple[str, ...]
    """If the run does not fit, changes that would each make it."""
    assumptions: tuple[str, ...]


def plan(config: str | Path | Config, *, overrides: Iterable[str] = ()) -> Plan:
    """Plan the training of a preset or a YAML file on the hardware that its `cluster` describes."""
    if not isinstance(config, Config):
        config = load_config(config, overrides)
    elif list(overrides):
        raise InputError("`overrides` go with a preset or a file. Pass them to `load_config`.")
    work = _workload(config, described_hardware(config.cluster))
    memory = estimate_memory(work)
    duration = estimate_duration(work, gathers=memory.gathers)
    problems = shortfalls(work)

    config = with_steps(config, work.fine_tuning_steps)
    train, evaluated, last = config.train, config.evaluation_steps, config.last_step
    # At worst, every evaluation finds a new best and has it saved.
    saved = {*range(0, last, train.checkpoint_every), *evaluated, train.max_steps, last} - {0}
    on_disk = min(len(saved), train.keep_checkpoints + 2 + bool(config.reward.steps))
    return Plan(
        model=config.model.title,
        hardware=str(work.hardware),
        parameters=work.model.parameters,
        trainable_parameters=work.trained,
        model_state_gib_per_gpu=memory.states / GIB,
        runtime_gib_per_gpu=memory.runtime / GIB,
        activation_gib_per_gpu=memory.activations / GIB,
        evaluation_gib_per_gpu=memory.evaluation / GIB,
        total_gib_per_gpu=memory.total / GIB,
        host_gib_per_node=memory.host / GIB,
        checkpoint_gib=work.checkpoint_bytes / GIB,
        disk_gib=on_disk * work.checkpoint_bytes / GIB,
        steps=train.max_steps,
        reward_steps=config.reward.steps,
        evaluations=len(evaluated),
        checkpoints=len(saved),
        step_seconds=duration.step,
        reward_step_seconds=duration.reward_step,
        evaluation_seconds=duration.evaluation,
        checkpoint_seconds=duration.checkpoint,
        total_seconds=train.max_steps * duration.step
        + config.reward.steps * duration.reward_step
        + len(evaluated) * duration.evaluation
        + len(saved) * duration.checkpoint,
        fits=not problems,
        problems=tuple(problems),
        advice=tuple(remedies(work)) if problems else (),
        assumptions=tuple(_assumptions(work, memory)),
    )


def check_plan(config: Config) -> None:
    """Refuse a run that cannot work on the hardware that it would get from this process."""
    try:
        check_devices(config)
    except InputError as error:
        # Following that advice alone would, with a large model, only lead to the next refusal.
        work = _workload(config, present_hardware(config.cluster))
        if not is_hopeless(work):
            raise
        raise InputError(
            f"{config.model.title} does not fit on the {work.hardware} here. "
            f"{' '.join(shortfalls(work))} {error} `cruxtune plan` shows what a cluster needs, "
            "and the quickstart preset runs anywhere."
        ) from None
    _refuse_if_hopeless(_workload(config, present_hardware(config.cluster)))


def refuse_misfit(config: Config) -> None:
    """Refuse a run that does not fit the hardware that its `cluster` describes.

    A near miss on GPUs counts too, since finding out would cost a wait in the queue.
    """
    work = _workload(config, described_hardware(config.cluster))
    if work.hardware.on_gpu and not is_hopeless(work) and (problems := shortfalls(work)):
        raise InputError(
            f"{config.model.title} is unlikely to fit on {work.hardware}. "
            f"{' '.join([*problems, *remedies(work)])} To try it all the same, overstate "
            "cluster.gpu_memory_gib."
        )
    _refuse_if_hopeless(work)


def _refuse_if_hopeless(work: Workload) -> None:
    if not (problems := shortfalls(work)):
        return
    name, details = work.config.model.title, " ".join([*problems, *remedies(work)])
    if is_hopeless(work):
        raise InputError(f"{name} does not fit on {work.hardware}. {details}")
    log.warning("%s may run out of memory on %s. %s", name, work.hardware, details)


def _workload(config: Config, hardware: Hardware) -> Workload:
    precision = config.train.precision
    if precision == "auto":
        cluster = config.cluster.model_copy(update={"gpus_per_node": int(hardware.on_gpu)})
        bf16 = uses_bf16(config.model_copy(update={"cluster": cluster}))
    else:
        bf16 = precision == "bf16"
    return Workload(config, find_architecture(config.model), hardware, bf16)


def _assumptions(work: Workload, memory: Memory) -> Iterator[str]:
    config = work.config
    yield (
        f"A training example takes {work.example_tokens} tokens, and a question "
        f"{work.lengths.prompt} and {work.lengths.answer} for its answer, as synthesised "
        "functions do."
    )
    yield (
        f"Values are {'bf16' if work.bf16 else 'fp32'}. Activations are counted as for a Llama "
        f"layer, and each rank's runtime takes {RUNTIME_BYTES / GIB:.0f} GiB besides any weights "
        "that ZeRO-3 has all-gathered."
    )
    if work.hardware.host_bytes is None:
        yield "Host memory is not checked: set cluster.host_memory_gib."
    weights = "all-gathers the weights" if memory.gathers else "leaves the weights sharded"
    how = f"{weights}, and " if config.train.zero_stage == 3 else ""
    if config.reward.steps:
        yield (
            f"Each step of the reward {how}has an answer that runs to its cap. Every question "
            "gets both right and wrong answers, and so is trained on."
        )
    if config.eval.mode == "watch":
        yield "`cruxtune watch` keeps up; each checkpoint that awaits it takes more disk."
    elif work.evaluated_items:
        yield f"Evaluation {how}always has an answer that runs to its cap."
    yield speed_assumption(work)
    yield "Making the data and loading the model are not in the time."
