"""The two ways in which transformers generates, as peers for `generation.py`.

Each is a context manager that gets ready, which is not timed, and gives the function that is.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from transformers import (
    ContinuousBatchingConfig,
    GenerationConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from cruxtune.core.errors import CruxtuneError
from cruxtune.inference.generator import Sampling

CPU_CACHE_TOKENS = 32768

Answers = list[list[str]]
Answerer = Callable[[Sequence[str], Callable[[], bool]], Answers | None]
"""Takes the prompts and `keep_going`, and returns None if that turns false first."""


@dataclass(frozen=True)
class Padded:
    """`model.generate`, on prompts sorted by length."""

    batch_size: int

    def __str__(self) -> str:
        return f"generate, {self.batch_size} sequences"

    @contextmanager
    def ready(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, sampling: Sampling
    ) -> Iterator[Answerer]:
        def answer(texts: Sequence[str], keep_going: Callable[[], bool]) -> Answers | None:
            lengths = [len(tokens) for tokens in tokenizer(list(texts)).input_ids]
            order = sorted(range(len(texts)), key=lengths.__getitem__)
            step, found = max(1, self.batch_size // sampling.samples), defaultdict(list)
            for start in range(0, len(order), step):
                if not keep_going():
                    return None
                chosen = order[start : start + step]
                batch = tokenizer(
                    [texts[index] for index in chosen],
                    padding=True,
                    padding_side="left",
                    return_tensors="pt",
                ).to(model.device)
                tokens = model.generate(
                    **batch,
                    **_settings(tokenizer, sampling),
                    stop_strings=list(sampling.stop) or None,
                    tokenizer=tokenizer,
                )
                for row, own in enumerate(tokens[:, batch.input_ids.shape[1] :].tolist()):
                    found[chosen[row // sampling.samples]].append(_text(own, tokenizer, sampling))
            return [found[index] for index in range(len(texts))]

        torch.manual_seed(0)
        yield answer


@dataclass(frozen=True)
class Continuous:
    """The manager behind `model.generate_batch`, with a paged cache and shared prefixes."""

    batch_size: int
    step_tokens: int
    page_size: int

    def __str__(self) -> str:
        return (
            f"continuous batching, {self.batch_size} sequences, {self.step_tokens} tokens a step, "
            f"pages of {self.page_size}"
        )

    @contextmanager
    def ready(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, sampling: Sampling
    ) -> Iterator[Answerer]:
        # It has no stop strings, so every token that holds one counts as an end token.
        pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        ends = [token for token, piece in enumerate(pieces) if sampling.cut(piece) != piece]
        settings = GenerationConfig(
            **_settings(tokenizer, sampling), eos_token_id=[tokenizer.eos_token_id, *ends]
        )
        batching = ContinuousBatchingConfig(
            max_requests_per_batch=self.batch_size,
            max_batch_tokens=self.step_tokens,
            page_size=self.page_size,
            # On a CPU it would otherwise claim most of the machine's memory.
            num_blocks=None if model.device.type == "cuda" else CPU_CACHE_TOKENS // self.page_size,
            seed=0,
        )
        with model.continuous_batching_context_manager(
            settings, continuous_batching_config=batching
        ) as manager:

            def answer(texts: Sequence[str], keep_going: Callable[[], bool]) -> Answers | None:
                requests = manager.add_requests(tokenizer(list(texts)).input_ids)
                found, awaited = defaultdict(list), len(texts) * sampling.samples
                while awaited and keep_going():
                    if result := manager.get_result(timeout=0.5):
                        if result.error:
                            raise CruxtuneError(f"{self} failed: {result.error}")
                        parent = result.request_id.partition("__child")[0]
                        found[parent].append(_text(result.generated_tokens, tokenizer, sampling))
                        awaited -= 1
                    elif not manager.is_running():
                        raise CruxtuneError(f"{self} stopped with {awaited} answers to go.")
                for request in requests:
                    manager.cancel_request(request)
                return None if awaited else [found[request] for request in requests]

            yield answer


Peer = Padded | Continuous


def _settings(tokenizer: PreTrainedTokenizerBase, sampling: Sampling) -> dict[str, Any]:
    draws = {"temperature": sampling.temperature, "top_p": sampling.top_p, "top_k": 0}
    return {
        "max_new_tokens": sampling.max_new_tokens,
        "num_return_sequences": sampling.samples,
        "do_sample": sampling.temperature > 0,
        **(draws if sampling.temperature else {}),
        "repetition_penalty": 1.0,
        "pad_token_id": tokenizer.pad_token_id,
    }


def _text(tokens: list[int], tokenizer: PreTrainedTokenizerBase, sampling: Sampling) -> str:
    text = tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return sampling.cut(text)
