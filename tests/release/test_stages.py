"""Samples, examples, evaluations and scores that a release stored are taken up and made alike."""

from pathlib import Path

import pytest

import cruxtune
from tests.release import outcomes
from tests.release.matching import assert_holds, fingerprints, rewritten
from tests.release.outcomes import pinned
from tests.release.workspace import read_json, read_rows

BYTE_FOR_BYTE = ("samples.jsonl", "kept.jsonl", "chat.jsonl", "prompt_completion.jsonl")


def assert_made_alike(new, old):
    files = [file for file in Path(old).glob("*.json*") if file.name != "availability.json"]
    assert files
    for file in files:
        made = Path(new, file.name)
        if file.name in BYTE_FOR_BYTE:
            assert made.read_bytes() == file.read_bytes(), file
        elif file.name in ("settings.json", "done.json"):
            assert read_json(made) == read_json(file), file
        else:
            read = read_rows if file.suffix == ".jsonl" else read_json
            assert_holds(read(made), pinned(read(file), "format"))


@pytest.mark.parametrize("name", outcomes.STAGES)
def test_a_finished_stage_is_reused_and_a_new_one_gives_the_same_files(stored, name):
    before = fingerprints(f"stages/{name}")
    outcomes.make_stage(name, f"stages/{name}")
    assert rewritten(before) == []
    outcomes.make_stage(name, "new")
    assert_made_alike("new", f"stages/{name}")


def test_stored_samples_are_read_whole(stored):
    samples = "stages/generate/samples.jsonl"
    cruxtune.import_samples(samples, "imported", workers=1)
    assert_holds(read_rows("imported/samples.jsonl"), read_rows(samples))
    cruxtune.decontaminate(samples, "clean", benchmarks=["items.jsonl"], workers=1)
    assert read_rows("clean/kept.jsonl") == read_rows(samples)


@pytest.mark.parametrize("name", outcomes.EVALUATIONS)
@pytest.mark.usefixtures("full_sandbox")
def test_a_finished_evaluation_is_reused_and_a_new_one_gives_the_same_files(stored, name):
    old = Path("evaluations", name)
    before = fingerprints(old)
    results = outcomes.make_evaluation(name, old)
    assert rewritten(before) == []
    assert sorted(results) == sorted(task.name for task in old.glob("[!.]*"))
    outcomes.make_evaluation(name, "new")
    for task, scored in results.items():
        assert scored.results() == read_json(old / task / "scored.json")["raw_scored_generations"]
        assert_made_alike(f"new/{task}", old / task)


def test_a_half_written_evaluation_asks_only_for_the_rest(stored):
    journal = Path("evaluations/half/input/replies.jsonl")
    expected = read_rows("evaluations/plain/input/replies.jsonl")
    # The model would not say this again.
    journal.write_text(journal.read_text().replace('"text": "', '"text": "kept', 1))
    expected[0]["replies"][0]["text"] = "kept" + expected[0]["replies"][0]["text"]
    outcomes.make_evaluation("plain", "evaluations/half")
    assert_holds(read_rows(journal), expected)
    assert_made_alike("evaluations/half/output", "evaluations/plain/output")


@pytest.mark.usefixtures("full_sandbox")
def test_every_prompt_asks_what_it_asked_and_finds_the_same_answers(recorded):
    assert_holds(outcomes.prompts(), recorded("prompts"))


@pytest.mark.parametrize("name", outcomes.SCORES)
@pytest.mark.usefixtures("full_sandbox")
def test_the_same_answers_get_the_same_verdicts(stored, name):
    outcomes.make_score(name, "new")
    assert_made_alike("new", f"scores/{name}")


@pytest.mark.parametrize(("task", "benchmark"), [("output", "items"), ("code", "tasks")])
@pytest.mark.usefixtures("full_sandbox")
def test_a_scored_file_can_be_scored_again(stored, task, benchmark):
    old = f"scores/{task}-strict/scored.json"
    scored = cruxtune.score(old, task, "new", benchmark=f"{benchmark}.jsonl", workers=1)
    assert scored.results() == read_json(old)["raw_scored_generations"]


def test_stored_scores_compare_as_they_did(recorded):
    assert_holds(outcomes.comparisons(), recorded("comparisons"))


def test_comparing_with_renamed_variables_warns_that_the_code_differs(stored, caplog):
    cruxtune.compare("evaluations/plain", "evaluations/renamed")
    assert "different code" in caplog.text or "renamed" in caplog.text


def test_an_analysis_of_stored_scores_marks_the_leak_and_pairs_the_renamed(recorded):
    found = outcomes.analyse()
    assert_holds(found, recorded("analysis"))
    assert [(pair["model"], pair["variant"]) for pair in found["renaming"]] == [
        ("plain", "renamed")
    ] * 2
    [warning] = [caveat for caveat in found["caveats"] if "on purpose" in caveat]
    assert "finished" in warning
    assert "on purpose" in Path("analysis/report.html").read_text()
