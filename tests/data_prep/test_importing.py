import json

import pytest

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl
from cruxtune.data_prep.execution import verification
from cruxtune.data_prep.execution.executor import Executor
from cruxtune.data_prep.sources.importing import import_samples

CODE = "def shout(text):\n    return text.upper()"


def write(path, *rows):
    path.write_text("".join((r if isinstance(r, str) else json.dumps(r)) + "\n" for r in rows))
    return path


def test_every_row_lands_in_one_file_and_wrong_outputs_are_corrected(cli, tmp_path):
    source = write(
        tmp_path / "mine.jsonl",
        {"id": "a", "body": CODE, "input": "'x'", "output": '"X"', "tag": 1},
        "{broken",
        {"id": "a", "body": CODE, "input": "'y'", "output": "'y'"},
        {"id": "c", "body": CODE, "input": "3", "output": "3"},
        {"body": CODE, "input": "'z'"},
    )
    done = cli("import", source, "--column", "code=body", "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    shared = {"code": CODE, "function_name": "shout"}
    assert list(read_jsonl(tmp_path / "out" / "samples.jsonl")) == [
        {"id": "a", **shared, "input": "'x'", "output": "'X'", "tag": 1},
        {"id": "a#2", **shared, "input": "'y'", "output": "'Y'", "stated_output": "'y'"},
        {"id": "row_4", **shared, "input": "'z'", "output": "'Z'"},
    ]
    rejected = list(read_jsonl(tmp_path / "out" / "rejected.jsonl"))
    assert [(row["line"], row["reason"]) for row in rejected] == [
        (2, "unreadable"),
        (4, "exception"),
    ]
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert [summary[key] for key in ("rows", "functions", "samples", "corrected")] == [5, 1, 3, 1]
    assert summary["card"]["benchmark"] is None
    assert "line 4: raises AttributeError" in done.stdout


def test_the_benchmark_passes_runnable_whole_and_the_papers_filters_mostly(public_data, tmp_path):
    source = public_data / "cruxeval.jsonl"
    summary = import_samples(source, tmp_path / "runnable", benchmark=source)
    assert list(read_jsonl(tmp_path / "runnable" / "samples.jsonl")) == list(read_jsonl(source))
    assert summary["card"]["data"] == summary["card"]["benchmark"]
    summary = import_samples(source, tmp_path / "paper", filters="paper", skip=("nondeterminism",))
    assert 720 <= summary["samples"] < 800


def test_untidy_model_written_functions_are_taken_as_they_are(public_data, tmp_path):
    summary = import_samples(public_data / "llm-written", tmp_path)
    assert summary["rows"] == 512
    assert summary["samples"] >= 0.85 * 512
    assert len({row["id"] for row in read_jsonl(tmp_path / "samples.jsonl")}) == summary["samples"]
    assert all(row["file"].endswith(".jsonl") for row in read_jsonl(tmp_path / "rejected.jsonl"))


def test_an_interrupted_import_runs_only_the_shards_left(tmp_path, monkeypatch):
    rows = [{"code": CODE, "input": repr(letter)} for letter in "abcdef"]
    source, run, seen = write(tmp_path / "mine.jsonl", *rows), Executor.run, []

    def run_and_interrupt_once(executor, samples):
        seen.append(samples[0].input)
        if len(seen) == 2:
            raise KeyboardInterrupt
        return run(executor, samples)

    monkeypatch.setattr(verification, "ROWS_PER_SHARD", 2)
    monkeypatch.setattr(Executor, "run", run_and_interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        import_samples(source, tmp_path / "out", workers=1)
    assert not (tmp_path / "out" / "samples.jsonl").exists()
    import_samples(source, tmp_path / "out", workers=1)
    assert seen == ["'a'", "'c'", "'c'", "'e'"]
    outputs = [row["output"] for row in read_jsonl(tmp_path / "out" / "samples.jsonl")]
    assert outputs == [repr(letter) for letter in "ABCDEF"]
    with pytest.raises(InputError, match="other settings"):
        import_samples(source, tmp_path / "out", filters="paper")


def test_a_refused_source_leaves_out_free_for_the_next_try(tmp_path):
    source = write(tmp_path / "mine.jsonl", {"body": CODE, "input": "'a'"})
    with pytest.raises(InputError, match="--column code=NAME"):
        import_samples(source, tmp_path / "out")
    with pytest.raises(InputError, match="Did you mean 'length'"):
        import_samples(source, tmp_path / "out", skip=("lenght",))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["samples.jsonl", ""])
def test_the_source_is_never_written_over(tmp_path, name):
    file = write(tmp_path / "samples.jsonl", {"code": CODE, "input": "'x'"}, "{broken")
    before = file.read_text()
    with pytest.raises(InputError, match="another --out"):
        import_samples(tmp_path / name, tmp_path)
    assert file.read_text() == before
