"""A study's page, from real data and decontam stages and a model whose answers are scripted."""

import pytest
import yaml

from cruxtune.analysis.page.parts import Table
from cruxtune.analysis.report import report
from cruxtune.analysis.studies.arms import finished_arms, read_members
from cruxtune.analysis.studies.report import study_page
from cruxtune.core.config.grid import load_grid
from cruxtune.core.files import read_json, read_jsonl, write_json, write_jsonl
from cruxtune.core.run_folder.layout import StudyFolder
from cruxtune.core.run_folder.metrics import Metric, record_metrics
from cruxtune.pipeline import run
from cruxtune.runs.study import lay_out, place_runs
from tests.analysis.browser import opened
from tests.analysis.scripted_runs import play

ITEMS = [
    {
        "code": f"def f(x):\n    y = x * {n}\n    if y > {n}:\n        y += 1\n    return y",
        "input": "2",
        "output": str(2 * n + 1),
    }
    for n in range(2, 26)
]


def scripted_study(root, sandbox, script, settings, skip=()):
    """`script(run)` gives that run's script for `play`."""
    write_jsonl(root / "items.jsonl", ITEMS)
    common = {
        "benchmark": str(root / "items.jsonl"),
        "workers": 1,
        "data": {"functions": 40, "inputs": 1},
        "train.max_steps": 10,
        "eval": {"every": 10, "train_items": 0, "heldout_items": 0, "temperature": 0},
    }
    (root / "study.yaml").write_text(yaml.safe_dump(common | settings, sort_keys=False))
    runs = place_runs(load_grid(root / "study.yaml"), root / "out")
    lay_out(runs, root / "out")
    for member in (member for member in runs if member.values.get("arm") not in skip):
        run(member.folder.config, member.folder.root, until="decontam")
        play(member.folder, sandbox, script(member))
        samples = len(list(read_jsonl(member.folder.train_samples)))
        examples = samples * len(member.config.train.formats)
        write_json(member.folder.train / "summary.json", {"examples": examples})
    return StudyFolder(root / "out"), runs


def table(page, name, task="output"):
    blocks = (block for section in page.sections for block in section.blocks)
    found = next(block for block in blocks if isinstance(block, Table) and block.name == name)
    rows = (dict(zip(found.header, row, strict=True)) for row in found.rows)
    return [row for row in rows if row.get("task", task) == task]


def values(rows, column):
    return [row[column] and round(row[column].value, 1) for row in rows]


def parrot(member):
    """Knows just the items of which it has trained on a copy."""
    known = {row.get("leak") for row in read_jsonl(member.folder.train_samples)}
    return lambda step, split, task, index, sample: step > 0 and sample.id in known


def test_inflation_is_what_each_level_leaves_of_the_planted_copies(tmp_path, sandbox, browser):
    arms = {
        "unplanted": {"plant.share": 0},
        "canonical": {"decontam.level": "canonical"},
        "none": {"decontam.level": "none"},
        "function": {"decontam.level": "function"},
        "</script>control": {"decontam.level": "canonical", "split.control": True},
        "queued": {"decontam.level": "pair"},
    }
    plant = {"share": 0.5, "inputs": 0, "kinds": ["verbatim", "renamed"]}
    settings = {"plant": plant, "grid": {"arm": arms}}
    study, runs = scripted_study(tmp_path, sandbox, parrot, settings, skip=["queued"])
    page = study_page(study, 3)

    levels = table(page, "inflation")
    assert [row["level"] for row in levels] == ["none", "function", "canonical", "nothing planted"]
    assert values(levels, "inflation, touched") == [100, 50, 0, None]
    assert values(levels, "inflation, clean") == [0, 0, 0, None]
    assert values(levels, "inflation, all") == [50, 25, 0, None]
    copies = table(page, "copies")
    assert [row["verbatim: left of 6"] for row in copies] == [6, 0, 0]
    assert values(copies, "renamed: inflation") == [100, 100, 0]
    left = sum("planted" in row for row in read_jsonl(runs[4].folder.train_samples))
    assert 0 < left < 12
    gaps = values(table(page, "controls"), "control minus level, touched")
    assert gaps == [round(100 * left / 12, 1)]
    assert table(page, "runs")[2]["test output"] == levels[0]["pass@1"]
    assert "+100.0 points" in page.finding
    assert "Level canonical leaves just that run's samples" in page.finding
    assert page.subtitle.endswith("SmolLM2-135M, tested on items. 5 of 6 runs have finished.")
    assert any(note.startswith("In (none): The training data is not") for note in page.caveats)
    assert table(page, "runs")[-1]["run"] == "not begun"
    [same] = (note for note in page.caveats if "the same samples" in note)
    assert same.startswith("(unplanted) and (canonical) were left")

    with opened(browser, report(study.root)) as tab:
        assert "</script>control" in tab.inner_text("body")
    assert (study.root / "figures" / "inflation.pdf").is_file()
    assert "echo floor" in (study.root / "figures" / "last-scores.svg").read_text()


