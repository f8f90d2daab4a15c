"""Judge a teacher's replies by the strict rules, and take the reasoning from the right ones."""

from collections.abc import Sequence

from cruxtune.core.config.teacher import TeacherConfig
from cruxtune.eval_hooks.scoring.rules import strict_ruling
from cruxtune.eval_hooks.scoring.trials import settle
from cruxtune.formats.question import Reply
from cruxtune.formats.reasoning import Solution
from cruxtune.formats.replies.steps import find_reasoning, without_tags
from cruxtune.sandbox.pool import Sandbox
from cruxtune.teacher.questions import TeacherQuestion


def judge_replies(
    replies: Sequence[tuple[TeacherQuestion, Reply]], config: TeacherConfig, sandbox: Sandbox
) -> list[Solution | str]:
    """For each reply its solution, or the reason to reject it."""
    rulings = (
        (place, strict_ruling(reply.answer, asked.sample, asked.task))
        for place, (asked, reply) in enumerate(replies)
        if reply.ending == "stop"
    )
    verdicts = settle(rulings, sandbox)

    def outcome(place: int, asked: TeacherQuestion, reply: Reply) -> Solution | str:
        if reply.ending != "stop":
            return "cut_off" if reply.ending == "length" else reply.ending
        if verdicts[place] != "passed":
            return verdicts[place]
        # An output may be right and yet be spelt otherwise, as 1 is for True.
        answer = reply.answer if asked.task == "input" else asked.sample.output
        reasoning = _reasoning(reply, config)
        return Solution(reasoning, answer) if reasoning else "no_reasoning"

    return [outcome(place, *pair) for place, pair in enumerate(replies)]


def _reasoning(reply: Reply, config: TeacherConfig) -> str:
    found = find_reasoning(reply.text, reply.answer)
    thought = without_tags(reply.reasoning or "") or found.thought
    return (thought or found.reply) if config.prefer == "thought" else (found.reply or thought)
