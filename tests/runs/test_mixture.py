"""One real run on three sources, and what each command makes of it."""

import csv
from collections import Counter
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

import cruxtune
from cruxtune.analysis.mixture import mixture_table
from cruxtune.analysis.plateau.history import read_histories
from cruxtune.core.config.load import load_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.token_budget import epochs_per_step
from cruxtune.pipeline import run_data_part
from cruxtune.runs.inspection import inspect_examples
from cruxtune.train.data.batches import split_step
from cruxtune.train.reward.questions import choose_questions
from tests.tiny_run import write_tiny_config
from tests.train.runs import save_model

pytestmark = pytest.mark.slow

WEIGHTS = {"made": 0.47, "mine": 0.31, "replay": 0.22}
STEPS, BATCH = 7, 15
TESTED = (
    "def f(words, mark):\n    found = []\n    for word in words:\n        if mark in word:\n"
    "            found.append(word.replace(mark, '').title())\n    return found[::-1]"
)
RENAMED = TESTED.replace("found", "hits").replace("mark", "sign").replace("f(words", "pick(words")


def chat(question, reply):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """`mine` and the replay both repeat ten of the functions that `made` has."""
    folder = tmp_path_factory.mktemp("mixture")
    save_model(folder / "model")
    mix = {
        "made": {"source": "synthesis", "functions": 20},
        "mine": {"source": "import", "file": str(folder / "mine.jsonl")},
        "replay": {"source": "text", "file": str(folder / "replay.jsonl")},
    }
    file = write_tiny_config(
        folder,
        folder / "model",
        **{
            "data.mix": {name: {**mix[name], "weight": WEIGHTS[name]} for name in mix},
            "train.max_steps": STEPS,
            "train.batch_size": BATCH,
            "train.formats": ["output"],
            "eval.tasks": ["output"],
            "eval.train_items": 4,
            "eval.heldout_items": 6,
        },
    )
    item = {"id": "tested", "code": TESTED, "input": "['a-b'], '-'", "output": "['Ab']"}
    write_jsonl(folder / "items.jsonl", [item])
    cruxtune.generate(10, folder / "made", inputs=2, workers=1)
    shared = list(read_jsonl(folder / "made/samples.jsonl"))
    write_jsonl(folder / "mine.jsonl", [*shared, item])
    functions = dict.fromkeys(row["code"] for row in shared)
    replay = [
        {"id": "in a text", "text": f"Try this:\n\n```python\n{TESTED}\n```\n\nIt is quick."},
        {"id": "in a chat", "messages": chat("Any tips?", f"Yes.\n```python\n{RENAMED}\n```")},
        {"id": "prose", "text": "The tide comes in twice a day."},
        {"id": "talk", "messages": chat("Two and two?", "Four.") + chat("And one?", "Five.")},
        {"title": "No text"},
        *({"text": code} for code in functions),
    ]
    write_jsonl(folder / "replay.jsonl", replay)
    return file


@pytest.fixture(scope="module")
def trained(config):
    """The run, whose data two jobs began, and the examples that its trainer was given."""
    folder = RunFolder(config.with_name("run"))
    for part in range(2):
        run_data_part(load_config(config), folder, part, 2)
    assert list(folder.data.glob("sources/made/shards/*"))
    with patch("cruxtune.train.trainers.sft.split_step", wraps=split_step) as spy:
        cruxtune.run(config, folder.root)
    return folder, [example for call in spy.call_args_list for example in call.args[0]]


def rows(*files):
    return [row for file in files for row in read_jsonl(file)]


def table(folder, name):
    with (folder.root / "tables" / f"{name}.csv").open(encoding="utf-8-sig") as file:
        return {row["source"]: row for row in csv.DictReader(file)}


def test_trained_shares_are_within_a_point_of_the_weights_and_the_report_gives_them(trained):
    folder, examples = trained
    sources = {row["id"]: row["mix_source"] for row in rows(folder.train_samples, folder.replay)}
    taken, reported = Counter(sources[one.id] for one in examples), table(folder, "mixture")
    assert len(examples) == STEPS * BATCH
    for name, weight in WEIGHTS.items():
        share = 100 * taken[name] / len(examples)
        assert abs(share - 100 * weight) < 1
        assert float(reported[name]["trained share"]) == pytest.approx(share)
        distinct = {one.id for one in examples if sources[one.id] == name}
        assert float(reported[name]["epochs"]) == pytest.approx(taken[name] / len(distinct))
    per_step = epochs_per_step(load_config(folder.config), folder)
    assert STEPS * per_step == pytest.approx(float(reported["mine"]["epochs"]), abs=0.1)


