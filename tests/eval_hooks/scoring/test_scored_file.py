from dataclasses import asdict, replace

import pytest

from cruxtune.core.label import Facts, Label
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.eval_hooks.scoring.verdicts import Doubt, Judgement, Scored

SCORED = Scored(
    task="type",
    label=Label("sums", Facts(leak=True)),
    benchmark_hash="abc",
    generations={"a": ["int", "str"]},
    verdicts={"strict": {"a": ["passed", "wrong"]}},
    functions={"a": "f"},
    outputs={"a": "o"},
)


@pytest.mark.parametrize(
    "own",
    [
        {},
        {"reported_k": (1, 2)},
        {"details": {"strict": {"a": ["", "is no str"]}}},
        {"unavailable": {"b": Judgement("error", "needs a library")}},
        {"trimmed": 1},
        {"faulty_items": {"a": Judgement("wrong", "gives 1, not 2")}},
        {"warnings": (Doubt("unparsable", "No answer was found.", "a", "Hm."),)},
    ],
    ids=str,
)
def test_every_field_of_any_task_survives_the_file(tmp_path, own):
    scored = replace(SCORED, **own)
    scored.write(tmp_path / "scored.json")
    assert read_scored(tmp_path / "scored.json") == scored


def test_the_labels_text_is_among_the_fields():
    assert asdict(SCORED)["benchmark"] == "sums (leak run)"
