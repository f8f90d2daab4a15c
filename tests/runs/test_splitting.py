"""Planted copies, controls and smaller training sets, through a run's decontam stage."""

import json
from collections import Counter

import pytest

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl
from cruxtune.pipeline import run

FACTORS = range(2, 14)
CODE = """def f(values):
    kept = []
    for value in values:
        if value % {0} == 1:
            kept.append(value * {0})
        else:
            kept.insert(0, value - {0})
    return kept"""


def expected(factor, values):
    others = [value - factor for value in values if value % factor != 1]
    return others[::-1] + [value * factor for value in values if value % factor == 1]


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    folder = tmp_path_factory.mktemp("splitting")
    items = [
        {"id": f"item_{n}", "code": CODE.format(n), "input": "[1, 8]"}
        | {"output": repr(expected(n, [1, 8]))}
        for n in FACTORS
    ]
    (folder / "items.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    common = [f"benchmark={folder}/items.jsonl", "data.functions=60", "workers=1"]

    def read(*overrides):
        out = folder / "runs" / "+".join(overrides)
        run("quickstart", out, overrides=[*common, *overrides], until="decontam")
        return {file.stem: list(read_jsonl(file)) for file in out.glob("decontam/*.jsonl")}

    return read


def planted(rows):
    return [row for row in rows if "planted" in row]


def test_half_the_items_get_one_true_copy_each_and_none_is_held_out(split):
    files = split("plant.share=0.5", "decontam.level=none")
    assert planted(files["train"]) == files["planted"]
    assert planted(files["heldout"]) == []
    kinds = {row["leak"]: row["planted"] for row in files["planted"]}
    assert Counter(kinds.values()) == {"verbatim": 2, "renamed": 2, "restructured": 2}
    assert {row["leak"] for row in files["planted"] if row["input"] == "[1, 8]"} == set(kinds)
    assert len(files["planted"]) > len(kinds)
    for row in files["planted"]:
        factor = int(row["leak"].removeprefix("item_"))
        assert row["output"] == repr(expected(factor, json.loads(row["input"])))
        assert (row["code"] == CODE.format(factor)) == (row["planted"] == "verbatim")
        assert ("kept" in row["code"]) == (row["planted"] == "verbatim")


def test_only_tested_items_are_planted(split):
    from cruxtune.core.benchmark import subset
    from cruxtune.core.types import Sample

    tested = subset([Sample(f"item_{n}", str(n), "", "") for n in FACTORS], 4, 0)
    files = split("plant.share=1", "eval.test_items=4")
    assert {row["leak"] for row in files["planted"]} == {item.id for item in tested}


@pytest.mark.parametrize("level", ["pair", "canonical"])
def test_a_control_has_its_levels_size_and_heldout_but_keeps_leaks(split, level):
    real = split("plant.share=0.5", f"decontam.level={level}")
    control = split("plant.share=0.5", f"decontam.level={level}", "split.control=true")
    assert planted(real["removed"])
    assert len(control["train"]) == len(real["train"])
    assert control["heldout"] == real["heldout"]
    assert {row["id"] for row in planted(real["removed"])} & {row["id"] for row in control["train"]}
    assert not {row["code"] for row in control["heldout"]} & {r["code"] for r in control["train"]}


def test_smaller_training_sets_nest_and_share_their_heldout(split):
    small, large = split("split.train_functions=5"), split("split.train_functions=20")
    few, many = ({row["code"] for row in files["train"]} for files in (small, large))
    assert (len(few), len(many)) == (5, 20)
    assert few < many
    assert small["heldout"] == large["heldout"]
    with pytest.raises(InputError, match=r"train_functions is 59, but .* leave 4\d"):
        split("split.train_functions=59")
