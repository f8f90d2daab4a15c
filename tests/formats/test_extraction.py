import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.types import PREDICTION_TASKS, Sample
from cruxtune.formats.extraction import extract

ITEM = Sample("item", "def f(n):\n    return n * 7", "6", "42")

WRAPPINGS = [
    "{answer}",
    "  {answer}  # as computed\n\ndef g():",
    "assert {call} == {output}",
    "assert {output} == {call}\n[/ANSWER]\n[PYTHON]\nassert f(0) == ??\n[/PYTHON]\n[ANSWER]\n0",
    "[THOUGHT]\nIt's not assert f(0) == 0.\n[/THOUGHT]\n[ANSWER]\nassert {call} == {output}\n",
    "I'll use [ANSWER] and [/ANSWER] tags.\n[ANSWER]{answer}[/ANSWER] Anything else?",
    "<think>[ANSWER]0[/ANSWER]?</think><answer>```python\n{answer}\n```</answer>",
    "Here's the code:\r\n```python\r\n{code}\r\n\r\nassert {output} == {call}\r\n```\r\nEnjoy!",
    "Tracing it (it's short) gives `{call} == {output}`, as you can see.",
    "So assert {call} == {output} holds, doesn't it?",
    "Let me see.\n**Answer:** {answer}\n\nThat is because of the loop.",
    "It comes to this:\n```\n{answer}\n```",
    "Step-by-step\n1. Multiply.\n{answer}",
    "[ANSWER]{answer}",
    "[ANSWER]: {answer}",
    "Sure, here it is:\n\n{answer}\n\nI hope that helps!",
    "<think>First [THOUGHT], [/THOUGHT], then [ANSWER]0[/ANSWER]?</think>[ANSWER]{answer}[/ANSWER]",
    "[ANSWER]\n{answer}\n[/ANSWER]\n[THOUGHT]\nThat was easy.\n[/THOUGHT]",
]

literals = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.binary(max_size=4)
    | st.lists(st.sampled_from([*"'\"\\\n#`()[],é ", "==", "assert "]), max_size=6).map("".join),
    lambda inner: (
        st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(st.integers(), inner)
    ),
    max_leaves=4,
)
fragments = st.lists(
    st.sampled_from(
        [
            *"'\"\\\n#`()[],;. \0\ud800",
            *("'''", "```", "==", "assert ", "f(", "f(6)", "42", " or ", "word", "answer is "),
            *("[ANSWER]", "[/ANSWER]", "[THOUGHT]", "[/THOUGHT]"),
        ]
    ),
    max_size=12,
).map("".join)


def wrapped(wrapping, sample, task):
    answer = sample.call if task == "input" else sample.output
    text = wrapping.format(answer=answer, call=sample.call, output=sample.output, code=sample.code)
    return text, answer


@pytest.mark.parametrize("task", PREDICTION_TASKS)
def test_every_gold_answer_is_recovered_from_every_wrapping(cruxeval, task):
    for index, sample in enumerate(cruxeval.samples):
        for wrapping in (WRAPPINGS[2], WRAPPINGS[index % len(WRAPPINGS)]):
            text, answer = wrapped(wrapping, sample, task)
            assert extract(text, sample, task) == answer, text


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("task", PREDICTION_TASKS)
def test_the_answer_is_found_among_markup_and_chatter(wrapping, task):
    text, answer = wrapped(wrapping, ITEM, task)
    assert extract(text, ITEM, task) == answer


@given(literals, literals, st.sampled_from(WRAPPINGS), st.sampled_from(PREDICTION_TASKS))
def test_what_strings_hold_never_confuses_it(argument, result, wrapping, task):
    sample = Sample("item", ITEM.code, repr(argument), repr(result))
    text, answer = wrapped(wrapping, sample, task)
    assert extract(text, sample, task) == answer


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[ANSWER]\nassert f(6) == '[/ANSWER]'\n[/ANSWER]", "[/ANSWER]"),
        ("'[ANSWER]1[/ANSWER]'", "[ANSWER]1[/ANSWER]"),
        ("assert f(6) == '''a\nb'''\nprint()", "a\nb"),
        ("assert f(6) == [\n    1,  # first\n    2,\n]\nassert f(7) == 0", [1, 2]),
        ("assert f(6) == ('a'\n    'b')", "ab"),
        ("assert f(6) == 42, 'six sevens'", 42),
        ("()", ()),
        ("4, 2", (4, 2)),
        ("(4, 2),", ((4, 2),)),
        ("f(6)\nreturns a product. The result is 42.", 42),
    ],
)
def test_the_whole_value_is_kept(text, value):
    assert ast.literal_eval(extract(text, ITEM, "output")) == value


