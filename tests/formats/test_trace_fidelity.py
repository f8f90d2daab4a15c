"""A model's trace is followed to its first mistake, and its answer is read whatever the trace."""

import random
from dataclasses import replace

import pytest

from cruxtune.core.config.load import load_config
from cruxtune.core.files import read_json
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.tasks.prediction import OutputPrediction, may_run
from cruxtune.formats.lookup import reply_tokens
from cruxtune.formats.question import Reply
from cruxtune.formats.trace.fidelity import follow
from cruxtune.formats.trace.format import TraceFormat
from cruxtune.formats.trace.metrics import judge_traces
from cruxtune.formats.trace.text import step_line
from cruxtune.programs.tracing.steps import shortenings
from cruxtune.programs.tracing.tracer import trace_samples
from tests.programs.random_programs import random_sample

CODE = "def f(text):\n    out = []\n    for c in text:\n        out.append(c)\n    return out[0]"
SAMPLE = Sample("s", CODE, "'abc'", "'a'")
START = "2 out=[]|3 c='a'|4 out=['a']"
END = "3 c='c'|4 out=['a', 'b', 'c']|3|5|return 'a'"
WHOLE = f"{START}|3 c='b'|4 out=['a', 'b']|{END}"


def reply(text, task, sample=SAMPLE, ending="stop"):
    """`text` has `|` between its lines."""
    question = TraceFormat().ask(sample, task)
    completion = ("\n" if task == "output" else "") + text.replace("|", "\n")
    return Reply(question.prefill + completion, question.answer(completion), ending)


def judge(sandbox, text, task="output", ending="stop"):
    replies = {SAMPLE: [reply(text, task, ending=ending)]}
    ((found,),) = judge_traces(replies, task, may_run, sandbox).values()
    return found.true_steps, found.steps, found.mistake


@pytest.mark.parametrize(
    ("text", "true_steps", "mistake"),
    [
        (WHOLE, 10, None),
        (WHOLE.replace("'", '"').replace(", ", ","), 10, None),
        (WHOLE.replace("|5|", "|5 text='abc' c='c'|"), 10, None),
        (WHOLE.replace("|5|", "|5 text='ab'|"), 8, "variables"),
        (f"{START}|... c='b' out=['a', 'b']|{END}", 10, None),
        ("2 out=[]|... out=['a', 'b', 'c'] c='c'|3|5|return 'a'", 10, None),
        (f"{START}|... c='b' out=['a', 'x']|{END}", 3, "skip"),
        (f"{START}|...|{END}", 3, "skip"),
        (f"{START}|... c='b' out=['a', 'b']|3|5|return 'a'", 5, "variables"),
        ("... c='c' out=['a', 'b', 'c']|3|5|return 'a'", 0, "skip"),
        (f"{START}|5|return 'a'", 3, "line"),
        (f"{START}|return 'a'", 3, "line"),
        (f"{START}|3 c='x'", 3, "value"),
        (f"{START}|3 raises TypeError", 3, "exception"),
        (f"{START}|then c is 'b'", 3, "format"),
        (f"{START}|3 c='x' c='b'", 3, "format"),
        (WHOLE.replace("return 'a'", "return 'b'"), 9, "result"),
        (START, 3, "stopped"),
        ("", 0, "stopped"),
    ],
)
def test_the_first_mistake_is_placed_and_named(sandbox, text, true_steps, mistake):
    assert judge(sandbox, text) == (true_steps, 10, mistake)


def test_half_a_line_at_the_token_cap_is_not_held_against_the_model(sandbox):
    assert judge(sandbox, f"{START}|3 c='", ending="length") == (3, 10, "cut_off")
    assert judge(sandbox, "2 out=[1]|3 c='", ending="length") == (0, 10, "value")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("('z')|2 out=[]|3 c='z'|4 out=['z']|3|5|return 'z'", (6, 6, None)),
        ("('z')|2 out=[]|3 c='z'|4 out=['z']|3|5|return 'a'|ok", (5, 6, "result")),
        (f"('a')|{WHOLE}|ok", (3, 6, "variables")),
        (f"('z')|return 'z'|call f('abc')|{WHOLE}|ok", (10, 10, None)),
        ("('')|2 out=[]|3|5|return 'a'|ok", (2, 3, "exception")),
        ("(1, 2)|2 out=[]", (0, 1, "proposal")),
        ("(open('x'))|2 out=[]", (0, 1, "proposal")),
        ("('a|2 out=[]", (0, 1, "proposal")),
    ],
)
def test_an_input_is_judged_by_the_true_trace_of_what_was_proposed(sandbox, text, expected):
    assert judge(sandbox, text, "input") == expected


