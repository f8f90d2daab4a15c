"""Operation coverage of a file of functions by a data set."""

import ast
import json

import pytest

from cruxtune.analysis.run_report.data_card import data_section
from cruxtune.core.errors import InputError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.data_prep import coverage
from cruxtune.data_prep.coverage import operations
from cruxtune.data_prep.generate import generate
from cruxtune.data_prep.sources.importing import import_samples
from cruxtune.pipeline import run


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def returning(expression):
    return {"code": f"def f(x):\n    return {expression}", "input": "3"}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("a ** 2.0", {"BinOp:Pow", "Constant:float"}),
        ("a < b is c", {"Compare:Lt", "Compare:Is"}),
        ("a //= b", {"AugAssign:FloorDiv"}),
        ("sorted(a, reverse=b, key=c)", {"sorted(_, key=, reverse=)", "keyword"}),
        ("a.split(b, c)", {".split(_, _)", "Attribute"}),
        ("g(a)", {"Call:helper"}),
        ("def sum(): sum()", {"FunctionDef", "arguments", "Call:helper"}),
        ("import math as m\nm.sqrt(a)", {"Import", "alias", "Attribute", "math.sqrt(_)"}),
        ("from math import sqrt as r\nr(a)", {"ImportFrom", "alias", "math.sqrt(_)"}),
    ],
)
def test_an_operation_is_a_node_with_its_operator_or_a_call_with_its_shape(code, expected):
    assert operations(ast.parse(code)) - {"Expr", "Name"} == expected


def test_an_operation_is_covered_once_five_functions_have_it(tmp_path, cli):
    data = [returning(f"x + {n}") for n in range(5)] + [returning(f"x * {n}") for n in range(4)]
    bare = [{"code": f"def g(y):\n    return y {sign} 7"} for sign in ("+", "+", "*", "- 1 *")]
    target = write(tmp_path / "target.jsonl", [*bare, {"code": "def g(:"}, {"note": 1}])
    source, out = write(tmp_path / "data.jsonl", data), tmp_path / "out"
    result = cli("import", source, "--out", out, "--coverage", target)
    assert "1 of the 3 functions in target.jsonl (33.3%). Another 2 could not" in result.stdout
    assert json.loads((out / "summary.json").read_text())["card"]["coverage"]["missing"] == [
        {"operation": "BinOp:Mult", "functions": 2, "in_data": 4},
        {"operation": "BinOp:Sub", "functions": 1, "in_data": 0},
    ]


def test_a_large_import_is_surveyed_from_end_to_end(tmp_path, monkeypatch):
    monkeypatch.setattr(coverage, "SURVEYED", 10)
    data = [returning(f"x {sign} {n}") for sign in "+-" for n in range(15)]
    target = write(tmp_path / "target.jsonl", [data[0], data[-1]])
    summary = import_samples(write(tmp_path / "d.jsonl", data), tmp_path / "out", coverage=target)
    assert {"surveyed": 10, "covered": 2}.items() <= summary["card"]["coverage"].items()


def test_a_finished_folder_can_be_checked_against_one_file_after_another(tmp_path):
    out, marker = tmp_path / "out", tmp_path / "ran"
    assert "coverage" not in generate(40, out, workers=1)["card"]
    written = (out / "samples.jsonl").stat().st_mtime_ns
    for code, covered in (("def g(x):\n    return x", 1), (f"open({str(marker)!r}, 'w')", 0)):
        target = write(tmp_path / "target.jsonl", [{"code": code}])
        assert generate(40, out, coverage=target)["card"]["coverage"]["covered"] == covered
    assert (out / "samples.jsonl").stat().st_mtime_ns == written
    assert not marker.exists()


def test_a_file_with_no_python_is_refused_before_anything_is_written(tmp_path):
    target = write(tmp_path / "target.jsonl", [{"code": "int main() {}"}])
    with pytest.raises(InputError, match=r"No code in .*target\.jsonl parses"):
        generate(5, tmp_path / "out", coverage=target)
    assert not (tmp_path / "out").exists()


def test_a_runs_report_says_what_its_data_lacks(tmp_path):
    target = write(tmp_path / "target.jsonl", [returning("x @ x") | {"output": "9"}])
    overrides = ["data.functions=20", f"benchmark={target}", f"data.coverage={target}", "workers=1"]
    out = run("quickstart", tmp_path / "run", overrides=overrides, until="data")
    shown = repr(data_section(RunFolder(out)))
    assert "0 of the 1 functions in target.jsonl" in shown
    assert "['BinOp:MatMult', 1, 0]" in shown
