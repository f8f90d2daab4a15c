"""Write and read `scored.json`.

Its figures come first, then the generations and their verdicts. Scores that have a calibrated rule
set, as code writing's do, are stored under other keys than the rest.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_text
from cruxtune.core.label import read_label
from cruxtune.eval_hooks.scoring.rules import RULES
from cruxtune.eval_hooks.scoring.verdicts import CALIBRATED, Doubt, Judgement, Scored

FORMAT = 1
EXTRACTION = 2
"""Raise it when some reply is read differently, so that `score` does not reuse older results."""
CALIBRATED_K = (1, 5, 10, 100)

_OF_THE_ASKING = ("endings", "request_fields")
_CAVEATS = ("warnings", "faulty_items")
"""Both are stored in either layout, unless they are empty."""
_STORED_AS = {"strict": "plain", CALIBRATED: CALIBRATED}
_LEFT_OUT_AT = {"reported_k": Scored.reported_k, "details": {}, "unavailable": {}, "trimmed": 0}
"""Fields that the general layout stores only where they have another value."""


def write_scored(scored: Scored, path: Path) -> None:
    layout = _calibrated_layout if CALIBRATED in scored.verdicts else _layout
    headline, figures, verdicts = layout(scored)
    content = {
        "format": FORMAT,
        **headline,
        "extraction": EXTRACTION,
        **{key: value for key in _CAVEATS + _OF_THE_ASKING if (value := getattr(scored, key))},
        "task": scored.task,
        **scored.label.to_json(),
        "benchmark_hash": scored.benchmark_hash,
        **figures,
        "raw_generations": scored.generations,
        "raw_scored_generations": scored.results(),
        **verdicts,
    }
    # One key to a line: the figures can be read with `head`, and `indent` is ten times slower.
    lines = (f'  "{key}": {json.dumps(value, default=asdict)}' for key, value in content.items())
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read_scored(path: Path) -> Scored:
    """Read a `scored.json` that cruxtune wrote."""
    return scored_from_json(read_json(path), path)


def has_older_extraction(path: Path) -> bool:
    return bool(read_json(path).get("extraction", 1) < EXTRACTION)


def is_ours(content: Mapping[str, Any]) -> bool:
    """The leaderboard's scored files have only `raw_scored_generations`."""
    return "verdicts" in content or CALIBRATED in content


def scored_from_json(content: Any, path: Path) -> Scored:
    try:
        if content["format"] == FORMAT and content.get("rules", "strict") in RULES:
            return Scored(
                **{key: content.get(key, {}) for key in _OF_THE_ASKING},
                warnings=tuple(Doubt(**doubt) for doubt in content.get("warnings", ())),
                faulty_items=_judgements(content.get("faulty_items", {})),
                task=content["task"],
                label=read_label(content),
                benchmark_hash=content["benchmark_hash"],
                generations=content["raw_generations"],
                **(_calibrated_fields if CALIBRATED in content else _fields)(content),
            )
    except (KeyError, TypeError, AttributeError):
        pass
    raise InputError(
        f"{path} is not a scored.json of this version. Make one with `cruxtune score`."
    )


def _layout(scored: Scored) -> tuple[dict[str, Any], ...]:
    estimates = {
        rules: {f"pass_at_{k}": e for k in scored.reported_k if (e := scored.pass_at(k, rules))}
        for rules in scored.verdicts
    }
    return (
        {name: e.value for name, e in estimates[scored.rules].items()} | {"rules": scored.rules},
        {rules: {**found, "kinds": scored.kinds(rules)} for rules, found in estimates.items()},
        {key: getattr(scored, key) for key in ("answers", "verdicts", "functions", "outputs")}
        | {k: value for k, usual in _LEFT_OUT_AT.items() if (value := getattr(scored, k)) != usual},
    )


def _fields(content: Mapping[str, Any]) -> dict[str, Any]:
    content = {**_LEFT_OUT_AT, **content}
    return {
        **{key: content[key] for key in ("rules", "answers", "verdicts", "functions", "outputs")},
        "details": content["details"],
        "possible_verdicts": tuple(content[content["rules"]]["kinds"]),
        "reported_k": tuple(content["reported_k"]),
        **_coverage_fields(content),
    }


def _coverage_fields(content: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "unavailable": _judgements(content["unavailable"]),
        "trimmed": content["trimmed"],
    }


def _judgements(stored: Mapping[str, Any]) -> dict[str, Judgement]:
    return {item: Judgement(**judgement) for item, judgement in stored.items()}


def _calibrated_layout(scored: Scored) -> tuple[dict[str, Any], ...]:
    estimates = {name.replace("@", "_at_"): e for name, e in scored.estimates().items()}
    return (
        {
            **{name: estimate.value for name, estimate in estimates.items()},
            "tasks_available": len(scored.outputs),
            "tasks_unavailable": len(scored.unavailable),
        },
        {
            "estimates": estimates,
            "kinds": {key: scored.kinds(rules) for rules, key in _STORED_AS.items()},
            "trimmed": scored.trimmed,
            "unavailable": scored.unavailable,
        },
        {key: scored.judgements(rules) for rules, key in _STORED_AS.items()}
        | {"hashes": scored.outputs},
    )


def _calibrated_fields(content: Mapping[str, Any]) -> dict[str, Any]:
    hashes = content["hashes"]

    def column(name: str) -> dict[str, dict[str, list[str]]]:
        return {
            rules: {item: [found[name] for found in content[key][item]] for item in hashes}
            for rules, key in _STORED_AS.items()
        }

    return {
        "verdicts": column("verdict"),
        "details": column("detail"),
        "functions": hashes,
        "outputs": hashes,
        "possible_verdicts": tuple(content["kinds"]["plain"]),
        "reported_k": CALIBRATED_K,
        **_coverage_fields(content),
    }
