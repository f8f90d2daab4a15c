"""Models load from folders, adapters and the hub, and what cannot load is explained."""

import json
import shutil

import pytest
import torch
from huggingface_hub import constants
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from transformers import PreTrainedModel

from cruxtune.core.config.model import ModelConfig
from cruxtune.core.errors import InputError
from cruxtune.inference.models import check_model, choose_dtype, load_model, load_tokenizer
from cruxtune.inference.sources import find_model
from tests.inference.servers import closed_port, scripted_server

TOKENS = torch.tensor([[1, 20, 30, 40]])
COMMIT = "c" * 40


@pytest.fixture
def saved(tmp_path, llama, pieces):
    llama.save_pretrained(tmp_path / "model")
    pieces.save_pretrained(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def use_hub(monkeypatch, tmp_path):
    def use(address):
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)

    return use


def named(folder, **settings):
    return ModelConfig(name=str(folder), **settings)


def save_adapter(base, folder):
    lora = LoraConfig(target_modules="all-linear", init_lora_weights=False)
    adapted = get_peft_model(load_model(named(base), dtype=torch.float32), lora)
    adapted.save_pretrained(folder)
    return adapted


def test_a_folder_loads_quietly_in_the_precision_asked_for(saved, llama, capfd):
    capfd.readouterr()
    model = load_model(named(saved, attention="eager"), dtype=torch.float32)
    torch.testing.assert_close(model(TOKENS).logits, llama(TOKENS).logits, atol=1e-4, rtol=1e-4)
    assert model.config._attn_implementation == "eager"
    assert load_model(named(saved), dtype=choose_dtype("bf16")).dtype == torch.bfloat16
    assert capfd.readouterr() == ("", "")


def test_loading_asks_the_hub_for_no_kernels(saved, monkeypatch):
    asked = []
    monkeypatch.setattr(PreTrainedModel, "set_use_kernels", lambda _, use, *rest: asked.append(use))
    load_model(named(saved))
    assert asked == [False]


@pytest.mark.parametrize(
    ("gpu", "native", "expected"),
    [(False, False, torch.float32), (True, False, torch.float32), (True, True, torch.bfloat16)],
)
def test_auto_is_bf16_only_on_a_gpu_that_has_it(monkeypatch, gpu, native, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation: native or including_emulation
    )
    assert choose_dtype("auto") == expected


@pytest.mark.parametrize("merge", [True, False])
def test_an_adapter_loads_on_its_base_with_the_bases_tokenizer(saved, pieces, tmp_path, merge):
    expected = save_adapter(saved, tmp_path / "adapter")(TOKENS).logits
    config = named(tmp_path / "adapter")
    model = load_model(config, dtype=torch.float32, merge_adapter=merge)
    torch.testing.assert_close(model(TOKENS).logits, expected, atol=1e-3, rtol=1e-3)
    assert load_tokenizer(config).get_vocab() == pieces.get_vocab()
    assert check_model(config).model_type == "llama"


def test_an_adapter_whose_base_has_gone_says_so(saved, tmp_path):
    save_adapter(saved, tmp_path / "adapter")
    shutil.rmtree(saved)
    with pytest.raises(
        InputError, match=r"adapter_config\.json names a base model that is missing"
    ):
        check_model(named(tmp_path / "adapter"))


@pytest.mark.parametrize("part", ["model", "adapter"])
def test_missing_weights_are_refused_and_not_made_up(saved, tmp_path, part):
    save_adapter(saved, tmp_path / "adapter")
    (file,) = (tmp_path / part).glob("*.safetensors")
    save_file({name: w for name, w in load_file(file).items() if "layers.1.mlp" not in name}, file)
    with pytest.raises(InputError, match=r"(lacks|missing) .*layers\.1\.mlp"):
        load_model(named(tmp_path / part))