@pytest.mark.parametrize(
    ("task", "text", "answer"),
    [
        ("output", "2 s='\\nreturn 1'|< 5|return 'a == b'|return 2", "'a == b'"),
        ("output", "2 x=1||return 1", ""),
        ("output", "2 x='a'", ""),
        ("output", "return f('abc')", "f('abc')"),
        ("input", "('call f(2)')|2 x=1", "f('call f(2)')"),
        ("input", "(1)|return 0|call f(2)|return 'a'|ok||call f(3)", "f(2)"),
    ],
)
def test_the_answer_is_the_first_result_or_the_last_proposal(task, text, answer):
    assert reply(text, task).answer == answer


def test_every_shortening_is_true_and_any_spoilt_step_is_caught_where_it_stands(sandbox):
    shortened = 0
    for seed, trace in enumerate(trace_samples([random_sample(s) for s in range(60)], sandbox)):
        ending = [f"return {trace.result}"] * (trace.ending == "returned")
        for steps in shortenings(trace.steps):
            shortened += len(steps) < len(trace.steps)
            lines = [*map(step_line, steps), *ending]
            assert follow(lines, trace).progress == 100
            place = random.Random(seed).choice([p for p, s in enumerate(steps) if s.changes])
            spoilt = steps[place]._replace(changes=dict.fromkeys(steps[place].changes, "-99"))
            lines[place] = step_line(spoilt)
            found = follow(lines, trace)
            assert found.wrote == lines[place]
            assert found.mistake == ("skip" if spoilt.head == "..." else "value")
    assert shortened > 30


def test_a_value_that_was_abridged_inside_a_string_can_be_followed(sandbox):
    sample = Sample("s", "def f():\n    a, b = ['word'] * 99, [['x']] * 99\n    return 1", "", "1")
    (trace,) = trace_samples([sample], sandbox)
    assert " ... " in trace.steps[0].changes["a"]
    assert follow([*map(step_line, trace.steps), "return 1"], trace).mistake is None


def test_the_figures_are_means_over_the_items_that_can_be_traced(sandbox, tmp_path):
    samples = [SAMPLE, replace(SAMPLE, id="t"), Sample("broken", CODE, "''", "1")]
    said = {"s": [WHOLE, START], "t": [f"{START}|5", f"{START}|5"], "broken": [WHOLE, WHOLE]}
    replies = {item: [reply(text, "output") for text in texts] for item, texts in said.items()}
    replies["t"][1] = reply(f"{START}|5|5|5", "output", ending="length")
    by_sample = {sample: replies[sample.id] for sample in samples}
    figures = OutputPrediction(prompt="trace").measure(by_sample, sandbox, tmp_path)
    assert {name: (f.value, f.n) for name, f in figures.items() if f.value} == {
        "trace_progress": ((100 + 30 + 30 + 30) / 4, 2),
        "trace_exact": (25, 2),
        "trace_wrong_line": (50, 2),
        "trace_wrong_stopped": (25, 2),
        "trace_capped": (25, 2),
    }
    record = read_json(tmp_path / "traces.json")
    assert record["untraceable"] == ["broken"]
    assert record["replies"]["t"][0]["expected"] == "3 c='b'"


@pytest.mark.parametrize(
    ("trained", "asked", "rooms"),
    [
        ("assertion", "auto", [10, 10]),
        ("trace", "auto", [10, 110]),
        ("trace", "trace", [110, 110]),
        ("trace", "assertion", [10, 10]),
    ],
)
def test_step_0_is_asked_directly_and_a_trace_gets_room_of_its_own(trained, asked, rooms):
    keys = [f"train.prompt={trained}", f"eval.prompt={asked}"]
    config = load_config("quickstart", [*keys, "train.trace_tokens=100", "eval.max_new_tokens=10"])
    tasks = [OutputPrediction.at_step(step, config.eval, config.train) for step in (0, 1)]
    assert [(10 + task.reasoning_tokens, task.prompt == "trace") for task in tasks] == [
        (n, n > 10) for n in rooms
    ]
    assert reply_tokens(config) == rooms[1]
