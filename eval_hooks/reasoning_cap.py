"""Raise the default token cap of an evaluation whose model turns out to reason before it answers.

The raised cap takes the default's place in the folder's settings, so one cap holds for all replies.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import SETTINGS
from cruxtune.core.run_folder.stages import exclusive
from cruxtune.eval_hooks.tasks.evaluation import Evaluation
from cruxtune.eval_hooks.tasks.replies_file import read_replies, write_replies
from cruxtune.formats.question import Reply
from cruxtune.formats.replies.thoughts import thinks_unasked

log = logging.getLogger(__name__)

REASONING_CAP = 16_384


class CapTooLowError(Exception):
    """The default cap cut off a reply of a model that reasons."""


@dataclass
class CapWatch:
    """A thought that the chat template opened shows only in the replies that were not cut off."""

    active: bool
    cut_off: bool = False
    reasons: bool = False

    def check(self, replies: Iterable[Reply]) -> None:
        for reply in replies if self.active else ():
            self.cut_off |= reply.ending == "length"
            self.reasons |= reply.reasoning is not None or thinks_unasked(reply.text)
            if self.cut_off and self.reasons:
                raise CapTooLowError


def with_stored_cap(evaluation: Evaluation[Any]) -> Evaluation[Any]:
    """The evaluation with the raised cap, if that is what its folder was made with."""
    record = evaluation.folder.root / SETTINGS
    if record.is_file() and read_json(record).get("max_new_tokens") == REASONING_CAP:
        sampling = replace(evaluation.sampling, max_new_tokens=REASONING_CAP)
        return replace(evaluation, sampling=sampling)
    return evaluation


def raise_cap(evaluation: Evaluation[Any]) -> Evaluation[Any]:
    """Items that the old cap did not cut off keep their replies."""
    log.warning(
        "The model reasons before it answers, so the cap for %s is raised from %d tokens to %d. "
        "--max-new-tokens sets another.",
        *(evaluation.task.title, evaluation.sampling.max_new_tokens, REASONING_CAP),
    )
    folder = evaluation.folder
    with exclusive(folder.root):
        replies = read_replies(folder.replies).items()
        if whole := {item: drawn for item, drawn in replies if not any(r.cut_off for r in drawn)}:
            write_replies(folder.replies, whole)
        else:
            folder.replies.unlink()
        settings = read_json(folder.root / SETTINGS) | {"max_new_tokens": REASONING_CAP}
        write_json(folder.root / SETTINGS, settings)
    return with_stored_cap(evaluation)