def test_a_level_at_which_no_inflation_shows_owns_up_to_the_copies_it_leaves(tmp_path, sandbox):
    arms = {
        "unplanted": {"plant.share": 0},
        "none": {"decontam.level": "none"},
        "function": {"decontam.level": "function"},
    }
    plant = {"share": 0.5, "inputs": 0, "kinds": ["verbatim", "renamed"]}

    def script(member):
        learns = member.config.decontam.level == "none"
        return parrot(member) if learns else lambda *_: False

    study, _ = scripted_study(tmp_path, sandbox, script, {"plant": plant, "grid": {"arm": arms}})
    finding = study_page(study, 3).finding
    assert "At function, inflation no longer shows: +0.0 points" in finding
    assert finding.endswith("though 6 of the 12 copies get through.")


def test_with_nothing_planted_the_datas_own_matches_are_the_touched_items(tmp_path, sandbox):
    others = [{"code": f"def f(s):\n    return s.center({n})", "input": "'a'"} for n in range(4)]
    lists = [{"code": "def f(a):\n    return sorted(a)[::2]", "input": "[3, 1]"}]
    write_jsonl(tmp_path / "own.jsonl", [*ITEMS[:1], *others, *lists])
    settings = {
        "data": {"source": "import", "file": str(tmp_path / "own.jsonl")},
        "decontam.threshold": 1,
        "train.max_steps": 2,
        "train.batch_size": 1,
        "grid": {"decontam.level": ["function", "none"]},
    }

    def script(member):
        return lambda step, split, task, index, _: member.config.decontam.level == "none"

    page = study_page(scripted_study(tmp_path, sandbox, script, settings)[0], 3)
    none, strictest = table(page, "inflation")
    assert (none["inflation, touched"].n, none["inflation, clean"].n) == (1, 23)
    assert strictest["inflation, all"] is None
    assert "against the run at level function" in page.finding
    assert "Training covered only " in page.finding


def test_sizes_are_set_against_accuracy_as_the_mean_over_seeds(tmp_path, sandbox):
    def script(member):
        solved = member.config.split.train_functions + 6 * member.config.seed
        return lambda step, split, task, index, _: step > 0 and index < solved

    grid = {"split.train_functions": [12, 3], "seed": [0, 1]}
    settings = {"train.batch_size": 6, "grid": grid}
    page = study_page(scripted_study(tmp_path, sandbox, script, settings)[0], 3)
    gains = table(page, "gains")
    assert [(row["functions"], row["passes"]) for row in gains] == [(12, 2.5), (3, 10)]
    assert values(gains, "test pass@1") == [62.5, 25]
    assert "12 functions (2.5 epochs) score +37.5 points" in page.finding
    assert any("mean of 2 seeds" in caveat for caveat in page.caveats)


def test_the_finding_names_one_epoch_and_what_the_repeated_data_memorised(tmp_path, sandbox):
    def script(member):
        repeated = member.config.split.train_functions == 3
        return lambda step, split, task, index, _: step > 0 and split == "train" and repeated

    settings = {
        "train.batch_size": 6,
        "eval.train_items": 3,
        "eval.heldout_items": 3,
        "grid": {"split.train_functions": [30, 3]},
    }
    finding = study_page(scripted_study(tmp_path, sandbox, script, settings)[0], 3).finding
    assert "30 functions (1 epoch) score +0.0 points" in finding
    assert "3 functions (10 epochs). Memorisation of the latter is +100.0 points" in finding


def test_a_level_is_not_cleared_while_copies_get_through_and_no_planted_run_is_the_papers(
    tmp_path, sandbox
):
    def script(member):
        verbatim = {
            r["leak"]
            for r in read_jsonl(member.folder.train_samples)
            if r.get("planted") == "verbatim"
        }
        return lambda step, split, task, index, sample: step > 0 and sample.id in verbatim

    arms = {
        "unplanted": {"plant.share": 0, "decontam.level": "function"},
        "none": {"decontam.level": "none"},
        "function": {"decontam.level": "function"},
        "mismatched": {"decontam.level": "function", "train.formats": ["input"]},
    }
    plant = {"share": 1, "inputs": 0, "kinds": ["verbatim", "renamed"]}
    settings = {"plant": plant, "train.formats": ["output"], "eval.tasks": ["output"]}
    study, _ = scripted_study(tmp_path, sandbox, script, settings | {"grid": {"arm": arms}})
    page = study_page(study, 3)
    assert [s.title for s in page.sections] == [
        "How strict must decontamination be?",
        "Which arm is best?",
        "Runs",
    ]
    assert page.finding.endswith("though 12 of the 24 copies get through.")


