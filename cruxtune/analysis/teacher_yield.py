"""How many of a teacher's replies were kept and trained on, for the page and the terminal alike."""

from collections.abc import Iterator
from typing import Any

from cruxtune.analysis.page.parts import Cell, Table
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.inference.generator import UNANSWERED

REASONS: dict[str, str] = {
    "wrong": "the answer is wrong",
    "error": "the proposed call raises an exception",
    "timeout": "the proposed call does not end in time",
    "unparsable": "no answer was found",
    "broke_rules": "the answer is not a literal or one plain call",
    "cut_off": "the reply reached teacher.max_new_tokens or the end of the context",
    "no_reasoning": "the answer is right, but no reasoning comes before it",
    "quotes_benchmark": "the reply holds a benchmark's function",
    "quotes_heldout": "the reply holds a heldout function",
    "shows_answer": "not asked, since a test in the code gives the answer away",
    **{str(ending): cause for ending, cause in UNANSWERED.items()},
}


def yield_tables(folder: RunFolder) -> list[Table]:
    """None for a run without a teacher."""
    if not (summary := _summary(folder)):
        return []
    parts = {"all": summary, **summary["tasks"]}
    parts |= {f"source {name}": own for name, own in summary["sources"].items()}
    counts = ("questions", "replies", "kept_at_first_attempt", "kept")
    kept = Table(
        "teacher-yield",
        ["", "questions", "replies", "kept at the first attempt", "kept", "yield (%)"],
        [[name, *(own[key] for key in counts), 100 * own["yield"]] for name, own in parts.items()],
        f"{summary['model']} was asked about {summary['asked']:,} training samples. The yield is "
        "the share of the questions that got a reply to keep.",
    )
    tasks = summary["tasks"]
    rows: list[list[Cell]] = [
        [reason, REASONS[reason], *(own["reasons"].get(reason, 0) for own in tasks.values())]
        for reason in summary["reasons"]
    ]
    caption = "The replies that were rejected. They are in teacher/rejected.jsonl."
    rejected = Table("teacher-rejections", ["reason", "meaning", *tasks], rows, caption)
    return [kept, rejected] if rows else [kept]


def trained_sentence(folder: RunFolder) -> str | None:
    """What became of the kept replies when they were encoded."""
    if not (summary := _summary(folder)) or not (dropped := _dropped(folder)):
        return None
    causes = [f"{count:,} {cause}" for cause, count in dropped.items() if count]
    trained = summary["kept"] - sum(dropped.values())
    sentence = (
        f"{trained:,} of the teacher's {summary['kept']:,} kept replies are training examples."
    )
    return f"{sentence} Dropped: {', '.join(causes)}." if causes else sentence


def untrained_share(folder: RunFolder) -> float:
    """Of the teacher's questions, those that gave no training example. 0 without a teacher."""
    if not (summary := _summary(folder)):
        return 0
    return float(1 - (summary["kept"] - sum(_dropped(folder).values())) / summary["questions"])


def teacher_caveats(folder: RunFolder) -> Iterator[str]:
    if _dropped(folder) and (share := untrained_share(folder)):
        yield (
            f"{share:.1%} of the teacher's questions gave no example, for want of a right reply "
            "within the limits on length. So the train split is likely to be easier than the "
            "heldout split, and their gap is not memorisation alone."
        )


def _summary(folder: RunFolder) -> dict[str, Any]:
    is_there = has_ended(folder.teacher) and folder.teacher_summary.exists()
    return read_json(folder.teacher_summary) if is_there else {}


def _dropped(folder: RunFolder) -> dict[str, int]:
    """Empty until the examples are encoded."""
    encoded = read_json(folder.train_summary) if folder.train_summary.exists() else {}
    if "reasoning" not in encoded:
        return {}
    return {
        "over train.reasoning_tokens": encoded["reasoning"]["over_budget"],
        "over train.max_length": encoded["overlong"],
        "with text that would hide the answer": encoded["reasoning"]["unreadable"],
    }
