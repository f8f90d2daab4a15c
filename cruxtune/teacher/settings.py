"""Check a teacher before a run begins, and say what its replies depend on."""

from typing import Any

from cruxtune.core.config.teacher import TeacherConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import SETTINGS, RunFolder
from cruxtune.core.run_folder.stages import Settings, describe_changes, has_begun, has_ended
from cruxtune.inference.sources import find_model
from cruxtune.teacher.asking import request_fields, reused_run
from cruxtune.teacher.replies import is_answered

WEIGHTS = "teacher weights"
_CHANGE_NO_REPLY = ("teacher.items", "teacher.attempts", "teacher.prefer")


def check_teacher(config: TeacherConfig) -> None:
    """Refuse what would fail only once the data is made. An endpoint is not contacted."""
    fields = request_fields(config)
    check_reuse(config, {f"teacher.{key}": value for key, value in config.essentials().items()})
    if config.endpoint:
        from cruxtune.inference.endpoint import parse_endpoint

        parse_endpoint(config.endpoint)
        return
    if fields.settings:
        raise InputError(
            "teacher.drop_fields and teacher.add_fields change the requests to an endpoint. Set "
            "teacher.endpoint, or leave them out."
        )

    from cruxtune.inference.chat.template import can_think
    from cruxtune.inference.models import check_model, has_chat_template, load_tokenizer

    check_model(config.loaded_as)
    if config.chat and not has_chat_template(config.loaded_as):
        raise InputError(
            f"{config.model} has no chat template. Set teacher.chat=false, or choose an "
            "instruction-tuned teacher."
        )
    if config.thinking and not can_think(load_tokenizer(config.loaded_as)):
        raise InputError(
            f"The chat template of {config.model} has no place for a thought. Set "
            "teacher.thinking=null, or choose a reasoning model."
        )


def weights_setting(config: TeacherConfig, folder: RunFolder) -> dict[str, Any]:
    """A teacher that has answered may be gone, so its record then stands."""
    if has_begun(folder.teacher) and (has_ended(folder.teacher) or is_answered(folder.teacher)):
        return {k: v for k, v in read_json(folder.teacher / SETTINGS).items() if k == WEIGHTS}
    if config.endpoint:
        return {}
    return {WEIGHTS: find_model(str(config.model), config.revision).fingerprint()}


def check_reuse(config: TeacherConfig, settings: Settings) -> None:
    """Refuse an earlier run whose teacher would have replied otherwise."""
    if not (earlier := reused_run(config)):
        return
    if not (has_begun(earlier.teacher) and earlier.teacher_replies.is_dir()):
        raise InputError(
            f"teacher.reuse is {config.reuse}, which holds no teacher's replies. Name the --out of "
            "a run with a teacher."
        )
    before = read_json(earlier.teacher / SETTINGS)
    keys = [
        key
        for key in {*before, *settings} - {*_CHANGE_NO_REPLY}
        if key.startswith("teacher.") or (key == WEIGHTS and key in before and key in settings)
    ]
    theirs, ours = ({key: each[key] for key in keys if key in each} for each in (before, settings))
    if changes := describe_changes(earlier.teacher, theirs, ours):
        raise InputError(f"{changes} Go back to those settings, or set teacher.reuse=null.")
