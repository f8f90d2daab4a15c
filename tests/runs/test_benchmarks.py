"""The benchmarks that a run tracks beside its test split."""

import json
import re
import shutil

import pytest
from typer.testing import CliRunner

from cruxtune.analysis.recovery import restore_scores
from cruxtune.cli.main import app
from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.load import load_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics, record_metrics
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.training.best_step import best_step
from cruxtune.eval_hooks.training.selection import check_selection
from cruxtune.pipeline import run
from cruxtune.train.planning.plan import plan
from cruxtune.train.watch import watch
from tests.tiny_run import write_tiny_config
from tests.train.runs import save_model

# In the form of LiveCodeBench's execution task. Copying the argument is right for one in four.
LIVE = [
    {
        "id": f"q{number}",
        "function_name": "clampAll",
        "code": "def clampAll(nums: List[int]) -> List[int]:\n    return [min(n, 5) for n in nums]",
        "input": f"clampAll(nums = [{number}])",
        "output": f"[{min(number, 5)}]",
    }
    for number in (5, 6, 7, 8)
]
FRESH = [
    {"code": "def f(s):\n    return s.swapcase() * 2", "input": "'a'", "output": "'AA'"},
    {"code": "def f(d):\n    return sorted(d.values())", "input": "{1: 2}", "output": "[2]"},
]
BODIES = ["n + 1", "str(n).zfill(4)", "{n: -n}", "list(range(n))", "n > 2 or None"]
COPIES = {
    "def f(xs):\n    return [min(x, 5) for x in xs]": "[9]",
    "def f(table):\n    return sorted(table.values())": "{3: 4}",
}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    home = tmp_path_factory.mktemp("benchmarks")
    # Both files have one name, as those of `generate` do.
    for name, rows in (("live", LIVE), ("fresh", FRESH)):
        write_jsonl(home / name / "samples.jsonl", rows)
    mine = {f"def f(n):\n    return {body}": "3" for body in BODIES} | COPIES
    write_jsonl(home / "mine.jsonl", ({"code": c, "input": i} for c, i in mine.items()))
    settings = {
        "data.source": "import",
        "data.file": str(home / "mine.jsonl"),
        "eval.benchmarks": {name: str(home / name / "samples.jsonl") for name in ("live", "fresh")},
        "eval.best_by": "fresh",
        "eval.tasks": ["output"],
        "eval.mode": "watch",
        "eval.heldout_items": 0,
    }
    return write_tiny_config(home, save_model(home / "model"), **settings)


@pytest.fixture(scope="module")
def finished(config):
    folder = RunFolder(run(config, config.parent / "run", until="train"))
    watch(folder.root)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return RunFolder(shutil.copytree(finished.root, tmp_path / "run"))


def scores(folder):
    return [row for row in read_metrics(folder.metrics) if row.task]


@pytest.mark.slow
def test_each_has_a_curve_and_an_echo_floor_of_its_own(config, finished):
    measured = {(m.split, m.step): m.n for m in scores(finished) if m.metric == "pass@1"}
    sizes = {"test": 3, "live": 4, "fresh": 2}
    assert measured == {(split, step): n for split, n in sizes.items() for step in (0, 2)}
    floors = {m.split: m.value for m in scores(finished) if m.metric == "echo_floor"}
    assert floors == {"test": 0, "live": 25, "fresh": 0}

    shown = CliRunner().invoke(app, ["run", str(config), "--out", str(finished.root)]).stdout
    assert re.search(r"output +live +4 .* 25\.0\n", shown)
    assert "fresh chooses the best step" in shown
    drawn = (finished.root / "tables" / "benchmarks.csv").read_text()
    assert re.findall(r'^"output","(\w+)",(\d)', drawn, re.MULTILINE) == [
        (split, step) for split in ("fresh", "live") for step in "02"
    ]


@pytest.mark.slow
def test_each_is_a_target_of_decontamination(finished):
    assert {row["code"] for row in read_jsonl(finished.removed)} == COPIES.keys()


