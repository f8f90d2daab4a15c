"""Find an example format or a prompt style by its name."""

import os
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from cruxtune.core.config.train import TrainConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.files import read_json
from cruxtune.core.registry import FORMATS
from cruxtune.core.run_folder.layout import SETTINGS, RunFolder
from cruxtune.formats.few_shot import ChainOfThought, FewShot
from cruxtune.formats.protocol import ExampleFormat, PromptStyle
from cruxtune.formats.template import TemplateStyle, read_template

DEFAULT_FORMAT = TrainConfig().prompt
"""Any model that knows Python can answer it, trained or not."""

FROM_SCRATCH = "model.from_scratch"
ASKING_KEYS = ("train.chat", "train.thinking", "train.thinking_tokens", "train.reasoning_tokens")
"""With `train.prompt`, what an export records so that it is asked as it was trained."""

_EVALUATION_ONLY: dict[str, type[PromptStyle]] = {"few-shot": FewShot, "cot": ChainOfThought}


def example_format(
    name: str, train: TrainConfig | None = None, *, chat: bool = False
) -> ExampleFormat:
    if name not in FORMATS:
        raise InputError(f"There is no prompt '{name}' to train on. {suggest(name, FORMATS)}")
    kind: type[ExampleFormat] = resolve_name(FORMATS[name])
    train = train or TrainConfig()
    return kind(chat=chat or train.chat, train=train)


def trained_format(train: TrainConfig) -> ExampleFormat:
    return example_format(train.prompt, train)


def recorded_format(model: str | Path) -> str | None:
    """The format that an export or a checkpoint was trained in, unless that is the default."""
    name = _recorded_settings(model).get("train.prompt")
    return name if isinstance(name, str) and name in FORMATS else None


def usual_format(model: str | Path) -> str | None:
    """The format in which to ask a model when none is named, unless that is the default.

    A pretrained model that was tuned on `trace` in plain text gets the default, which scripts rely
    on.
    """
    trained, from_scratch = recorded_format(model), _recorded_settings(model).get(FROM_SCRATCH)
    return trained if from_scratch or trained != "trace" or recorded_training(model).chat else None


def trained_cap(model: str | Path, prompt: str | Path | None) -> int | None:
    """The token cap that suits a model's own training, if `prompt` is the format of that."""
    if (name := recorded_format(model)) is None or name != prompt:
        return None
    return example_format(name, recorded_training(model)).max_new_tokens


def recorded_training(model: str | Path) -> TrainConfig:
    """The `ASKING_KEYS` that an export or a checkpoint was trained with, and otherwise defaults."""
    settings = _recorded_settings(model)
    found = {key.removeprefix("train."): settings[key] for key in ASKING_KEYS if key in settings}
    with suppress(ValueError):  # The folder may be none of ours.
        return TrainConfig.model_validate(found)
    return TrainConfig()


def _recorded_settings(model: str | Path) -> dict[str, object]:
    if not os.path.isdir(model):  # noqa: PTH112 (Path's own raises on a name that is too long)
        return {}
    # An export has settings of its own, and a checkpoint those of the train stage above it.
    for place in (Path(model), RunFolder.of_checkpoint(Path(model)).train):
        with suppress(InputError, OSError):  # The folder may be none of ours.
            if isinstance(settings := read_json(place / SETTINGS), dict):
                return settings
    return {}


def format_name_at(step: int, *, trained: str, asked: str) -> str:
    """The format in which a run evaluates `step`, given `train.prompt` and `eval.prompt`.

    An untrained model has never seen a trace. Asked for one it scores nothing, and learning the
    format would pass for a gain in reasoning.
    """
    if asked != "auto":
        return asked
    return trained if step else DEFAULT_FORMAT


def reply_tokens(config: Config) -> int:
    """The most tokens that a run's evaluation lets the trained model write."""
    name = format_name_at(1, trained=config.train.prompt, asked=config.eval.prompt)
    reasoning = example_format(name, config.train).reasoning_tokens + config.train.thinking_room
    return config.eval.max_new_tokens + reasoning


def prompt_style(name: str | Path, *, chat: bool = False) -> PromptStyle:
    """The format or style called `name`, or else the template file at that path."""
    if isinstance(name, str) and name in FORMATS:
        return example_format(name, chat=chat)
    if isinstance(name, str) and name in _EVALUATION_ONLY:
        return _EVALUATION_ONLY[name](chat=chat)
    if not os.path.exists(name):  # noqa: PTH110 (Path's own raises on a name that is too long)
        advice = suggest(str(name), [*FORMATS, *_EVALUATION_ONLY])
        raise InputError(f"The prompt '{name}' is neither built in nor a file. {advice}")
    return TemplateStyle(chat=chat, fill=read_template(Path(name)))
