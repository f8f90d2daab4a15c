"""From a served model through `evaluate` to the page, as docs/analysis.md tells it."""

import csv
import json
import re

import pytest

import cruxtune
from cruxtune.analysis.models.analyse import find
from cruxtune.analysis.models.sections import models_page
from cruxtune.core.files import write_jsonl
from cruxtune.inference import endpoint
from tests.analysis.browser import opened
from tests.inference.servers import completion, scripted_server

HOSTILE = "=</script><b>$x^$"


def respond(request):
    """Of 20 sums it knows 10; 16 if it may reason; and 7 if the variable's name is gone."""
    prompt = request.json["prompt"]
    number, reasons = int(re.findall(r"assert f\((\d+)\)", prompt)[-1]), "[THOUGHT]" in prompt
    known = 16 if reasons else 7 if "x1" in prompt else 10
    answer = 2 * number if number < known else -1
    return completion(f"[/THOUGHT]\n[ANSWER]\n{answer}\n" if reasons else f" {answer}\n")


@pytest.fixture(scope="module")
def evals(tmp_path_factory):
    root = tmp_path_factory.mktemp("evals")
    code = "def f(number):\n    return number + {}"
    rows = ({"code": code.format(n), "input": f"{n}", "output": f"{2 * n}"} for n in range(20))
    write_jsonl(root / "sums.jsonl", rows)
    with pytest.MonkeyPatch.context() as patch, scripted_server(respond) as (address, _):
        for variable in endpoint.KEY_VARIABLES:
            patch.delenv(variable, raising=False)
        common = {"endpoint": address, "benchmark": root / "sums.jsonl", "task": "output"}
        for folder, model, options in (
            ("plain", "served", {}),
            ("thinking", "served", {"prompt": "cot"}),
            ("anonymous", "served", {"rename_variables": True}),
            ("rival", "another", {}),
        ):
            cruxtune.evaluate(model, root / folder, samples=1, workers=1, **common, **options)
    return root


def test_evaluations_pair_up_by_what_they_recorded(evals):
    found = find([evals])
    assert found.lineup.labels == ["thinking", "plain", "rival"]
    effects = [(e.model, e.variant, e.difference) for e in (*found.cot, *found.renaming)]
    assert effects == [("plain", "thinking", 30), ("plain", "anonymous", -15)]
    assert any("prompts are compared: cot for thinking" in note for note in found.caveats)


def test_even_one_model_is_drawn_beside_the_echo_floor_if_the_benchmark_is_known(evals):
    found = find([evals / "plain"], benchmark=evals / "sums.jsonl")
    # Only for 0 is twice the number the number itself.
    assert [floor["pass_at_1"]["value"] for floor in found.to_json()["echo_floors"]] == [5]
    _, text, figure = models_page(found).sections[0].blocks
    assert "is 5.0% on outputs, with the first argument" in text
    (line,) = (c for c in figure.plot.axes[0].collections if c.get_label() == "echo floor")
    assert line.get_segments()[0][0, 0] == 5
    assert "give --benchmark" in models_page(find([evals / "plain"])).sections[0].blocks[1]


def test_a_renamed_evaluation_is_never_ranked_against_another_model(evals):
    with pytest.raises(cruxtune.InputError, match="'anonymous' was asked with renamed variables"):
        find([evals / "rival", evals / "anonymous"])
    with pytest.raises(cruxtune.InputError, match="Put it second"):
        find([evals / "rival", evals / "anonymous"], renamed=["anonymous=rival"])


def test_the_command_ends_in_a_page_where_labels_stay_text(cli, browser, evals, tmp_path):
    options = ["--label", f"rival={HOSTILE}", "--benchmark", evals / "sums.jsonl"]
    done = cli("analyse", evals, "--out", tmp_path, *options)
    assert done.returncode == 0, done.stderr
    assert re.search(r"output +thinking +80\.0 \[.*\] +- +2 of 2", done.stdout)
    assert re.search(r"output +plain +anonymous +-15\.0", done.stdout)
    assert json.loads((tmp_path / "analysis.json").read_text())["cot"][0]["gained"] == 6
    with (tmp_path / "tables/scores.csv").open() as file:
        scores = {row["model"]: float(row["output pass@1"]) for row in csv.DictReader(file)}
    assert scores == {"thinking": 80, "plain": 50, f"'{HOSTILE}": 50}
    assert (tmp_path / "figures/renaming.pdf").read_bytes().startswith(b"%PDF")
    with opened(browser, tmp_path / "report.html") as tab:
        text = tab.inner_text("body")
        assert "thinking is significantly above every other model, at 80.0%" in text
        assert HOSTILE in text
        assert str(evals) not in text
        assert tab.locator("svg").count() == len(list(tmp_path.glob("figures/*.svg"))) == 10


def test_an_analysis_replaces_its_own_folder_and_no_other(cli, evals, leaderboard_file, tmp_path):
    cruxtune.analyse(evals / "plain", tmp_path / "out")
    done = cli("analyse", evals / "thinking", "--out", tmp_path / "out", "--json")
    assert json.loads(done.stdout) == json.loads((tmp_path / "out/analysis.json").read_text())
    assert json.loads(done.stdout)["finding"] == "On output prediction, thinking scores 80.0%."

    leaderboard_file("beside_it.json", [1, 2])
    assert not any("Left out" in note for note in find([tmp_path]).caveats)

    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(cruxtune.InputError, match="comes from elsewhere"):
        cruxtune.analyse(evals / "plain", tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_models_with_different_tasks_share_a_page(leaderboard_file):
    names = ("a_input", "a_output", "b_output", "c_input", "d_output")
    found = find([leaderboard_file(f"{name}.json", [n, 9, 0]) for n, name in enumerate(names)])
    scores = models_page(found).sections[0].blocks[0]
    filled = {row[0]: [cell is not None for cell in row[1::2]] for row in scores.rows}
    assert filled == {"a": [True, True], "b": [False, True], "c": [True, False], "d": [False, True]}
