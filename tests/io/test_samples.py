import json

import pytest

from cruxtune.core.errors import InputError
from cruxtune.core.types import Sample
from cruxtune.io.definitions import entry_function
from cruxtune.io.samples import UniqueIds, read_user_samples

ONE = "def f(a):\n    return a"
TWO = "def f(a, b):\n    return a"


@pytest.fixture
def read(tmp_path):
    def read(*rows, **options):
        path = tmp_path / "rows.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        items = read_user_samples(path, **options)
        return [item[1] if isinstance(item, tuple) else item for item in items]

    return read


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("def g(): pass\ndef f(): pass\ndef h(): pass", "f"),
        ("def g(): pass\ndef h():\n    def f(): pass", "h"),
        ("def g(): pass\ndef h(): pass\ndef g(): pass", "g"),
        ("def g(:", "f"),
    ],
)
def test_the_entry_is_f_or_else_the_last_function(code, name):
    assert entry_function(code) == name


def test_usual_names_are_found_and_other_columns_pass_through(read):
    row = {"Task ID": 7, " Snippet": ONE, "args": "1", "expected": "1", "source": "me"}
    assert read(row) == [Sample("7", ONE, "1", "1", extra={"source": "me"})]


def test_a_mapping_wins_and_loses_no_column(read):
    row = {"code": "A17", "body": ONE, "input": "1", "output": "1"}
    (sample,) = read(row, columns={"code": "body"})
    assert (sample.code, sample.extra) == (ONE, {"original_code": "A17"})


@pytest.mark.parametrize(
    "fields",
    [{"inputs": ["1", "2"]}, {"input": [1]}, {"input": "1" * 200_000}, {"entry_point": "S().f"}],
)
def test_where_code_is_enough_no_other_field_costs_a_row(read, fields):
    assert read({"code": ONE, **fields}, code_only=True) == [Sample("row_0", ONE, "", "")]


def test_a_source_column_that_names_an_origin_is_not_taken_for_code(read):
    task = {"prompt": "def f(a):\n", "canonical_solution": "    return a", "source": "my-set"}
    rows = {"source": ONE}, task, {"body": ONE, "source": "https://example.org/a.py"}
    plain, completed, unknown = read(*rows, code_only=True)
    assert (plain.code, completed.code, completed.extra["source"]) == (ONE, ONE, "my-set")
    assert unknown.reason == "no_code"


def test_a_source_without_code_names_its_columns_and_the_fix(read):
    with pytest.raises(InputError, match=r"columns: body, input.*--column code=NAME"):
        read({"body": ONE, "input": "1"})


def test_a_misspelt_field_in_a_mapping_gets_the_nearest(read):
    with pytest.raises(InputError, match="Did you mean 'input'"):
        read({}, columns={"imput": "x"})


@pytest.mark.parametrize(
    ("code", "given", "arguments"),
    [
        (TWO, {"input": "f(1, b=(2))"}, "1, b=(2)"),
        (TWO, {"input": "f(1, 2), f(3, 4)"}, "f(1, 2), f(3, 4)"),
        (TWO, {"input": [None, "x"]}, "None, 'x'"),
        (TWO, {"input": {"a": 1, "b": True}}, "a=1, b=True"),
        (ONE, {"input": [1, 2]}, "[1, 2]"),
        (ONE, {"args": [[1, 2]]}, "[1, 2]"),
        (ONE, {"input": 0}, "0"),
        (ONE, {"input": "TRUE"}, "True"),
        ("def f():\n    return 1", {}, ""),
    ],
)
def test_an_input_becomes_the_text_between_the_parentheses(read, code, given, arguments):
    (sample,) = read({"code": code, "output": False, **given})
    assert (sample.input, sample.output) == (arguments, "False")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"code": ONE, "input": [1], "output": "1"}, "bad_input"),
        ({"code": ONE, "inputs": ["1", "2"], "output": "1"}, "bad_input"),
        ({"code": ONE, "output": "1"}, "no_input"),
        ({"code": ONE, "input": "1"}, "no_output"),
        ({"code": 5, "input": "1", "output": "1"}, "no_code"),
        ({"code": ONE, "input": "1", "output": "1", "function_name": "a.b"}, "no_function"),
        ({"code": ONE, "input": "1" * 100_001, "output": "1"}, "too_large"),
    ],
)
def test_a_row_that_is_incomplete_or_ambiguous_is_not_guessed(read, row, reason):
    _, rejection = read({"code": ONE, "input": "1", "output": "1"}, row)
    assert (rejection.line, rejection.reason, rejection.fields) == (2, reason, row)


@pytest.mark.parametrize(
    "pasted",
    [f" {ONE} ", f"```python\n{ONE}\n```", ONE.replace("\n", "\r\n"), ONE.replace(" ", "\xa0")],
)
def test_pasted_code_is_cleaned(read, pasted):
    assert read({"code": pasted}, code_only=True) == [Sample("row_0", ONE, "", "")]


def test_a_no_break_space_in_a_string_is_left_alone(read):
    code = "def f():\n    return 'a\xa0b'"
    assert read({"code": code}, code_only=True)[0].code == code


def test_contest_code_gets_the_imports_that_it_takes_for_granted(read):
    code = "def top(xs: List[int]) -> int:\n    count = Counter(xs)\n    return math.prod(count)"
    row = {"code": code, "function_name": "top", "input": "top(xs = [2, 3])", "output": "6"}
    (sample,) = read(row)
    imports = "import math\nfrom collections import Counter\nfrom typing import List\n"
    assert (sample.code, sample.call) == (imports + code, "top(xs = [2, 3])")
    assert read(sample.to_row()) == [sample]


def test_other_code_gets_only_typing_names(read):
    code = "def f(xs: List[int]):\n    return Counter(xs)"
    assert read({"code": code}, code_only=True)[0].code == f"from typing import List\n{code}"


def test_a_renamed_id_never_takes_another_rows_id():
    ids = UniqueIds()
    assert [ids.claim(name) for name in ("a#2", "a", "a", "a")] == ["a#2", "a", "a#3", "a#4"]
