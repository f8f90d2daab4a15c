"""Training on traces, from the encoded examples to a whole tiny run."""

import pytest
from transformers import AutoTokenizer

from cruxtune.analysis.run_report import traces
from cruxtune.core.config.load import dump_config, load_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, read_jsonl, write_jsonl, write_text
from cruxtune.core.ranks import Ranks
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics, record_metrics
from cruxtune.core.run_folder.token_budget import settle_steps
from cruxtune.core.types import PREDICTION_TASKS, Sample
from cruxtune.data_prep.examples import export_examples
from cruxtune.eval_hooks.evaluate import evaluate
from cruxtune.formats.lookup import reply_tokens, trained_format
from cruxtune.inference.tokens import encode_prompt
from cruxtune.pipeline import run
from cruxtune.runs.inspection import inspect_examples
from cruxtune.train.checkpoint.checkpoints import list_checkpoints
from cruxtune.train.checkpoint.export import export
from cruxtune.train.data.batches import split_step
from cruxtune.train.data.dataset import (
    load_examples,
    prepare_examples,
    read_batch,
    schedule_batches,
)
from cruxtune.train.watch import watch
from tests.tiny_run import write_tiny_config
from tests.train.runs import make_config, make_run, make_samples, save_model

SUM = "def f(n):\n    total = 0\n    for i in range(n):\n        total += i\n    return total"
NUMBERED = (
    "1 def f(n):\n2     total = 0\n3     for i in range(n):\n4         total += i\n"
    "5     return total\n\n"
)
TWO_TURNS = "\n2 total=0\n3 i=0\n4\n3 i=1\n4 total=1\n3\n5\nreturn 1"
MIXED = [
    Sample("whole", SUM, "2", "1"),
    Sample("loop", SUM, "500", "124750"),
    Sample("straight", "def f(n):\n" + "    n += 1\n" * 30 + "    return n", "0", "30"),
    Sample("misstated", SUM, "2", "7"),
    Sample("raises", SUM, "'a'", "1"),
]


@pytest.fixture(scope="module")
def tokenizer(tiny_model):
    return AutoTokenizer.from_pretrained(tiny_model)


def encode(model, root, samples, **settings):
    config, folder = make_config(model, **settings), make_run(root, samples)
    prepare_examples(config, folder)
    return config, folder


def test_an_input_is_proposed_then_traced_then_confirmed(tiny_model, tokenizer, tmp_path):
    _, folder = encode(tiny_model, tmp_path, MIXED[:1], prompt="trace")
    parts = [
        [tokenizer.decode(ids) for ids in (row["input_ids"][:n], row["input_ids"][n:])]
        for row in load_examples(folder)
        for n in [row["prompt_length"]]
    ]
    assert parts == [
        [f"{NUMBERED}want 1\ncall f", f"(2){TWO_TURNS}\nok<|endoftext|>"],
        [f"{NUMBERED}call f(2)", f"{TWO_TURNS}<|endoftext|>"],
    ]


def test_evaluation_sends_the_trained_tokens_and_reads_the_trained_answer(
    tiny_model, tokenizer, cruxeval, tmp_path
):
    samples = cruxeval.samples[::8]
    config, folder = encode(tiny_model, tmp_path, samples, prompt="trace", max_length=2048)
    rows = load_examples(folder).to_list()
    assert len(rows) > 190
    for place, row in enumerate(rows):
        sample, task, length = (
            samples[row["sample"]],
            PREDICTION_TASKS[place % 2],
            row["prompt_length"],
        )
        question = trained_format(config.train).ask(sample, task)
        assert encode_prompt(tokenizer, question.prompt) == row["input_ids"][:length]
        assert len(row["input_ids"]) - length <= reply_tokens(config)
        said = tokenizer.decode(row["input_ids"][length:-1], clean_up_tokenization_spaces=False)
        assert question.answer(said) == (sample.output if task == "output" else sample.call)


def test_traces_keep_to_their_budget_and_every_sample_is_accounted_for(
    tiny_model, tokenizer, tmp_path, caplog
):
    settings = {"prompt": "trace", "trace_tokens": 60, "formats": ["output"]}
    _, folder = encode(tiny_model, tmp_path, MIXED, **settings)
    assert read_json(folder.train / "summary.json")["traces"] == {
        "whole": 1,
        "shortened": 1,
        "over_budget": 1,
        "untraceable": 2,
    }
    _, row = load_examples(folder)
    steps = tokenizer.decode(row["input_ids"][row["prompt_length"] :]).partition("\nreturn")[0]
    assert len(tokenizer.encode(steps)) <= 60
    assert steps.endswith("\n... i=498 total=124251\n3 i=499\n4 total=124750\n3\n5")
    assert "1 of 5 samples for a trace longer than train.trace_tokens=60" in caplog.text


def test_a_run_owns_up_to_dropped_examples_and_to_a_format_it_never_trained_on(
    tiny_model, tmp_path
):
    settings = {"prompt": "trace", "trace_tokens": 60, "evaluation": {"prompt": "assertion"}}
    config, folder = encode(tiny_model, tmp_path, MIXED, **settings)
    write_text(folder.config, dump_config(config))
    assert traces.caveats(folder) == []  # There is no score yet.
    record_metrics(folder.metrics, [Metric(0, "test", "output", "pass@1", 50)])
    asked, dropped = traces.caveats(folder)
    assert "trains on traces, but is asked for bare answers" in asked
    assert dropped.startswith("6 of 10 training examples were dropped")


