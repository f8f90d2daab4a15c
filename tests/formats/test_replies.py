"""Replies as people save them: with their prompt, in JSON or a box, and after a thought."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cruxtune.core.types import PREDICTION_TASKS, Sample
from cruxtune.formats.extraction import extract
from cruxtune.formats.lookup import prompt_style
from cruxtune.formats.replies.thoughts import without_thoughts
from tests.formats.reply_forms import DRAFT, problem, reply_forms, solved
from tests.formats.test_extraction import ITEM, literals

TASKS = pytest.mark.parametrize("task", PREDICTION_TASKS)
OTHER = Sample("other", "def f(n):\n    return n + 36", "6", "42")
MARKERS = [
    *("<think>", "</think>", "[THOUGHT]", "[/THOUGHT]", "[ANSWER]", "[/ANSWER]", "assistantfinal"),
    *("<|im_end|>", "<|im_start|>assistant", "[/INST]", "</s>", "\\boxed{", "== ??", '{"answer": '),
]


def misread(sample, task):
    """The forms from which something other than the sample's own answer is taken."""
    answer = sample.call if task == "input" else sample.output
    found = {name: extract(text, sample, task) for name, text in reply_forms(sample, task).items()}
    return {name: other for name, other in found.items() if other != answer}


@TASKS
def test_every_gold_answer_is_recovered_from_every_form(cruxeval, task):
    assert {s.id: forms for s in cruxeval.samples if (forms := misread(s, task))} == {}


@settings(max_examples=30)
@given(literals, literals, st.sampled_from(PREDICTION_TASKS))
def test_any_value_is_recovered_from_every_form(argument, result, task):
    assert misread(Sample("item", ITEM.code, repr(argument), repr(result)), task) == {}


@TASKS
@pytest.mark.parametrize("marker", MARKERS)
def test_a_marker_inside_a_string_is_part_of_the_answer(marker, task):
    assert misread(Sample("item", ITEM.code, repr(marker), repr([marker])), task) == {}


@TASKS
def test_a_wrong_answer_is_taken_though_the_right_one_is_in_the_text(task):
    wrong, right = ("41", "42") if task == "output" else ("f(5)", "6")
    for name, text in reply_forms(ITEM, task, wrong).items():
        assert extract(text.replace(DRAFT, right), ITEM, task) == wrong, name


@TASKS
@pytest.mark.parametrize(
    "text",
    [
        "{prompt}[ANSWER]\n",
        "{prompt}[THOUGHT]\n",
        "{prompt}[THOUGHT]\nPerhaps\n{draft}",
        "<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n",
        "<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n<think>\n{draft}",
        "<think>\n[ANSWER]\n{draft}\n[/ANSWER]",
        "<think>\n{problem}[ANSWER]{draft}[/ANSWER]",
        "<think>\\boxed{{{draft}}}</think>",
        "<think>{draft}</think>I cannot tell.",
        "{draft}\n</think>\n",
        "Let me see. <think>{draft}",
        "Very well, <think>\n{draft}",
        "<Think>{draft}",
        "[THOUGHT]\nPerhaps [ANSWER]{draft}[/ANSWER], but wait",
        "<|channel|>analysis<|message|>{draft}",
        "<|start|>assistant<|channel|>analysis<|message|>[ANSWER]{draft}[/ANSWER]<|end|>",
        "analysisWe get\n{draft}",
        "user{prompt}assistantanalysisWe get\n{draft}",
        "Perhaps\n{draft}\nNo.\n[ANSWER]\n[4, 2",
        '{{"reasoning": "Perhaps {draft}, but',
        "So we get \\boxed{{4",
    ],
)
def test_a_solved_example_or_a_draft_is_no_answer(text, task):
    parts = {"problem": problem(ITEM, task), "prompt": solved(OTHER, task) + problem(ITEM, task)}
    assert extract(text.format(draft="assert f(6) == 42", **parts), ITEM, task) is None


@pytest.mark.parametrize(
    "text",
    [
        "41\n\n{problem}42",
        "[ANSWER]41[/ANSWER]\n\n{problem}\n### Response:\n42",
        "[ANSWER]41[/ANSWER]\n\n{problem}[ANSWER]\n42",
        "Seven sixes.\n[/THOUGHT]\n[ANSWER]\nassert f(6) == 41\n[/ANSWER]\n{problem}[ANSWER]42",
        "{problem}[ANSWER]\n41\n[/ANSWER]\n\n{problem}[ANSWER]\n42",
        f"The answer is 41. Here is why.\n```python\n{ITEM.code}\n```",
    ],
)
def test_a_reply_that_repeats_its_question_after_the_answer_keeps_that_answer(text):
    assert extract(text.format(problem=problem(ITEM, "output")), ITEM, "output") == "41"


