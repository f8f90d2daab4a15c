"""Turn text into tokens and back, the same way for training and for evaluation."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from cruxtune.core.errors import InputError
from cruxtune.core.types import Example

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase as Tokenizer

# Characters to put before a text, so that SentencePiece does not take it for a document's start.
_ANCHORS = ("\n", "a", "0", "\N{SECTION SIGN}")


def encode_prompt(tokenizer: "Tokenizer", text: str) -> list[int]:
    """The tokens of `text`, after the start token if the tokenizer uses one."""
    return encode_prompts(tokenizer, [text])[0]


def encode_prompts(tokenizer: "Tokenizer", texts: list[str]) -> list[list[int]]:
    """`encode_prompt` for many texts at once, on all cores."""
    return [_start_tokens(tokenizer) + tokens for tokens in _encode(tokenizer, texts)]


def encode_example(tokenizer: "Tokenizer", example: Example) -> tuple[list[int], list[int]]:
    """The prompt's tokens, as evaluation sends them, and the answer's with the stop token."""
    return encode_examples(tokenizer, [example])[0]


def encode_examples(
    tokenizer: "Tokenizer", examples: Sequence[Example]
) -> list[tuple[list[int], list[int]]]:
    """`encode_example` for many examples at once, which is several times as fast."""
    if tokenizer.eos_token_id is None:
        raise InputError(
            f"The tokenizer of {tokenizer.name_or_path} has no end-of-text token to end answers "
            "with. Set eos_token in its tokenizer_config.json."
        )
    start, stop = _start_tokens(tokenizer), [tokenizer.eos_token_id]
    prompts = _encode(tokenizer, [example.prompt for example in examples])
    wholes = _encode(tokenizer, [example.prompt + example.answer for example in examples])
    encoded = []
    for example, prompt, whole in zip(examples, prompts, wholes, strict=True):
        if whole[: len(prompt)] == prompt:
            answer = whole[len(prompt) :]
        else:
            # A token spans the prompt's end. Evaluation cannot see it, so training must not.
            (answer,) = encode_continuations(tokenizer, [example.answer])
        encoded.append((start + prompt, answer + stop))
    return encoded


def encode_continuations(
    tokenizer: "Tokenizer", texts: Sequence[str], *, markup: bool = False
) -> list[list[int]]:
    """Tokens that add just these texts to a prompt. In `markup`, special tokens count as such."""
    found: dict[str, list[int]] = {"": []}
    for anchor in (*_ANCHORS, ""):
        if left := [text for text in dict.fromkeys(texts) if text not in found]:
            head, *wholes = _encode(tokenizer, [anchor + text for text in ("", *left)], markup)
            for text, whole in zip(left, wholes, strict=True):
                if whole[: len(head)] == head:
                    found[text] = whole[len(head) :]
    return [found[text] for text in texts]


def decode_continuation(tokenizer: "Tokenizer", tokens: Sequence[int]) -> str:
    """The text that `tokens` add to a prompt, with every space where the model put it."""
    anchor, length = _decoding_anchor(tokenizer)
    return _decode(tokenizer, [*anchor, *tokens])[length:]


def _encode(tokenizer: "Tokenizer", texts: list[str], markup: bool = False) -> list[list[int]]:
    """Encode texts as plain characters: `</s>` in a program is a string, not a signal.

    Always as a batch, since Code Llama cuts a lone string at `<FILL_ME>`, for infilling.
    """
    if not texts:
        return []
    batch = tokenizer(
        [encodable(text) for text in texts],
        add_special_tokens=False,
        split_special_tokens=not markup,
        return_attention_mask=False,
        verbose=False,
    )
    tokens: list[list[int]] = batch["input_ids"]
    return tokens


def encodable(text: str) -> str:
    """Tokenizers refuse a lone surrogate; in Python source, its escape means the same."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _decode(tokenizer: "Tokenizer", tokens: list[int]) -> str:
    # The clean-up that some tokenizers ask for would turn `'a ,b'` into `'a,b'`.
    return str(tokenizer.decode(tokens, clean_up_tokenization_spaces=False))


@lru_cache(maxsize=8)
def _start_tokens(tokenizer: "Tokenizer") -> list[int]:
    """The special tokens that the tokenizer puts before a text, without those it puts after."""
    marked: list[int] = tokenizer("a")["input_ids"]
    return marked[: marked.index(_encode(tokenizer, ["a"])[0][0])]


@lru_cache(maxsize=8)
def _decoding_anchor(tokenizer: "Tokenizer") -> tuple[list[int], int]:
    """Tokens to decode a continuation after, as SentencePiece drops a text's first space."""
    anchor = _encode(tokenizer, ["a"])[0]
    return anchor, len(_decode(tokenizer, anchor))
