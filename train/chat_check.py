"""Check that `train.chat` suits the model, before any time is spent on its data."""

import logging
import re
from contextlib import suppress
from functools import cache
from pathlib import PurePath

from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.inference.chat.template import can_think, chat_template
from cruxtune.inference.chat.turns import end_of_turn
from cruxtune.inference.models import has_chat_template, load_tokenizer, stated_end_tokens

log = logging.getLogger(__name__)

_INSTRUCT_NAME = re.compile(r"(?i)(?<![a-z])(instruct|chat|it)(?![a-z])")
_END_OF_TEXT = re.compile(r"(?i)</s>|eos|end.?of.?(text|sentence)")


def check_chat(config: Config) -> None:
    """Refuse a template that cannot be trained in, and say so if one goes unused."""
    model, train = config.model, config.train
    if not train.chat:
        if not model.from_scratch and has_chat_template(model):
            _mention_template(model)
        return
    tokenizer = load_tokenizer(model)
    if not tokenizer.chat_template:
        raise InputError(
            f"{model.name} has no chat template. Set train.chat=false, or choose an "
            "instruction-tuned model."
        )
    if train.thinking and not can_think(tokenizer):
        raise InputError(
            f"The chat template of {model.name} has no place for a thought. Set "
            "train.thinking=false, or choose a reasoning model."
        )
    end_of_turn(chat_template(tokenizer, train.thinking))


@cache  # A study checks each of its runs.
def _mention_template(model: ModelConfig) -> None:
    if _is_instruction_tuned(model):
        log.warning(
            "%s looks like an instruct model, but is trained and evaluated on plain text, without "
            "its chat template. Set train.chat=true to use the template.",
            model.name,
        )
    else:
        log.info(
            "%s comes with a chat template, which goes unused. That suits a base model. If this "
            "one is instruction-tuned, set train.chat=true.",
            model.name,
        )


def _is_instruction_tuned(model: ModelConfig) -> bool:
    """Some base models, such as Qwen's, come with a template but do not stop at its turns' ends."""
    if _INSTRUCT_NAME.search(PurePath(model.name).name):
        return True
    tokenizer = load_tokenizer(model)
    with suppress(InputError, ValueError):  # An unusable template must not stop a run without it.
        end = chat_template(tokenizer).end.token
        if end is not None and end in {tokenizer.eos_token_id, *stated_end_tokens(model)}:
            return not _END_OF_TEXT.search(str(tokenizer.convert_ids_to_tokens(end)))
    return False
