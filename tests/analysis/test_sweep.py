"""A sweep's ranking, page and winner, from runs whose answers are scripted."""

import csv
import shutil

import pytest

from cruxtune.analysis.report import report
from cruxtune.analysis.studies.arms import read_members
from cruxtune.analysis.studies.ranking import rank_arms
from cruxtune.analysis.studies.winner import ranking_table, verdict
from cruxtune.cli.commands.study import print_ranking
from cruxtune.core.errors import InputError
from cruxtune.core.files import write_json, write_jsonl
from cruxtune.core.run_folder.layout import StudyFolder
from cruxtune.core.run_folder.study_index import read_index, write_index
from cruxtune.runs.export import winning_run
from tests.analysis.browser import opened
from tests.analysis.scripted_runs import sums
from tests.analysis.test_studies import scripted_study

SLOW, FAST = "train.learning_rate=0.0001", "train.learning_rate=0.001"
SOLVED = {(1e-4, 0): 4, (1e-4, 1): 5, (1e-4, 2): 6, (1e-3, 0): 15, (1e-3, 1): 17, (1e-3, 2): 16}
"""By rate and seed, how many of the 20 heldout items a run ends up solving."""
HELDOUT = {"data.functions": 110, "eval.heldout_items": 20, "eval.tasks": ["output"]}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory, sandbox):
    """The rate that wins on heldout loses on the test split."""

    def script(member):
        solved = SOLVED[member.config.train.learning_rate, member.config.seed]

        by_split = {"heldout": solved, "test": 22 - solved, "dev": solved // 4}
        return lambda step, split, task, index, _: index < by_split[split] * step // 10

    root = tmp_path_factory.mktemp("sweep")
    write_jsonl(root / "dev.jsonl", sums(4))
    grid = {"train.learning_rate": [1e-4, 1e-3], "seed": [0, 1, 2]}
    settings = HELDOUT | {"decontam.level": "pair", "eval.every": 5, "grid": grid}
    settings["eval.benchmarks.dev"] = str(root / "dev.jsonl")
    return scripted_study(root, sandbox, script, settings)[0]


def part_of(study, folder, keep):
    """A copy of the study whose index has only the runs that `keep` picks by their values."""
    copy = StudyFolder(shutil.copytree(study.root, folder / "copy", symlinks=True))
    write_index(copy, [run for run in read_index(copy) if keep(run.values)])
    return copy


def test_the_page_and_the_terminal_rank_by_heldout_alone(sweep, browser, capsys):
    write_json(sweep.run(f"seed=2,{SLOW}").analysis, {"diagnosis": {"limit": "too_few_steps"}})
    with opened(browser, report(sweep.root)) as tab:
        limits = tab.locator("figure.table[data-name=runs] td:last-child").all_text_contents()
        assert limits == ["", "", "too few steps", "", "", ""]
        assert f"export takes the run seed=1,{FAST}." in tab.inner_text("main")
        finding = tab.inner_text(".finding")
        rows = tab.locator("figure.table[data-name=ranking] tbody tr")
        shown = [row.locator("td").all_text_contents() for row in rows.all()]
        for name in ("ranking", "sweep-accuracy", "sweep-benchmarks", "sweep-loss"):
            figure = tab.locator(f"figure.plot[data-name={name}] svg")
            assert figure.bounding_box()["height"] > 100
            assert FAST in figure.text_content()
            assert SLOW in figure.text_content()
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert f"{FAST} wins on heldout pass@1, with 80.0, the mean of 3 seeds." in finding
    assert f"Its lead over {SLOW} is 55.0 points" in finding
    assert "beyond the noise" in finding
    assert "0.001 is the highest train.learning_rate in the grid" in finding
    assert [[cell.partition(" (")[0] for cell in row] for row in shown] == [
        [FAST, "3", "80.0", "5.0", "", "", "25.0", "91.7"],
        [SLOW, "3", "25.0", "5.0", "-55.0", "no", "70.8", "25.0"],
    ]

    print_ranking(sweep.root)
    printed = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert printed[2:4] == [" ".join(filter(None, row)) for row in shown]
    assert finding.splitlines()[0] in printed
    with (sweep.root / "tables" / "sweep-accuracy.csv").open() as file:
        assert [FAST, "heldout, output prediction", "10", "80.0", "75.0", "85.0"] in csv.reader(
            file
        )


def test_the_winner_is_the_best_seed_of_the_best_arm(sweep, tmp_path, caplog):
    assert winning_run(sweep).name == f"seed=1,{FAST}"
    copy = part_of(sweep, tmp_path, lambda values: True)
    (copy.run(f"seed=1,{FAST}").train / "done.json").unlink()
    assert winning_run(copy).name == f"seed=2,{FAST}"
    assert "1 of the 6 runs have no final scores" in caplog.text
    lead, caveat = verdict(rank_arms(read_members(copy)))
    assert "leads so far" in lead
    assert caveat.startswith("Only 2 of its 3 runs have final scores.")


def test_a_grid_of_seeds_alone_gives_their_range(sweep, tmp_path):
    copy = part_of(sweep, tmp_path, lambda values: values["train.learning_rate"] == "0.001")
    assert verdict(rank_arms(read_members(copy))) == [
        "Heldout pass@1 is 80.0, the mean of 3 seeds. They range from 75.0 to 85.0."
    ]


def test_a_lead_of_one_item_is_noise_and_other_data_cannot_be_ranked(tmp_path, sandbox):
    def script(member):
        solved = {"a": 4, "b": 5, "tie": 5, "other": 8}[member.values["arm"]]
        return lambda step, split, task, index, _: step > 0 and index < solved - (task == "input")

    arms = {"a": {}, "b": {"train.weight_decay": 1}, "tie": {"train.weight_decay": 2}}
    arms["other"] = {"data.seed": 1}
    settings = {
        "eval.heldout_items": 8,
        "eval.test_items": 0,
        "decontam.level": "pair",
        "grid": {"arm": arms},
    }
    study, _ = scripted_study(tmp_path, sandbox, script, settings)
    members = read_members(study)

    [said] = verdict(rank_arms(members[:2]))
    assert said.startswith("b comes first on heldout pass@1, with 56.2, but is no clear winner.")
    assert "Its lead over a is 12.5 points" in said
    assert "which is within the noise" in said
    assert "tie with tie, which comes later" in verdict(rank_arms(members[:3]))[0]
    table = ranking_table(rank_arms(members))
    assert [row[:2] for row in table.rows] == [["b", 1], ["tie", 1], ["a", 1], ["other", 2]]
    with pytest.raises(InputError, match="cannot be ranked: they have 2 different heldout sets"):
        winning_run(study)