@pytest.mark.parametrize(
    ("field", "answer"),
    [
        ('"42"', "42"),
        ("\"'42'\"", "'42'"),
        ("42", "42"),
        ('"two words"', "'two words'"),
        ('"it\'s #1"', '"it\'s #1"'),
        ('"1,2"', "'1,2'"),
        ('"[note]"', "'[note]'"),
        ('" "', "' '"),
        ('""', "''"),
        ('[true, null, {"a": 1.5}]', "[True, None, {'a': 1.5}]"),
        ('"false"', "False"),
        ("(1, 'a')", "(1, 'a')"),
        ("{1: None}", "{1: None}"),
        ("'42'", "'42'"),
        ('""42""', '"42"'),
        ("\"\\'a\\'\"", "'a'"),
        ('"`[1]`"', "[1]"),
        ('"[ANSWER]assert f(6) == 7[/ANSWER]"', "7"),
        ("\"Counter({'a': 1})\"", "Counter({'a': 1})"),
    ],
)
@pytest.mark.parametrize("layout", ['{"why": "So", "answer": %s}', '{\n "answer": %s,\n "n": 1\n}'])
def test_a_json_field_is_source_if_it_has_that_form_and_else_the_value(layout, field, answer):
    assert extract(layout % field, ITEM, "output") == answer


@pytest.mark.parametrize(
    ("field", "call"),
    [
        ('"6, 7"', "f(6, 7)"),
        ("[6]", "f([6])"),
        ('"a"', "f('a')"),
        ('{"n": 6}', "f(**{'n': 6})"),
    ],
)
def test_an_input_field_holds_the_arguments(field, call):
    assert extract(f'{{"input": {field}}}', ITEM, "input") == call


def test_a_list_under_args_holds_the_arguments():
    assert extract('{"args": [6]}', ITEM, "input") == "f(*[6])"


def test_a_dictionary_that_is_asked_for_is_not_unwrapped():
    sample = Sample("item", "def f(n):\n    return {'answer': n}", "6", "{'answer': 6}")
    assert extract('{"answer": 7}', sample, "output") == '{"answer": 7}'
    assert extract('{"why": "So.", "answer": {"answer": 7}}', sample, "output") == "{'answer': 7}"


@pytest.mark.parametrize(
    "value",
    ['[{"answer": 6}]', '{"final answer": 6}', '{"answer": 6, "a-b": 1}', '{"a":\n{"result": 6}}'],
)
@pytest.mark.parametrize("layout", ["%s", "[ANSWER]%s[/ANSWER]", "So:\nassert f(6) == %s"])
def test_an_answer_that_holds_such_a_dictionary_stays_whole(layout, value):
    assert extract(layout % value, Sample("item", ITEM.code, "6", value), "output") == value


@pytest.mark.parametrize("wrong", ["{'answer': 6}", '{"answer": 6}', "{'result': 6}"])
def test_the_programs_own_dictionary_does_not_pass_for_a_value_in_it(wrong):
    sample = Sample("item", "def f(d):\n    return d['answer']", "{'answer': 6}", "6")
    assert extract(wrong, sample, "output") == wrong


@pytest.mark.parametrize(
    "text",
    [
        'Now:\n{"result": 1}\nassert f(6) == 42',
        'Draft:\n{"answer": 1}\nNo, it is \\boxed{42}',
        '{"answer": "..."}\nassert f(6) == 42',
        'assert f(6) == 42\nIt began with:\n{"result": 1}',
        "So assert f(6) == 42\nIt began with:\n{'result': 1}",
        'Perhaps assert f(6) == 1. No! {"answer": 42}',
        '{"answer": 42, "why": "Not assert f(6) == 1. That is off."}',
        '```json\n{"output": 42}\n```\nThat is six sevens.',
        '**Reply:** `{"return_value": 42}`',
    ],
)
def test_an_object_counts_by_its_place_like_any_other_answer(text):
    assert extract(text, ITEM, "output") == "42"


@pytest.mark.parametrize(
    ("parameters", "field", "call"),
    [
        ("a, b", '["x", 2]', "f(*['x', 2])"),
        ("a, b", '"(1, 2)"', "f(*(1, 2))"),
        ("a, b", '"[1], [2]"', "f([1], [2])"),
        ("a, b=0", "[1, 2]", "f([1, 2])"),
        ("a: dict", '{"dict": 1}', "f({'dict': 1})"),
    ],
)
def test_the_signature_says_whether_a_field_holds_several_arguments(parameters, field, call):
    sample = Sample("item", f"def f({parameters}):\n    return a", "1, 2", "1")
    assert extract(f'{{"input": {field}}}', sample, "input") == call


