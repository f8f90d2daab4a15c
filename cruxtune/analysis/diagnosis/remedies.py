"""For each limit, the change to try next and the command that makes it."""

from math import ceil

from cruxtune.analysis.diagnosis import commands
from cruxtune.analysis.diagnosis.limit import Remedy
from cruxtune.analysis.diagnosis.record import Record
from cruxtune.analysis.plateau.history import samples_file
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.types import Split
from cruxtune.formats.lookup import format_name_at, reply_tokens

_CAP_GROWTH = 4
_WARMUP_SHARE = 0.05


def higher_cap(record: Record, split: Split) -> Remedy:
    """The weights are as good as they were, so they need only be asked again."""
    config, cap = record.config, reply_tokens(record.config)
    room = cap - config.eval.max_new_tokens
    higher = max(_CAP_GROWTH * cap, room + EvalConfig().max_new_tokens)
    checkpoint = record.folder.checkpoint(record.last_step)
    items = samples_file(record.folder, split)
    if not (record.is_over and checkpoint.is_dir() and items.exists()):
        command = commands.rerun(record, {"eval.max_new_tokens": higher - room}, "higher-cap")
        return Remedy("Run it again with a higher cap:", command)
    asked = config.eval
    options = {
        "benchmark": commands.absolute(items),
        "limit": next(len(h.items) for (own, _), h in record.histories.items() if own == split),
        "task": record.tasks[0] if len(record.tasks) == 1 else None,
        "prompt": format_name_at(1, trained=config.train.prompt, asked=asked.prompt),
        "temperature": f"{asked.temperature:g}",
        "samples": asked.samples if asked.temperature else None,
        "top-p": asked.top_p if asked.top_p != EvalConfig().top_p else None,
        "rules": asked.rules if asked.rules != EvalConfig().rules else None,
        "max-new-tokens": higher,
        "out": commands.new_folder(record.folder, "higher-cap"),
    }
    words = [word for key, value in options.items() if value for word in (f"--{key}", value)]
    words += ["--trust-remote-code"] * config.model.trust_remote_code
    return Remedy(
        f"Ask the last checkpoint again with a higher cap, and give later runs "
        f"eval.max_new_tokens={higher - room}:",
        commands.shell_line(["evaluate", commands.absolute(checkpoint), *words]),
    )


def more_steps(record: Record) -> Remedy:
    reward = record.config.reward.steps
    changes: dict[str, object] = {"reward.steps": 2 * reward} if reward else length(record, 2)
    if record.config.eval.patience:
        changes |= {"eval.patience": None}
    if _can_extend(record):
        return Remedy("Make this run twice as long:", commands.extend(record, changes))
    return Remedy("Run it again for twice as long:", commands.rerun(record, changes, "longer"))


def _can_extend(record: Record) -> bool:
    """A run of a study must stay as long as the others."""
    train, saved = record.config.train, record.folder.checkpoint_folders()
    if not saved or commands.in_study(record.folder):
        return False
    if record.config.reward.steps:
        return record.tuning_steps in saved
    if train.schedule == "wsd":
        # It goes on from before the decay, where an earlier release may have kept no checkpoint.
        after_warmup = record.tuning_steps - train.warmup_steps
        return min(saved) <= record.tuning_steps - train.decay_share * after_warmup + 1
    return train.is_extendable


def length(record: Record, factor: float) -> dict[str, object]:
    """The setting that makes fine-tuning `factor` times as long."""
    train = record.config.train
    key, now = ("tokens", train.max_tokens) if train.max_tokens else ("steps", train.max_steps)
    return {f"train.max_{key}": ceil(round(factor * now, 6))}


def constant_rate(record: Record) -> Remedy:
    return Remedy(
        "Run it again at a constant rate, to see whether the curve keeps rising:",
        commands.rerun(record, {"train.schedule": "constant"}, "constant"),
    )


def shorter_warmup(record: Record) -> Remedy:
    changes = {"train.warmup_steps": int(_WARMUP_SHARE * record.tuning_steps)}
    return Remedy(
        "Run it again with a shorter warm-up:", commands.rerun(record, changes, "short-warmup")
    )


def scaled_rate(record: Record, factor: float) -> Remedy:
    train, way = record.config.train, "higher" if factor > 1 else "lower"
    keys = ["learning_rate"]
    if train.optimizer == "muon":
        keys += ["muon_learning_rate", "embedding_learning_rate"]
    changes = {
        f"train.{key}": float(f"{factor * rate:.6g}")
        for key in keys
        if (rate := getattr(train, key))
    }
    return Remedy(
        f"Run it again with a {way} learning rate:", commands.rerun(record, changes, f"{way}-rate")
    )
