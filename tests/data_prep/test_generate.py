"""`generate`: one result for a seed, however the work is split, stopped or resumed."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cruxtune.core.config.data import DataConfig
from cruxtune.core.errors import InputError
from cruxtune.data_prep.generate import generate
from cruxtune.data_prep.sources.shards import Shards, replayed
from cruxtune.data_prep.sources.synthesis.batch import Synthesised
from cruxtune.data_prep.stage import build_data, data_settings

FUNCTIONS = 80
CONFIG = DataConfig(functions=FUNCTIONS)


def samples(folder):
    return (folder / "samples.jsonl").read_text()


def rows(folder):
    return [json.loads(line) for line in samples(folder).splitlines()]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    generate(FUNCTIONS, folder, workers=1)
    return folder


def test_the_number_of_workers_changes_nothing(plain, tmp_path):
    generate(FUNCTIONS, tmp_path, workers=3)
    assert samples(tmp_path) == samples(plain)
    assert (tmp_path / "summary.json").read_text() == (plain / "summary.json").read_text()


def test_fewer_functions_are_a_prefix_and_fewer_inputs_a_subset(plain, tmp_path):
    generate(7, tmp_path, inputs=2, workers=1)
    assert rows(tmp_path) == [row for row in rows(plain)[:35] if row["id"][-1] in "01"]


def test_another_seed_gives_other_functions_and_ids(plain, tmp_path):
    generate(20, tmp_path, seed=1, inputs=8, workers=1)
    assert len(rows(tmp_path)) == 160
    for field in ("code", "id"):
        assert {r[field] for r in rows(tmp_path)}.isdisjoint(r[field] for r in rows(plain))


def test_a_job_array_and_a_merge_give_what_one_command_gives(plain, tmp_path, cli):
    def task(part):
        options = ["--functions", FUNCTIONS, "--workers", 1, "--out", tmp_path]
        return cli("generate", *options, "--shard", f"{part}/2").returncode

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(task, range(2))) == [0, 0]
    shards = Shards(CONFIG, tmp_path)
    assert sorted(shards.folder.iterdir()) == [shards.path(index) for index in shards.planned]
    generate(FUNCTIONS, tmp_path, workers=1)
    assert samples(tmp_path) == samples(plain)
    task(0)
    assert not shards.folder.exists()


def test_finished_shards_are_reused_and_a_repeated_function_is_made_up_for(plain, tmp_path):
    shards = Shards(CONFIG, tmp_path, workers=1)
    shards.write([0])
    shards.path(1).write_bytes(shards.path(0).read_bytes())
    summary = build_data(CONFIG, tmp_path, benchmark=None, workers=1)
    codes = list(dict.fromkeys(row["code"] for row in rows(tmp_path)))
    expected = list(dict.fromkeys(row["code"] for row in rows(plain)))
    del expected[shards.size : 2 * shards.size]
    assert (len(codes), codes[: len(expected)]) == (FUNCTIONS, expected)
    assert summary["reasons"]["duplicate"] == shards.size * 5


def test_a_function_that_gives_another_result_on_replay_loses_its_pairs():
    steady = Synthesised("def f(x):\n    return len(x)", [["'ab'", "2"]], [], [])
    fickle = Synthesised("def f(x):\n    return hash(x)", [["'ab'", "2"]], [], ["echo"])
    assert list(replayed(iter([[steady, fickle]]), workers=1)) == [
        [steady, fickle._replace(pairs=[], rejected=["echo", "nondeterminism"])]
    ]


def test_a_killed_command_carries_on(plain, tmp_path, cli):
    arguments = ["generate", "--functions", "400", "--workers", "1", "--out", str(tmp_path)]
    with subprocess.Popen([sys.executable, "-m", "cruxtune", *arguments]) as process:
        while process.poll() is None and not (tmp_path / "shards" / "000000.jsonl").exists():
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    result = cli(*arguments)
    assert "2,000 samples of 400 functions" in result.stdout
    assert samples(tmp_path).startswith(samples(plain))


def test_the_card_counts_what_was_written_with_a_benchmark_only_if_named(plain, tmp_path):
    card = json.loads((plain / "summary.json").read_text())["card"]
    assert (card["data"]["functions"], card["data"]["samples"]) == (FUNCTIONS, len(rows(plain)))
    assert card["benchmark"] is None
    summary = generate(3, tmp_path, benchmark=plain / "samples.jsonl", workers=1)
    assert summary["card"]["benchmark"] == card["data"]


def test_a_folder_made_with_other_settings_is_refused(plain):
    before = samples(plain)
    for changed in ({"seed": 1}, {"difficulty": "hard"}, {"seed": 1, "shard": (0, 2)}):
        with pytest.raises(InputError, match="other settings"):
            generate(FUNCTIONS, plain, **changed)
    assert samples(plain) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"functions": 0}, "functions: 0 is not allowed"),
        ({"inputs": 1000}, "less than or equal to 20"),
        ({"seed": -1}, "seed: -1"),
        ({"skip_filters": ["lenght"]}, "'lenght' is not allowed. It should be 'length'"),
        ({"shard": (2, 2)}, "from 0 to N - 1"),
        ({"endpoint": "http://unused.invalid"}, "needs --model"),
        ({"model": "any", "shard": (0, 2)}, "for the synthesiser"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        generate(**{"functions": 5, "out": tmp_path / "out", **arguments})
    assert not (tmp_path / "out").exists()


def test_the_stage_imports_a_file_and_knows_it_by_its_content(tmp_path):
    def config(name, argument):
        row = {"code": "def f(x):\n    return x + 1", "input": argument}
        (tmp_path / name).write_text(json.dumps(row))
        return DataConfig(source="import", file=str(tmp_path / name))

    first, moved, edited = config("a.jsonl", "1"), config("b.jsonl", "1"), config("c.jsonl", "2")
    assert data_settings(first) == data_settings(moved) != data_settings(edited)
    build_data(edited, tmp_path / "out", benchmark=None, workers=1)
    assert [row["output"] for row in rows(tmp_path / "out")] == ["3"]


@pytest.mark.parametrize("settings", [{"source": "import"}, {"file": "mine.jsonl"}])
def test_a_file_and_the_import_source_need_each_other(settings):
    with pytest.raises(ValueError, match=r"data\.source=import"):
        DataConfig(**settings)
