"""The fine trace's examples, its wrong proposals, and how a model's own is judged."""

import ast
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from cruxtune import execution_reward
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.types import PREDICTION_TASKS, Sample
from cruxtune.eval_hooks.tasks.prediction import InputPrediction, OutputPrediction
from cruxtune.formats.lookup import example_format
from cruxtune.formats.trace.fidelity import follow
from cruxtune.formats.trace.metrics import recompute_trace_metrics
from cruxtune.formats.trace.text import step_line
from cruxtune.programs.tracing.steps import shortenings
from cruxtune.programs.tracing.tracer import trace_samples
from tests.programs.random_programs import random_sample

FORMAT = example_format("fine-trace", TrainConfig(trace_tokens=200))
CODE = "def f(s, n):\n    s = s.upper()\n    return s[1] + s * n"
SAMPLES = [
    Sample(f"{word}{n}", CODE, f"{word!r}, {n}", repr((word[1] + word * n).upper()))
    for word in ("ab", "cat", "door", "eye", "fig", "gnu", "hat", "ink", "jam", "key", "lid", "mop")
    for n in range(5)
]
SAMPLE = SAMPLES[1]
TRUE = "2 s.upper() s='AB'|3 s[1] -> 'B'|s * n@1 -> 'AB'|'B' + _|return 'BAB'"


@pytest.fixture(scope="module")
def tokenizer(tiny_model):
    return AutoTokenizer.from_pretrained(tiny_model)


@pytest.fixture(scope="module")
def rendered(tokenizer, sandbox):
    return FORMAT.render(SAMPLES, PREDICTION_TASKS, tokenizer, sandbox)


def plainly(arguments):
    text, count = ast.literal_eval(f"({arguments})")
    return (text[1] + text * count).upper() if len(text) > 1 else None


def test_an_output_is_traced_operation_by_operation(rendered):
    example = rendered[1].examples["output"]
    assert example.prompt.endswith("3     return s[1] + s * n\n\ncall f('ab', 1)")
    assert example.answer == "\n" + TRUE.replace("|", "\n")


def test_the_example_in_the_docs_is_what_the_format_writes(tokenizer, sandbox):
    code = "def f(text, n):\n    text = text.title().partition(' ')[2]\n    return text[n] * 2"
    (one,) = FORMAT.render(
        [Sample("s", code, "'ab cde', 1", "'dd'")], ["output"], tokenizer, sandbox
    )
    page = (Path(__file__).parents[2] / "docs/fine-traces.md").read_text()
    assert f"```text\n{one.examples['output'].prompt}{one.examples['output'].answer}\n```" in page


def test_each_verdict_is_true_and_no_wrong_proposal_is_supervised(rendered):
    counts = []
    for sample, one in zip(SAMPLES, rendered, strict=True):
        example = one.examples["input"]
        _, *wrong, right = (example.prompt + example.answer).split("\ncall f(")
        for attempt in wrong:
            result = plainly(attempt.partition(")\n")[0])
            assert repr(result) != sample.output
            assert attempt.endswith(f"return {result!r}\nno" if result else "IndexError\nno")
        assert right.startswith(f"{sample.input})\n")
        assert right.endswith(f"return {sample.output}\nok")
        assert example.answer.count("\ncall f(") == bool(wrong)
        assert example.prompt.startswith(FORMAT.prompt(sample, "input"))
        counts.append(len(wrong))
    assert counts.count(0) > counts.count(1) > counts.count(2) > 0


def test_the_wrong_proposals_depend_on_the_sample_alone(rendered, tokenizer, sandbox):
    assert FORMAT.render(SAMPLES[::-3], PREDICTION_TASKS, tokenizer, sandbox) == rendered[::-3]


def test_all_attempts_together_keep_to_the_budget(tokenizer, sandbox):
    tight = example_format("fine-trace", TrainConfig(trace_tokens=50))
    examples = [
        r.examples.get("input") for r in tight.render(SAMPLES, ["input"], tokenizer, sandbox)
    ]
    assert sum(map(bool, examples)) > 30
    for example in filter(None, examples):
        attempts = (example.prompt + example.answer).partition("\ncall f")[2]
        assert "\nno\n" not in attempts or len(tokenizer.encode(attempts)) < 50 + 30


