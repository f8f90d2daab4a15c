"""Take in a user's plain texts and chats, which a mixture trains on as replay."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cruxtune.core.files import open_atomic, write_json
from cruxtune.core.run_folder.layout import REJECTED, SUMMARY, TEXTS
from cruxtune.core.types import Rejection
from cruxtune.io.texts import read_texts


def write_texts(source: str, out: Path, columns: Mapping[str, str]) -> dict[str, Any]:
    """Write each row to `texts.jsonl` or `rejected.jsonl`, and return the summary."""
    texts, reasons = 0, Counter[str]()
    with open_atomic(out / TEXTS) as kept, open_atomic(out / REJECTED) as rejected:
        for row in read_texts(source, columns):
            if isinstance(row, Rejection):
                reasons[row.reason] += 1
                rejected.write(json.dumps(row.to_row()) + "\n")
            else:
                texts += 1
                kept.write(json.dumps(row.fields) + "\n")
    summary = {
        "source": "text",
        "rows": texts + reasons.total(),
        "texts": texts,
        "rejected": reasons.total(),
        "reasons": dict(reasons.most_common()),
    }
    write_json(out / SUMMARY, summary)
    return summary
