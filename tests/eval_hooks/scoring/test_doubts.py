"""The safety net: a file whose replies may have been misread says so, with an example."""

import json

import pytest

from cruxtune.core.files import write_jsonl
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.score import score
from cruxtune.eval_hooks.tasks.protocol import task_class
from tests.predictions import score_generations

ITEMS = [Sample(f"n{n}", f"def f(x):\n    return x + {n}", "0", str(n)) for n in range(20)]


@pytest.fixture
def doubts(sandbox):
    """Of a file in which the first items have the `odd` reply, and the rest the `usual` one."""

    def find(odd, count, usual="{n}", rules="strict", items=ITEMS):
        texts = {s.id: [(odd if n < count else usual).format(n=n)] for n, s in enumerate(items)}
        scored = score_generations(texts, items, "output", rules=rules, sandbox=sandbox)
        return {d.kind: d.example for d in task_class("output")(rules=rules).doubts(scored, texts)}

    return find


@pytest.mark.parametrize(
    ("odd", "kind", "example"),
    [
        ("Ergebnis => {n}", "unparsable", "Ergebnis => 0"),
        ("{n} + 0", "broke_rules", "0 + 0"),
        ("[ANSWER]'solved'[/ANSWER] {n}", "same_answer", "[ANSWER]'solved'[/ANSWER] 0"),
        ('{{"wert": {n}}}', "same_answer", '{"wert": 0}'),
    ],
)
def test_many_odd_replies_draw_a_warning_and_a_few_do_not(doubts, odd, kind, example):
    assert doubts(odd, 6) == {kind: example}
    assert doubts(odd, 3) == {}


def test_wrong_answers_that_differ_draw_none(doubts):
    assert doubts("-1{n}", 20) == {}


def test_one_wrong_answer_on_related_items_draws_none(doubts):
    yes_or_no = [Sample(s.id, s.code + " > 0", "0", str(s.output != "0")) for s in ITEMS]
    one_function = [Sample(s.id, ITEMS[0].code, s.output, s.output) for s in ITEMS]
    assert doubts("False", 20, items=yes_or_no) == doubts("-1", 20, items=one_function) == {}


def test_the_reference_rules_warn_of_replies_that_need_extraction(doubts):
    assert doubts("[ANSWER]{n}[/ANSWER]", 20) == {}
    assert list(doubts("[ANSWER]{n}[/ANSWER]", 20, rules="reference")) == ["not_extracted"]


def test_a_reply_without_the_closing_tag_that_the_others_have_may_be_cut_off(doubts):
    found = doubts("Maybe the answer is {n}", 1, usual="Hm.</think>{n}")
    assert found == {"unclosed_thought": "Maybe the answer is 0"}


def test_the_warning_is_in_the_log_and_the_file_with_a_short_example(tmp_path, caplog):
    items, file = tmp_path / "items.jsonl", tmp_path / "answers.json"
    write_jsonl(items, [sample.to_row() for sample in ITEMS[:2]])
    file.write_text(json.dumps({"n0": [None], "n1": ["Well, " + "I wonder " * 1000 + "why."]}))
    score(file, "output", tmp_path / "out", benchmark=items)
    (warning,) = json.loads((tmp_path / "out" / "scored.json").read_text())["warnings"]
    assert (warning["kind"], warning["item"]) == ("unparsable", "n1")
    assert warning["example"].startswith("Well, I wonder")
    assert warning["example"].endswith("why.")
    assert len(warning["message"]) < 500
    assert "No answer was found in 2 of 2 replies" in warning["message"]
    assert warning["message"] in caplog.text
