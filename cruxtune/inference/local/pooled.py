"""Continuous batching over a shared KV cache: the batch is refilled at every decoding step.

No token is computed twice. Prompts start in sorted order, and each reuses the cached prefix that it
shares with the one before. The samples of a prompt are one sequence until they differ. Room that is
left in a step goes to prompt-lookup decoding.
"""

from array import array
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from transformers import PreTrainedModel

from cruxtune.inference.generator import Completion
from cruxtune.inference.local.attention import Pool, Slots, Span
from cruxtune.inference.local.budget import Budget
from cruxtune.inference.local.decoding import Choose, Request, draw
from cruxtune.inference.local.fused import FusedPool, can_fuse
from cruxtune.inference.local.prompt_lookup import lookup_tokens

ARCHITECTURES = frozenset({
    "gemma", "gpt2", "gpt_bigcode", "gpt_neox", "granite", "llama", "mistral", "mixtral", "olmo2",
    "phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3", "starcoder2",
})  # fmt: skip
"""Those that mix tokens only by plain causal attention. Each is tested against `generate`."""

HEADROOM = 16
"""Slots left free for each sequence when a prompt is started, so that few must be evicted."""


def is_known(model: PreTrainedModel) -> bool:
    """Whether `model` is transformers' own code for one of the `ARCHITECTURES`."""
    is_stock = type(model).__module__.startswith("transformers.models.")
    return is_stock and model.config.model_type in ARCHITECTURES


def can_pool(model: PreTrainedModel, longest: int) -> bool:
    """Whether paged attention is exact for `model` on sequences of up to `longest` tokens."""
    config = model.config
    rope = getattr(config, "rope_parameters", None) or {}
    return (
        is_known(model)
        and longest <= (getattr(config, "sliding_window", None) or longest)
        # These two rescale every position by the longest sequence in the batch.
        and rope.get("rope_type") not in ("dynamic", "longrope")
    )


def _no_slots() -> Slots:
    return np.empty(0, dtype=np.int64)


@dataclass(slots=True)
class _Branch:
    """The samples of a request that have chosen the same tokens so far."""

    request: Request
    samples: list[int]
    tokens: "array[int]"
    """Not a list, since it is copied and searched at every step."""
    slots: Slots = field(default_factory=_no_slots)
    """Where the tokens computed so far lie in the KV cache."""

    @property
    def generated(self) -> int:
        return len(self.tokens) - len(self.request.prompt)