def test_a_budget_that_no_trace_fits_is_refused(tiny_model, tmp_path):
    with pytest.raises(InputError, match=r"train\.trace_tokens=2"):
        encode(tiny_model, tmp_path, MIXED[:1], prompt="trace", trace_tokens=2)


@pytest.mark.parametrize("prompt", ["assertion", "trace"])
@pytest.mark.parametrize("shared", [True, False])
def test_a_budget_of_tokens_buys_as_many_steps_as_fit(tiny_model, tmp_path, prompt, shared):
    settings = {"prompt": prompt, "shared_prefix": shared, "max_tokens": 3000, "batch_size": 4}
    config, folder = encode(tiny_model, tmp_path, make_samples(6), **settings)
    examples, steps = load_examples(folder), settle_steps(config, folder).train.max_steps
    schedule = schedule_batches(examples, config)
    batches = (read_batch(examples, schedule.batch(step)) for step in range(steps + 1))
    read = [split_step(b, config.train, Ranks(0, 0, 1), packed=True).tokens for b in batches]
    assert sum(read[:-1]) <= 3000 < sum(read)
    assert read_json(folder.train / "summary.json")["trained_tokens"] == sum(read[:-1])


def test_a_budget_of_less_than_one_step_is_refused(tiny_model, tmp_path):
    with pytest.raises(InputError, match=r"train\.max_tokens is 5"):
        encode(tiny_model, tmp_path, MIXED[:1], max_tokens=5)


def test_exported_traces_are_the_trained_text_and_the_rest_is_listed(tiny_model, tmp_path):
    source, out = tmp_path / "samples.jsonl", tmp_path / "out"
    write_jsonl(source, map(Sample.to_row, MIXED))
    with pytest.raises(InputError, match="--tokenizer"):
        export_examples(source, out, prompt="trace")
    settings = {"formats": "output", "prompt": "trace", "tokenizer": tiny_model}
    assert export_examples(source, out, **settings, trace_tokens=60)["shortened"] == 1
    first, _ = read_jsonl(out / "prompt_completion.jsonl")
    assert (first["prompt"], first["completion"]) == (f"{NUMBERED}call f(2)", TWO_TURNS)
    assert [(row["line"], row["reason"]) for row in read_jsonl(out / "rejected.jsonl")] == [
        (3, "over_budget"),
        (4, "untraceable"),
        (5, "untraceable"),
    ]
    with pytest.raises(InputError, match="trace_tokens"):
        export_examples(source, out, **settings, trace_tokens=61)


@pytest.mark.slow
def test_a_tiny_run_learns_its_traces_and_is_measured_on_them(tmp_path, caplog):
    save_model(tmp_path / "model")
    # One is held out, and either has the same trace.
    codes = [
        "def f(n):\n    n += n\n    return n",
        "def f(n):\n    n = len('ab' * n)\n    return n",
    ]
    write_jsonl(tmp_path / "two.jsonl", [{"code": code, "input": "4"} for code in codes])
    settings = {
        "data.source": "import",
        "data.file": str(tmp_path / "two.jsonl"),
        "decontam.level": "none",
        "train.prompt": "trace",
        "train.trace_tokens": 16,
        "train.max_tokens": 8000,
        "train.batch_size": 2,
        "train.learning_rate": 1e-2,
        "train.schedule": "constant",
        "eval.every": 1000,
        "train.checkpoint_every": 1000,
        "eval.mode": "watch",
        "eval.train_items": 1,
        "eval.heldout_items": 0,
        "eval.max_new_tokens": 16,
    }
    config = write_tiny_config(tmp_path, tmp_path / "model", **settings)
    folder = RunFolder(run(config, tmp_path / "run", until="train"))
    last = read_json(folder.train / "summary.json")["steps"]
    assert watch(folder.root) == [0, last]
    assert last > load_config(config).train.max_steps

    found = {(m.step, m.split, m.task, m.metric): m.value for m in read_metrics(folder.metrics)}
    assert not any(step == 0 and name.startswith("trace") for step, _, _, name in found)
    (reply,) = next(read_jsonl(folder.evaluation(0, "train", "output") / "replies.jsonl"))[
        "replies"
    ]
    assert reply["text"].startswith("assert f(4) ==")
    for task in PREDICTION_TASKS:
        assert (
            found[last, "train", task, "pass@1"] == found[last, "train", task, "trace_exact"] == 100
        )
    assert found[last, "test", "output", "trace_exact"] == 0

    assert "1 have their whole trace" in traces.section(folder).blocks[1]
    assert "Step 0 is asked for bare answers" in traces.caveats(folder)[0]
    assert "".join(inspect_examples(folder.root)[1].supervised).startswith("\n2 n=8\n3\nreturn 8")

    out, model = tmp_path / "evaluated", list_checkpoints(folder)[last]
    options = {"prompt": "trace", "temperature": 0, "max_new_tokens": 32, "workers": 1}
    evaluate(model, out, benchmark=folder.train_samples, **options)
    assert read_json(out / "input" / "traces.json")["figures"]["trace_exact"]["value"] == 100
    assert "was trained on traces" not in caplog.text
    for asked in (model, export(folder.root, tmp_path / "exported").folder):
        direct = tmp_path / "direct" / asked.name
        evaluate(asked, direct, benchmark=folder.train_samples, task="output", max_new_tokens=2)
        assert f"{asked} was trained on traces" in caplog.text
