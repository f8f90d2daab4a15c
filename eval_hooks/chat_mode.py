"""Decide whether `evaluate` asks in a chat and lets the model think: by default, as it trained."""

import logging
from pathlib import Path
from typing import NamedTuple

from cruxtune.core.errors import InputError
from cruxtune.formats.lookup import recorded_training

log = logging.getLogger(__name__)


class ChatMode(NamedTuple):
    chat: bool
    thinking: bool | None
    thinking_room: int
    """What the default token cap grows by."""


def choose_chat_mode(
    model: str | Path, *, chat: bool, plain: bool, thinking: bool | None
) -> ChatMode:
    trained = recorded_training(model)
    if chat and plain:
        raise InputError("--chat and --plain contradict each other. Give one of them.")
    chat = chat or (trained.chat and not plain)
    if thinking is not None and not chat:
        raise InputError("Thinking is a switch of the chat template. Give --chat too.")
    if chat and thinking is None:
        thinking = trained.thinking_switch
    if trained.chat:
        own = f"in a chat, with thinking {'on' if trained.thinking else 'off'}"
        if thinking == trained.thinking:
            log.info("Asking %s, as %s was trained.", own, model)
        else:
            log.warning("%s was trained %s, and is asked otherwise.", model, own)
    return ChatMode(chat, thinking, trained.thinking_tokens if thinking else 0)
