"""The length of a run that is given in tokens, and so is known only once its examples are."""

from cruxtune.core.config.tree import Config
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import RunFolder


def settle_steps(config: Config, folder: RunFolder) -> Config:
    """`config`, with the steps that `train.max_tokens` has come to as its `train.max_steps`."""
    steps = fine_tuning_steps(config, folder)
    return config if steps is None else with_steps(config, steps)


def fine_tuning_steps(config: Config, folder: RunFolder) -> int | None:
    """None while a budget of tokens has yet to be counted out."""
    if config.train.max_tokens is None:
        return config.train.max_steps
    summary = folder.train_summary
    return read_json(summary).get("steps") if summary.exists() else None


def forget_steps(folder: RunFolder) -> None:
    """The budget has changed, so its steps are to be counted again."""
    if folder.train_summary.exists():
        summary = read_json(folder.train_summary).items()
        kept = {key: value for key, value in summary if key not in ("steps", "trained_tokens")}
        write_json(folder.train_summary, kept)


def epochs_per_step(config: Config, folder: RunFolder) -> float:
    """Of a mixture, those of the source of functions that is repeated most."""
    return max(source_epochs_per_step(config, folder).values())


def source_epochs_per_step(config: Config, folder: RunFolder) -> dict[str, float]:
    """For each trained source of functions. A run with no mixture has one, whose name is ""."""
    summary, data, batch = read_json(folder.train_summary), config.data, config.train.batch_size
    return {
        name: batch * share / summary["sources"][name]["examples"]
        for name, share in data.shares.items()
        if share and data.mix[name].source != "text"
    } or {"": batch / summary["examples"]}


def with_steps(config: Config, steps: int) -> Config:
    return config.model_copy(update={"train": config.train.model_copy(update={"max_steps": steps})})
