"""The teacher's replies on disk. Each task of a job array appends to a file of its own."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from cruxtune.core.files import make_folder, write_json
from cruxtune.core.run_folder.layout import TEACHER_REPLIES
from cruxtune.eval_hooks.tasks.replies_file import append_replies, read_replies
from cruxtune.formats.question import Reply


def is_answered(stage: Path) -> bool:
    """Whether the teacher of the stage in this folder is not needed any more."""
    return ReplyStore(stage / TEACHER_REPLIES).is_whole


@dataclass(frozen=True)
class ReplyStore:
    root: Path
    """Made only with the first reply, so that a teacher that never answered can be corrected."""

    def read(self, keys: Collection[str]) -> dict[str, Reply]:
        """Those of `keys` that are there, whichever task wrote them."""
        files = sorted(self.root.glob("*.jsonl"))
        return {k: drawn[0] for f in files for k, drawn in read_replies(f).items() if k in keys}

    def add(self, part: int, key: str, reply: Reply) -> None:
        append_replies(make_folder(self.root) / f"{part}.jsonl", key, [reply])

    def mark_done(self, part: int, parts: int) -> None:
        if self.root.exists():
            write_json(self._marker(part, parts), {"part": part, "parts": parts})

    def unmark(self) -> None:
        for marker in self.root.glob("done-*.json"):
            marker.unlink()

    @property
    def is_whole(self) -> bool:
        """Whether all tasks of one array have finished."""
        sizes = (int(path.stem.rpartition("-")[2]) for path in self.root.glob("done-0-of-*.json"))
        return any(all(self._marker(part, n).exists() for part in range(n)) for n in sizes)

    def _marker(self, part: int, parts: int) -> Path:
        return self.root / f"done-{part}-of-{parts}.json"
