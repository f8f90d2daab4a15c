"""A benchmark's items are checked against their own code before anything is scored."""

import json

import pytest

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.files import write_jsonl
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.score import score
from cruxtune.eval_hooks.scoring import faulty_items as module
from cruxtune.eval_hooks.scoring.faulty_items import faulty_items


def returning(name, expression, output, imports=""):
    code = f"import {imports}\n" * bool(imports) + f"def f(x):\n    return {expression}"
    return Sample(name, code, "'ab'", output)


SOUND = [
    returning("plain", "x * 2", "'abab'"),
    returning("set", "set(x)", "{'b', 'a'}"),
    returning("sorted", "sorted({*x})", "['a', 'b']"),
    returning("seeded", "random.Random(1).random() == random.Random(1).random()", "True", "random"),
    returning("shuffled", "sorted(random.sample(x, 2))", "['a', 'b']", "random"),
    returning("counter", "collections.Counter(x)", "Counter({'a': 1, 'b': 1})", "collections"),
    returning("nan", "float('nan')", "nan"),
]
FAULTY = {
    returning("unquoted", "x.upper()", "AB"): ("wrong", "gives 'AB', not AB"),
    returning("number", "str(len(x))", "2"): ("wrong", "gives '2', not 2"),
    returning("long", "x * 50", repr("ab" * 49 + "aa")): ("wrong", "abab', not ..."),
    returning("raises", "x[2]", "''"): ("error", "IndexError"),
    returning("library", "rare_library.ONE", "1", "rare_library"): ("error", "rare_library"),
    returning("coin", "random.choice(x)", "'a'", "random"): ("unrepeatable", "chance"),
    returning("order", "list(set(x))", "['a', 'b']"): ("unrepeatable", "order of a set"),
    returning("display", "[*{x[1:], x}]", "['b', 'ab']"): ("unrepeatable", "order of a set"),
    returning("endless", "[0 for _ in iter(int, 1) if _]", "[]"): ("timeout", "takes more"),
}


@pytest.fixture(autouse=True)
def nothing_remembered(tmp_path, monkeypatch):
    monkeypatch.setenv("CRUXTUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(module, "_found", {})


def test_each_faulty_item_is_named_with_its_fault_and_no_other(sandbox, monkeypatch):
    monkeypatch.setattr("cruxtune.eval_hooks.scoring.trials.TIME_LIMIT_SECONDS", 0.3)
    found = faulty_items(Benchmark("", (*SOUND, *FAULTY)), sandbox)
    assert list(found) == [sample.id for sample in FAULTY]
    for sample, (verdict, detail) in FAULTY.items():
        assert found[sample.id].verdict == verdict
        assert detail in found[sample.id].detail


def test_cruxeval_has_no_faulty_item(cruxeval, sandbox):
    assert faulty_items(cruxeval, sandbox) == {}


def test_items_are_run_once_in_a_process_and_sound_ones_once_on_a_machine(sandbox, monkeypatch):
    sound, faulty = Benchmark("", (SOUND[0],)), Benchmark("", (next(iter(FAULTY)),))
    first = [faulty_items(benchmark, sandbox) for benchmark in (sound, faulty)]
    assert [faulty_items(benchmark, None) for benchmark in (sound, faulty)] == first

    monkeypatch.setattr(module, "_found", {})
    assert faulty_items(sound, None) == {}
    assert list(faulty_items(faulty, sandbox)) == ["unquoted"]


def test_a_cache_that_cannot_be_written_does_no_harm(sandbox, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert faulty_items(Benchmark("", (SOUND[0],)), sandbox) == {}


def test_score_names_them_in_the_log_and_the_file_and_still_counts_them(tmp_path, caplog):
    items, file = tmp_path / "items.jsonl", tmp_path / "answers.json"
    write_jsonl(items, [SOUND[0].to_row(), next(iter(FAULTY)).to_row()])
    file.write_text(json.dumps({"plain": ["'abab'"], "unquoted": ["'AB'"]}))
    assert score(file, "output", tmp_path / "out", benchmark=items).pass_at(1).value == 50
    assert caplog.text.count("for 1 id (unquoted)") == 1
    written = json.loads((tmp_path / "out" / "scored.json").read_text())
    assert written["faulty_items"] == {
        "unquoted": {"verdict": "wrong", "detail": "gives 'AB', not AB"}
    }
    assert [warning["kind"] for warning in written["warnings"]] == ["faulty_items"]
