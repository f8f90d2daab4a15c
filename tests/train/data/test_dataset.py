from dataclasses import replace

import pytest
from transformers import AutoTokenizer

from cruxtune.analysis.run_report import traces
from cruxtune.core.config.load import dump_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.metrics import Metric, record_metrics
from cruxtune.core.types import Sample
from cruxtune.inference.models import load_tokenizer
from cruxtune.io.samples import read_samples
from cruxtune.train.data import encoding
from cruxtune.train.data.dataset import (
    load_examples,
    prepare_examples,
    read_batch,
    schedule_batches,
)
from cruxtune.train.data.marking import mark_examples
from tests.train.runs import make_config, make_run, make_samples

SHORT = Sample("short", "def f(n):\n    return [n]", "7", "[7]")
LONG = Sample("long", "def f(n):\n    return n", repr("ab " * 100), repr("ab " * 100))


def test_the_loss_falls_on_the_answer_and_its_stop_token_only(tiny_model, tmp_path):
    folder = make_run(tmp_path, [SHORT])
    prepare_examples(make_config(tiny_model), folder)
    decode = AutoTokenizer.from_pretrained(tiny_model).decode
    parts = [
        (
            decode(row["input_ids"][: row["prompt_length"]]),
            decode(row["input_ids"][row["prompt_length"] :]),
        )
        for row in load_examples(folder)
    ]
    assert parts == [
        ("def f(n):\n    return [n]\n\nassert [7] == f", "(7)<|endoftext|>"),
        ("def f(n):\n    return [n]\n\nassert f(7) ==", " [7]<|endoftext|>"),
    ]


def test_overlong_examples_are_dropped_and_counted(tiny_model, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(encoding, "SAMPLES_AT_ONCE", 1)
    folder = make_run(tmp_path, [LONG, SHORT])
    prepare_examples(make_config(tiny_model, max_length=64), folder)
    rows = load_examples(folder).to_list()
    assert [row["id"] for row in rows] == ["short", "short"]
    assert read_json(folder.train / "summary.json") == {
        "samples": 2,
        "examples": 2,
        "overlong": 2,
        "tokens": sum(len(row["input_ids"]) for row in rows),
        "supervised_tokens": sum(len(row["input_ids"][row["prompt_length"] :]) for row in rows),
    }
    assert "Dropped 2 of 4 examples" in caplog.text


def test_a_leak_that_is_dropped_is_owned_up_to(tiny_model, tmp_path):
    leaked = [replace(s, id=f"leaked {s.id}", extra={"leak": "item"}) for s in (LONG, SHORT)]
    folder, config = make_run(tmp_path, [LONG, *leaked]), make_config(tiny_model, max_length=64)
    prepare_examples(config, folder)
    folder.config.write_text(dump_config(config))
    record_metrics(folder.metrics, [Metric(1, "train", None, "loss", 1.0)])
    (caveat,) = traces.caveats(folder)
    assert caveat.startswith("1 of the planted or leaked samples were too long")


@pytest.mark.parametrize(("samples", "message"), [([LONG], "train.max_length=64"), ([], "empty")])
def test_a_run_with_nothing_to_train_on_is_refused(tiny_model, tmp_path, samples, message):
    with pytest.raises(InputError, match=message):
        prepare_examples(make_config(tiny_model, max_length=64), make_run(tmp_path, samples))


def test_a_restart_does_not_encode_again(tiny_model, tmp_path):
    folder = make_run(tmp_path, [SHORT])
    prepare_examples(make_config(tiny_model), folder)
    folder.train_samples.unlink()
    prepare_examples(make_config(tiny_model), folder)
    assert len(load_examples(folder)) == 2


@pytest.mark.parametrize("shared_prefix", [True, False])
@pytest.mark.parametrize(("wanted", "found"), [(4, 4), (500, 10)])
def test_the_train_split_was_seen_in_both_formats_by_the_first_evaluation(
    tiny_model, tmp_path, shared_prefix, wanted, found
):
    folder = make_run(tmp_path, make_samples(40))
    evaluation = {"every": 3, "train_items": wanted}
    config = make_config(
        tiny_model, evaluation=evaluation, batch_size=7, shared_prefix=shared_prefix
    )
    prepare_examples(config, folder)
    examples = load_examples(folder)
    schedule = schedule_batches(examples, config)
    trained = [e.id for step in range(3) for e in read_batch(examples, schedule.batch(step))]
    split = list(read_samples(folder.train / "seen.jsonl"))
    assert [trained.count(sample.id) for sample in split] == [2] * found


def test_marked_tokens_spell_the_example_even_where_they_split_a_character(tiny_model):
    sample = Sample("wide", "def f(s):\n    return s", "'\N{OTTER}'", "'\N{OTTER}'")
    config = make_config(tiny_model, formats=["output"])
    (marked,) = mark_examples(config, [sample], load_tokenizer(config.model))
    assert "".join(marked.prompt) == "def f(s):\n    return s\n\nassert f('\N{OTTER}') =="
    assert "".join(marked.supervised) == " '\N{OTTER}'<|endoftext|>"
    assert marked.supervised[-1] == "<|endoftext|>"


def test_examples_are_the_same_from_one_process_and_from_two(tiny_model, tmp_path, monkeypatch):
    config = make_config(tiny_model, prompt="trace")
    prepare_examples(config, alone := make_run(tmp_path / "alone"))
    monkeypatch.setattr(encoding, "SAMPLES_AT_ONCE", 5)
    shared = make_run(tmp_path / "shared")
    prepare_examples(config.model_copy(update={"workers": 2}), shared)
    assert load_examples(shared).to_list() == load_examples(alone).to_list()
    assert read_json(shared.train_summary) == read_json(alone.train_summary)


def test_a_worker_names_the_damaged_line_with_no_traceback(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(encoding, "SAMPLES_AT_ONCE", 5)
    folder = make_run(tmp_path)
    with folder.train_samples.open("a") as file:
        file.write("{")
    with pytest.raises(InputError, match=r"^\S+train.jsonl, line 46 is damaged"):
        prepare_examples(make_config(tiny_model).model_copy(update={"workers": 2}), folder)