class PooledBatch:
    def __init__(
        self, model: PreTrainedModel, requests: Sequence[Request], choose: Choose, budget: Budget
    ) -> None:
        self._choose_tokens, self._budget = choose, budget
        longest = max(len(request.prompt) + request.limit for request in requests)
        enough = min(
            sum(len(r.prompt) + r.branches * (r.limit + HEADROOM) for r in requests),
            budget.sequences * (longest + HEADROOM),
        )
        # However short memory is, the latest prompt and one whole sequence must fit.
        capacity = max(2 * longest, min(enough, budget.cached_tokens))
        self._pool = (
            FusedPool(model, capacity, graphs=budget.cuda_graphs)
            if can_fuse(model)
            else Pool(model, capacity, budget.keys_at_once)
        )
        self._waiting = deque(
            _Branch(request, list(range(request.sampling.samples)), array("I", request.prompt))
            for request in sorted(requests, key=lambda request: request.prompt)
        )
        self._running: list[_Branch] = []
        self._latest = array("I"), _no_slots()
        self._free = _no_slots()

    def run(self) -> Iterator[tuple[Request, int, Completion]]:
        """Yield each sample, by its request and number, as it ends."""
        while self._running or self._waiting:
            yield from self._step()

    def _step(self) -> Iterator[tuple[Request, int, Completion]]:
        self._make_room()
        active = self._running[: self._budget.sequences]
        resting = self._running[len(active) :]
        fresh = [self._extend(branch) for branch in active]
        step_tokens = sum(map(len, fresh))
        while len(active) < self._budget.sequences and self._can_start(step_tokens):
            branch = self._waiting.popleft()
            active.append(branch)
            self._running.append(branch)
            fresh.append(self._start(branch))
            step_tokens += len(fresh[-1])
        candidates = self._look_up(active, step_tokens)

        tokens: list[int] = []
        wanted: list[int] = []
        spans = []
        for branch, known, proposed in zip(active, fresh, candidates, strict=True):
            if proposed:
                branch.slots = np.concatenate([branch.slots, self._take(len(proposed))])
            tokens += known + proposed
            spans.append(Span(branch.slots, len(known) + len(proposed)))
            wanted += range(len(tokens) - len(proposed) - 1, len(tokens))
        logits = self._pool.forward(tokens, spans, wanted)

        self._running = []
        choices = iter(self._choose(logits, active, candidates))
        for branch, proposed in zip(active, candidates, strict=True):
            yield from self._advance(branch, [(t, next(choices)) for t in (*proposed, None)])
        self._running += resting

    def _make_room(self) -> None:
        """Collect the slots that no sequence holds, evicting the newest until each can grow."""
        while True:
            held = np.zeros(self._pool.capacity, dtype=np.bool_)
            held[np.concatenate([self._latest[1], *(b.slots for b in self._running)])] = True
            self._free = np.flatnonzero(~held)
            if len(self._free) >= len(self._running):
                return
            evicted = self._running.pop()
            evicted.slots = _no_slots()
            self._waiting.appendleft(evicted)

    def _take(self, count: int) -> Slots:
        taken, self._free = self._free[:count], self._free[count:]
        return taken

    def _extend(self, branch: _Branch) -> list[int]:
        """Give slots to the branch's tokens that have none, and return those tokens."""
        fresh = branch.tokens[len(branch.slots) :].tolist()
        branch.slots = np.concatenate([branch.slots, self._take(len(fresh))])
        return fresh

    def _can_start(self, step_tokens: int) -> bool:
        if not self._waiting or step_tokens >= self._budget.step_tokens:
            return False
        needed = len(self._waiting[0].tokens) + HEADROOM * len(self._running)
        return needed <= len(self._free)

    def _start(self, branch: _Branch) -> list[int]:
        tokens, slots = self._latest
        # The last token is always computed, for the logits that follow it.
        most = min(len(tokens), len(branch.tokens) - 1)
        shared = next((i for i in range(most) if tokens[i] != branch.tokens[i]), most)
        branch.slots = slots[:shared]
        fresh = self._extend(branch)
        self._latest = branch.tokens, branch.slots
        return fresh

    def _look_up(self, active: list[_Branch], step_tokens: int) -> list[list[int]]:
        spare = max(0, self._budget.spare_tokens - step_tokens) // len(active)
        room = min(len(self._free), 4 * self._budget.spare_tokens)
        candidates = []
        for branch in active:
            limit = min(room, branch.request.limit - branch.generated - 1)
            candidates.append(lookup_tokens(branch.tokens, spare, limit) if limit else [])
            room -= len(candidates[-1])
        return candidates

    def _choose(
        self, logits: torch.Tensor, active: list[_Branch], candidates: list[list[int]]
    ) -> list[list[int]]:
        """What each sample of a branch would choose after its last token and each proposed one."""
        seeds = np.zeros((len(active), max(len(b.samples) for b in active)), dtype=np.uint64)
        positions: list[int] = []
        for row, branch, proposed in zip(seeds, active, candidates, strict=True):
            row[: len(branch.samples)] = branch.request.seeds[branch.samples]
            positions += range(branch.generated, branch.generated + len(proposed) + 1)
        seeds = seeds.repeat([len(proposed) + 1 for proposed in candidates], axis=0)
        draws = draw(seeds, np.array(positions, dtype=np.uint64)[:, None])
        return self._choose_tokens(logits, draws)

    def _advance(
        self, branch: _Branch, steps: list[tuple[int | None, list[int]]]
    ) -> Iterator[tuple[Request, int, Completion]]:
        """Accept proposed tokens for as long as some sample agrees; the others fork or end."""
        request, tokens = branch.request, branch.tokens
        agreeing = list(range(len(branch.samples)))
        for proposal, chosen in steps:
            by_token = defaultdict(list)
            for member in agreeing:
                by_token[chosen[member]].append(member)
            agreeing = []
            for token, members in by_token.items():
                samples = [branch.samples[member] for member in members]
                longer = tokens + array("I", [token])
                if done := request.finisher.finish(longer[len(request.prompt) :], request.limit):
                    yield from ((request, sample, done) for sample in samples)
                elif token == proposal:
                    agreeing = members
                else:
                    slots = branch.slots[: len(tokens)]
                    self._running.append(_Branch(request, samples, longer, slots))
            if proposal is None or not agreeing:
                return
            tokens = tokens + array("I", [proposal])
