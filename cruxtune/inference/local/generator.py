"""Generate from a model in this process."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.inference.chat.template import chat_template
from cruxtune.inference.chat.turns import encode_asked
from cruxtune.inference.generator import Completion, Completions, Prompt, Sampling
from cruxtune.inference.local.budget import choose_budget
from cruxtune.inference.local.decoding import Finisher, Request, choose_tokens
from cruxtune.inference.local.padded import generate_padded
from cruxtune.inference.local.peers import Peers
from cruxtune.inference.local.pooled import PooledBatch, can_pool

log = logging.getLogger(__name__)


class LocalGenerator:
    """Any causal language model, with or without a LoRA adapter, left as it was found.

    `batch_size` caps the sequences in flight; None suits the device. Where `peers` split the model,
    each of them must run every call to its end, even with no prompts of its own.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: PreTrainedTokenizerBase,
        *,
        batch_size: int | None = None,
        peers: Peers | None = None,
    ) -> None:
        self._model = unwrap_peft(model)
        self._tokenizer = tokenizer
        self._batch_size = batch_size
        self._peers = peers or Peers()

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> Completions:
        return self.generate_each([(prompt, sampling) for prompt in prompts])

    def generate_each(self, asked: Sequence[tuple[Prompt, Sampling]]) -> Completions:
        """Like `generate`, where each prompt has its own samples, token cap and stop strings."""
        pooled, own = self._peers.pool(asked)
        with closing(self._complete(pooled)) as stream:
            yield from ((own.index(index), samples) for index, samples in stream if index in own)

    def _complete(self, asked: Sequence[tuple[Prompt, Sampling]]) -> Completions:
        batches = defaultdict(list)
        for request in list(self._requests(asked)):
            sampling = request.sampling
            if request.limit < 1:
                yield request.index, [Completion("", "prompt_too_long")] * sampling.samples
            else:
                batches[sampling.temperature, sampling.top_p].append(request)

        # Without its opening tag, a thought that was cut off would read as an answer.
        modes = {prompt.thinking for prompt, _ in asked if prompt.chat}
        openings = {mode: chat_template(self._tokenizer, mode).opened_thought for mode in modes}
        finished: defaultdict[int, dict[int, Completion]] = defaultdict(dict)
        with evaluating(self._model):
            for request, sample, done in chain.from_iterable(map(self._run, batches.values())):
                prompt, sampling = asked[request.index]
                text = openings[prompt.thinking] + done.text if prompt.chat else done.text
                finished[request.index][sample] = replace(done, text=text)
                if len(finished[request.index]) == sampling.samples:
                    samples = finished.pop(request.index)
                    yield request.index, [samples[number] for number in sorted(samples)]

    def _requests(self, asked: Sequence[tuple[Prompt, Sampling]]) -> Iterator[Request]:
        encoded = encode_asked(self._tokenizer, [prompt for prompt, _ in asked])
        finisher = cache(self._finisher)
        for index, (tokens, (prompt, sampling)) in enumerate(zip(encoded, asked, strict=True)):
            seeds = [sampling.seed_of(prompt, sample) for sample in range(sampling.samples)]
            limit = self._limit(tokens, sampling.max_new_tokens)
            ending = finisher(sampling, prompt.chat, prompt.thinking)
            yield Request(index, tokens, np.array(seeds, dtype=np.uint64), limit, sampling, ending)

    def _limit(self, tokens: list[int], cap: int) -> int:
        """The most tokens that may follow a prompt. Refuses one that the model cannot read."""
        if not tokens:
            raise InputError("A prompt is empty, so the model has nothing to continue.")
        config = self._model.config.get_text_config()
        if max(tokens) >= config.vocab_size:
            token = self._tokenizer.convert_ids_to_tokens(max(tokens))
            raise InputError(
                f"A prompt holds the token {token!r}, number {max(tokens):,}, but the model embeds "
                f"only {config.vocab_size:,}. Use the tokenizer that it was trained with."
            )
        context = getattr(config, "max_position_embeddings", None) or 0
        return min(cap, context - len(tokens)) if context > 0 else cap

    def _run(self, requests: list[Request]) -> Iterator[tuple[Request, int, Completion]]:
        """`requests` have one temperature and one top-p."""

        def choose(logits: torch.Tensor, draws: NDArray[np.float64]) -> list[list[int]]:
            return self._peers.agree(choose_tokens(logits, draws, requests[0].sampling))

        budget = self._peers.fit(choose_budget(self._model, self._batch_size))
        try:
            if can_pool(self._model, max(len(r.prompt) + r.limit for r in requests)):
                yield from PooledBatch(self._model, requests, choose, budget).run()
            else:
                log.info("Generating in padded batches, the slower way, as this model needs.")
                yield from generate_padded(self._model, requests, choose, budget)
        except torch.OutOfMemoryError as error:
            raise CruxtuneError(
                f"The GPU ran out of memory generating up to {budget.sequences} sequences at once. "
                "Set a lower batch size and run again."
            ) from error

    def _finisher(self, sampling: Sampling, chat: bool, thinking: bool | None) -> Finisher:
        """A reply ends where training ends it, and at the tokens that the model itself names."""
        own = getattr(self._model.generation_config, "eos_token_id", None)
        tokens = [self._tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])]
        if chat:
            end = chat_template(self._tokenizer, thinking).end
            tokens.append(end.token)
            if end.text.strip():
                sampling = replace(sampling, stop=(*sampling.stop, end.text.strip()))
        return Finisher(self._tokenizer, {t for t in tokens if t is not None}, sampling)


def unwrap_peft(model: Any) -> PreTrainedModel:
    """LoRA's layers sit inside the model that PEFT wraps."""
    unwrap = getattr(model, "get_base_model", None)
    inner: PreTrainedModel = unwrap() if unwrap else model
    return inner


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training
