"""A run's files have their names from one module."""

import ast
from pathlib import Path

from cruxtune.core.run_folder import layout
from cruxtune.core.run_folder.layout import RunFolder

LAYOUT = Path(layout.__file__).resolve()
SOURCE = ("cruxtune", "data_prep", "decontam", "eval_hooks", "slurm", "train")


def file_names(module):
    nodes = ast.walk(ast.parse(module.read_text()))
    texts = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    return {text for text in texts if " " not in text and (Path(text).suffix or "step-" in text)}


def test_no_other_module_spells_out_the_name_of_a_runs_file():
    owned = file_names(LAYOUT)
    assert {"scored.json", "examples.arrow", "step-"} <= owned
    modules = {m.resolve() for top in SOURCE for m in (LAYOUT.parents[3] / top).rglob("*.py")}
    assert len(modules) > 300
    assert {m.name: found for m in modules - {LAYOUT} if (found := file_names(m) & owned)} == {}


def test_steps_are_found_in_order_of_their_number(tmp_path):
    for name in ("step-10", "step-9", "step-x", "code-toys"):
        (tmp_path / "eval" / name).mkdir(parents=True)
    assert list(RunFolder(tmp_path).eval_steps()) == [9, 10]


def test_an_evaluation_leads_back_to_its_run():
    found = RunFolder.of_evaluation(Path("/a/eval/step-5/heldout-input"), "input")
    assert found == (RunFolder(Path("/a")), 5, "heldout")
    for other in ("/a/other/step-5/heldout-input", "/a/eval/step-5/input", "/input"):
        assert RunFolder.of_evaluation(Path(other), "input") is None
