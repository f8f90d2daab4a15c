"""What a task implements, so that `evaluate`, `score`, `compare` and a run treat all alike."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Generic

from cruxtune.core.benchmark import Benchmark, Item
from cruxtune.core.errors import InputError, check_choice
from cruxtune.core.registry import TASKS
from cruxtune.core.statistics import Estimate
from cruxtune.eval_hooks.scoring.doubts import doubt_items, doubt_replies
from cruxtune.eval_hooks.scoring.generations import Generations
from cruxtune.eval_hooks.scoring.rules import RULES, Rules
from cruxtune.eval_hooks.scoring.verdicts import Doubt, Judgement, Scored
from cruxtune.formats.question import Question, Reply
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

Unavailable = Mapping[str, Judgement]
"""The items that cannot be scored on this machine, by id, each with the reason."""


@dataclass(frozen=True)
class Submission(Generic[Item]):
    """A user's file of generations."""

    generations: Generations
    benchmark: Benchmark[Item]
    """The items to score it on."""
    published: Mapping[str, object] = field(default_factory=dict)
    """The verdicts that came with it, if it is one of the leaderboard's."""


@dataclass(frozen=True, kw_only=True)
class Task(ABC, Generic[Item]):
    """An instance is the task asked in one way. `core/registry.py` lists the classes."""

    name: ClassVar[str]
    title: ClassVar[str]
    """Such as "output prediction"."""
    prompts: ClassVar[tuple[str, ...]] = ("default",)
    """The choices of `--prompt`. The first is the default."""
    rule_sets: ClassVar[tuple[Rules, ...]] = ("strict",)
    """The choices of `--rules`."""
    companions: ClassVar[tuple[str, ...]] = ()
    """The tasks that are one evaluation with this one where they share an `--out`."""
    records: ClassVar[tuple[str, ...]] = ()
    """The files that `unavailable` writes."""

    prompt: str | Path | None = None
    chat: bool = False
    thinking: bool | None = None
    """Whether a chat model may think before it replies. None leaves that to its template."""
    rules: Rules = "strict"
    """The rule set whose verdicts lead."""

    def __post_init__(self) -> None:
        check_choice("rules", self.rules, RULES)
        if self.rules not in self.rule_sets:
            raise InputError(f"--task {self.name} has one set of rules. Leave out --rules.")

    # The items.

    @abstractmethod
    def load(self, source: str | Path | None) -> Benchmark[Item]:
        """Every item of a file or a hub id, with the facts of how this instance asks them."""

    def rename_variables(self, benchmark: Benchmark[Item]) -> Benchmark[Item]:
        raise InputError(f"--task {self.name} does not take --rename-variables. Leave it out.")

    def unavailable(self, benchmark: Benchmark[Item], sandbox: Sandbox, home: Path) -> Unavailable:
        """These are neither asked nor counted. The decision is kept in the folder `home`."""
        return {}

    def faulty_items(self, benchmark: Benchmark[Item], sandbox: Sandbox) -> Mapping[str, Judgement]:
        """These count, but their own answers do not always pass. Only the first call takes time."""
        return {}

    def review_items(self, benchmark: Benchmark[Item], sandbox: Sandbox) -> None:
        """Name the faulty items, before any time is spent on answers to them."""
        if faulty := self.faulty_items(benchmark, sandbox):
            log.warning("%s", doubt_items(faulty).message)

    # Asking.

    @property
    def prompt_name(self) -> str:
        """The prompt as an evaluation's settings record it. Refuses one that the task lacks."""
        name = str(self.prompt or self.prompts[0])
        check_choice("prompt", name, self.prompts)
        return name

    @property
    def max_new_tokens(self) -> int:
        """The default of `evaluate`."""
        return 128

    def review_model(self, model: str | Path) -> None:
        """Warn if this way of asking does not suit the model, which may be a folder of ours."""

    @abstractmethod
    def question(self, item: Item) -> Question: ...

    # Scoring.

    @property
    def scoring_settings(self) -> dict[str, str]:
        """For a folder's `settings.json`. The rules count only where there is a choice."""
        return {"task": self.name} | ({"rules": self.rules} if len(self.rule_sets) > 1 else {})

    @staticmethod
    def sandbox(workers: int | None) -> AbstractContextManager[Sandbox]:
        return Sandbox(workers)

    @abstractmethod
    def score(
        self,
        generations: Generations,
        benchmark: Benchmark[Item],
        unavailable: Unavailable,
        sandbox: Sandbox,
    ) -> Scored:
        """Judge the generations of every available item."""

    def doubts(self, scored: Scored, replies: Generations) -> Iterator[Doubt]:
        """The signs that `replies`, the whole texts of the generations, were misread."""
        return doubt_replies(scored, replies)

    def with_warnings(
        self, scored: Scored, replies: Generations, benchmark: Benchmark[Item], sandbox: Sandbox
    ) -> Scored:
        faulty = self.faulty_items(benchmark, sandbox)
        warnings = (*([doubt_items(faulty)] if faulty else []), *self.doubts(scored, replies))
        return replace(scored, faulty_items=faulty, warnings=warnings)

    def measure(
        self, replies: Mapping[Item, Sequence[Reply]], sandbox: Sandbox, folder: Path
    ) -> dict[str, Estimate]:
        """Metrics of the replies besides pass@k, in percent. Details may be kept in `folder`."""
        return {}

    def baselines(self, benchmark: Benchmark[Item], sandbox: Sandbox) -> dict[str, Estimate]:
        """Scores that take no model, which a run records at step 0."""
        return {}

    # Generations from elsewhere.

    @abstractmethod
    def read_generations(
        self, file: Path, source: str | Path | None, sandbox: Sandbox, *, subset: bool
    ) -> Submission[Item]:
        """Read a user's file. It must answer every item of `source`, unless `subset`."""

    def review(self, scored: Scored, submitted: Submission[Item] | None = None) -> None:
        """Warn of what makes the scores doubtful. `review_items` has named the faulty items."""
        for doubt in scored.warnings:
            if doubt.kind != "faulty_items":
                log.warning("%s", doubt.message)

    @classmethod
    def remarks(cls, scored: Scored) -> list[str]:
        """Lines to print under the table of scores."""
        return []


def task_class(name: str) -> type[Task[Any]]:
    check_choice("task", name, TASKS)
    found: type[Task[Any]] = resolve_name(TASKS[name])
    return found


def refuse_other_task(content: Mapping[str, Any], name: str, file: Path) -> None:
    """A scored file can be scored again, but only for the task that it names."""
    if "raw_generations" in content and (stated := content.get("task", name)) != name:
        raise InputError(f"{file} answers the {stated} task. Use --task {stated}.")
