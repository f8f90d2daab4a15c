"""Say when a score may measure how the replies were read, or the benchmark, and not the model.

This is the safety net for the forms of reply that extraction does not know.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from cruxtune.core.errors import name_ids
from cruxtune.eval_hooks.scoring.generations import Generations
from cruxtune.eval_hooks.scoring.verdicts import Doubt, Judgement, Scored
from cruxtune.formats.replies.thoughts import THOUGHT_MARKERS, template_opens_thoughts
from cruxtune.programs.expressions import parse_expression

MANY = 0.2
"""On the leaderboard's files, up to 14% of the replies hold no answer, and one wrong answer stands
on up to 5% of the items."""

_FEW = 5
_UNRELATED = 3
_NO_ANSWER = ("unparsable", "no_code")
_EXAMPLE_CHARS = 100

_Place = tuple[str, int]
"""An item's id, and the number of one of its replies."""


def doubt_items(faulty: Mapping[str, Judgement]) -> Doubt:
    item, fault = next(iter(faulty.items()))
    return Doubt(
        "faulty_items",
        f"The benchmark's own code does not give the stated output, or not every time, for "
        f"{name_ids(faulty)}. They still count, so right answers to them may fail. Mend or delete "
        f"them. For example, {item} {fault.detail}.",
        item,
        fault.detail,
    )


def doubt_replies(scored: Scored, replies: Generations) -> Iterator[Doubt]:
    """For any task. `replies` are the whole texts that the generations come from."""
    total = sum(scored.kinds("strict").values())
    if is_many(len(places := places_of(scored, "strict", _NO_ANSWER)), total):
        message = (
            f"No answer was found in {len(places):,} of {total:,} replies, which count as failed. "
            "They may be cut off, or in a form that cruxtune does not read."
        )
        yield with_example("unparsable", message, places, replies)
    yield from _same_answer(scored, replies)
    yield from _cut_off_thoughts(scored, replies)


def places_of(scored: Scored, rules: str, verdicts: Collection[str]) -> list[_Place]:
    return [
        (item, number)
        for item, found in scored.verdicts[rules].items()
        for number, verdict in enumerate(found)
        if verdict in verdicts
    ]


def is_many(count: int, total: int) -> bool:
    return count > total / 2 or count >= max(_FEW, MANY * total)


def with_example(kind: str, message: str, places: list[_Place], replies: Generations) -> Doubt:
    """The example is the first reply that is not empty, without its middle if it is long."""
    item, number = next((p for p in places if replies[p[0]][p[1]].strip()), places[0])
    text = _shortened(replies[item][number])
    return Doubt(kind, f"{message} For example, {item} has {text!r}.", item, text)


def _shortened(text: str) -> str:
    if len(text) <= 2 * _EXAMPLE_CHARS:
        return text
    return f"{text[:_EXAMPLE_CHARS]} ... {text[-_EXAMPLE_CHARS:]}"


def _same_answer(scored: Scored, replies: Generations) -> Iterator[Doubt]:
    """Such as a prompt's solved example, taken for the answer."""
    by_answer: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for item, verdicts in scored.verdicts["strict"].items():
        answers = (scored.answers or scored.generations)[item]
        for answer, verdict in dict(zip(answers, verdicts, strict=True)).items():
            if verdict not in ("passed", *_NO_ANSWER):
                by_answer[_describe(answer)].setdefault(item, answers.index(answer))
    answer, places = max(by_answer.items(), key=lambda pair: len(pair[1]), default=("", {}))
    # The items of one function, or with one output, may well draw the same mistake.
    hashes = (scored.functions, scored.outputs)
    unrelated = min(len({by_item[item] for item in places}) for by_item in hashes)
    if unrelated >= _UNRELATED and is_many(len(places), total := len(scored.verdicts["strict"])):
        message = (
            f"{len(places):,} of {total:,} items fail with one answer, {_shortened(answer)!r}. "
            "It may come from the prompt, or from a form of reply that cruxtune misreads."
        )
        yield with_example("same_answer", message, list(places.items()), replies)


def _describe(answer: str) -> str:
    """JSON objects with the same keys count as one answer: the real one may be a field of each."""
    node = parse_expression(answer) if answer.startswith("{") else None
    if isinstance(node, ast.Dict) and node.keys:
        keys = [key.value for key in node.keys if isinstance(key, ast.Constant)]
        if len(keys) == len(node.keys):
            return f"a dictionary with the keys {keys}"
    return answer


def _cut_off_thoughts(scored: Scored, replies: Generations) -> Iterator[Doubt]:
    """A file does not say which of its replies were cut off, so this can only be a warning."""
    if template_opens_thoughts({t for item in scored.verdicts["strict"] for t in replies[item]}):
        passes = places_of(scored, "strict", ["passed"])
        if places := [p for p in passes if not THOUGHT_MARKERS.first(replies[p[0]][p[1]])]:
            message = (
                f"Most replies close a thought that they did not open, but {len(places):,} that "
                "passed close none. If they were cut off, a draft was scored: put the opening "
                "tag, such as <think>, in front of every reply."
            )
            yield with_example("unclosed_thought", message, places, replies)
