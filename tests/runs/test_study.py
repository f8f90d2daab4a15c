"""A grid of runs on this machine."""

import shutil

import pytest

from cruxtune.analysis.report import report
from cruxtune.cli.commands import study
from cruxtune.core.config.decontam import LEVELS
from cruxtune.core.config.grid import load_grid
from cruxtune.core.config.load import STUDIES, load_config, preset_names
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.core.files import hash_file, read_json, write_text
from cruxtune.core.run_folder.layout import StudyFolder
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.core.types import Sample
from cruxtune.data_prep.splits import draw_functions
from cruxtune.pipeline import run
from cruxtune.runs.export import export, winning_run
from cruxtune.runs.reuse import reuse_first_answers
from cruxtune.runs.study import lay_out, place_runs, run_study
from tests.tiny_run import write_tiny_config

IMPORT = ["data.source=import", "data.file=a.jsonl"]
BY_DIFFICULTY = "{a: {data.difficulty: easy}, b: {data.difficulty: hard}}"


def write(folder, text):
    (folder / "study.yaml").write_text(text)
    return folder / "study.yaml"


def losses(folder):
    return [m.value for m in read_metrics(folder / "metrics.jsonl") if m.metric == "loss"]


def scores(folder):
    of_the_machine = ("tokens_per_second", "peak_memory_gib")
    return [m for m in read_metrics(folder / "metrics.jsonl") if m.metric not in of_the_machine]


