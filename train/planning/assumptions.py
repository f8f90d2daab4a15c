"""What a plan takes for granted, and what it finds doubtful, in sentences."""

from collections.abc import Iterator
from math import ceil

from cruxtune.core.config.tree import Config
from cruxtune.core.durations import duration_text
from cruxtune.formats.reasoning import REASONING_TOKENS
from cruxtune.train.planning.budget import Budget
from cruxtune.train.planning.epochs import count_questions, epochs_warning
from cruxtune.train.planning.hardware import GIB
from cruxtune.train.planning.inference_jobs import RECIPE_REPLY_TOKENS, InferenceJob, plan_teacher
from cruxtune.train.planning.memory import RUNTIME_BYTES
from cruxtune.train.planning.mixture import mixture_assumptions, mixture_warnings
from cruxtune.train.planning.saving import estimate_disk
from cruxtune.train.planning.speeds import speed_assumption
from cruxtune.train.planning.workload import BENCHMARK_ITEMS

LARGER_THAN_ITS_KIND = 1.1
"""A stated size of a GPU up to this many times the known one is the same size, rounded."""


def warnings(budget: Budget, recipe: InferenceJob | None, samples: int | None) -> Iterator[str]:
    config, hardware = budget.work.config, budget.work.hardware
    if samples and (sentence := epochs_warning(config, samples)):
        yield sentence
    yield from mixture_warnings(config)
    if recipe is None:
        yield (
            f"{config.data.recipe.model}, which writes the data, is not at hand, so its memory and "
            "time are not counted."
        )
    if plan_teacher(budget.work) is None:
        yield (
            f"The teacher {config.teacher.model} or its data is not at hand, so its memory and "
            "time are not counted."
        )
    gpu, stated = hardware.gpu, config.cluster.gpu_memory_gib
    if gpu and stated and stated > LARGER_THAN_ITS_KIND * gpu.memory_gib:
        yield (
            f"cluster.gpu_memory_gib is {stated:g}, but the {gpu.name} has {gpu.memory_gib:g} GiB. "
            "Correct that or cluster.gpu_type."
        )
    if hardware.on_gpu and config.cluster.gpu_type and not (gpu or stated):
        yield (
            f"The memory of a {config.cluster.gpu_type} is not known, and is taken to be "
            f"{(hardware.gpu_bytes or 0) / GIB:.0f} GiB. Set cluster.gpu_memory_gib."
        )
    if budget.duration.restarts is None:
        yield "Stopping and restoring would take all of cluster.time_limit. Raise it."
    if (behind := budget.watch_seconds - budget.duration.total) > 2 * budget.watch.seconds:
        yield (
            f"`cruxtune watch` takes {duration_text(budget.watch.seconds)} for each checkpoint, "
            f"and so ends {duration_text(behind)} after training. Raise eval.every, or evaluate "
            "fewer items."
        )


def assumptions(budget: Budget, recipe: InferenceJob | None, samples: int | None) -> Iterator[str]:
    work, config = budget.work, budget.work.config
    yield (
        f"A training example takes {work.example_tokens} tokens, and a question "
        f"{work.lengths.prompt} and {work.lengths.answer} for its answer, as synthesised "
        "functions do."
    )
    if config.data.mix:
        yield from mixture_assumptions(config)
    elif samples:
        which = "The teacher is asked about" if config.teacher.model else "The train split has"
        yield f"{which} {samples:,} samples, before any are filtered out or removed."
    else:
        yield f"The epochs are unknown, since {config.data.file} cannot be read here."
    yield (
        f"Values are {'bf16' if work.bf16 else 'fp32'}. Activations are counted as for a Llama "
        f"layer, and each rank's runtime takes {RUNTIME_BYTES / GIB:.0f} GiB besides any weights "
        "that ZeRO-3 has all-gathered."
    )
    if work.hardware.host_bytes is None:
        yield "Host memory is not checked: set cluster.host_memory_gib."
    yield from _generation(budget)
    yield _saving(budget)
    if restarts := budget.duration.restarts:
        yield f"cluster.time_limit divides training into {restarts + 1:,} allocations."
    if recipe and recipe.tasks:
        yield (
            f"{config.data.recipe.model} writes {RECIPE_REPLY_TOKENS} tokens for each function and "
            f"its calls, in {recipe.tasks} job{'s' * (recipe.tasks > 1)}."
        )
    if config.teacher.model:
        yield from _teacher(config)
    yield speed_assumption(work)
    yield "Making and encoding the data, and any wait in a queue, are not in the time."


def _teacher(config: Config) -> Iterator[str]:
    teacher = config.teacher
    yield (
        f"The teacher reasons for {REASONING_TOKENS} tokens, which is a guess. The epochs are for "
        "a yield of 100%, and double at 50%."
    )
    if questions := count_questions(config):
        replies = questions * teacher.attempts
        cost = (
            "Its endpoint's time is not counted" if teacher.endpoint else "Its time is for them all"
        )
        yield (
            f"It gets up to {questions:,} questions, and so writes at most {replies:,} replies and "
            f"{replies * teacher.max_new_tokens:,} tokens. {cost}."
        )


def _generation(budget: Budget) -> Iterator[str]:
    work, config = budget.work, budget.work.config
    how = f"{budget.memory.generation.layout}, and " if config.train.zero_stage == 3 else ""
    if config.reward.steps:
        yield (
            f"Each step of the reward {how}is taken to last until one answer reaches the token "
            "limit. Every question gets both right and wrong answers, and so is trained on."
        )
    if budget.watch.tasks:
        waiting = estimate_disk(work, budget.saves).waiting / GIB
        yield (
            f"All checkpoints wait for `cruxtune watch`, since its job may start late. They add "
            f"{waiting:,.1f} GiB to the disk."
        )
    elif work.evaluated_items:
        yield f"Evaluation {how}is taken to last until one answer reaches the token limit."
    for name, source in config.eval.benchmarks.items():
        if name not in work.benchmark_sizes:
            yield f"{source} is not read here, and is taken to have {BENCHMARK_ITEMS} items."
    if config.eval.code.benchmarks:
        yield "The benchmarks of eval.code are not in the time."


def _saving(budget: Budget) -> str:
    memory = budget.memory
    needs = f"needs {ceil(memory.background_host / GIB):,} GiB of host memory on each node"
    if memory.background:
        return f"Checkpoints but the last are written in the background, which {needs}."
    if budget.work.config.train.background_checkpoints:
        return f"Training waits for each checkpoint, since writing it in the background {needs}."
    return "Training waits for each checkpoint."
