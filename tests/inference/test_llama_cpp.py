"""The endpoint client against llama.cpp's server, which runs a small random model."""

import json
import shutil

import pytest

from cruxtune.core.errors import InputError
from cruxtune.eval_hooks.evaluate import evaluate
from cruxtune.inference.endpoint import EndpointGenerator
from cruxtune.inference.generator import Completion, Prompt, Sampling
from cruxtune.inference.local.generator import LocalGenerator
from cruxtune.inference.openai_api.request_fields import RequestFields
from tests.inference.servers import real_server
from tests.inference.tiny import TEXTS, random_model

pytestmark = [
    pytest.mark.llama_cpp,
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama-server on PATH"),
]
CONTEXT = 256
"""The random model's own."""


def write_gguf(path, model, tokenizer):
    import gguf

    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)

    tokens = tokenizer.convert_ids_to_tokens(list(range(config.vocab_size)))
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    special, kinds = tokenizer.added_tokens_decoder, gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [kinds.CONTROL if n in special else kinds.NORMAL for n in range(len(tokens))]
    )
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.state_dict().items():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbours in a head, where transformers rotates its two halves.
            halves = weight.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def local(smol_tokenizer):
    return random_model(smol_tokenizer, max_position_embeddings=CONTEXT), smol_tokenizer


@pytest.fixture(scope="module")
def address(local, tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama-cpp")
    write_gguf(folder / "model.gguf", *local)
    command = ["llama-server", "--model", folder / "model.gguf", "--ctx-size", CONTEXT]
    command += ["--parallel", 1, "--threads", 1, "--gpu-layers", 0]
    # With the whole of attention in fp32, it rounds as local generation does.
    command += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    with real_server(command, folder / "log") as found:
        yield found


def test_greedy_answers_are_those_of_local_generation(address, local):
    remote, here = EndpointGenerator(address, "served"), LocalGenerator(*local)
    prompts = [Prompt(text, chat=chat) for text in TEXTS[:2] for chat in (False, True)]
    for sampling in (Sampling(max_new_tokens=6), Sampling(max_new_tokens=20, stop=("o",))):
        assert dict(remote.generate(prompts, sampling)) == dict(here.generate(prompts, sampling))


def test_the_end_of_the_context_is_treated_as_in_local_generation(address, local):
    prompts = [Prompt(" word" * count) for count in (CONTEXT - 5, CONTEXT, CONTEXT + 50)]
    found = dict(EndpointGenerator(address, "served").generate(prompts, Sampling()))
    assert found == dict(LocalGenerator(*local).generate(prompts, Sampling()))
    assert found[0][0].ending == "length"
    assert found[1] == found[2] == [Completion("", "prompt_too_long")]


def test_an_added_field_reaches_the_sampler(address):
    def distinct_samples(**added):
        generator = EndpointGenerator(address, "served", fields=RequestFields(added=added))
        sampling = Sampling(samples=3, temperature=2.0, max_new_tokens=4)
        return len(set(dict(generator.generate([Prompt("x")], sampling))[0]))

    assert (distinct_samples(top_k=0, min_p=0), distinct_samples(top_k=1)) == (3, 1)


def test_a_field_that_the_server_refuses_is_named(address):
    generator = EndpointGenerator(address, "served", fields=RequestFields(added={"n_cmpl": 9}))
    with pytest.raises(InputError, match="It refuses n_cmpl=9"):
        list(generator.generate([Prompt("x")], Sampling()))


def test_evaluate_counts_an_item_that_overflows_the_context(address, tmp_path, caplog):
    rows = [
        {
            "id": name,
            "code": f"def f(n):\n    #{' word' * words}\n    return n",
            "input": "1",
            "output": "1",
        }
        for name, words in (("short", 1), ("long", CONTEXT))
    ]
    (tmp_path / "items.json").write_text(json.dumps(rows))
    options = {"task": "output", "chat": True, "temperature": 0, "max_new_tokens": 4, "workers": 1}
    found = evaluate(
        "served", tmp_path / "out", benchmark=tmp_path / "items.json", endpoint=address, **options
    )
    assert found["output"].endings == {"length": 1, "prompt_too_long": 1}
    assert "1 id (long)" in caplog.text
