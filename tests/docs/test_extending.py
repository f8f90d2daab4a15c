"""The format and the task of docs/extending.md, each added as one module and one line."""

import json
import re
import shutil
from pathlib import Path

import pytest

from cruxtune.core.files import read_json, read_jsonl, write_json
from tests.inference.servers import completion, scripted_server
from tests.tiny_run import write_tiny_config

CHECKOUT = Path(__file__).parents[2]
PAGE = (CHECKOUT / "docs/extending.md").read_text()
MODULES = re.findall(r"```python\n# (cruxtune/\S+)\n(.*?)```", PAGE, re.DOTALL)
REGISTRATIONS = re.findall(r"Register it in `(\w+)`:\n\n```python\n(.*\n)```", PAGE)


@pytest.fixture(scope="module")
def extended(tmp_path_factory, cli):
    """Runs a command of a copy of the package that has the page's additions, and no others."""
    root = tmp_path_factory.mktemp("extended")
    shutil.copytree(CHECKOUT / "cruxtune", root / "cruxtune")
    assert len(MODULES) == len(REGISTRATIONS) == 2
    registry = root / "cruxtune/core/registry.py"
    for (path, source), (table, line) in zip(MODULES, REGISTRATIONS, strict=True):
        (root / path).write_text(source)
        end = re.search(rf"^{table} = {{[^}}]*", registry.read_text(), re.MULTILINE).end()
        registry.write_text(registry.read_text()[:end] + line + registry.read_text()[end:])

    def run(*arguments):
        done = cli(*arguments, cwd=root, env={"PYTHONPATH": str(root)})
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def items(tmp_path):
    """Three calls with the input 7, which give [], [7] and [7, 7]."""
    return write_tiny_config(tmp_path, "unused").with_name("items.jsonl")


def ask(extended, items, out, reply, *options):
    with scripted_server(lambda request: completion(reply)) as (address, requests):
        options += ("--benchmark", items, "--temperature", 0, "--endpoint", address, "--out", out)
        extended("evaluate", "served", *options)
    return sorted(request.json["prompt"] for request in requests)


def test_a_new_format_asks_with_the_prompts_that_it_trains_on(extended, items, tmp_path):
    extended(
        "examples", items, "--prompt", "doctest", "--formats", "output", "--out", tmp_path / "a"
    )
    examples = list(read_jsonl(tmp_path / "a/prompt_completion.jsonl"))
    assert examples[1]["prompt"] + examples[1]["completion"] == (
        "def f(n):\n    return [n] * 1\n\n>>> f(7)\n[7]"
    )
    options = ("--prompt", "doctest", "--task", "output")
    asked = ask(extended, items, tmp_path / "b", "[7]\n>>> f(8)", *options)
    assert asked == [example["prompt"] for example in examples]
    results = read_json(tmp_path / "b/output/scored.json")["raw_scored_generations"]
    assert list(results.values()) == [[False], [True], [False]]


def test_a_new_task_is_evaluated_scored_and_compared(extended, items, tmp_path):
    asked = ask(extended, items, tmp_path / "a", " list\nassert", "--task", "type")
    assert asked[0].endswith("assert type(f(7)) is")
    write_json(tmp_path / "b.json", {"sample_0": ["list"], "sample_1": ["str"], "sample_2": ["?"]})
    options = ("--task", "type", "--benchmark", items, "--out", tmp_path / "b")
    assert "type prediction: 3 items" in extended("score", tmp_path / "b.json", *options).stdout
    verdicts = read_json(tmp_path / "b/scored.json")["verdicts"]["strict"]
    assert list(verdicts.values()) == [["passed"], ["wrong"], ["unparsable"]]
    found = json.loads(extended("compare", tmp_path / "a", tmp_path / "b", "--json").stdout)
    assert (found["a"], found["b"]) == (100, pytest.approx(100 / 3))


@pytest.mark.slow
def test_a_run_trains_in_the_new_format_and_tracks_the_new_task(extended, tiny_model, tmp_path):
    settings = {"train.prompt": "doctest", "eval.tasks": ["output", "type"]}
    reward = {"reward.steps": 1, "reward.prompts": 2, "reward.samples": 2}
    config, out = write_tiny_config(tmp_path, tiny_model, **settings, **reward), tmp_path / "run"
    assert "\n>>> f(" in extended("inspect", config).stdout
    extended("run", config, "--out", out)
    rows = [row for row in read_jsonl(out / "metrics.jsonl") if row["metric"] == "pass@1"]
    assert {(row["step"], row["split"], row["task"]) for row in rows} == {
        (step, split, task)
        for step in (0, 2, 3)
        for split in ("heldout", "test")
        for task in ("output", "type")
    }
    assert "Later steps are asked for doctests" in (out / "report.html").read_text()