def test_every_example_earns_the_reward_and_a_refuted_proposal_does_not(rendered):
    examples = [one.examples["input"] for one in rendered]
    rows = [{"task": "input", **sample.to_row()} for sample in SAMPLES]
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    prompts = [example.prompt for example in examples]
    assert set(execution_reward(prompts, [e.answer for e in examples], **columns)) == {1}
    given_up = execution_reward(prompts, [e.answer.split("\ncall")[0] for e in examples], **columns)
    assert given_up == [float(prompt.endswith("call f")) for prompt in prompts]


@pytest.mark.parametrize(
    ("rest", "answer"),
    [("call f('b', 2)", "f('b', 2)"), ("call f('b)", "f('a', 1)"), ("call f", "f('a', 1)")],
)
def test_a_retry_counts_once_its_proposal_is_whole(rest, answer):
    assert FORMAT.ask(SAMPLE, "input").answer(f"('a', 1)\n2\nno\n{rest}") == answer


@pytest.mark.parametrize(
    ("right", "wrong", "true_steps", "mistake"),
    [
        ("'BAB'", '"BAB"', 5, None),
        ("s='AB'", "s='Ab'", 0, "value"),
        ("s='AB'", "n='AB'", 0, "variables"),
        ("-> 'B'", "-> 'A'", 1, "value"),
        ("-> 'B'", "raises IndexError", 1, "exception"),
        ("3 s[1]", "2 s[1]", 1, "line"),
        ("n@1", "n@12", 2, "operand"),
        ("s * n", "s + n", 2, "line"),
        ("'B' + _", "'A' + _", 3, "operand"),
        ("'B' + _|", "", 3, "line"),
        ("'BAB'", "'ABB'", 4, "result"),
    ],
)
def test_the_first_mistake_is_placed_and_named(sandbox, right, wrong, true_steps, mistake):
    (trace,) = trace_samples([SAMPLE], sandbox, fine=True)
    found = follow(TRUE.replace(right, wrong).split("|"), trace)
    assert (found.true_steps, found.steps, found.mistake) == (true_steps, 5, mistake)


def test_every_shortening_is_true(sandbox):
    shortened = 0
    for trace in trace_samples([random_sample(seed) for seed in range(60)], sandbox, fine=True):
        ending = [f"return {trace.result}"] * (trace.ending == "returned")
        for steps in shortenings(trace.steps):
            shortened += len(steps) < len(trace.steps)
            assert follow([*map(step_line, steps), *ending], trace).progress == 100
    assert shortened > 30


def test_the_metrics_follow_the_fine_trace_and_can_be_worked_out_again(sandbox, tmp_path):
    texts = [f"|{TRUE}", f"|{TRUE}".replace("n@1", "n@2")]
    replies = [FORMAT.ask(SAMPLE, "output").reply(text.replace("|", "\n")) for text in texts]
    figures = OutputPrediction(prompt="fine-trace").measure({SAMPLE: replies}, sandbox, tmp_path)
    assert {name: figure.value for name, figure in figures.items() if figure.value} == {
        "trace_progress": (100 + 40) / 2,
        "trace_exact": 50,
        "trace_wrong_operand": 50,
    }
    assert recompute_trace_metrics(tmp_path, {SAMPLE.id: replies}, {SAMPLE.id: CODE}) == figures


def test_an_input_is_judged_by_its_last_whole_attempt(sandbox, tmp_path):
    text = f"('x', 0)|2|no|call f('ab', 1)|{TRUE}|no|call f('a".replace("|", "\n")
    replies = {SAMPLE: [FORMAT.ask(SAMPLE, "input").reply(text, "length")]}
    figures = InputPrediction(prompt="fine-trace").measure(replies, sandbox, tmp_path)
    assert (figures["trace_exact"].value, figures["trace_capped"].value) == (100, 100)
