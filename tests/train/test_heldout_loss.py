"""The heldout loss, against the loss that transformers gives for each example alone."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from cruxtune.core.errors import InputError, StopRequestedError
from cruxtune.core.run_folder.heldout_loss import read_heldout_loss
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.formats.lookup import trained_format
from cruxtune.train.heldout_loss import LossMeter
from tests.train.runs import make_config, make_samples, save_model, spoil_weights

SAMPLES = make_samples(6)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"), attention_dropout=0.5)


def measure(saved, root, *, model=None, stop=False, samples=SAMPLES, **train):
    model = model or AutoModelForCausalLM.from_pretrained(saved)
    meter = LossMeter(make_config(saved, **train), RunFolder(root), samples, lambda: stop)
    return meter.measure(5, model, AutoTokenizer.from_pretrained(saved), None)


@pytest.mark.parametrize(
    ("attention", "train"),
    [
        ("sdpa", {}),
        ("sdpa", {"shared_prefix": False, "micro_batch_tokens": 64}),
        ("sdpa", {"prompt": "trace", "formats": ["output"]}),
        ("eager", {"micro_batch_tokens": 200}),
    ],
)
def test_each_supervised_token_weighs_the_same(saved, sandbox, tmp_path, attention, train):
    model = AutoModelForCausalLM.from_pretrained(saved, attn_implementation=attention)
    tokenizer, settings = AutoTokenizer.from_pretrained(saved), make_config(saved, **train).train
    example_format, totals, counts = trained_format(settings), {}, {}
    rendered = example_format.render(SAMPLES, settings.formats, tokenizer, sandbox)
    for sample, one in zip(SAMPLES, rendered, strict=True):
        for prompt, answer in example_format.encode(tokenizer, list(one.examples.values())):
            labels = torch.tensor([[-100] * len(prompt) + answer])
            loss = model(input_ids=torch.tensor([prompt + answer]), labels=labels).loss.item()
            totals[sample.code] = totals.get(sample.code, 0) + loss * len(answer)
            counts[sample.code] = counts.get(sample.code, 0) + len(answer)

    (row,) = measure(saved, tmp_path, model=model, **train)
    assert (row.step, row.split, row.task, row.metric) == (5, "heldout", None, "loss")
    assert row.value == pytest.approx(sum(totals.values()) / sum(counts.values()), rel=1e-5)
    assert row.low < row.value < row.high
    assert row.n == len(SAMPLES)
    stored = read_heldout_loss(RunFolder(tmp_path), 5)
    assert stored.sums == pytest.approx([totals[code] for code in sorted(totals)], rel=1e-4)


def test_dropout_is_off_and_training_goes_on_as_it_was(saved, tmp_path):
    model = AutoModelForCausalLM.from_pretrained(saved).train()
    expected, state = measure(saved, tmp_path), torch.get_rng_state()
    assert measure(saved, tmp_path, model=model) == expected
    assert torch.equal(torch.get_rng_state(), state)
    assert all(module.training for module in model.modules())


def test_there_is_no_row_without_an_example_or_a_finite_loss(saved, tmp_path):
    assert measure(saved, tmp_path, samples=[]) == []
    assert measure(saved, tmp_path, max_length=8) == []
    assert measure(spoil_weights(save_model(tmp_path / "spoilt")), tmp_path) == []


def test_one_function_gives_a_loss_with_no_interval(saved, tmp_path):
    (row,) = measure(saved, tmp_path, samples=SAMPLES[:1])
    assert (row.value > 0, row.low, row.high) == (True, None, None)


def test_a_request_to_stop_is_heard(saved, tmp_path):
    with pytest.raises(StopRequestedError):
        measure(saved, tmp_path, stop=True)


@pytest.mark.parametrize("text", ["[]", "{}", '{"items": 1, "tokens": [0], "sums": [1]}'])
def test_a_damaged_record_is_named(tmp_path, text):
    (path := RunFolder(tmp_path).heldout_loss(5)).parent.mkdir(parents=True)
    path.write_text(text)
    with pytest.raises(InputError, match=r"heldout-loss\.json is damaged"):
        read_heldout_loss(RunFolder(tmp_path), 5)
