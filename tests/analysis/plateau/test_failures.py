import pytest

from cruxtune.analysis.plateau.failures import count_kinds
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.tasks.replies_file import write_replies
from cruxtune.formats.question import Reply
from tests.predictions import score_generations

SHOUT = Sample("a", "def f(text, n):\n    return text.upper() * n", "'ab', 2", "'ABAB'")


def returning(output):
    return Sample("a", f"def f():\n    return {output}", "", output)


def kinds(folder, sandbox, sample, task, answers):
    score_generations({"a": answers}, [sample], task, sandbox=sandbox).write(folder / "scored.json")
    return {k: n for k, n in count_kinds(folder / "scored.json", {"a": sample}).items() if n}


@pytest.mark.parametrize(
    ("task", "answer", "kind"),
    [
        ("output", "'ABAB'", "passed"),
        ("output", '"ab"', "echoed"),
        ("output", "2", "echoed"),
        ("output", "['ABAB']", "wrong type"),
        ("output", "'ABA'", "near miss"),
        ("output", "'AB'", "wrong value"),
        ("output", "'ab'.upper() * 2", "broke the rules"),
        ("output", "", "no answer"),
        ("input", "f('ABAB', 1)", "passed"),
        ("input", "f('ABAB')", "echoed"),
        ("input", "f('ab')", "wrong argument count"),
        ("input", "f(['ab'], 2)", "wrong type"),
        ("input", "f('ab', 3)", "wrong value"),
        ("input", "f('ab', 1 // 0)", "raised"),
    ],
)
def test_an_answer_gets_its_kind(tmp_path, sandbox, task, answer, kind):
    assert kinds(tmp_path, sandbox, SHOUT, task, [answer]) == {kind: 1}


@pytest.mark.parametrize(
    ("output", "near", "far"),
    [
        ("7", "8", "9"),
        ("[1, 2, 3]", "[3, 2, 1]", "[1, 5, 6]"),
        ("'aaa'", "'aaaa'", "'aaaaa'"),
        ("'cat'", "'cut'", "'c'"),
        ("{'a': 1, 'b': 2, 'c': 3}", "{'c': 3, 'a': 1}", "{}"),
    ],
)
def test_a_near_miss_is_one_step_from_the_output(tmp_path, sandbox, output, near, far):
    found = kinds(tmp_path, sandbox, returning(output), "output", [near, near, far])
    assert found == {"near miss": 2, "wrong value": 1}


@pytest.mark.parametrize(("output", "answer"), [("True", "False"), ("'a'", "'b'"), ("[]", "[1]")])
def test_an_answer_with_nothing_right_is_no_near_miss(tmp_path, sandbox, output, answer):
    assert kinds(tmp_path, sandbox, returning(output), "output", [answer]) == {"wrong value": 1}


def test_a_reply_that_ran_out_of_tokens_is_cut_off_unless_it_passed(tmp_path, sandbox):
    replies = [Reply("'AB", "", "length"), Reply("?", "", "stop"), Reply("", "'ABAB'", "length")]
    write_replies(tmp_path / "replies.jsonl", {"a": replies})
    found = kinds(tmp_path, sandbox, SHOUT, "output", [reply.answer for reply in replies])
    assert found == {"cut off": 1, "no answer": 1, "passed": 1}
