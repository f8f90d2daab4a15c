"""Evaluation sends the chat tokens that training saw, and the loss is on the assistant."""

import copy
from datetime import datetime
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers.utils import chat_template_utils

from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.errors import InputError
from cruxtune.core.types import PREDICTION_TASKS, Example, Sample
from cruxtune.eval_hooks.tasks.evaluation import Evaluation
from cruxtune.eval_hooks.tasks.protocol import task_class
from cruxtune.formats.lookup import trained_format
from cruxtune.inference.chat.conversation import ConversationError, encode_conversation
from cruxtune.inference.chat.template import chat_template
from cruxtune.inference.chat.turns import encode_asked, encode_chat_examples
from cruxtune.inference.generator import Prompt, Sampling
from cruxtune.inference.local.generator import LocalGenerator
from cruxtune.inference.tokens import decode_continuation
from cruxtune.train.data.packing import Encoded, separate_trees, shared_trees
from tests.chat_models import FAMILIES, chat_tokenizer
from tests.inference.chat.scripted import benchmark_of, scripted_replies
from tests.inference.tiny import random_model
from tests.train.data.test_batches import assert_same, in_micro_batches, one_at_a_time

END_OF_TURN = {
    "smollm2": "<|im_end|>",
    "qwen3": "<|im_end|>",
    "llama3": "<|eot_id|>",
    "gemma": "<end_of_turn>",
}
CODE = "def f(text, n):\n    for _ in range(n):\n        text += '!'\n    return text"
SAMPLES = [
    Sample(f"s{n}", CODE, f"{text!r}, {n}", repr(text + "!" * n))
    for n, text in enumerate([" a ", "b", "</s>", "dd"])
]


@pytest.fixture(scope="module", params=END_OF_TURN)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def tokenizers(smol_tokenizer):
    return {"smollm2": smol_tokenizer} | {name: chat_tokenizer(name) for name in FAMILIES}


@pytest.fixture(scope="module")
def tokenizer(tokenizers, family):
    return tokenizers[family]


def with_template(tokenizer, source):
    changed = copy.deepcopy(tokenizer)
    changed.chat_template = source
    return changed


def trained(train, tokenizer, sandbox):
    """Each sample and task with its example and that one's tokens."""
    chosen = trained_format(train)
    rendered = chosen.render(SAMPLES, PREDICTION_TASKS, tokenizer, sandbox)
    rows = [(s, *p) for s, one in zip(SAMPLES, rendered, strict=True) for p in one.examples.items()]
    encoded = chosen.encode(tokenizer, [example for *_, example in rows])
    assert len(rows) == 2 * len(SAMPLES)
    return [(*row, *tokens) for row, tokens in zip(rows, encoded, strict=True)]


def check_evaluation(train, tokenizer, sandbox, folder):
    """A model that goes on as it was trained is sent the prompt, and is right in every way."""
    rows = trained(train, tokenizer, sandbox)
    generator = LocalGenerator(random_model(tokenizer, vocab_size=len(tokenizer)), tokenizer)
    generator._model.config.max_position_embeddings = 4096
    for name in PREDICTION_TASKS:
        own = [row for row in rows if row[1] == name]
        task = task_class(name).at_step(1, EvalConfig(), train)
        evaluation = Evaluation(task, *benchmark_of(SAMPLES, folder / name))
        with scripted_replies([prompt + answer for *_, prompt, answer in own]) as sent:
            evaluation.keep(dict(evaluation.ask(generator, [sample.id for sample in SAMPLES])))
        for (*_, example, prompt, _), tokens in zip(own, sent, strict=True):
            assert tokens == prompt or example.given or train.thinking
        assert evaluation.score(sandbox).pass_at(1).value == 100
        exact = [e.value for key, e in evaluation.measure(sandbox).items() if "exact" in key]
        assert exact == ([] if train.prompt == "assertion" else [100])
    return rows


@pytest.mark.parametrize("prompt", ["assertion", "trace", "fine-trace"])
def test_evaluation_sends_the_tokens_that_training_saw(
    tokenizer, family, prompt, sandbox, tmp_path
):
    rows = check_evaluation(TrainConfig(chat=True, prompt=prompt), tokenizer, sandbox, tmp_path)
    assert {tokenizer.decode(answer[-1]) for *_, answer in rows} == {END_OF_TURN[family]}
    assert any(example.given for _, _, example, *_ in rows) == (prompt == "fine-trace")


