"""The whole line, through the real command, on a tiny model."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
import yaml

from cruxtune.core.files import read_json, read_jsonl

pytestmark = pytest.mark.slow

ITEMS = [
    ("def f(s):\n    return s + '</script><b>'", "'a'", "'a</script><b>'"),
    ("def f(xs, n):\n    return [x for x in xs if x % n][::-1]", "[1, 2, 3], 2", "[3, 1]"),
    ("def f(table):\n    table['seen'] = len(table)\n    return table", "{}", "{'seen': 0}"),
    ("def f(word):\n    return word.strip('#').center(2)", "'echo'", "'echo'"),
]
SMALL = {
    "extends": "quickstart",
    "data": {"functions": 60, "inputs": 2},
    "train": {"max_steps": 6, "batch_size": 8, "checkpoint_every": 2, "learning_rate": 0.02},
    "eval": {"every": 3, "train_items": 4, "heldout_items": 4, "test_items": 3},
    "eval.max_new_tokens": 6,
    "train.lora_rank": 0,
    "train.log_every": 1,
}


def write_rows(path, items):
    rows = [
        {"id": f"row_{n}", "code": c, "input": i, "output": o} for n, (c, i, o) in enumerate(items)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("pipeline")


@pytest.fixture(scope="module")
def benchmark(home):
    return write_rows(home / "mini.jsonl", ITEMS)


@pytest.fixture(scope="module")
def config(home, benchmark, tiny_model):
    settings = {**SMALL, "benchmark": str(benchmark), "model": {"name": str(tiny_model)}}
    (home / "small.yaml").write_text(yaml.safe_dump(settings))
    return home / "small.yaml"


@pytest.fixture(scope="module")
def finished(cli, config, home):
    result = cli("run", config, "--out", home / "run")
    assert result.returncode == 0, result.stderr
    return home / "run", result


@pytest.fixture
def no_hub():
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{unserved.getsockname()[1]}"}


def results(run):
    """The numbers that do not depend on the clock or the machine."""
    rows = read_jsonl(run / "metrics.jsonl")
    return [row for row in rows if row["metric"] in ("pass@1", "echo_floor", "loss")]


def snapshot(run):
    return {path: path.stat().st_mtime_ns for path in run.rglob("*") if path.is_file()}


def assert_refused(result, *words):
    assert result.returncode == 2, result.stderr
    assert result.stdout == ""
    (message,) = result.stderr.splitlines()
    assert all(word in message for word in words), message


def test_three_splits_and_two_tasks_are_measured_from_step_0(finished):
    run, _ = finished
    measured = [(r["step"], r["split"], r["task"]) for r in results(run) if r["metric"] == "pass@1"]
    assert sorted(measured) == [
        (step, split, task)
        for step in (0, 3, 6)
        for split in ("heldout", "test", "train")
        for task in ("input", "output")
    ]
    for step, split, task in measured:
        folder = run / f"eval/step-{step}/{split}-{task}"
        assert read_json(folder / "generations.json").keys() == (
            read_json(folder / "scored.json")["raw_scored_generations"].keys()
        )


def test_the_loss_falls(finished):
    rows = [row for row in results(finished[0]) if row["metric"] == "loss"]
    losses = [row["value"] for row in rows if row["split"] == "train"]
    assert len(losses) == 6
    assert losses[-1] < losses[0] - 0.5


def test_it_ends_with_the_table_the_subset_and_the_report(finished):
    run, result = finished
    assert all(title in result.stdout for title in ("before", "after", "interval", "echo floor"))
    assert "seeded subset: 3 of the 4 items of mini" in result.stdout
    assert result.stdout.endswith(f"{run / 'report.html'}\n")
    page = (run / "report.html").read_text()
    assert "Input prediction" in page
    assert "has not finished" not in page


def test_no_function_is_both_trained_on_and_held_out(finished):
    train, heldout = (
        {row["code"] for row in read_jsonl(finished[0] / f"decontam/{split}.jsonl")}
        for split in ("train", "heldout")
    )
    assert len(heldout) == 12
    assert len(train) > 40
    assert not train & heldout


def test_the_folder_says_what_made_it(finished):
    provenance = read_json(finished[0] / "provenance.json")
    assert provenance["format_version"] == 1
    assert provenance["sandbox_level"] in ("basic", "partial", "full")
    assert provenance["packages"]["torch"]
    assert provenance["benchmark"]["items"] == 4
    assert len(provenance["hashes"]["data/samples.jsonl"]) == 64


def test_running_its_own_config_again_touches_nothing(cli, finished):
    run, first = finished
    before = snapshot(run)
    again = cli("run", run / "config.yaml", "train.micro_batch_tokens=99", "--out", run)
    assert (again.returncode, again.stdout) == (0, first.stdout)
    assert snapshot(run) == before


def test_other_settings_or_another_benchmark_are_refused(cli, config, finished, tmp_path):
    run, _ = finished
    before = snapshot(run)
    assert_refused(
        cli("run", config, "train.max_steps=7", "--out", run), "max_steps was 6", "--out"
    )
    other = write_rows(tmp_path / "other.jsonl", ITEMS[:3])
    assert_refused(cli("run", config, "--benchmark", other, "--out", run), "another benchmark")
    assert snapshot(run) == before


def stop_when(path, stop, *arguments):
    command = [sys.executable, "-m", "cruxtune", *map(str, arguments)]
    process = subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not path.exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    os.killpg(process.pid, stop)
    errors = process.communicate()[1]
    assert process.returncode == (130 if stop == signal.SIGINT else -stop), errors
    assert "Traceback" not in errors


def test_stopped_in_every_stage_it_ends_as_if_unbroken(cli, config, finished, tmp_path):
    run = tmp_path / "run"
    for path, stop, until in [
        ("data/settings.json", signal.SIGKILL, "decontam"),
        ("decontam/settings.json", signal.SIGINT, "decontam"),
        ("eval/step-0", signal.SIGINT, "report"),
        ("train/checkpoints/step-2", signal.SIGKILL, "report"),
        ("train/done.json", signal.SIGKILL, "report"),
    ]:
        stop_when(run / path, stop, "run", config, "--out", run, "--until", until)
    assert cli("run", config, "--out", run).returncode == 0
    assert results(run) == results(finished[0])
    for file in ("decontam/train.jsonl", "eval/step-6/test-output/generations.json"):
        assert (run / file).read_bytes() == (finished[0] / file).read_bytes()
    assert (run / "report.html").exists()


def test_under_torchrun_rank_0_prepares_and_all_ranks_train(config, finished, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    result = subprocess.run(
        [*launcher, "--local-addr=127.0.0.1", "-m", "cruxtune", "run", config, "--out", tmp_path],
        capture_output=True,
        text=True,
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("report.html") == 1
    values = [[row["value"] for row in results(run)] for run in (tmp_path, finished[0])]
    assert values[0] == pytest.approx(values[1], abs=1e-3)


def test_a_benchmark_copy_is_removed_and_stays_text_in_the_report(cli, config, tmp_path):
    renamed = ("def f(text):\n    return text + '</script><b>'", "'b'", "'b</script><b>'")
    others = [(f"def f(n):\n    return {body}", "3", "0") for body in BODIES]
    file = write_rows(tmp_path / "mine.jsonl", [renamed, *others])
    run = tmp_path / "run"
    source = ["data.source=import", f"data.file={file}", "data.correct_outputs=true"]
    result = cli("run", config, *source, "--out", run, "--until", "decontam")
    assert result.returncode == 0, result.stderr
    assert [row["id"] for row in read_jsonl(run / "decontam/removed.jsonl")] == ["row_0"]
    assert not (run / "train").exists()
    assert cli("report", run).returncode == 0
    page = (run / "report.html").read_text()
    assert "has not finished" in page
    assert "&lt;/script&gt;&lt;b&gt;" in page
    assert "</script>" not in page


BODIES = ["n + 1", "[n] * 2", "str(n).zfill(4)", "{n: -n}", "list(range(n))", "n > 2 or None"]


def test_the_leak_experiment_is_labelled(cli, config, tmp_path):
    result = cli("run", config, "split.leak_rate=0.5", "--out", tmp_path, "--until", "decontam")
    assert "contaminated on purpose" in result.stdout
    train = list(read_jsonl(tmp_path / "decontam/train.jsonl"))
    assert sum("leak" in row for row in train) == len(train) // 2
    assert not any("leak" in row for row in read_jsonl(tmp_path / "decontam/heldout.jsonl"))


def test_a_dry_run_prints_the_settings_and_writes_nothing(cli, no_hub, tmp_path):
    out = tmp_path / "run"
    result = cli("run", "paper-34b", "train.max_steps=5", "--out", out, "--dry-run", env=no_hub)
    assert yaml.safe_load(result.stdout)["train"]["max_steps"] == 5
    assert not out.exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train.max_step=3"], ["train.max_step", "train.max_steps"]),
        (["--benchmark", "absent.jsonl", "--until", "data"], ["absent.jsonl"]),
        (["data.source=import", "data.file=absent.csv"], ["absent.csv"]),
        (["model.name=nobody/nothing"], ["nobody/nothing"]),
        (["benchmark=null", "allow_stand_in=false", "--until", "data"], ["--benchmark"]),
    ],
)
def test_a_bad_request_gets_one_message_and_no_folder(
    cli, config, no_hub, tmp_path, arguments, words
):
    offline = no_hub | {"HF_HUB_OFFLINE": "1"}  # Otherwise the hub's library prints its retries.
    assert_refused(cli("run", config, *arguments, "--out", tmp_path / "run", env=offline), *words)
    assert not (tmp_path / "run").exists()


def test_a_users_own_files_are_not_overwritten(cli, config, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert_refused(cli("run", config, "--out", tmp_path), "config.yaml", "--out")
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_without_the_hub_the_quickstart_says_that_it_uses_a_stand_in(cli, no_hub, tmp_path):
    result = cli(
        "run", "quickstart", "data.functions=20", "--out", tmp_path, "--until", "data", env=no_hub
    )
    assert result.returncode == 0, result.stderr
    assert "stand-in, not CRUXEval" in result.stdout
    assert "--benchmark" in result.stderr
    cli("report", tmp_path)
    assert "stand-in, not CRUXEval" in (tmp_path / "report.html").read_text()
