"""The lab model's presets, cut down to a few steps."""

import math

import pytest
import torch
from torch._dynamo.utils import counters
from transformers import AutoModelForCausalLM, AutoTokenizer

import cruxtune
from cruxtune.core.config.load import load_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.types import Sample
from cruxtune.formats.lookup import trained_format
from cruxtune.io.samples import read_samples
from cruxtune.pipeline import encode, is_encoded
from cruxtune.runs.inspection import inspect_examples
from cruxtune.train.data.dataset import load_examples
from cruxtune.train.distributed.launch import train
from cruxtune.train.planning.plan import plan
from cruxtune.train.watch import watch
from tests.train.runs import copy_at_step, curve, make_samples, saved_tensors

pytestmark = pytest.mark.slow

SHORT = [
    "model.shape={layers: 2, hidden: 32, heads: 2, mlp: 64}",
    "data.functions=60",
    "train={max_steps: 12, batch_size: 16, warmup_steps: 2, checkpoint_every: 6, log_every: 1}",
    "train.trace_tokens=96",
    "train.learning_rate=0.01",
    "eval={every: 12, train_items: 2, heldout_items: 2, max_new_tokens: 8}",
    "cluster.gpus_per_node=0",
    "workers=1",
]


def run_shortened(preset, root, *overrides, until="report"):
    write_jsonl(root / "items.jsonl", map(Sample.to_row, make_samples(2)))
    settings = [*SHORT, f"benchmark={root / 'items.jsonl'}", *overrides]
    return RunFolder(cruxtune.run(preset, root / "run", overrides=settings, until=until))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_shortened("scratch-gpu", tmp_path_factory.mktemp("lab"), "train.compile=false")


def test_it_learns_from_random_weights_and_its_report_names_it(run):
    losses = curve(run)
    vocabulary = read_json(run.initial_model / "config.json")["vocab_size"]
    assert losses[0] == pytest.approx(math.log(vocabulary), rel=0.05)
    assert losses[-1] < losses[0] - 0.5
    assert len(curve(run, "pass@1")) == 2 * 3  # Steps and splits.
    page = run.report.read_text()
    assert "Lab model (2 layers, width 32)" in page
    assert "SmolLM2" not in page.partition("</header>")[0]


def test_it_resumes_with_muon_to_the_same_weights(run, tmp_path):
    train(load_config(run.config), resumed := copy_at_step(run, 6, tmp_path / "resumed"))
    assert curve(resumed) == curve(run)[6:]
    torch.testing.assert_close(saved_tensors(resumed, 12), saved_tensors(run, 12), atol=0, rtol=0)
    squared = {name for kind, name in saved_tensors(run, 12) if kind == "exp_avg_sq"}
    assert "lm_head.weight" in squared
    assert not any("_proj" in name for name in squared)


def test_encoding_needs_no_gpu_and_leaves_training_nothing_to_prepare(run, tmp_path):
    folder = RunFolder(tmp_path)
    assert not is_encoded(folder)
    encode(load_config(run.config, ["cluster={nodes: 2, gpus_per_node: 8}"]), folder)
    assert is_encoded(folder)
    files = [folder.examples, folder.seen_samples, *folder.initial_model.iterdir()]
    written = [file.stat().st_mtime_ns for file in files]
    assert not folder.checkpoints.exists()

    cruxtune.run(run.config, tmp_path, until="train")
    assert [file.stat().st_mtime_ns for file in files] == written
    assert curve(folder) == curve(run)


def test_the_gpu_preset_compiles_on_a_cpu_to_the_same_losses_and_can_be_watched(
    run, tmp_path, caplog
):
    graphs = counters["stats"]["unique_graphs"]
    compiled = run_shortened("scratch-gpu", tmp_path, "eval.mode=watch", until="train")
    assert load_config(compiled.config).train.compile
    assert "torch.compile cannot run" not in caplog.text
    assert curve(compiled) == pytest.approx(curve(run), rel=1e-3)
    assert counters["stats"]["unique_graphs"] > graphs + 1  # One is the probe of the compiler.
    assert watch(compiled.root, once=True) == [0, 12]


def test_its_export_works_in_plain_transformers_and_is_asked_as_it_was_trained(run, tmp_path):
    exported = cruxtune.export(run.root, tmp_path / "model").folder
    tokenizer = AutoTokenizer.from_pretrained(exported)
    model = AutoModelForCausalLM.from_pretrained(exported)

    example = load_examples(run)[0]
    sample = next(s for s in read_samples(run.train_samples) if s.id == example["id"])
    prompt = trained_format(load_config(run.config).train).prompt(sample, "output")
    assert tokenizer(prompt)["input_ids"] == example["input_ids"][: example["prompt_length"]]
    tokens = torch.tensor([example["input_ids"]])
    labels = tokens.masked_fill(torch.arange(tokens.shape[1]) < example["prompt_length"], -100)
    assert model(input_ids=tokens, labels=labels).loss < curve(run)[0] - 0.5

    cruxtune.evaluate(exported, tmp_path, benchmark=run.benchmark, samples=1, max_new_tokens=2)
    assert read_json(tmp_path / "output/settings.json")["prompt"] == "fine-trace"


def test_its_plan_counts_its_parameters_and_inspect_shows_its_tokens(run):
    model = AutoModelForCausalLM.from_pretrained(run.initial_model)
    size = f"model.shape.vocabulary={model.config.vocab_size}"
    planned = plan(run.root, overrides=[size]).parameters
    assert planned == pytest.approx(model.num_parameters(), rel=0.01)
    (marked,) = inspect_examples(run.root, count=1)
    assert len(marked.prompt + marked.supervised) == len(load_examples(run)[0]["input_ids"])


@pytest.mark.parametrize(
    ("preset", "override", "message"),
    [
        ("scratch", "model.name=mine", "mine would be ignored"),
        ("scratch", "train.lora_rank=8", "Set train.lora_rank=0"),
        ("scratch", "train.zero_stage=2", "Set train.zero_stage=0"),
        ("scratch", "model.shape.heads=3", "3 heads cannot share"),
        ("quickstart", "train.muon_learning_rate=0.1", "only with train.optimizer=muon"),
        ("quickstart", "model.shape.layers=2", "only with model.from_scratch=true"),
    ],
)
def test_settings_that_a_lab_model_cannot_use_are_refused(preset, override, message):
    with pytest.raises(InputError, match=message):
        load_config(preset, [override])