@pytest.mark.parametrize(
    ("task", "text", "kept"),
    [
        ("output", "42 or True", "or True"),
        ("output", "assert f(6) == 42 or True", "or True"),
        ("output", "So assert f(6) == 42 or True holds.", "or True"),
        ("output", "The answer is 42 or 43.", "or 43"),
        ("output", "[ANSWER]assert f(6) == (f(6) == 42)[/ANSWER]", "f(6)"),
        ("output", "assert f(6) == 42 if x else 0", "else 0"),
        ("output", "42; exit()", "exit()"),
        ("input", "f(6).conjugate()", ".conjugate()"),
        ("input", "assert f(6) == 42 or True", "or True"),
        ("input", "```python\nassert f(6) + 0 == 42\n```", "+ 0"),
        ("input", "assert f(6) == f(6)", "f(6) == f(6)"),
    ],
)
def test_a_cheat_is_not_trimmed_into_an_honest_answer(task, text, kept):
    assert kept in extract(text, ITEM, task)


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        ("[ANSWER]{}[/ANSWER] or [ANSWER]{}[/ANSWER]", 0),
        ("{}\n{}", 0),
        ("assert f(6) == {}\nassert f(6) == {}", 0),
        ("Perhaps\nassert f(6) == {}\nNo, rather\nassert f(6) == {}", 1),
        ("Thus\nassert f(6) == {}\nand likewise\nassert f(1) == {}", 0),
    ],
)
@pytest.mark.parametrize("answers", [("42", "41"), ("41", "42")])
def test_of_several_answers_the_place_decides_and_not_the_truth(text, chosen, answers):
    assert extract(text.format(*answers), ITEM, "output") == answers[chosen]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Unknown",
        "[1, 2, 3, 4",
        "assert f(6) == ??",
        "42 steps are needed, so I give up",
        "[THOUGHT]\nIt might be\nassert f(6) == 42\nbut let me",
        "Now `n` is `42`, and next we",
    ],
)
def test_text_that_states_no_answer_gives_none(text):
    assert extract(text, ITEM, "output") is None


def test_a_continuation_ends_with_its_first_logical_line():
    assert extract(" ??\nassert f(6) == 42", ITEM, "output", continued=True) is None
    assert extract(" 41\n[ANSWER]42[/ANSWER]", ITEM, "output", continued=True) == "41"
    assert extract("assert f(6) == 0 or True", ITEM, "output", continued=True) == "0 or True"
    assert extract("assert f(6) == 42, 'oops'", ITEM, "output", continued=True) == "42"
    assert extract("assert 42 == f(6,\n)\nf(7)", ITEM, "input", continued=True) == "f(6,\n)"


def test_a_call_that_was_cut_off_is_kept_so_that_the_leaderboard_counts_it():
    assert extract("assert 42 == f([1, 1, ", ITEM, "input", continued=True) == "f([1, 1,"
    assert extract("[ANSWER]\nassert f('aaa", ITEM, "input") == "f('aaa"


@given(fragments, st.sampled_from(PREDICTION_TASKS), st.booleans())
def test_any_text_is_read_and_an_extracted_answer_extracts_to_itself(text, task, continued):
    answer = extract(text, ITEM, task, continued=continued)
    assert answer is None or extract(answer, ITEM, task) in (answer, None)


@pytest.mark.parametrize("piece", ["(", "'", "assert ", "[ANSWER]", "-", "\\"])
def test_a_degenerate_text_gives_no_answer(piece):
    assert extract("So " + piece * 20_000, ITEM, "output") is None
