"""One task on one set of items: ask a model, keep its replies in a folder, and score them.

`evaluate` and the training callback both work through this.
"""

import logging
from collections import Counter
from collections.abc import Generator as Stream
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic

from cruxtune.core.benchmark import Benchmark, Item
from cruxtune.core.errors import name_ids
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import EvalFolder
from cruxtune.core.statistics import Estimate
from cruxtune.eval_hooks.scoring.verdicts import Scored
from cruxtune.eval_hooks.tasks.protocol import Task
from cruxtune.eval_hooks.tasks.replies_file import read_replies, write_replies
from cruxtune.formats.extraction import CLOSING_TAG
from cruxtune.formats.question import Question, Reply
from cruxtune.formats.replies.thoughts import THOUGHT_MARKERS, template_opens_thoughts
from cruxtune.inference.generator import UNANSWERED, Completion, Generator, Prompt, Sampling
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation(Generic[Item]):
    task: Task[Item]
    benchmark: Benchmark[Item]
    sampling: Sampling
    folder: EvalFolder
    home: Path | None = None
    """Where the task keeps its records, if several evaluations are to share them."""
    request_fields: Mapping[str, Any] = field(default_factory=dict)
    """Those that the user dropped from an endpoint's requests or added to them."""

    def available(self, sandbox: Sandbox) -> list[str]:
        """The ids of the items to ask."""
        unavailable = self.task.unavailable(self.benchmark, sandbox, self.home or self.folder.root)
        return [item.id for item in self.benchmark.samples if item.id not in unavailable]

    def ask(
        self, generator: Generator, ids: Sequence[str]
    ) -> Stream[tuple[str, list[Reply]], None, None]:
        """Yield each item's id with its replies, as soon as they are all in."""
        questions, prompts, sampling = self.pose(ids)
        with closing(generator.generate(prompts, sampling)) as stream:
            for index, completions in stream:
                yield ids[index], replies_to(questions[index], completions)

    def pose(self, ids: Sequence[str]) -> tuple[list[Question], list[Prompt], Sampling]:
        """The items' questions, and what a generator needs to answer them."""
        items = {item.id: item for item in self.benchmark.samples}
        questions = [self.task.question(items[item]) for item in ids]
        prompts = [
            Prompt(question.prompt, f"{self.task.name}/{item}", question.chat, self.task.thinking)
            for item, question in zip(ids, questions, strict=True)
        ]
        # A template may break off inside the assertion for only some of the items.
        stops = {question.stop for question in questions}
        sampling = replace(self.sampling, stop=stops.pop() if len(stops) == 1 else (CLOSING_TAG,))
        return questions, prompts, sampling

    def read_again(self, replies: Mapping[str, Sequence[Reply]]) -> dict[str, list[Reply]]:
        """The replies with the answers that are found in them today, and in view of them all.

        A server does not say that its chat template opens a thought. Finished replies show it.
        """
        finished = [r.text for drawn in replies.values() for r in drawn if r.ending == "stop"]
        in_thought = template_opens_thoughts(finished)

        def read(question: Question, reply: Reply) -> Reply:
            if question.prefill:
                return reply  # Its answer is the rest of that line.
            if in_thought and reply.cut_off and not THOUGHT_MARKERS.first(reply.text):
                return replace(reply, answer="")
            return question.reply(reply.text, reply.ending, reply.reasoning)

        items = (item for item in self.benchmark.samples if item.id in replies)
        questions = {item.id: self.task.question(item) for item in items}
        return {item: [read(asked, r) for r in replies[item]] for item, asked in questions.items()}

    def keep(self, replies: Mapping[str, Sequence[Reply]]) -> None:
        """Write all that the model said, and the generations in it."""
        generations = {item: [reply.answer for reply in drawn] for item, drawn in replies.items()}
        write_replies(self.folder.replies, replies)
        write_json(self.folder.generations, generations)

    def score(self, sandbox: Sandbox) -> Scored:
        """Judge the generations that were kept, and write `scored.json`."""
        unavailable = self.task.unavailable(self.benchmark, sandbox, self.home or self.folder.root)
        generations = read_json(self.folder.generations)
        scored = self.task.score(generations, self.benchmark, unavailable, sandbox)
        replies = read_replies(self.folder.replies)
        texts = generations | {
            item: [reply.text for reply in drawn]
            for item, drawn in replies.items()
            if len(drawn) == len(generations.get(item, ()))
        }
        scored = self.task.with_warnings(scored, texts, self.benchmark, sandbox)
        endings: Counter[str] = Counter(
            reply.ending for drawn in replies.values() for reply in drawn if reply.ending != "stop"
        )
        scored = replace(scored, endings=dict(endings), request_fields=self.request_fields)
        scored.write(self.folder.scored)
        return scored

    def measure(self, sandbox: Sandbox) -> dict[str, Estimate]:
        """The task's own metrics of the replies that were kept."""
        replies = read_replies(self.folder.replies)
        by_item = {item: replies[item.id] for item in self.benchmark.samples if item.id in replies}
        return self.task.measure(by_item, sandbox, self.folder.root)


def replies_to(question: Question, completions: Sequence[Completion]) -> list[Reply]:
    replies = {c: question.reply(c.text, c.ending, c.reasoning) for c in set(completions)}
    return [replies[completion] for completion in completions]


def warn_of_unanswered(replies: Mapping[str, Sequence[Reply]], task: str) -> None:
    endings = [(item, reply.ending) for item, drawn in replies.items() for reply in drawn]
    for ending, cause in UNANSWERED.items():
        if items := [item for item, found in endings if found == ending]:
            log.warning(
                "%d of %d %s replies count as failed because %s (ending '%s'): %s.",
                *(len(items), len(endings), task, cause, ending, name_ids(dict.fromkeys(items))),
            )