@pytest.mark.parametrize("prompt", ["assertion", "fine-trace"])
def test_with_thinking_the_empty_thought_is_given_and_not_learnt(
    tokenizers, prompt, sandbox, tmp_path
):
    train, qwen = TrainConfig(chat=True, thinking=True, prompt=prompt), tokenizers["qwen3"]
    for *_, example, given_tokens, answer in check_evaluation(train, qwen, sandbox, tmp_path):
        assert qwen.decode(given_tokens).endswith(f"\n<think>\n\n</think>\n\n{example.given}")
        assert "think>" not in qwen.decode(answer)
    (sent,) = encode_asked(qwen, [Prompt("x", chat=True, thinking=True)])
    assert qwen.decode(sent).endswith("<|im_start|>assistant\n")


def test_an_example_is_the_conversation_as_the_library_writes_it(tokenizer, sandbox, monkeypatch):
    class Clock(datetime):
        now = staticmethod(lambda: datetime(2024, 7, 26))

    rows = trained(TrainConfig(chat=True), tokenizer, sandbox)
    monkeypatch.setattr(chat_template_utils, "datetime", Clock)  # Ours were made on another day.
    for _, _, example, prompt, answer in rows:
        asked = [{"role": "user", "content": example.prompt}]
        options = {"add_generation_prompt": True, "enable_thinking": False, "return_dict": False}
        assert prompt == tokenizer.apply_chat_template(asked, **options)
        answered = [*asked, {"role": "assistant", "content": example.answer}]
        whole = tokenizer.apply_chat_template(answered, tokenize=False)
        assert tokenizer.decode(prompt + answer) == whole.rstrip("\n")
        assert decode_continuation(tokenizer, answer[:-1]) == example.answer
    if tokenizer.bos_token_id is not None:
        assert prompt[0] == tokenizer.bos_token_id != prompt[1]


def test_no_token_spans_the_end_of_the_prompt(tokenizers):
    llama = tokenizers["llama3"]
    ((prompt, answer),) = encode_chat_examples(llama, [Example("x", "[ANSWER]")], thinking=False)
    together = llama(llama.decode(prompt) + "[ANSWER]", add_special_tokens=False).input_ids
    assert together[: len(prompt)] != prompt
    assert llama.decode(prompt).endswith("<|end_header_id|>\n\n")
    assert llama.decode(answer) == "[ANSWER]<|eot_id|>"


MARKUP = ["<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<think>", "</think>", " ", "\n", "a", "["]
TEXT = st.lists(st.sampled_from(MARKUP), min_size=1, max_size=5).map("".join)


@settings(max_examples=12)
@given(message=TEXT, reply=TEXT)
def test_no_text_ends_a_turn_or_is_lost_from_the_reply(tokenizer, family, message, reply):
    examples = [Example("x", "y"), Example(message, f"'{reply}'")]
    (usual, _), (prompt, answer) = encode_chat_examples(tokenizer, examples, thinking=False)
    end = tokenizer.convert_tokens_to_ids(END_OF_TURN[family])
    assert (prompt.count(end), answer.count(end)) == (usual.count(end), 1)
    assert decode_continuation(tokenizer, answer[:-1]) == f"'{reply}'"


@pytest.mark.parametrize("prompt", ["assertion", "fine-trace"])
def test_trees_give_the_gradients_of_separate_examples(tokenizer, prompt, sandbox):
    rows = trained(TrainConfig(chat=True, prompt=prompt), tokenizer, sandbox)
    # Numbered afresh, so that the model need not have a real vocabulary's size.
    numbers = {}
    examples = [
        Encoded(sample.id, 0, [numbers.setdefault(t, len(numbers)) for t in p + a], len(p))
        for sample, _, _, p, a in rows
    ]
    options = {"bos_token_id": None, "eos_token_id": None, "initializer_range": 0.1}
    model = random_model(tokenizer, vocab_size=len(numbers), **options)
    assert_same(in_micro_batches(model, examples), one_at_a_time(model, examples))
    shared, apart = shared_trees(examples, 1024), separate_trees(examples)
    assert sum(map(len, shared)) < 0.9 * sum(map(len, apart))


def learnt(tokenizer, *turns):
    """The conversation's text, and that of each span."""
    messages = [{"role": role, "content": text} for role, text in turns]
    tokens, spans = encode_conversation(tokenizer, messages)
    assert spans[-1][1] == len(tokens)
    return tokenizer.decode(tokens), [decode_continuation(tokenizer, tokens[a:b]) for a, b in spans]


def test_the_loss_of_a_conversation_falls_on_each_reply(tokenizer, family):
    replies = ["~ One.", "", f"Two: {END_OF_TURN[family]}.", "Three."]
    turns = [turn for said in replies for turn in (("user", "Go on."), ("assistant", said))]
    text, spans = learnt(tokenizer, ("system", "Be brief."), *turns, ("user", "Unanswered"))
    assert spans == [said + END_OF_TURN[family] for said in replies]
    assert ("Be brief.\n\nGo on." in text) == (family == "gemma")
    assert "Be brief." in text
    assert "Unanswered" not in text


