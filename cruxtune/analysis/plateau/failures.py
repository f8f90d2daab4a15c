"""Name the way in which an answer fails, from its text and its verdict, without running it."""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

from cruxtune.core.run_folder.layout import EvalFolder
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.eval_hooks.scoring.rules import Verdict
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.eval_hooks.scoring.verdicts import Scored
from cruxtune.eval_hooks.tasks.replies_file import read_replies
from cruxtune.formats.question import Reply
from cruxtune.programs.expressions import NOT_LITERAL, literal_value, parse_expression

Kind = Literal[
    "passed",
    "near miss",
    "wrong value",
    "wrong type",
    "echoed",
    "wrong argument count",
    "raised",
    "timed out",
    "broke the rules",
    "no answer",
    "cut off",
]
KINDS: tuple[Kind, ...] = get_args(Kind)

_BY_VERDICT: Mapping[Verdict, Kind] = {
    "passed": "passed",
    "wrong": "wrong value",
    "error": "raised",
    "timeout": "timed out",
    "broke_rules": "broke the rules",
    "unparsable": "no answer",
}


def count_kinds(path: Path, samples: Mapping[str, Sample]) -> dict[Kind, int]:
    """How many answers in a `scored.json` are of each kind, under the strict rules."""
    scored = read_scored(path)
    cut = cut_off_failures(scored, path.parent)
    counts: Counter[Kind] = Counter()
    for item, verdicts in scored.verdicts["strict"].items():
        for at, (answer, verdict) in enumerate(zip(scored.answers[item], verdicts, strict=True)):
            if at in cut[item]:
                counts["cut off"] += 1
            else:
                counts[answer_kind(answer, verdict, samples[item], scored.task)] += 1
    return {kind: counts[kind] for kind in KINDS}


def cut_off_failures(scored: Scored, folder: Path) -> dict[str, dict[int, Reply]]:
    """For each item, its replies in `folder` that were cut off and failed, by their number."""
    replies = read_replies(EvalFolder(folder).replies)
    return {
        item: {
            at: reply
            for at, reply in enumerate(replies.get(item, [])[: len(verdicts)])
            if reply.ending != "stop" and verdicts[at] != "passed"
        }
        for item, verdicts in scored.verdicts["strict"].items()
    }


def cut_off_share(path: Path) -> float:
    """Of the answers in a `scored.json`, in percent."""
    scored = read_scored(path)
    cut = sum(map(len, cut_off_failures(scored, path.parent).values()))
    return 100 * cut / sum(map(len, scored.verdicts["strict"].values()))


# Most answers come again, within a step and at the next.
@lru_cache(maxsize=8192)
def answer_kind(answer: str, verdict: Verdict, sample: Sample, task: PredictionTask) -> Kind:
    finer = None
    if task == "output" and verdict == "wrong":
        finer = _output_kind(_value(answer), sample)
    elif task == "input" and verdict in ("wrong", "error"):
        finer = _input_kind(_arguments(answer), verdict, sample)
    return finer or _BY_VERDICT[verdict]


def _output_kind(value: object, sample: Sample) -> Kind | None:
    expected = _value(sample.output)
    if _is_among(value, _arguments(sample.call)):
        return "echoed"
    if value is NOT_LITERAL or expected is NOT_LITERAL:
        return None
    if type(value) is not type(expected):
        return "wrong type"
    return "near miss" if _is_near(value, expected) else None


def _input_kind(given: list[object], verdict: Verdict, sample: Sample) -> Kind | None:
    if _is_among(_value(sample.output), given):
        return "echoed"
    own = _arguments(sample.call)
    if len(given) != len(own):
        # A function with defaults takes other counts too.
        return "wrong argument count" if verdict == "error" else None
    known = [pair for pair in zip(given, own, strict=True) if NOT_LITERAL not in pair]
    return "wrong type" if any(type(a) is not type(b) for a, b in known) else None


def _is_near(value: object, expected: object) -> bool:
    """Off by one, in another order, or one element away with at least two right."""
    if type(value) is int and type(expected) is int:
        return abs(value - expected) == 1
    a, b = _elements(value), _elements(expected)
    if a and Counter(a) == Counter(b):
        return True
    start = _shared_start(a, b)
    shared = start + _shared_start(a[start:][::-1], b[start:][::-1])
    return shared >= max(2, len(a) - 1, len(b) - 1)


def _elements(value: object) -> list[str]:
    try:
        if isinstance(value, dict):
            return sorted(map(repr, value.items()))
        if isinstance(value, set):
            return sorted(map(repr, value))
        return list(map(repr, value)) if isinstance(value, str | bytes | list | tuple) else []
    except ValueError:  # An integer of thousands of digits has no repr.
        return []


def _shared_start(a: Sequence[str], b: Sequence[str]) -> int:
    shortest = min(len(a), len(b))
    return next((at for at in range(shortest) if a[at] != b[at]), shortest)


def _is_among(value: object, others: Sequence[object]) -> bool:
    return value is not NOT_LITERAL and any(type(o) is type(value) and o == value for o in others)


def _value(text: str) -> object:
    return literal_value(parse_expression(text.strip()))


def _arguments(call: str) -> list[object]:
    node = parse_expression(call.strip())
    if not isinstance(node, ast.Call):
        return []
    return [literal_value(part) for part in (*node.args, *(k.value for k in node.keywords))]
