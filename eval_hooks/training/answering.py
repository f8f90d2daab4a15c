"""Ask all of a step's questions in one call of the generator, with each rank taking a share."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

from cruxtune.core.progress import progress
from cruxtune.eval_hooks.tasks.evaluation import Evaluation, replies_to, warn_of_unanswered
from cruxtune.eval_hooks.tasks.replies_file import read_replies, write_replies
from cruxtune.eval_hooks.training.collectives import from_all_ranks, rank, world_size
from cruxtune.formats.question import Reply
from cruxtune.inference.local.generator import LocalGenerator
from cruxtune.sandbox.pool import Sandbox


class Answers:
    """The replies of one step. `evaluations` and `left`, the ids to ask, are both by title."""

    def __init__(
        self, evaluations: Mapping[str, Evaluation[Any]], left: Mapping[str, Sequence[str]]
    ) -> None:
        self._evaluations, self._left = evaluations, left
        self._own: dict[tuple[str, str], list[Reply]] = {}

    def draw(self, generator: LocalGenerator, label: str) -> None:
        """An item's tasks go to the same rank, where their prompts can share its code."""
        posed, asked = [], []
        for title, ids in self._left.items():
            share = ids[rank() :: world_size()]
            questions, prompts, sampling = self._evaluations[title].pose(share)
            posed += [(title, *pair) for pair in zip(share, questions, strict=True)]
            asked += [(prompt, sampling) for prompt in prompts]
        with progress(label, len(asked)) as advance:
            for index, completions in generator.generate_each(asked):
                title, item, question = posed[index]
                self._own[title, item] = replies_to(question, completions)
                advance(1)

    def keep(self) -> None:
        """Write what all ranks have drawn, even if they were stopped. Every rank must call it."""
        everyones = ChainMap(*from_all_ranks(self._own))
        for title, ids in self._left.items() if rank() == 0 else ():
            evaluation = self._evaluations[title]
            found = read_replies(evaluation.folder.replies)
            found |= {item: everyones[title, item] for item in ids if (title, item) in everyones}
            replies = {s.id: found[s.id] for s in evaluation.benchmark.samples if s.id in found}
            if replies.keys() >= set(ids):
                warn_of_unanswered(replies, title)
                evaluation.keep(replies)
            elif replies:
                write_replies(evaluation.folder.replies, replies)


def left_to_ask(evaluation: Evaluation[Any], sandbox: Sandbox) -> list[str]:
    """The ids without replies. An evaluation that was stopped has kept some."""
    kept = read_replies(evaluation.folder.replies)
    return [item for item in evaluation.available(sandbox) if item not in kept]
