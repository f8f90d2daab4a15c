"""Generate from a model in this process."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.inference.generator import Completion, Completions, Prompt, Sampling
from cruxtune.inference.local.budget import choose_budget
from cruxtune.inference.local.decoding import Finisher, Request
from cruxtune.inference.local.lockstep import in_lockstep
from cruxtune.inference.local.padded import generate_padded
from cruxtune.inference.local.pooled import PooledBatch, can_pool
from cruxtune.inference.tokens import encode_chat, encode_prompts, thought_opened_by_template

log = logging.getLogger(__name__)


class LocalGenerator:
    """Any causal language model, with or without a LoRA adapter, left as it was found.

    `batch_size` caps the sequences in flight; None suits the device. With `lockstep`, for a model
    sharded over ranks, every rank must run each `generate` to its end, even with no prompts.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: PreTrainedTokenizerBase,
        *,
        batch_size: int | None = None,
        lockstep: bool = False,
    ) -> None:
        # LoRA's layers sit inside the model that PEFT wraps.
        unwrap = getattr(model, "get_base_model", None)
        self._model: PreTrainedModel = unwrap() if unwrap else model
        self._tokenizer = tokenizer
        self._batch_size = batch_size
        self._lockstep = lockstep

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> Completions:
        requests = list(self._requests(prompts, sampling))
        for request in requests:
            if request.limit < 1:
                yield request.index, [Completion("", "prompt_too_long")] * sampling.samples

        # Without its opening tag, a thought that was cut off would read as an answer.
        in_chat = any(prompt.chat for prompt in prompts)
        opening = thought_opened_by_template(self._tokenizer) if in_chat else ""
        finished: defaultdict[int, dict[int, Completion]] = defaultdict(dict)
        together = in_lockstep(self._model) if self._lockstep else nullcontext()
        with _evaluating(self._model), together:
            for request, sample, done in self._run([r for r in requests if r.limit > 0], sampling):
                text = opening + done.text if prompts[request.index].chat else done.text
                finished[request.index][sample] = replace(done, text=text)
                if len(finished[request.index]) == sampling.samples:
                    samples = finished.pop(request.index)
                    yield request.index, [samples[number] for number in sorted(samples)]

    def _requests(self, prompts: Sequence[Prompt], sampling: Sampling) -> Iterator[Request]:
        plain = iter(encode_prompts(self._tokenizer, [p.text for p in prompts if not p.chat]))
        for index, prompt in enumerate(prompts):
            tokens = encode_chat(self._tokenizer, prompt.text) if prompt.chat else next(plain)
            seeds = [sampling.seed_of(prompt, sample) for sample in range(sampling.samples)]
            limit = self._limit(tokens, sampling.max_new_tokens)
            yield Request(index, tokens, np.array(seeds, dtype=np.uint64), limit)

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

    def _run(
        self, requests: list[Request], sampling: Sampling
    ) -> Iterator[tuple[Request, int, Completion]]:
        if not requests:
            return
        finisher = Finisher(self._tokenizer, self._end_tokens(), sampling)
        budget = choose_budget(self._model, self._batch_size)
        try:
            if can_pool(self._model, max(len(r.prompt) + r.limit for r in requests)):
                yield from PooledBatch(self._model, requests, sampling, finisher, budget).run()
            else:
                log.info("Generating in padded batches, the slower way, as this model needs.")
                yield from generate_padded(self._model, requests, sampling, finisher, budget)
        except torch.OutOfMemoryError as error:
            raise CruxtuneError(
                f"The GPU ran out of memory generating up to {budget.sequences} sequences at once. "
                "Set a lower batch size and run again."
            ) from error

    def _end_tokens(self) -> set[int]:
        """The tokenizer's, which training teaches, and the model's, which end a chat's turn."""
        own = getattr(self._model.generation_config, "eos_token_id", None)
        tokens = [self._tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])]
        return {token for token in tokens if token is not None}


@contextmanager
def _evaluating(model: torch.nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training
