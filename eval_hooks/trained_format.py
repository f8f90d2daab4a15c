"""Warn when a model is asked in another format than it trained on, and so scores too low."""

import logging
import os
from pathlib import Path

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.formats.prompt_styles import PromptStyle

log = logging.getLogger(__name__)


def warn_of_untraced_prompt(model: str | Path, style: PromptStyle) -> None:
    if style.traced or not os.path.isdir(model):  # noqa: PTH112 (Path's raises on a long name)
        return
    folder = Path(model).resolve()
    # An export has settings of its own, and a checkpoint those of the train stage above it.
    if any(map(_trained_on_traces, (folder, folder.parent.parent))):
        log.warning("%s was trained on traces. To ask for them, give --prompt trace.", model)


def _trained_on_traces(folder: Path) -> bool:
    try:
        settings = read_json(folder / "settings.json")
    except (InputError, OSError):  # The folder may be none of ours.
        return False
    return isinstance(settings, dict) and settings.get("train.prompt") == "trace"