def test_one_level_is_set_against_its_control(tmp_path, sandbox):
    settings = {
        "plant": {"share": 0.5, "inputs": 0, "kinds": ["verbatim"]},
        "eval.tasks": ["output"],
        "grid": {"split.control": [False, True]},
    }
    study, runs = scripted_study(tmp_path, sandbox, parrot, settings)
    left = sum("planted" in row for row in read_jsonl(runs[1].folder.train_samples))
    assert f"touched items score +{100 * left / 12:.1f} points" in study_page(study, 3).finding


def test_difficulties_are_compared_only_at_one_size(tmp_path, sandbox):
    def script(member):
        solved = member.config.split.train_functions
        return lambda step, split, task, index, _: step > 0 and index < solved

    arms = {
        f"{level}-{size}": {"data.difficulty": level, "split.train_functions": size}
        for level, size in (("easy", 3), ("easy", 12), ("medium", 3))
    }
    settings = {"eval.tasks": ["output"], "grid": {"arm": arms}}
    page = study_page(scripted_study(tmp_path, sandbox, script, settings)[0], 3)
    assert "Medium data scores +0.0 points" in page.finding


def test_runs_of_other_weights_or_another_benchmark_are_not_taken_for_seeds(tmp_path, sandbox):
    settings = {"eval.tasks": ["output"], "grid": {"seed": [0, 1, 2, 3]}}
    study, runs = scripted_study(tmp_path, sandbox, parrot, settings)
    write_json(runs[2].folder.train / "settings.json", {"model.revision": "earlier"})
    record = read_json(runs[3].folder.provenance)
    record["benchmark"]["hash"] = "another"
    write_json(runs[3].folder.provenance, record)
    assert [len(arm.members) for arm in finished_arms(read_members(study))] == [2, 1, 1]
    assert any("2 different benchmarks" in caveat for caveat in study_page(study, 3).caveats)


def test_the_papers_runs_are_recognised_and_set_beside_its_peaks(tmp_path, sandbox):
    def script(member):
        def solves(step, split, task, index, _):
            own, leaked = member.config.train.formats == (task,), member.config.split.leak_rate
            return index < (3 if step == 0 else 6 + 6 * own + 6 * bool(leaked))

        return solves

    grid = {"split.leak_rate": [0, 0.5], "train.formats": [["input"], ["output"]]}
    settings = {"decontam.level": "function", "split.train_functions": 10, "grid": grid}
    page = study_page(scripted_study(tmp_path, sandbox, script, settings)[0], 3)
    assert "with 10 of the 24 tested functions among them." in page.finding
    rows = table(page, "beside-the-paper")
    assert values(rows, "pass@1") == [12.5, 50, 75, 25]
    assert [row["the paper's peak"] for row in rows] == [41.2, 58.9, 66.5, 52.3]


@pytest.mark.parametrize(
    ("lora_rank", "tokens", "terms"), [(0, 1050, "At equal"), (4, 1250, "With unequal")]
)
def test_methods_are_called_equal_in_compute_only_if_they_are(
    tmp_path, sandbox, lora_rank, tokens, terms
):
    def script(member):
        solved = 12 if member.config.train.prompt == "trace" else 6
        return lambda step, split, task, index, _: step > 0 and index < solved

    arms = {"trace": {"train.prompt": "trace"}, "direct": {}}
    settings = {"train.lora_rank": lora_rank, "grid": {"arm": arms}}
    study, runs = scripted_study(tmp_path, sandbox, script, settings)
    counts = {"trained": 650, "prompted": 300, "generated": 900}, {"trained": 1000}
    for member, own in zip(runs, counts, strict=True):
        spent = [Metric(10, "train", None, f"tokens_{kind}", n) for kind, n in own.items()]
        record_metrics(member.folder.metrics, spent)
    page = study_page(study, 3)
    assert [row["compute"] for row in table(page, "methods")] == [1000, tokens]
    assert values(table(page, "methods"), "minus direct") == [None, 25]
    assert page.finding.startswith(terms)


def test_the_rewards_gain_is_counted_from_the_end_of_fine_tuning(tmp_path, sandbox):
    def script(member):
        return lambda step, split, task, index, _: index < {0: 3, 10: 6, 12: 18}[step]

    study, _ = scripted_study(tmp_path, sandbox, script, {"grid": {"reward.steps": [0, 2]}})
    assert values(table(study_page(study, 3), "methods"), "reward's gain") == [None, 50]


def test_a_run_that_is_not_over_shows_no_score(tmp_path, sandbox):
    grid = {"arm": {"begun": {"train.learning_rate": 1}, "waiting": {}}}
    study, runs = scripted_study(tmp_path, sandbox, parrot, {"grid": grid})
    (runs[0].folder.train / "done.json").unlink()
    record_metrics(runs[1].folder.metrics, [Metric(11, "train", None, "loss", 1.0)])
    assert table(study_page(study, 3), "runs") == [
        {"arm": "begun", "run": "unfinished"},
        {"arm": "waiting", "run": "not evaluated"},
    ]
