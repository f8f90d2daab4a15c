"""The teacher stage: from the train split to its samples with verified, decontaminated reasoning.

Every reply ends up in `samples.jsonl` or, with its reason, in `rejected.jsonl`.
"""

import logging
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl, write_json, write_jsonl
from cruxtune.core.mixture import SOURCE
from cruxtune.core.run_folder.layout import KEPT, REJECTED, REMOVED, RunFolder
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.question import Reply
from cruxtune.formats.reasoning import Solution, with_solutions
from cruxtune.runs.screening import screen_texts
from cruxtune.runs.splitting import decontam_targets
from cruxtune.sandbox.pool import Sandbox
from cruxtune.teacher.asking import Attempt, Teacher
from cruxtune.teacher.questions import TeacherQuestion, teacher_questions
from cruxtune.teacher.replies import ReplyStore

log = logging.getLogger(__name__)


def answer_share(config: Config, folder: RunFolder, part: int, parts: int) -> None:
    """Ask about every `parts`th sample, from `part` on. Any number of tasks may do so at once."""
    store = ReplyStore(folder.teacher_replies)
    questions, tasks = teacher_questions(config, folder), len(config.train.formats)
    share = [asked for place, asked in enumerate(questions) if place // tasks % parts == part]
    with Sandbox(config.workers) as sandbox:
        for _ in Teacher(config.teacher, store, part).attempts(share, sandbox):
            pass
    store.mark_done(part, parts)


def collect_reasoning(config: Config, folder: RunFolder) -> None:
    """Ask whatever is left to ask, and write the stage's results."""
    store, questions = ReplyStore(folder.teacher_replies), teacher_questions(config, folder)
    with Sandbox(config.workers) as sandbox:
        teacher = Teacher(config.teacher, store)
        attempts = list(teacher.attempts(questions, sandbox, may_ask=not store.is_whole))
    _check_whole(questions, attempts, store)
    store.mark_done(0, 1)
    attempts = _without_quotes(attempts, config, folder)

    solved: dict[Sample, dict[PredictionTask, Solution]] = {q.sample: {} for q in questions}
    for one in attempts:
        if isinstance(one.outcome, Solution):
            solved[one.asked.sample][one.asked.task] = one.outcome
    taught = [with_solutions(sample, own) for sample, own in solved.items() if own]
    write_jsonl(folder.teacher / REJECTED, _rejected_rows(questions, attempts))
    summary = _summary(config, questions, attempts) | {"asked": len(solved), "samples": len(taught)}
    write_json(folder.teacher_summary, summary)
    log.info("Kept a reply to %s of %s questions.", f"{summary['kept']:,}", f"{len(questions):,}")
    if not taught:
        reasons = Counter(row["reason"] for row in _rejected_rows(questions, attempts))
        raise InputError(
            f"None of the teacher's replies can be trained on: "
            f"{', '.join(f'{reason} {count:,}' for reason, count in reasons.most_common())}. See "
            f"{folder.teacher / REJECTED}. Choose a stronger teacher or, for cut_off, a higher "
            "teacher.max_new_tokens, with another --out."
        )
    write_jsonl(folder.taught_samples, map(Sample.to_row, taught))


def _check_whole(
    questions: Sequence[TeacherQuestion], attempts: Sequence[Attempt], store: ReplyStore
) -> None:
    answered = {one.asked for one in attempts}
    if lost := sum(asked not in answered and not asked.shows_answer for asked in questions):
        store.unmark()
        raise InputError(
            f"{store.root} has lost the replies to {lost:,} questions. Restore its files, or "
            "repeat the command to ask those again."
        )


def _without_quotes(attempts: list[Attempt], config: Config, folder: RunFolder) -> list[Attempt]:
    """Reject the right replies that hold a benchmark's function or a heldout one."""
    scans = folder.teacher / "decontam"
    shutil.rmtree(scans, ignore_errors=True)
    rows, outs = scans / "right.jsonl", (scans / "benchmark", scans / "heldout")
    write_jsonl(
        rows,
        (
            {"id": one.asked.key(one.number), "text": _all_said(one.reply)}
            for one in attempts
            if isinstance(one.outcome, Solution)
        ),
    )
    kept = screen_texts(rows, config, folder, decontam_targets(config, folder), outs)
    clean = {row["id"] for row in read_jsonl(kept)}
    near_heldout = {r["id"] for out in outs[1:] if out.exists() for r in read_jsonl(out / REMOVED)}
    for copy in (rows, *(out / KEPT for out in outs)):
        copy.unlink(missing_ok=True)

    def screened(one: Attempt) -> Attempt:
        if isinstance(one.outcome, str) or (key := one.asked.key(one.number)) in clean:
            return one
        return replace(one, outcome="quotes_heldout" if key in near_heldout else "quotes_benchmark")

    return list(map(screened, attempts))


def _all_said(reply: Reply) -> str:
    return "\n\n".join(filter(None, (reply.reasoning, reply.text)))


def _rejected_rows(
    questions: Sequence[TeacherQuestion], attempts: Sequence[Attempt]
) -> Iterator[dict[str, Any]]:
    for asked in (asked for asked in questions if asked.shows_answer):
        yield {"id": asked.sample.id, "task": asked.task, "attempt": 0, "reason": "shows_answer"}
    for one in (one for one in attempts if isinstance(one.outcome, str)):
        place = {"id": one.asked.sample.id, "task": one.asked.task, "attempt": one.number}
        yield place | {
            "reason": one.outcome,
            "answer": one.reply.answer,
            "text": _all_said(one.reply),
        }


def _summary(
    config: Config, questions: Sequence[TeacherQuestion], attempts: Sequence[Attempt]
) -> dict[str, Any]:
    by_question = defaultdict(list)
    for one in attempts:
        by_question[one.asked].append(one)

    def counts(own: Sequence[TeacherQuestion]) -> dict[str, Any]:
        made = [one for asked in own for one in by_question[asked]]
        kept = [one for one in made if isinstance(one.outcome, Solution)]
        reasons = Counter(row["reason"] for row in _rejected_rows(own, made))
        return {
            "questions": len(own),
            "replies": len(made),
            "kept": len(kept),
            "kept_at_first_attempt": sum(one.number == 1 for one in kept),
            "yield": len(kept) / len(own),
            "reasons": dict(reasons.most_common()),
        }

    tasks, sources = defaultdict(list), defaultdict(list)
    for asked in questions:
        tasks[asked.task].append(asked)
        if config.data.mix:
            sources[asked.sample.extra[SOURCE]].append(asked)
    return {
        "model": config.teacher.model,
        **counts(questions),
        "tasks": {task: counts(own) for task, own in tasks.items()},
        "sources": {name: counts(own) for name, own in sources.items()},
    }
