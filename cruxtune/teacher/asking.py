"""Ask the teacher, and ask again where it was not right, saving each reply as it comes."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cruxtune.core.config.teacher import QUESTIONS_AT_ONCE, TeacherConfig
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.tasks.evaluation import replies_to
from cruxtune.formats.question import Reply
from cruxtune.formats.reasoning import Solution
from cruxtune.inference.backends import open_generator
from cruxtune.inference.generator import Generator, Prompt, Sampling
from cruxtune.inference.openai_api.request_fields import RequestFields, typed
from cruxtune.sandbox.pool import Sandbox
from cruxtune.teacher.judging import judge_replies
from cruxtune.teacher.questions import TeacherQuestion
from cruxtune.teacher.replies import ReplyStore

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempt:
    asked: TeacherQuestion
    number: int
    """From 1."""
    reply: Reply
    outcome: Solution | str
    """Or the reason to reject the reply."""


def request_fields(config: TeacherConfig) -> RequestFields:
    return RequestFields(config.drop_fields, typed(config.add_fields))


def reused_run(config: TeacherConfig) -> RunFolder | None:
    return RunFolder(Path(config.reuse).expanduser()) if config.reuse else None


class Teacher:
    """Its model is loaded only if some reply is not stored yet."""

    def __init__(self, config: TeacherConfig, store: ReplyStore, part: int = 0) -> None:
        self._config, self._store, self._part = config, store, part

    def attempts(
        self, questions: Sequence[TeacherQuestion], sandbox: Sandbox, *, may_ask: bool = True
    ) -> Iterator[Attempt]:
        """Each question's replies, up to the first that is right.

        Without `may_ask`, a question whose next reply is not stored is left at that.
        """
        config, left = self._config, [asked for asked in questions if not asked.shows_answer]
        keys = {asked.key(n) for asked in left for n in range(1, config.attempts + 1)}
        replies, reusable = self._store.read(keys), self._reusable(keys) if may_ask else {}
        for number in range(1, config.attempts + 1):
            missing = {asked.key(number): asked for asked in left}
            missing = {key: asked for key, asked in missing.items() if key not in replies}
            for key in [key for key in missing if key in reusable]:
                replies[key] = reusable[key]
                self._store.add(self._part, key, replies[key])
                del missing[key]
            if missing and may_ask:
                title = f"Asking the teacher (attempt {number})"
                replies |= self._ask(missing, title, len(left))
            pairs = [(a, replies[a.key(number)]) for a in left if a.key(number) in replies]
            outcomes, left = judge_replies(pairs, config, sandbox), []
            for (asked, reply), outcome in zip(pairs, outcomes, strict=True):
                yield Attempt(asked, number, reply, outcome)
                if isinstance(outcome, str) and outcome != "prompt_too_long":
                    left.append(asked)
            if missing and may_ask:
                right = sum(isinstance(outcome, Solution) for outcome in outcomes)
                log.info("Attempt %d: %d of %d replies are right.", number, right, len(pairs))

    def _reusable(self, keys: set[str]) -> dict[str, Reply]:
        earlier = reused_run(self._config)
        return ReplyStore(earlier.teacher_replies).read(keys) if earlier else {}

    def _ask(
        self, wanted: Mapping[str, TeacherQuestion], title: str, total: int
    ) -> dict[str, Reply]:
        config, keys, replies = self._config, list(wanted), {}
        sampling = Sampling(
            temperature=config.temperature,
            top_p=config.top_p,
            max_new_tokens=config.max_new_tokens,
            stop=wanted[keys[0]].question.stop,
            seed=config.seed,
        )
        with progress(title, total, done=total - len(keys)) as advance:
            for start in range(0, len(keys), QUESTIONS_AT_ONCE):
                prompts = [
                    Prompt(wanted[key].question.prompt, key, config.chat, config.thinking)
                    for key in keys[start : start + QUESTIONS_AT_ONCE]
                ]
                with closing(self._generator.generate(prompts, sampling)) as stream:
                    for index, completions in stream:
                        key = prompts[index].key
                        (replies[key],) = replies_to(wanted[key].question, completions)
                        self._store.add(self._part, key, replies[key])
                        advance(1)
        return replies

    @cached_property
    def _generator(self) -> Generator:
        config = self._config
        return open_generator(
            config.loaded_as,
            endpoint=config.endpoint,
            concurrency=config.concurrency,
            fields=request_fields(config),
        )