def test_a_grid_is_every_combination_over_the_config_that_holds_it(tmp_path):
    grid = "grid:\n  train.formats: [[input], [input, output]]\n  seed: [3, 4]"
    points = load_grid(write(tmp_path, f"extends: quickstart\n{grid}"), ["train.max_steps=9"])
    assert [(point.config.train.formats, point.config.seed) for point in points] == [
        (("input",), 3),
        (("input",), 4),
        (("input", "output"), 3),
        (("input", "output"), 4),
    ]
    assert {(p.config.train.lora_rank, p.config.train.max_steps) for p in points} == {(16, 9)}
    assert points[3].values == {"train.formats": "input+output", "seed": "4"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sead: [1, 2]", "line 2: unknown key 'sead'. Did you mean 'seed'"),
        ("seed: 1", "line 2: the grid needs a list"),
        ("seed: []", "line 2: the grid needs a list"),
        ("seed: [1, x]", "line 2: seed is 'x'"),
        ("train: [{max_steps: 1}]", "line 2: 'train' is a section"),
        ("cluster.nodes: [1, 2]", "line 2: all runs of a study share cluster.nodes"),
        ("train.learning_rate: [1e-4, 0.0001]", "one run twice"),
        (f"seed: {list(range(1001))}", "1,001 runs"),
        ("data.seed: [1, 2]", "Override: the grid varies data.seed"),
        ("", "grid should hold lines"),
        ("arm: [a, b]", "line 2: `arm` should hold lines"),
        ("size: {a: {seed: 1}}", "Named groups of settings go under `arm`"),
        ("arm: {a: {sead: 1}}", "line 2: unknown key 'sead'"),
        ("arm: {a: {data.seed: 1}, b: {data.seed: 2}}", "Override: the grid varies data.seed"),
        ("arm: {a: {cluster: {nodes: 2}}}", "all runs of a study share cluster.nodes"),
        ("arm: {a: {seed: 1}, b: {}}\n  seed: [2]", "the arm 'a' sets seed, which the grid also"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_a_grid_is_named(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        load_grid(write(tmp_path, f"grid:\n  {line}"), ["data.seed=5"])


@pytest.mark.parametrize("name", preset_names(STUDIES))
def test_every_study_preset_has_runs_that_differ(name):
    assert len({point.config.model_dump_json() for point in load_grid(name)}) > 1


def test_an_override_or_a_file_replaces_one_axis_and_keeps_the_others(tmp_path):
    path = write(tmp_path, "extends: plateau\ngrid: {seed: [4, 5]}")
    points = load_grid(path)
    assert points == load_grid("plateau", ["grid.seed=[4, 5]"])
    assert len(points) == 10
    assert points[3].values == {"arm": "medium-96", "seed": "5"}
    assert (points[3].config.split.train_functions, points[3].config.seed) == (96, 5)


@pytest.mark.parametrize("name", ["strictness", "strictness-full"])
def test_turning_planting_off_leaves_each_level_and_its_control(name):
    assert {p.config.plant.share for p in load_grid(name, ["plant.share=0.2"])} == {0, 0.2}
    configs = [point.config for point in load_grid(name, ["plant.share=0"])]
    assert [c.decontam.level for c in configs if not c.split.control] == list(LEVELS)
    assert [c.decontam.level for c in configs if c.split.control] == list(LEVELS[1:])


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("plateau", [*IMPORT, f"grid.arm={BY_DIFFICULTY}"], "varies data.difficulty, which"),
        ("traces", ["grid.train.max_steps=[1, 2]"], "train.max_steps would be ignored"),
        ("traces", ["train.max_steps=2"], "train.max_steps would be ignored"),
    ],
)
def test_a_setting_that_would_change_nothing_is_refused(name, overrides, message):
    with pytest.raises(InputError, match=message):
        load_grid(name, overrides)


def test_arms_are_picked_by_name_from_those_last_defined(tmp_path):
    def arms(source, *overrides):
        return [point.values["arm"] for point in load_grid(source, overrides)]

    every = {point.values["arm"]: point for point in load_grid("strictness")}
    picked = load_grid("strictness", ["grid.arm=[minhash, none]"])
    assert picked == [every["none"], every["minhash"]]
    path = write(tmp_path, "extends: strictness\ngrid: {arm: [none, pair]}")
    assert (arms(path), arms(path, "grid.arm=ngram")) == (["none", "pair"], ["ngram"])
    assert arms("plateau", *IMPORT, "grid.arm=[quarter]") == ["quarter"]
    with pytest.raises(InputError, match=r"no arm 'minhsh'\. Did you mean 'minhash'"):
        arms("strictness", "grid.arm=[none, minhsh]")
    with pytest.raises(InputError, match=r"no arm 'easy-384' for imported data\. Choose from"):
        arms("plateau", *IMPORT, "grid.arm=[easy-384]")
    for wrong in ("[]", "[[none]]"):
        with pytest.raises(InputError, match="list the arms by name"):
            arms("strictness", f"grid.arm={wrong}")


@pytest.mark.parametrize(("left", "sizes"), [(50_000, [384, 96, 24]), (64, [64, 16, 4])])
def test_plateau_shrinks_imported_data_of_any_size_by_four_and_sixteen(left, sizes):
    splits = [point.config.split for point in load_grid("plateau", IMPORT)]
    samples = [Sample(str(n), f"def f(): return {n}", "", str(n)) for n in range(min(left, 500))]
    drawn = [draw_functions(samples, split) for split in splits]
    assert list(map(len, drawn)) == [split.functions_to_train(left) for split in splits] == sizes
    assert drawn[0] > drawn[1] > drawn[2]


def test_a_grid_of_steps_under_a_budget_of_tokens_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no effect when train\.max_tokens is set"):
        load_grid(write(tmp_path, "train.max_tokens: 900\ngrid: {train.max_steps: [1, 2]}"))


def test_an_arm_that_withstands_an_override_is_named(caplog):
    points = load_grid("traces", ["train.max_tokens=500"])
    assert [point.config.train.max_tokens == 500 for point in points] == [True, True, False]
    assert "The arm 'trace+reward' keeps its own train.max_tokens" in caplog.text


def test_an_arm_that_agrees_with_an_override_draws_no_warning(caplog):
    load_grid("strictness", ["plant.share=0"])
    assert "keeps its own" not in caplog.text


def test_a_study_and_a_run_are_not_taken_for_each_other(tmp_path):
    path = write(tmp_path, "grid: {seed: [0, 1]}")
    with pytest.raises(InputError, match="Give it to `cruxtune study`"):
        load_config(path)
    with pytest.raises(InputError, match="has no grid"):
        run_study("quickstart", tmp_path / "out")
    (tmp_path / "report.html").write_text("the user's")
    with pytest.raises(InputError, match="something other than a study"):
        run_study(path, tmp_path)
    lay_out(place_runs(load_grid(path), tmp_path / "begun"), tmp_path / "begun")
    with pytest.raises(InputError, match="holds a study, and this is one run"):
        run("quickstart", tmp_path / "begun", until="data")
    with pytest.raises(InputError, match="neither a run nor a study"):
        report(tmp_path / "begun" / "runs")


def test_another_grid_does_not_take_begun_runs_off_the_page_in_silence(tmp_path, caplog):
    def place(seeds):
        return place_runs(load_grid(write(tmp_path, f"grid: {{seed: {seeds}}}")), tmp_path / "out")

    lay_out(place([7]), tmp_path / "out")
    lay_out(runs := place([0, 1, 2]), tmp_path / "out")
    for member in runs[:2]:
        write_text(member.folder.train / "settings.json", "{}")
    with pytest.raises(InputError, match=r"holds another study: .* such as seed=0"):
        place([2, 3])
    assert "not in this grid" not in caplog.text
    place([1, 3])
    assert [m.split()[0] for m in caplog.messages if "not in this grid" in m] == ["seed=0"]


@pytest.mark.parametrize(
    ("differing", "reused"),
    [
        ("data/samples.jsonl", ["heldout-output", "test-output"]),
        ("decontam/heldout.jsonl", ["test-output"]),
        ("benchmark.jsonl", ["heldout-output"]),
        ("eval/step-0/weights.json", []),
    ],
)
def test_first_answers_are_reused_only_for_the_same_items_and_weights(tmp_path, differing, reused):
    runs = place_runs(load_grid(write(tmp_path, "grid: {data.seed: [0, 1]}")), tmp_path / "out")
    giver, taker = (member.folder for member in runs)
    for split in ("train", "heldout", "test"):
        write_text(giver.evaluation(0, split, "output") / "generations.json", "{}")
    for folder in (giver, taker):
        for name in ("decontam/heldout.jsonl", "benchmark.jsonl", "eval/step-0/weights.json"):
            write_text(folder.root / name, "the same")
    write_text(taker.root / differing, "another")
    reuse_first_answers(runs[1].config, taker, [giver])
    assert sorted(file.parent.name for file in taker.eval.glob("*/*/generations.json")) == reused


def test_values_that_are_no_file_names_get_folders_of_their_own(tmp_path):
    path = write(tmp_path, f"grid:\n  model.name: [../a/b, ../a b, {'x' * 300}1, {'x' * 300}2]")
    folders = {run.folder.root for run in place_runs(load_grid(path), tmp_path / "out")}
    assert len(folders) == 4
    assert all(f.parent == tmp_path / "out" / "runs" and len(f.name) < 200 for f in folders)


@pytest.mark.slow
def test_runs_share_stages_resume_and_match_runs_made_alone(tiny_model, tmp_path, caplog):
    out, grid = tmp_path / "out", {"split.train_functions": [5, 9], "seed": [0]}
    with caplog.at_level("INFO", "cruxtune"):
        run_study(write_tiny_config(tmp_path, tiny_model, grid=grid), out)
    assert [caplog.messages.count(f"Evaluating step {step}.") for step in (0, 2)] == [1, 2]
    first = out / "runs" / "seed=0,split.train_functions=5"
    assert len(read_json(first / "provenance.json")["launches"]) == 1
    assert sum("already done" in message for message in caplog.messages) == 1  # The shared data.
    trained = (first / "train" / "done.json").stat().st_mtime_ns

    moved = shutil.move(out, tmp_path / "moved")
    grid["seed"].append(1)
    run_study(write_tiny_config(tmp_path, tiny_model, grid=grid), moved)
    runs = tmp_path / "moved" / "runs"
    assert (runs / first.name / "train" / "done.json").stat().st_mtime_ns == trained
    shared = sorted(path.name.split("-")[0] for path in (tmp_path / "moved" / "shared").iterdir())
    assert shared == ["data", "decontam", "decontam"]
    page = (tmp_path / "moved" / "report.html").read_text()
    assert "4 of 4 runs have finished" in page
    assert 'href="runs/seed%3D1%2Csplit.train_functions%3D9/report.html"' in page

    exported = export(moved, tmp_path / "winner")
    [winner] = winning_run(StudyFolder(moved)).glob("train/checkpoints/step-2/*.safetensors")
    assert read_json(exported.folder / "settings.json")["weights"] == hash_file(winner)

    with pytest.raises(InputError, match=r"train\.max_steps was 2 and is now 3"):
        run_study(tmp_path / "tiny.yaml", moved, overrides=["train.max_steps=3"])
    config = write_tiny_config(tmp_path, tiny_model, **{"split.train_functions": 9, "seed": 1})
    alone = run(config, tmp_path / "alone", until="train")
    assert losses(alone) == losses(runs / "seed=1,split.train_functions=9")
    for answers in ("test-output/generations.json", "heldout-input/scored.json"):
        reusing = runs / "seed=1,split.train_functions=9" / "eval/step-0" / answers
        assert reusing.read_text() == (alone / "eval/step-0" / answers).read_text()
    assert losses(alone) != losses(runs / "seed=0,split.train_functions=9")


@pytest.mark.slow
def test_a_run_left_with_anothers_samples_ends_as_if_it_had_trained(tiny_model, tmp_path, caplog):
    planted = {"plant.share": 1, "plant.kinds": ["verbatim"], "decontam.level": "function"}
    arms = {"clean": {}, "cleaned": planted, "dirty": planted | {"decontam.level": "none"}}
    with caplog.at_level("INFO", "cruxtune"):
        run_study(write_tiny_config(tmp_path, tiny_model, grid={"arm": arms}), tmp_path / "out")
    assert caplog.messages.count("Evaluating step 2.") == 2

    reusing = tmp_path / "out" / "runs" / "arm=cleaned"
    alone = run(write_tiny_config(tmp_path, tiny_model, **planted), tmp_path / "alone")
    assert scores(reusing) == scores(alone)
    assert "items (leak run)" in {metric.benchmark for metric in scores(reusing)}
    for name in (
        "eval/step-2/test-output/scored.json",
        "train/checkpoints/step-2/checkpoint.json",
        "train/done.json",
        "analysis.json",
    ):
        assert read_json(reusing / name) == read_json(alone / name)


@pytest.mark.slow
def test_a_run_that_fails_does_not_stop_the_others(tiny_model, tmp_path, capsys):
    config = write_tiny_config(tmp_path, tiny_model, grid={"train.max_length": [8, 1024]})
    with pytest.raises(CruxtuneError, match=r"1 of 2 runs failed.*\ntrain\.max_length=8: "):
        study.command(str(config), tmp_path / "out")
    assert "Only train.max_length=1024 has scores so far." in capsys.readouterr().out
    assert "1 of 2 runs have finished" in (tmp_path / "out" / "report.html").read_text()