def test_a_benchmark_function_is_removed_from_every_source(trained):
    folder, examples = trained
    removed = rows(folder.removed, folder.decontam / "text/removed.jsonl")
    assert {(row["mix_source"], row["id"], row["benchmark_id"]) for row in removed} == {
        ("mine", "tested", "tested"),
        ("replay", "in a text", "tested"),
        ("replay", "in a chat", "tested"),
    }
    ids = {example.id for example in examples}
    assert {"prose", "talk"} <= ids
    assert not ids & {row["id"] for row in removed}


def test_a_heldout_function_is_trained_on_in_no_source(trained):
    folder, _ = trained
    heldout = rows(folder.heldout_samples)
    codes = {name: {r["code"] for r in heldout if r["mix_source"] == name} for name in WEIGHTS}
    assert codes["mine"]
    assert codes["mine"] <= codes["made"]
    training = {
        row.get("code") or row.get("text") for row in rows(folder.train_samples, folder.replay)
    }
    assert not training & codes["made"]
    assert int(table(folder, "rows-by-source")["replay"]["left out"]) >= len(codes["mine"])


def test_each_source_is_scored_on_its_own_heldout_items(trained):
    folder, _ = trained
    mine = {row["id"] for row in rows(folder.heldout_samples) if row["mix_source"] == "mine"}
    history = read_histories(folder)["heldout", "output"]
    assert (len(history.items), len(mine & set(history.items))) == (6, 3)
    scores = np.array([[0, 100 * (item in mine)] for item in history.items])
    shown = mixture_table(folder, {("heldout", "output"): replace(history, scores=scores)})
    assert shown.header[-1] in table(folder, "mixture")["mine"]
    assert [row[-1] and row[-1].value for row in shown.rows] == [0, 100, None]


def test_the_reward_asks_the_sources_of_functions_in_their_shares(trained, config):
    settings = load_config(config, ["reward.steps=13", "reward.prompts=6"])
    questions = choose_questions(settings, trained[0])
    asked = (question for step in range(13) for question in questions.batch(step))
    assert Counter(one.sample.extra["mix_source"] for one in asked) == {"made": 47, "mine": 31}


def test_inspect_shows_each_source_and_leaves_a_chats_questions_unmarked(trained, config):
    assert [one.source for one in inspect_examples(config, count=1)] == list(WEIGHTS)
    *_, talk = inspect_examples(trained[0].root, count=2)
    marked = (token for place, token in enumerate(talk.supervised) if place not in talk.masked)
    assert "".join(marked) == " Four.<end> Five.<end>"


def test_the_plan_gives_the_epochs_of_the_source_with_the_most(config):
    found = cruxtune.plan(config, overrides=["train.max_steps=1000"])
    # Of 21 samples of 11 functions, two functions are held out.
    assert found.epochs == pytest.approx(1000 * BATCH * 0.31 / (21 * 9 / 11))
    assert any("over data.mix.replay" in warning for warning in found.warnings)


def test_a_changed_file_or_weight_is_refused_and_a_deleted_result_is_made_again(trained, config):
    folder, _ = trained
    with pytest.raises(InputError, match=r"data\.mix\.made\.weight was 0\.47"):
        cruxtune.run(config, folder.root, overrides=["data.mix.made.weight=1"])
    file = config.with_name("replay.jsonl")
    original, replay = file.read_bytes(), folder.replay.read_bytes()
    file.write_bytes(original + b'{"text": "More"}\n')
    with pytest.raises(InputError, match=r"mix\.replay\.file was"):
        cruxtune.run(config, folder.root)
    file.write_bytes(original)
    folder.replay.unlink()
    cruxtune.run(config, folder.root, until="train")
    assert folder.replay.read_bytes() == replay


def test_a_wrong_file_is_named_before_anything_is_generated_and_can_be_corrected(config, tmp_path):
    wrong = [f"data.mix.replay.file={config.with_name('mine.jsonl')}"]
    with pytest.raises(InputError, match=r"data\.mix\.replay: .* has no row of `text`"):
        cruxtune.run(config, tmp_path, overrides=wrong, until="data")
    cruxtune.run(
        config, tmp_path, overrides=[*wrong, "data.mix.replay.source=import"], until="decontam"
    )
    assert not rows(RunFolder(tmp_path).replay)


def test_submit_refuses_a_source_that_needs_a_gpu_to_be_written(config, tmp_path):
    with pytest.raises(InputError, match=r"Set data\.mix\.made\.recipe\.endpoint"):
        cruxtune.submit(config, tmp_path, overrides=["data.mix.made.source=recipe"], dry_run=True)