@pytest.mark.parametrize(
    "text",
    [
        "Perhaps assert f(6) == 1. No. I end with [/ANSWER].\n[ANSWER]42[/ANSWER]",
        "In the [ANSWER] tag, the answer is 1 or so, then [/ANSWER].\n[ANSWER]42[/ANSWER]",
        "That leaves </s>, or rather `<pad>`.\n[ANSWER]42[/ANSWER]",
        "[ANSWER]42[/ANSWER]\nI used no `</think>` tag.",
        "So assert f(6) == 42\nI need no <think> and </think> tags.",
        "**[ANSWER]**\n42\n**[/ANSWER]**",
        "<Thought>assert f(6) == 1</Thought>\n<Output>42</Output>",
    ],
)
def test_a_marker_counts_unless_a_sentence_talks_about_it(text):
    assert extract(text, ITEM, "output") == "42"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (r"\boxed{\{'a': [1,\ 2]\}}", "{'a': [1, 2]}"),
        (r"\boxed{'a': 1}", "{'a': 1}"),
        (r"\boxed{\left[1,\, 2\right]}", "[1,  2]"),
        (r"\boxed{[\text{'a'}, \text{'b\_c'}]}", "['a', 'b_c']"),
        (r"\boxed{'}\n\\_'}", r"'}\n\\_'"),
        (r"\boxed{\text{True}}", "True"),
        (r"\boxed{\text{two words}}", "'two words'"),
        (r"\boxed{``a''}", '"a"'),
        (r"\boxed{\text{`a'}}", '"a"'),
        ("\\boxed{\u201ca\u201d}", '"a"'),
        (r"\boxed{f(6) = 7}", "7"),
        (r"So assert f(6) == '12' holds: \boxed{12}", "'12'"),
        ("First \\boxed{1}. No:\nassert f(6) == 2", "2"),
        ("It goes in \\boxed{answer}.\nThe answer is 2", "2"),
    ],
)
def test_a_box_is_read_as_latex(text, answer):
    assert extract(text, ITEM, "output") == answer


def test_a_box_of_bare_arguments_yields_to_the_assertion():
    assert extract(r"So assert f(6) == 42 holds: \boxed{6}", ITEM, "input") == "f(6)"


@pytest.mark.parametrize("prompt", ["assertion", "cot", "trace"])
def test_every_prompt_style_passes_over_a_thought(prompt):
    question = prompt_style(prompt, chat=True).ask(ITEM, "output")
    answer = "\nreturn {}\n" if prompt == "trace" else "[ANSWER]{}[/ANSWER]"
    thought = f"<think>{answer.format(42)}"
    assert question.reply(f"{thought}</think>{answer.format(41)}").answer == "41"
    assert question.reply(thought, "length").answer == ""


def test_a_thought_that_the_prompt_opened_has_no_answer_once_it_is_cut_off():
    question = prompt_style("cot").ask(ITEM, "output")
    assert question.reply("So assert f(6) == 42", "length").answer == ""
    assert question.reply("So assert f(6) == 42", "stop").answer == "42"
    assert question.reply("So.\n[/THOUGHT]\n[ANSWER]\n42\n", "length").answer == "42"


@pytest.mark.parametrize(
    "text", ["analysis of it: 4", "final answer: 4", "finally 4", "    analysis[0]"]
)
def test_words_that_only_look_like_channels_stay(text):
    assert without_thoughts(text) == text


pieces = st.sampled_from([*MARKERS, *"'\"\\\n{}:, \0\ud800", "42", "f(6)", "assert ", ITEM.code])


@given(st.lists(pieces, max_size=12).map("".join), st.sampled_from(PREDICTION_TASKS))
def test_any_jumble_of_markers_is_read(text, task):
    answer = extract(text, ITEM, task)
    assert answer is None or answer.strip()


@pytest.mark.parametrize(
    "piece",
    [*MARKERS, " ", "\n", "\\'", "{", '{"a":', ", 'a': ", "\\text{", "<pad>", "\nassert ??", ". "],
)
def test_a_long_degenerate_reply_is_read_quickly(piece):
    start = time.process_time()
    for opening in ("So ", '</think>\n{"answer": ', "[THOUGHT]</s>", "\\boxed{"):
        extract(opening + piece * (30_000 // len(piece)) + "}", ITEM, "output")
    assert time.process_time() - start < 3
