"""The command that trains on from a run's checkpoint as a new run, with a schedule of its own."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from cruxtune.core.config.load import load_config
from cruxtune.core.config.section import Section
from cruxtune.core.config.tree import Config
from cruxtune.core.config.yaml_text import spell_override
from cruxtune.core.files import free_name
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.formats.lookup import DEFAULT_FORMAT
from cruxtune.train.checkpoint.checkpoints import list_checkpoints


def is_tuned_longer(config: Config, before: Config) -> bool:
    """`before` has its steps settled. Those of a new budget of tokens are not known yet."""
    now, then = config.train, before.train
    if now.max_tokens is None:
        return now.max_steps > then.max_steps
    return then.max_tokens is not None and now.max_tokens > then.max_tokens


def continuing_command(
    config: Config, before: Config, folder: RunFolder, command: str
) -> str | None:
    """It trains for as long as `config` is longer than `before`. None without a checkpoint."""
    saved = list_checkpoints(folder)
    if is_tuned_longer(config, before):
        saved = {step: path for step, path in saved.items() if step <= before.train.max_steps}
    if not saved:
        return None
    step = max(saved)
    model, out = saved[step].absolute(), free_name(folder.root.resolve(), "continued")
    commands = []
    # An adapter cannot be merged into sharded or quantised weights as they are loaded.
    if before.train.lora_rank and (config.train.zero_stage == 3 or config.train.is_quantized):
        merged = free_name(folder.root.resolve(), "merged")
        commands.append(["export", str(model), "--out", str(merged)])
        model = merged
    overrides = _overrides(
        load_config(folder.config), _continued(config, before, step, model, folder.root)
    )
    commands.append([command, str(folder.config), *overrides, "--out", str(out)])
    return " && ".join(shlex.join(["cruxtune", *words]) for words in commands)


def _continued(config: Config, before: Config, step: int, model: Path, run: Path) -> Config:
    train, reward, evaluation = config.train, config.reward, config.eval
    if not is_tuned_longer(config, before):
        # Only the reward is longer, but every run begins with a step of fine-tuning.
        train = train.model_copy(update={"max_steps": 1, "max_tokens": None})
        rewarded = max(step - before.train.max_steps, 0)
        reward = reward.model_copy(update={"steps": reward.steps - rewarded})
    elif train.max_tokens and before.train.max_tokens:
        train = train.model_copy(update={"max_tokens": train.max_tokens - before.train.max_tokens})
    else:
        train = train.model_copy(update={"max_steps": train.max_steps - step})
    if evaluation.prompt == "auto" and before.train.prompt == train.prompt != DEFAULT_FORMAT:
        # The model knows its format, so step 0 is asked in it too.
        evaluation = evaluation.model_copy(update={"prompt": train.prompt})
    teacher = config.teacher
    if teacher.model:
        teacher = teacher.model_copy(update={"reuse": str(run.absolute())})
    return config.model_copy(
        update={
            # With the same seed, it would go through the first run's batches again.
            "seed": config.seed if config.seed != before.seed else (config.seed + 1) % 2**32,
            "benchmark": config.benchmark or before.benchmark,
            "model": config.model.saved_at(model),
            "teacher": teacher,
            "train": train,
            "reward": reward,
            "eval": evaluation,
        }
    )


def _overrides(base: Section, wanted: Section, prefix: str = "") -> Iterator[str]:
    values = wanted.model_dump(mode="json")
    for name, value in wanted:
        if isinstance(value, Section):
            yield from _overrides(getattr(base, name), value, f"{prefix}{name}.")
        elif value != getattr(base, name):
            yield spell_override(prefix + name, values[name])