def test_a_torn_weights_file_is_named(saved):
    (saved / "model.safetensors").write_bytes(b"torn")
    with pytest.raises(InputError, match=f"Cannot load the weights of {saved}"):
        load_model(named(saved))


def test_a_folder_without_a_tokenizer_is_refused(llama, tmp_path):
    llama.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="tokenizer"):
        load_tokenizer(named(tmp_path))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "t5"}, "does not continue text"),
        ({"model_type": "bert", "architectures": ["BertForMaskedLM"]}, "does not continue text"),
        ({"model_type": "unheard-of"}, "Cannot load the config"),
        ({"model_type": "llama", "hidden_size": "wide"}, "Cannot load the config"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "trust_remote_code=true"),
        ([], "Cannot load the config"),
    ],
)
def test_what_is_no_causal_model_is_refused_before_any_weights(tmp_path, config, message):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        check_model(named(tmp_path))


def test_a_wrong_path_is_told_what_is_there(saved, tmp_path):
    for step in (20, 100):
        (tmp_path / "run" / "train" / "checkpoints" / f"step-{step}").mkdir(parents=True)
    (tmp_path / "run" / "config.yaml").touch()
    for path, message in [
        (tmp_path / "absent", "does not exist"),
        (tmp_path, "has no config.json"),
        (saved / "model.safetensors", "is a file"),
        (tmp_path / "run", "is a run, not a model.*step-100"),
    ]:
        with pytest.raises(InputError, match=message):
            check_model(named(path))


def test_a_fingerprint_follows_the_weights_and_not_the_folder(saved, llama, tmp_path):
    before = find_model(str(saved)).fingerprint()
    shutil.copytree(saved, tmp_path / "moved")
    assert find_model(str(tmp_path / "moved")).fingerprint() == before
    llama.model.layers[1].mlp.up_proj.weight.data += 1e-3
    llama.save_pretrained(saved)
    assert find_model(str(saved)).fingerprint() != before


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (404, "RepoNotFound", "hub does not offer it"),
        (403, "GatedRepo", "is gated"),
        (404, "RevisionNotFound", "has no revision 'v9'"),
        (404, "EntryNotFound", "hub has no config.json"),
        (503, "", "cannot be reached"),
    ],
)
def test_the_hubs_refusal_is_explained_without_retries(use_hub, status, code, message):
    with scripted_server(lambda _: (status, "", {"X-Error-Code": code})) as (address, requests):
        use_hub(address)
        with pytest.raises(InputError, match=message):
            check_model(ModelConfig(name="lab/absent", revision="v9"))
    assert len([request for request in requests if "/resolve/" in request.path]) <= 2


def test_without_the_hub_a_cached_model_loads_and_another_is_refused(use_hub, saved, tmp_path):
    repository = tmp_path / "cache" / "models--lab--cached"
    shutil.copytree(saved, repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    with scripted_server(lambda _: None) as (address, requests):
        use_hub(address)
        assert load_model(ModelConfig(name="lab/cached")).config.hidden_size == 32
        assert load_tokenizer(ModelConfig(name="lab/cached")).eos_token == "</s>"
        assert find_model("lab/cached").fingerprint() == COMMIT
    assert len([request for request in requests if "/resolve/" in request.path]) == 1
    with closed_port() as address:
        use_hub(address)
        with pytest.raises(InputError, match="cannot be reached"):
            check_model(ModelConfig(name="lab/uncached"))


def test_a_tokenizer_that_is_only_a_sentencepiece_model_loads(saved):
    for file in saved.glob("tokenizer*"):
        file.unlink()
    code = "def f(text):\n    return text.upper()"
    SentencePieceTrainer.train(
        sentence_iterator=iter(code.splitlines()),
        model_prefix=saved / "tokenizer",
        model_type="bpe",
        vocab_size=300,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    (saved / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}')
    expected = SentencePieceProcessor(str(saved / "tokenizer.model")).encode(code)
    assert load_tokenizer(named(saved)).encode(code, add_special_tokens=False) == expected
