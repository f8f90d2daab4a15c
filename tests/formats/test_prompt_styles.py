"""Prompts say what the docs say they do, and never hold the answer."""

import pytest

from cruxtune.core.errors import InputError
from cruxtune.core.types import PREDICTION_TASKS, Sample
from cruxtune.formats.few_shot import EXAMPLES
from cruxtune.formats.lookup import prompt_style

SAMPLE = Sample("s", "def g(n):\n    return n * 3\n", "4711", "14133", function_name="g")
TEMPLATE = """# Café
{{ code }}
{% if task == 'output' %}
assert {{ call }} ==
{% else %}
assert {{ output }} == {{ function_name }}
{% endif %}
"""


def from_file(tmp_path, content):
    path = tmp_path / "prompt.jinja"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return prompt_style(path)


def test_the_assertion_prompt_is_the_code_and_half_an_assertion():
    render = prompt_style("assertion").prompt
    assert render(SAMPLE, "output") == "def g(n):\n    return n * 3\n\nassert g(4711) =="
    assert render(SAMPLE, "input") == "def g(n):\n    return n * 3\n\nassert 14133 == g"


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.parametrize(("name", "shots"), [("assertion", 0), ("few-shot", 2), ("cot", 1)])
def test_a_prompt_shows_its_examples_and_the_question_but_not_the_answer(name, shots, chat):
    for task, given, hidden in [("output", "4711", "14133"), ("input", "14133", "4711")]:
        prompt = prompt_style(name, chat=chat).prompt(SAMPLE, task)
        assert "return n * 3" in prompt
        assert given in prompt
        assert hidden not in prompt
        assert prompt.count("\n[/ANSWER]") == shots


def test_the_worked_examples_are_true(sandbox):
    from cruxtune.sandbox.guest import evaluate
    from cruxtune.sandbox.pool import Limits

    payloads = [{"code": example.code, "expression": example.call} for example in EXAMPLES]
    outcomes = sandbox.map(evaluate, payloads, Limits())
    assert [outcome.value for outcome in outcomes] == [example.output for example in EXAMPLES]


@pytest.mark.parametrize("task", PREDICTION_TASKS)
@pytest.mark.parametrize(
    "saved",
    [
        TEMPLATE.encode(),
        TEMPLATE.encode("utf-8-sig"),
        TEMPLATE.encode("utf-16"),
        TEMPLATE.replace("\n", "\r\n").encode(),
        TEMPLATE.rstrip().encode(),
        f"{TEMPLATE} \n\n".encode(),
    ],
    ids=["utf-8", "bom", "utf-16", "crlf", "no-final-newline", "blank-lines"],
)
def test_a_template_reads_the_same_however_it_was_saved(tmp_path, saved, task):
    question = {"output": "assert g(4711) ==", "input": "assert 14133 == g"}[task]
    prompt = from_file(tmp_path, saved).prompt(SAMPLE, task)
    assert prompt == f"# Café\ndef g(n):\n    return n * 3\n{question}"


@pytest.mark.parametrize(
    ("content", "task", "message"),
    [
        ("{{ code }} {{ output }}", "output", "gives away the answer of the output task"),
        ("{{ code }} {{ call }}", "input", "gives away the answer of the input task"),
        ("{{ code }} {{ imput }}", "output", "Did you mean 'input'"),
        ("{code} {input}", "output", r"Put \{\{ code \}\}"),
        ("{{ code }}\n{% if %}", "output", "line 2 is not Jinja"),
        ("{{ code }} {{ 1 / 0 }}", "output", "fails on s: division by zero"),
        ("{{ code }}\n привет".encode("cp1251"), "output", "line 2 is not UTF-8"),
        (b"{{ code }}" * 200_000, "output", "over 1 MiB"),
    ],
    ids=range(8),
)
def test_a_faulty_template_is_refused_with_the_fix(tmp_path, content, task, message):
    with pytest.raises(InputError, match=message):
        from_file(tmp_path, content).prompt(SAMPLE, task)


def test_a_misspelt_style_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'few-shot'"):
        prompt_style("fewshot")
