"""The program is found in a generation, whatever stands around it."""

import ast
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.eval_hooks.tasks.code_writing.extraction import find_program
from tests.eval_hooks.tasks.code_writing.problems import HALVE

BODY = "    return math.ceil(n / 2)\n"
WHOLE = f"import math\ndef halve(n):\n{BODY}"
INDENTED = "".join(f"   {line}\n" for line in WHOLE.splitlines())


def behaviour(text):
    """What the program that is found makes of 5. These texts are the tests' own."""
    names = {}
    exec(find_program(text, HALVE).source, names)
    return names["halve"](5)


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        BODY.replace("\n", "\r\n"),
        "    return up(n / 2)\n\ndef up(x):\n    return math.ceil(x)",
        f"    fence = '''\n```python\nx = 1\n```\n'''\n{BODY}",
        WHOLE,
        f"{BODY}\ndef cut_off(a,",
        f"    n += 0\n# a comment\n{BODY}```\nThis rounds up. Use it so:\n```python\nhalve(1)\n```",
        f"Here it is:\n\n```python\n{WHOLE}```\nIt's short.",
        f" Sure! ```python\n{WHOLE}```",
        f"```\n{WHOLE.rstrip()}```",
        f"```Python3\n{WHOLE}",
        f"```python\n{BODY}```",
        f"1. The code:\n   ```python\n{INDENTED}   ```\n2. That's all.",
        f"```bash\npip install nothing\n```\n~~~py\n{WHOLE}~~~",
        f"Given:\n```python\n{HALVE.prompt}```\nwrite:\n```python\n{WHOLE}```",
        f"```python\n{WHOLE}n = int(input())\nassert halve(n) == 'wrong'\n```",
        f"```python\n{WHOLE}\nprint(halve(\n",
        f"{WHOLE}```\nThat is all.",
        f"The function is:\n{WHOLE}That's all, I hope.",
        "```python\nimport math\nTWO = 2\nnope()\n```\nThen\n```python\ndef halve(n):\n"
        "    return up(n / TWO)\n```\nand\n```python\ndef up(x):\n    return math.ceil(x)\n```",
        f'```python\nimport math\ndef halve(n):\n    """\n    ```\n    """\n{BODY}```',
    ],
)
def test_the_function_is_found(text):
    assert behaviour(text) == 3


@pytest.mark.parametrize(
    "text",
    ["", " \n", "Sorry", "I can't help.", "    return (", "```python\n```", "def other(): pass"],
)
def test_text_without_the_function_holds_no_program(text):
    assert find_program(text, HALVE) is None


DRAFT = "```python\ndef halve(n):\n    half = n // 2\n    rest = n % 2\n    return half\n```\n"


@pytest.mark.parametrize("answer", [BODY, WHOLE, f"```python\n{WHOLE}```"])
@pytest.mark.parametrize(
    "text",
    [
        "<think>\n{draft}</think>\n\n{answer}",
        "{draft}</think>\n{answer}",
        "{prompt}<think>{draft}</think>\n{answer}",
        "[THOUGHT]\n{draft}[/THOUGHT]\n{answer}",
        "analysisTry\n{draft}assistantfinal{answer}",
        "<|channel|>analysis<|message|>{draft}<|end|><|start|>assistant<|channel|>final<|message|>"
        "{answer}<|return|>",
        "<|im_start|>user\n{draft}Mend it.<|im_end|>\n<|im_start|>assistant\n{answer}<|im_end|>",
        "### Instruction:\n{draft}```\n{prompt}```\n### Response:\n{answer}",
        '{{"draft": {draft!r}, "code": {json}}}',
        'Here it is:\n```json\n{{"code": {json}}}\n```',
    ],
)
def test_a_draft_in_a_thought_or_the_prompt_is_not_the_program(text, answer):
    parts = {"draft": DRAFT, "prompt": HALVE.prompt, "json": json.dumps(answer)}
    assert behaviour(text.format(answer=answer, **parts)) == 3


@pytest.mark.parametrize("opening", ["<think>\n", "[THOUGHT]\n", "analysisTry\n"])
def test_a_thought_that_was_cut_off_holds_no_program(opening):
    assert find_program(f"{opening}```python\n{WHOLE}```\nBut wait", HALVE) is None


def test_a_thought_may_be_longer_than_a_program_may():
    assert behaviour(f"<think>{'Hm. ' * 60_000}</think>{WHOLE}") == 3


def test_a_marker_in_the_code_is_no_thought():
    assert behaviour(f"So:\n```python\n{WHOLE}TAGS = '</think>', '<think>'\n```") == 3


@pytest.mark.parametrize("piece", [" ", "`", "~", "```\n", "(", "def f(\n"])
def test_a_reply_that_repeats_itself_to_the_limit_holds_no_program(piece):
    assert find_program(piece * (200_000 // len(piece)), HALVE) is None


def test_valid_code_is_not_trimmed_even_where_that_would_help_it():
    text = f"{BODY}\nraise SystemExit\n"
    assert find_program(text, HALVE).source == HALVE.prompt + text


PIECES = [
    BODY,
    WHOLE,
    "```",
    "```python\n",
    "\n",
    "    ",
    "'''",
    "(",
    "def ",
    "x = 1",
    "\0",
    "\ud800",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("".join))
def test_whatever_is_found_is_python_that_defines_the_function(text):
    if program := find_program(text, HALVE):
        tree = ast.parse(program.source)
        assert "halve" in {getattr(node, "name", None) for node in ast.walk(tree)}
