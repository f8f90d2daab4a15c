"""Build the lab model's tokenizer, which spells values character by character."""

import keyword
from collections.abc import Iterable

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

END_OF_TEXT = "<|endoftext|>"

_KEYWORDS = "|".join(word for word in keyword.kwlist if word.islower())
_PIECES = (
    r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|\d""",
    r"\)?(?::\n+ *|\n+ +)|\n+",
    # Spaces go with keywords and operators, so that a name is the same token wherever it stands.
    rf" ?(?:{_KEYWORDS})\b ?",
    # Prompts end in `) ==`, `f` or `)`. No token should reach from there into the answer.
    r"\) ==",
    r"\.?[A-Za-z_]{2,}(?:\(\)?)?",
    r" [-+*/%<>=!&|^]+ ?|[,:] ",
    r"[\s\S]",
)
"""What a token may hold at most. The first that matches is taken."""
_IN_STRING = r"""\A['"]|\G(?!\A)[\s\S]"""
"""Each character of a piece that opens with a quote."""


def build_tokenizer(texts: Iterable[str], vocabulary: int) -> PreTrainedTokenizerBase:
    """A tokenizer with a token for each byte, and for each of the most frequent words of `texts`.

    Strings and numbers are always spelt out: a model that is to index, reverse or count characters
    must see them. So are the other words. Any text can be encoded, and decodes to itself.
    """
    tokenizer = Tokenizer(models.WordLevel())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex("|".join(_PIECES)), "isolated"),
            pre_tokenizers.Split(Regex(_IN_STRING), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    counter = trainers.WordLevelTrainer(vocab_size=vocabulary, min_frequency=2, show_progress=False)
    tokenizer.train_from_iterator(texts, counter)
    ranks = tokenizer.get_vocab()
    words = sorted(ranks, key=ranks.__getitem__)
    tokens = dict.fromkeys([END_OF_TEXT, *sorted(pre_tokenizers.ByteLevel.alphabet()), *words])
    # With no merges, BPE takes a piece whole if it can, and otherwise byte by byte.
    numbered = dict(zip(tokens, range(vocabulary), strict=False))
    tokenizer.model = models.BPE(numbered, merges=[], ignore_merges=True)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        eos_token=END_OF_TEXT,
        model_input_names=["input_ids", "attention_mask"],
    )
