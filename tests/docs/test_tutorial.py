"""The commands of docs/tutorial.md, run as they stand but for the model and the benchmark."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import AutoModelForCausalLM

from cruxtune.core.config.load import load_config

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "tutorial.md").read_text(encoding="utf-8")
PAGE_MODEL = "HuggingFaceTB/SmolLM2-135M"
HERE, _, ON_A_CLUSTER = PAGE.partition("<!-- needs a cluster -->")


def steps(text):
    """Each block of commands, with the output that the page shows after it."""
    found = []
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
        if language == "sh":
            found.append((block, ""))
        else:
            found[-1] = (found[-1][0], block)
    return found


STEPS = steps(HERE)
(TRAINING,) = (n for n, (commands, _) in enumerate(STEPS) if "cruxtune run" in commands)


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def write_installed_clone(clone):
    """What `make install` leaves, except that the commands are those of this environment."""
    folder = clone / ".venv/bin"
    folder.mkdir(parents=True)
    for name, arguments in {"python": "", "cruxtune": "-m cruxtune"}.items():
        (folder / name).write_text(
            f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"'
        )
        (folder / name).chmod(0o755)
    (folder / "activate").write_text(f"PATH={shlex.quote(str(folder))}:$PATH")


def write_benchmark(path):
    items = [
        {"code": f"def f(s):\n    return s.upper() * {n}", "input": "'a'", "output": repr("A" * n)}
        for n in range(11, 51)
    ]
    path.write_text("".join(json.dumps(item) + "\n" for item in items))
    return path


@pytest.fixture(scope="module")
def clone(tmp_path_factory, tiny_model):
    """After a reader has typed everything into one shell. Step N printed N.log."""
    clone = tmp_path_factory.mktemp("clone")
    write_installed_clone(clone)
    script = "".join(
        f"exec >{shlex.quote(str(clone))}/{n}.log 2>&1\n{commands}"
        for n, (commands, _) in enumerate(STEPS)
    )
    result = subprocess.run(
        ["bash", "-e", "-c", script.replace(PAGE_MODEL, str(tiny_model))],
        cwd=clone,
        env={**os.environ, "CRUXTUNE_BENCHMARK": str(write_benchmark(clone / "benchmark.jsonl"))},
    )
    last = max(clone.glob("*.log"), key=lambda log: int(log.stem))
    assert result.returncode == 0, STEPS[int(last.stem)][0] + last.read_text()
    return clone


@pytest.fixture(scope="module")
def folder(clone):
    return clone / "runs/tutorial"


@pytest.mark.parametrize("n", [n for n, (_, shown) in enumerate(STEPS) if shown and n != TRAINING])
def test_a_command_prints_what_the_page_shows(clone, folder, n):
    printed = lines((clone / f"{n}.log").read_text().replace(str(folder), "..."))
    assert [line for line in lines(STEPS[n][1]) if line not in printed] == []


def test_the_run_ends_in_the_table_that_the_page_shows_but_for_the_scores(clone):
    printed = lines((clone / f"{TRAINING}.log").read_text().replace("95% interval", ""))
    shown = [re.sub(r"( \d+\.\d)+$", "", line) for line in lines(STEPS[TRAINING][1])]
    assert [line for line in shown if not any(row.startswith(line) for row in printed)] == []


def test_a_fifth_of_the_functions_is_held_out_and_the_rest_is_trained_on(folder):
    def functions(name):
        rows = (folder / "first-run/decontam" / name).read_text().splitlines()
        return {json.loads(row)["code"] for row in rows}

    heldout, train = functions("heldout.jsonl"), functions("train.jsonl")
    assert (len(heldout), len(train - heldout)) == (12, 48)


def test_the_report_has_the_sections_and_caveats_that_the_page_points_to(folder):
    table = PAGE.partition("| section |")[2].partition("\n\n")[0]
    named = re.findall(r"(?m)^\| (.+?) \|", table)
    report = (folder / "first-run/report.html").read_text()
    assert len(named) == 5
    assert set(named) <= set(re.findall(r"<h2[^>]*>([^<]+)", report))
    assert "30 of the 40 items" in report
    plateaus = json.loads((folder / "first-run/analysis.json").read_text())["plateaus"]
    assert {plateau["verdict"] for plateau in plateaus} == {"undetermined"}


def test_transformers_loads_the_exported_model(folder):
    assert AutoModelForCausalLM.from_pretrained(folder / "my-model").config.model_type == "llama"


def test_the_dry_run_takes_the_overrides_and_the_profile(folder):
    config = load_config(folder / "cluster-run")
    assert config.evaluation_steps == [0, 50, 100, 150, 200]
    assert config.eval.test_items is None
    assert "#SBATCH --partition=gpu" in (folder / "cluster-run/slurm/train.sbatch").read_text()


def test_the_real_submission_is_the_dry_run_without_its_flag():
    ((commands, _),) = steps(ON_A_CLUSTER)
    assert commands.startswith(STEPS[-1][0].replace(" --dry-run", ""))


def test_the_glossary_defines_the_terms_that_the_page_introduces():
    defined = re.findall(r"(?m)^## (.+)", (DOCS / "glossary.md").read_text().lower())
    terms = [term.removesuffix("s") for term in re.findall(r"\*\*([a-z][^*]+)\*\*", PAGE)]
    assert terms
    assert [term for term in terms if term.replace("@1", "@k") not in defined] == []
