"""The commands that stand outside the line: help, doctor and inspect."""

import json
import re
import subprocess
import sys

import pytest


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "cruxtune", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "transformers", "datasets", "numpy", "pydantic", "matplotlib"}


def test_doctor_reports_the_sandbox_and_a_fix_for_what_is_missing(cli, sandbox):
    result = cli("doctor", "--benchmark", "absent.jsonl")
    assert result.returncode == 0, result.stderr
    assert re.search(rf"sandbox +{sandbox.level}", result.stdout)
    assert re.search(r"!! +benchmark +not available\n +.*absent\.jsonl", result.stdout)


@pytest.mark.slow
def test_inspect_marks_the_answer_and_its_stop_token_alone(cli, tiny_model, tmp_path):
    file = tmp_path / "mine.jsonl"
    file.write_text(json.dumps({"code": "def f(n):\n    return n + 1", "input": "6"}))
    source = ["data.source=import", f"data.file={file}"]
    result = cli("inspect", "quickstart", f"model.name={tiny_model}", *source)
    assert [line for line in result.stdout.splitlines() if line.startswith("assert")] == [
        "assert 7 == f⟦(⟧⟦6⟧⟦)⟧⟦<|endoftext|>⟧",
        "assert f(6) ==⟦ ⟧⟦7⟧⟦<|endoftext|>⟧",
    ]