@pytest.mark.slow
def test_their_lost_rows_are_rebuilt(finished, copy):
    copy.metrics.unlink()
    shutil.rmtree(copy.checkpoints)  # Or their steps would be left to `watch`.
    restore_scores(copy)
    assert scores(copy) == scores(finished)


@pytest.mark.slow
def test_the_one_that_is_named_chooses_the_best_step(copy):
    better = {"fresh": 2, "live": 4, "heldout": 6, "test": 8}
    record_metrics(copy.metrics, (Metric(n, s, "output", "pass@1", 90) for s, n in better.items()))
    assert best_step(copy) == 2


@pytest.mark.slow
def test_a_changed_file_is_refused_and_one_that_is_gone_is_not_needed(config, copy):
    file = config.parent / "fresh" / "samples.jsonl"
    try:
        write_jsonl(file, FRESH[:1])
        with pytest.raises(InputError, match=r"not the 2 that eval\.benchmarks\.fresh had"):
            run(config, copy.root, until="train")
        file.unlink()
        run(config, copy.root, until="train")
    finally:
        write_jsonl(file, FRESH)
    copy.named_benchmark("fresh").write_text(json.dumps(FRESH[0])[:20])
    run(config, copy.root, until="train")
    assert len(list(read_jsonl(copy.named_benchmark("fresh")))) == 2


@pytest.mark.slow
def test_the_plan_counts_their_items(config):
    def seconds(*overrides):
        usual = ["eval.mode=inline", "eval.best_by=heldout", "eval.benchmarks.fresh=null"]
        return plan(config, overrides=[*usual, "eval.batch_size=1", *overrides]).evaluation_seconds

    as_heldout = seconds("eval.benchmarks.live=null", "eval.heldout_items=4")
    assert seconds() == as_heldout > seconds("eval.benchmark_items=1")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("eval.benchmarks.Test=a.jsonl", "'Test' in eval.benchmarks is taken"),
        ("eval.benchmarks={../up: a.jsonl}", "cannot have the name '../up'"),
        ("eval.benchmarks=[a.jsonl]", "Give each benchmark a name"),
        ("eval.best_by=test", "only the heldout split or one of eval.benchmarks"),
    ],
)
def test_a_bad_name_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        load_config("quickstart", [override])


def test_a_bad_file_is_refused_by_its_key_before_anything_is_written(public_data, tmp_path):
    code = public_data / "code-generation" / "HumanEval.jsonl.gz"
    for file, message in ((code, r"eval\.code\.benchmarks"), (tmp_path / "no.jsonl", r"no\.jsonl")):
        with pytest.raises(InputError, match=rf"eval\.benchmarks\.dev: .*{message}"):
            run("quickstart", tmp_path / "run", overrides=[f"eval.benchmarks.dev={file}"])
    assert not (tmp_path / "run").exists()


def test_cruxeval_never_chooses_under_another_name(cruxeval, public_data, monkeypatch):
    def check(samples, test):
        config = EvalConfig(benchmarks={"dev": "dev.jsonl"}, best_by="dev")
        check_selection(config, [Benchmark("dev", tuple(samples))], test)

    other = Benchmark("other", tuple(Sample(str(n), **row) for n, row in enumerate(FRESH)))
    renamed = [
        Sample(f"x{n}", re.sub(r"\btext\b", "words", s.code), "", "")
        for n, s in enumerate(s for s in cruxeval.samples[:60] if "f(text)" in s.code)
    ]
    with pytest.raises(InputError, match="which is CRUXEval"):
        check(reversed(cruxeval.samples), other)
    with pytest.raises(InputError, match="2 of its 2 functions are also in other"):
        check(other.samples, other)
    monkeypatch.setenv("CRUXTUNE_BENCHMARK", str(public_data / "cruxeval.jsonl"))
    with pytest.raises(InputError, match="are also in cruxeval"):
        check(renamed, other)
    check(other.samples, cruxeval)
