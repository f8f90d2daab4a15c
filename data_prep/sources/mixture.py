"""Join the sources of a mixture: their samples in one file, and their texts in another."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.files import open_atomic, read_json, read_jsonl, write_json
from cruxtune.core.mixture import SOURCE
from cruxtune.core.run_folder.layout import SAMPLES, SUMMARY, TEXTS, source_folder
from cruxtune.data_prep.card import Profile, data_card
from cruxtune.io.samples import UniqueIds


def join_sources(names: Iterable[str], out: Path, benchmark: Benchmark | None) -> dict[str, Any]:
    """Each row gains the name of its source, and a suffix to its id if another row has the same."""
    summaries = {name: read_json(source_folder(out, name) / SUMMARY) for name in names}
    profile, reasons, ids, codes = Profile(), Counter[str](), UniqueIds(), set[int]()
    with open_atomic(out / SAMPLES) as samples, open_atomic(out / TEXTS) as texts:
        for name, summary in summaries.items():
            is_text = summary["source"] == "text"
            for row in read_jsonl(source_folder(out, name) / (TEXTS if is_text else SAMPLES)):
                row |= {"id": ids.claim(row["id"]), SOURCE: name}
                (texts if is_text else samples).write(json.dumps(row) + "\n")
                if not is_text:
                    codes.add(hash(row["code"]))
            if not is_text:
                card = summary.pop("card")
                profile.merge(card["data"])
                reasons.update(card["reasons"])
    joined = {
        "source": "mix",
        "functions": len(codes),
        "samples": profile.samples,
        "rejected": reasons.total(),
        "reasons": dict(reasons.most_common()),
        "sources": summaries,
        "card": data_card(profile, reasons, benchmark),
    }
    write_json(out / SUMMARY, joined)
    return joined