def test_only_the_last_reply_keeps_its_thought(tokenizers):
    thought = ("assistant", "<think>Hm.</think> Yes.")
    text, spans = learnt(tokenizers["qwen3"], ("user", "A?"), thought, ("user", "B?"), thought)
    assert spans == ["Yes.<|im_end|>", "<think>\nHm.\n</think>\n\nYes.<|im_end|>"]
    assert text.count("<think>") == 1


@pytest.mark.parametrize("roles", [["user"], ["assistant"], ["user", "user", "assistant"]])
def test_a_conversation_that_does_not_fit_is_refused(tokenizers, roles):
    with pytest.raises(ConversationError, match=r"no reply of the assistant|by turns"):
        learnt(tokenizers["gemma"], *((role, "x") for role in roles))


def test_a_thought_that_the_template_always_opens_is_closed_or_left_to_the_model(tokenizers):
    always = (
        "{% for m in messages %}{{ m.role }}:{{ m.content }}<|im_end|>{% endfor %}"
        "{{ 'assistant:<think>\\n' if add_generation_prompt }}\n"
    )
    tokenizer = with_template(tokenizers["qwen3"], always)
    prompts = [Prompt("x", chat=True, thinking=mode) for mode in (False, True, None)]
    ends = [
        tokenizer.decode(t).partition("assistant:")[2] for t in encode_asked(tokenizer, prompts)
    ]
    assert ends == ["<think>\n\n</think>\n\n", "<think>\n", "<think>\n"]
    examples = [Example("x", "<think>Hm.</think>y")]
    ((_, answer),) = encode_chat_examples(tokenizer, examples, thinking=True)
    assert tokenizer.decode(answer) == "Hm.\n</think>\n\ny<|im_end|>"


def test_a_turn_that_ends_in_plain_text_is_learnt_and_cut_off(tokenizers):
    source = "{% for m in messages %}{{ m.role }}: {{ m.content }}\nOVER\n{% endfor %}"
    tokenizer = with_template(
        tokenizers["gemma"], source + "{{ 'assistant:' * add_generation_prompt }}"
    )
    ((prompt, answer),) = encode_chat_examples(tokenizer, [Example("x", "y")], thinking=False)
    assert decode_continuation(tokenizer, answer) == " y\nOVER<eos>"
    generator = LocalGenerator(random_model(tokenizer), tokenizer)
    with scripted_replies([prompt + answer]):
        ((_, [reply]),) = generator.generate([Prompt("x", chat=True, thinking=False)], Sampling())
    assert reply.text.strip() == "y"


@pytest.mark.parametrize(
    ("source", "thinking", "message"),
    [
        (None, False, "has no chat template"),
        ("{{ messages[0].content }}", False, "does not write out"),
        ("{% if %}", False, "template of .* fails"),
        (FAMILIES["gemma"][0], True, "no place for a thought"),
    ],
)
def test_a_template_that_cannot_be_trained_in_is_refused(tokenizers, source, thinking, message):
    tokenizer = with_template(tokenizers["gemma"], source)
    with pytest.raises(InputError, match=message):
        encode_chat_examples(tokenizer, [Example("x", "y")], thinking=thinking)


@pytest.mark.parametrize(
    ("name", "controls", "start", "end"),
    [
        ("qwen3", [], "assistant\n<think>\n\n</think>\n\n", "<|im_end|>"),
        ("qwen3_thinking_2507", [], "assistant\n<think>\n\n</think>\n\n", "<|im_end|>"),
        ("llama3_2", ["<|eot_id|>"], "assistant<|end_header_id|>\n\n", "<|eot_id|>"),
        ("gemma3", ["<end_of_turn>"], "<start_of_turn>model\n", "<end_of_turn>"),
        ("phi3", ["<|end|>"], "<|assistant|>\n", "<|end|>"),
        ("glm4_7", ["<|user|>"], "<|assistant|></think>", "<|user|>"),
        ("gptoss", ["<|end|>", "<|return|>"], "<|channel|>final<|message|>", "<|return|>"),
    ],
)
def test_published_templates_are_understood(tokenizers, name, controls, start, end):
    source = (files("trl") / "chat_templates" / f"{name}.jinja").read_text(encoding="utf-8")
    tokenizer = with_template(tokenizers["qwen3"], source)
    tokenizer.add_tokens(controls, special_tokens=True)
    turns = [("user", "A?"), ("assistant", "One."), ("user", "B?"), ("assistant", "Two.")]
    text, spans = learnt(tokenizer, *turns)
    assert text.endswith(f"{start}Two.{end}")
    assert spans == [f"One.{controls[0] if controls else end}", f"Two.{end}"]
    assert str(datetime.now().year) not in text
    assert not chat_template(tokenizer, thinking=False).opened_thought
