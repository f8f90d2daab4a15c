"""Very small chat models, whose templates and tokenizers have the quirks of three real families."""

from cruxtune.core.config.train import TrainConfig
from cruxtune.formats.lookup import trained_format
from tests.train.runs import easy_samples, make_samples

# It has no start token. It cuts replies at </think>, and gives the last one a thought.
QWEN3 = r"""
{%- for turn in messages %}
    {{- '<|im_start|>' ~ turn.role ~ '\n' }}
    {%- set said = turn.content %}
    {%- if turn.role == 'assistant' %}
        {%- set parts = said.split('</think>') %}
        {%- set said = parts[-1].lstrip('\n') %}
        {%- if loop.last %}
            {%- set inline = parts[0].replace('<think>', '') if parts[1:] else '' %}
            {{- '<think>\n' ~ (turn.reasoning_content or inline).strip('\n') ~ '\n</think>\n\n' }}
        {%- endif %}
    {%- endif %}
    {{- said ~ '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\n' ~ ('<think>\n\n</think>\n\n' if enable_thinking is false) }}
{%- endif %}
"""
# It writes the start token that the tokenizer also adds, tells the date, and trims.
LLAMA3 = r"""
{%- macro turn(role, text) %}
    {{- '<|start_header_id|>' ~ role ~ '<|end_header_id|>\n\n' }}
    {{- text | trim ~ '<|eot_id|>' if text is not none }}
{%- endmacro %}
{%- set own = messages[0].content if messages[0].role == 'system' else '' %}
{{- bos_token ~ turn('system', 'Today Date: ' ~ strftime_now("%d %b %Y") ~ '\n\n' ~ own) }}
{%- for message in messages if message.role != 'system' %}
    {{- turn(message.role, message.content) }}
{%- endfor %}
{{- turn('assistant', none) if add_generation_prompt }}
"""
# It has no system role, and calls the assistant `model`.
GEMMA = r"""
{{- bos_token }}
{%- for message in messages %}
    {%- if message.role != loop.cycle('user', 'assistant') %}
        {{- raise_exception('Only the user and the assistant speak, by turns.') }}
    {%- endif %}
    {{- '<start_of_turn>' ~ loop.cycle('user', 'model') ~ '\n' }}
    {{- message.content | trim ~ '<end_of_turn>\n' }}
{%- endfor %}
{{- '<start_of_turn>model\n' if add_generation_prompt }}
"""
# The template, the start and end-of-text tokens, and the other special tokens.
FAMILIES = {
    "qwen3": (QWEN3, None, "<|im_end|>", ["<|im_start|>", "<|endoftext|>"]),
    "llama3": (
        LLAMA3,
        "<|begin_of_text|>",
        "<|end_of_text|>",
        ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
    ),
    "gemma": (GEMMA, "<bos>", "<eos>", ["<start_of_turn>", "<end_of_turn>"]),
}


def chat_tokenizer(family):
    """Its tokens reach over line breaks, so a reply's first would merge with the prompt's last."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    template, bos, eos, others = FAMILIES[family]
    pieces = Tokenizer(models.BPE())
    if family == "gemma":  # SentencePiece, which puts a space before a text.
        pieces.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
        pieces.decoder = decoders.Metaspace(prepend_scheme="first", split=False)
        alphabet = ["\n", "\t", *map(chr, range(33, 127))]
    else:
        pieces.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        pieces.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
    trained, tasks = trained_format(TrainConfig(chat=True)), ("input", "output")
    rendered = trained.render(make_samples(6) + easy_samples(), tasks, None, None)
    texts = [f"{e.prompt}\n{e.answer}" for one in rendered for e in one.examples.values()]
    trainer = trainers.BpeTrainer(
        vocab_size=len(alphabet) + 240,
        special_tokens=[token for token in (bos, eos, *others) if token],
        initial_alphabet=alphabet,
        max_token_length=12,
        show_progress=False,
    )
    pieces.train_from_iterator(texts, trainer)
    if bos:
        start = [(bos, pieces.token_to_id(bos))]
        pieces.post_processor = processors.TemplateProcessing(f"{bos} $A", special_tokens=start)
    if family == "qwen3":
        pieces.add_tokens(["<think>", "</think>"])
    return PreTrainedTokenizerFast(
        tokenizer_object=pieces, bos_token=bos, eos_token=eos, chat_template=template
    )


def save_chat_model(folder, family="qwen3"):
    """Random weights. Only Qwen's settings name the token that ends a turn."""
    from tests.inference.tiny import random_model

    tokenizer = chat_tokenizer(family)
    settings = {"max_position_embeddings": 1024, "initializer_range": 0.1}
    random_model(tokenizer, vocab_size=len(tokenizer), **settings).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
