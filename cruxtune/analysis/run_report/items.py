"""The section that lists every evaluated item, with each checkpoint's answers and verdicts."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from cruxtune.analysis.page.parts import Cell, Section, Table, Widget
from cruxtune.analysis.page.templates import render_page
from cruxtune.analysis.plateau.history import History, Part, samples_file
from cruxtune.analysis.plateau.item_outcomes import (
    ITEM_OUTCOMES,
    SOLVED,
    ItemOutcome,
    item_outcomes,
)
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.types import SPLITS, PredictionTask, Sample, Split
from cruxtune.eval_hooks.scoring.rules import VERDICTS
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.io.samples import read_samples

ANSWERS_SHOWN = 3
ANSWER_CHARS = 200
"""These two bound the page's size. `scored.json` has every answer in full."""

Answers = Counter[tuple[str, str]]


@dataclass(frozen=True)
class _Item:
    sample: Sample
    split: Split
    task: PredictionTask
    outcome: ItemOutcome | None
    """None until two steps have been evaluated."""
    touched_by: str | None
    """Empty for a clean item, and None outside the benchmark."""
    steps: Mapping[int, tuple[float, Answers]]
    """By step, pass@1 and how often each answer was given."""

    @property
    def question(self) -> str:
        if self.task == "output":
            return f"{self.sample.call} == ??"
        return f"{self.sample.function_name}(??) == {self.sample.output}"

    @property
    def expected(self) -> str:
        return self.sample.output if self.task == "output" else self.sample.call

    @property
    def overlap(self) -> str | None:
        return None if self.touched_by is None else "touched" if self.touched_by else "clean"


def items_section(
    folder: RunFolder, histories: Mapping[Part, History], touched: Mapping[str, str]
) -> Section | None:
    items = list(_read_items(folder, histories, touched))
    if not items:
        return None
    steps = sorted({step for item in items for step in item.steps})
    choices = {
        "split": dict.fromkeys(item.split for item in items),
        "task": dict.fromkeys(item.task for item in items),
        "outcome": ITEM_OUTCOMES if len(steps) > 1 else (),
        "overlap": ("touched", "clean") if any(item.overlap for item in items) else (),
        "verdict": VERDICTS,
    }
    html = render_page("run_report/items.html.jinja", choices=choices, data=_as_json(items, steps))
    text = (
        "Open an item for its code and each checkpoint's answers. It counts as solved at a step "
        f"where at least {SOLVED:g}% of its answers pass. Learned and forgotten compare the first "
        "step with the last; an unsteady item ends as it began but changed in between."
    )
    return Section("Items", [text, Widget(Markup(html), _as_table(items, steps))])


def _read_items(
    folder: RunFolder, histories: Mapping[Part, History], touched: Mapping[str, str]
) -> Iterator[_Item]:
    for split in reversed(SPLITS):
        path = samples_file(folder, split)
        own = {task: history for (name, task), history in histories.items() if name == split}
        if not (own and path.exists()):
            continue
        wanted = {item for history in own.values() for item in history.items}
        samples = [sample for sample in read_samples(path) if sample.id in wanted]
        tasks = {task: _checkpoints(folder, split, task, history) for task, history in own.items()}
        outcomes = {task: item_outcomes(h) if len(h.steps) > 1 else {} for task, h in own.items()}
        for sample in samples:
            touched_by = touched.get(sample.id, "") if split == "test" else None
            for task, found in tasks.items():
                outcome = outcomes[task].get(sample.id)
                yield _Item(sample, split, task, outcome, touched_by, found[sample.id])


def _checkpoints(
    folder: RunFolder, split: Split, task: PredictionTask, history: History
) -> dict[str, dict[int, tuple[float, Answers]]]:
    found: dict[str, dict[int, tuple[float, Answers]]] = {item: {} for item in history.items}
    for step in history.steps:
        scored = read_scored(folder.scored(step, split, task))
        for item, score in zip(history.items, history.at(step).tolist(), strict=True):
            judged = zip(scored.generations[item], scored.verdicts[scored.rules][item], strict=True)
            found[item][step] = score, Counter(judged)
    return found


def _as_json(items: Sequence[_Item], steps: Sequence[int]) -> Markup:
    """What items.js reads. Code and answers stand once, and are referred to by their place."""
    codes = {code: n for n, code in enumerate(dict.fromkeys(item.sample.code for item in items))}
    rows = [_row(item, codes[item.sample.code], steps) for item in items]
    text = json.dumps({"steps": steps, "codes": list(codes), "items": rows}, separators=(",", ":"))
    # Without a "<", nothing in it can end the script element or open a comment there.
    return Markup(text.replace("<", "\\u003c"))


def _row(item: _Item, code: int, steps: Sequence[int]) -> dict[str, Any]:
    places: dict[tuple[str, str], int] = {}

    def checkpoint(score: float, answers: Answers) -> list[Any]:
        shown = [[places.setdefault(key, len(places)), answers[key]] for key in _to_show(answers)]
        return [round(score), answers.total(), *shown]

    checkpoints = [checkpoint(*item.steps[step]) if step in item.steps else None for step in steps]
    _, last = item.steps[max(item.steps)]
    return {
        "id": item.sample.id,
        "split": item.split,
        "task": item.task,
        "outcome": item.outcome,
        "overlap": item.overlap,
        "verdict": list(dict.fromkeys(verdict for _, verdict in last)),
        "touchedBy": item.touched_by,
        "code": code,
        "question": item.question,
        "expected": item.expected,
        "answers": [[_shortened(text), verdict] for text, verdict in places],
        "checkpoints": checkpoints,
    }


def _to_show(answers: Answers) -> list[tuple[str, str]]:
    """The commonest answers, and the commonest one of each verdict that they leave out."""
    ranked = [key for key, _ in answers.most_common()]
    first_of_kind = {key[1]: key for key in reversed(ranked)}.values()
    return [key for rank, key in enumerate(ranked) if rank < ANSWERS_SHOWN or key in first_of_kind]


def _shortened(text: str) -> str:
    return (
        text if len(text) <= ANSWER_CHARS else f"{text[:ANSWER_CHARS]}… ({len(text):,} characters)"
    )


def _as_table(items: Sequence[_Item], steps: Sequence[int]) -> Table:
    def cells(item: _Item, step: int) -> list[Cell]:
        if step not in item.steps:
            return [None] * 3
        score, answers = item.steps[step]
        return [score, *answers.most_common(1)[0][0]]

    header = ["id", "split", "task", "outcome", "overlap", "code", "question", "expected"]
    header += [
        f"{what} at step {step}" for step in steps for what in ("pass@1", "answer", "verdict")
    ]
    rows: list[list[Cell]] = [
        [
            *(item.sample.id, item.split, item.task, item.outcome, item.overlap),
            *(item.sample.code, item.question, item.expected),
            *(cell for step in steps for cell in cells(item, step)),
        ]
        for item in items
    ]
    return Table("items", header, rows, "All items, with the commonest answer at each step.")
