"""Sample the next token and detect a completion's end, in continuous and in padded batches."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedTokenizerBase

from cruxtune.core.errors import CruxtuneError
from cruxtune.inference.generator import Completion, Sampling
from cruxtune.inference.tokens import decode_continuation

LIKELIEST = 64
"""The nucleus is nearly always among this many tokens, which are far quicker found than sorted."""
ROWS_AT_ONCE = 256

Choose = Callable[[torch.Tensor, NDArray[np.float64]], list[list[int]]]
"""`choose_tokens` at a batch's temperature and top-p."""


@dataclass(frozen=True, slots=True)
class Request:
    index: int
    prompt: list[int]
    seeds: NDArray[np.uint64]
    """One for each sample."""
    limit: int
    """The most tokens to add: the cap, or less where the context ends."""
    sampling: Sampling
    finisher: "Finisher"

    @property
    def branches(self) -> int:
        """The most samples that can differ from one another."""
        return self.sampling.samples if self.sampling.temperature else 1


def draw(seeds: NDArray[np.uint64], positions: NDArray[np.uint64]) -> NDArray[np.float64]:
    """The number in [0, 1) that SplitMix64 gives each seed at each position.

    It has no state, so a sample is the same in any batch, on any rank and after any restart.
    """
    bits = seeds + (positions + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)).astype(np.float64) / 2**53


def choose_tokens(
    logits: torch.Tensor, draws: NDArray[np.float64], sampling: Sampling
) -> list[list[int]]:
    """For each row of `logits`, the token that each of that row's `draws` lands on."""
    highest, best = logits.max(dim=-1, keepdim=True)
    if not highest.isfinite().all():
        raise CruxtuneError(
            "The model's logits are not finite. Its weights are damaged, or it overflows at this "
            "precision: try bf16 or fp32."
        )
    if sampling.temperature == 0:
        return best.expand(draws.shape).tolist()
    targets = torch.from_numpy(draws).to(logits.device)
    chosen = []
    for start in range(0, len(logits), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        scaled = (logits[rows].float() - highest[rows]) / max(sampling.temperature, 1e-6)
        chosen += _sample(scaled.softmax(dim=-1), targets[rows], sampling.top_p).tolist()
    return chosen


def _sample(
    chances: torch.Tensor, draws: torch.Tensor, top_p: float, width: int = LIKELIEST
) -> torch.Tensor:
    """Nucleus sampling, among the fewest tokens whose probabilities add up to `top_p`."""
    vocabulary = chances.shape[-1]
    if top_p == 1:
        return _invert(chances, draws)
    likeliest, tokens = chances.topk(min(width, vocabulary))
    total = likeliest.cumsum(dim=-1)
    chosen = tokens.gather(-1, _invert(likeliest * (total - likeliest < top_p), draws))
    if width < vocabulary and (wider := total[:, -1] < top_p).any():
        chosen[wider] = _sample(chances[wider], draws[wider], top_p, width * 32)
    return chosen


def _invert(weights: torch.Tensor, draws: torch.Tensor) -> torch.Tensor:
    total = weights.cumsum(dim=-1, dtype=torch.float64)
    places = torch.searchsorted(total, draws * total[:, -1:], right=True)
    return places.clamp(max=weights.shape[-1] - 1)


class Finisher:
    """Recognises the token that ends a completion, decoding as seldom as it can."""

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, end_tokens: Collection[int], sampling: Sampling
    ) -> None:
        self._tokenizer = tokenizer
        self._end_tokens = end_tokens
        self._sampling = sampling
        # A token that holds part of a character decodes to the replacement character.
        self._last_characters = {stop[-1] for stop in sampling.stop} | {"\N{REPLACEMENT CHARACTER}"}
        self._may_stop: dict[int, bool] = {}
        self._reach = max((len(stop.encode(errors="replace")) for stop in sampling.stop), default=1)

    def finish(self, tokens: Sequence[int], limit: int) -> Completion | None:
        """The completion, if the last of the generated `tokens` ends it."""
        last = tokens[-1]
        if last in self._end_tokens:
            return Completion(self._sampling.cut(self._decode(tokens[:-1])), "stop", tuple(tokens))
        if len(tokens) < limit and not self._may_have_stopped(tokens):
            return None
        text = self._decode(tokens)
        if (kept := self._sampling.cut(text)) != text:
            return Completion(kept, "stop", tuple(tokens))
        return Completion(text, "length", tuple(tokens)) if len(tokens) >= limit else None

    def _may_have_stopped(self, tokens: Sequence[int]) -> bool:
        """Looks only as far back as a stop string reaches, so that long answers cost no more."""
        last = tokens[-1]
        if last not in self._may_stop:
            self._may_stop[last] = not self._last_characters.isdisjoint(self._decode([last]))
        if not self._may_stop[last]:
            return False
        tail = self._decode(tokens[-self._reach :])
        return "\N{REPLACEMENT CHARACTER}" in tail or self._sampling.cut(tail) != tail

    def _decode(self, tokens: Sequence[int]) -> str:
        return decode_continuation(self._tokenizer, tokens)
