"""Estimate what an evaluation and a rollout cost one rank: bytes moved, memory and time.

Some answer is taken to run to the token cap, and no two samples to share any of their tokens.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cruxtune.eval_hooks.training.weight_layout import Weights, ranks_per_copy
from cruxtune.formats.lookup import reply_tokens
from cruxtune.train.planning.workload import Workload

# The limits of one forward pass on a GPU, as in inference/local/budget.py, which needs torch.
STEP_TOKENS = 8192
SEQUENCES = 1024

LAYER_SECONDS = 1e-3
"""Python's time for one layer's forward pass, however little there is to compute."""
ALL_REDUCE_SECONDS = 50e-6
"""To start one, however little it carries."""
SCORING_SECONDS = 2e-3
"""To judge one answer."""


@dataclass(frozen=True)
class Rates:
    """Of one rank, in FLOP or bytes a second."""

    flops: float
    memory: float
    link_in_node: float
    link_between_nodes: float
    offload: float


@dataclass(frozen=True)
class Cost:
    weight_bytes_moved: float = 0
    """What the rank receives from the others, which is also what it sends."""
    activation_bytes_moved: float = 0
    peak_bytes: float = 0
    """Beside the training state: the weights as laid out, the KV cache and scratch space."""
    seconds: float = 0
    """With the judging of the answers."""


@dataclass(frozen=True)
class Generation:
    ranks_per_copy: int | None
    """The ranks that share one copy of the weights. None leaves them sharded."""
    evaluation: Cost
    rollout: Cost

    @property
    def peak_bytes(self) -> float:
        return max(self.evaluation.peak_bytes, self.rollout.peak_bytes)

    @property
    def layout(self) -> str:
        """What generation does under ZeRO-3, for a sentence."""
        if self.ranks_per_copy is None:
            return "leaves the weights sharded"
        if self.ranks_per_copy == 1:
            return "all-gathers the weights"
        return f"splits the weights over {self.ranks_per_copy} ranks"


def estimate_generation(work: Workload, free_bytes: float, rates: Rates) -> Generation:
    """`free_bytes` is what the training state leaves of one rank's device."""
    config, hardware, model = work.config, work.hardware, work.model
    splittable = work.weight_bytes * model.splittable / (work.frozen + work.trained)
    weights = Weights(work.weight_bytes, splittable, model.key_value_heads)
    ranks: int | None = 1
    if config.train.zero_stage == 3:
        nodes = [hardware.ranks_per_node] * hardware.nodes
        ranks = ranks_per_copy(config.eval, weights, free_bytes, nodes)
    call = _Call(work, rates, weights, ranks, free_bytes)

    evaluation = rollout = Cost()
    if parts := [items for items in work.evaluated_items for _ in config.eval.tasks]:
        samples = config.eval.answers_per_item
        judged = _most_for_one_judge(parts, hardware.ranks_per_node) * hardware.ranks * samples
        evaluation = call.cost(sum(parts), samples, judged)
    if items := work.rewarded_items:
        # Each rank judges its own answers, on its share of the node's cores.
        samples = config.reward.samples
        rollout = call.cost(items, samples, items * samples * hardware.ranks_per_node)
    return Generation(ranks, evaluation, rollout)


def _most_for_one_judge(parts: Sequence[int], judges: int) -> int:
    """One node's ranks take the splits' tasks in turn."""
    return max(sum(parts[judge::judges]) for judge in range(judges))


@dataclass(frozen=True)
class _Call:
    """One call of the generator, in which a group of ranks works on all its members' prompts."""

    work: Workload
    rates: Rates
    weights: Weights
    ranks_per_copy: int | None
    free_bytes: float

    def cost(self, own_prompts: int, samples: int, judged: int) -> Cost:
        work, rates, group = self.work, self.rates, self.ranks_per_copy or 1
        model, mean, cap = work.model, work.lengths, reply_tokens(work.config)
        prompts = own_prompts * group
        answers = prompts * samples
        tokens = prompts * mean.prompt + answers * mean.answer

        copy = self.weights.held(group)
        added = copy if work.config.train.zero_stage == 3 and self.ranks_per_copy else 0
        cached_token = 2 * model.layers * model.key_values * work.width * self.weights.share(group)
        sequences = min(answers, work.config.eval.batch_size or SEQUENCES)
        longest = mean.prompt + cap
        wanted = min(sequences * longest, prompts * mean.prompt + answers * cap)
        room = max((self.free_bytes - added) / 2 / cached_token, 2 * longest)
        cache, at_once = min(wanted, room), min(sequences, room / (mean.prompt + mean.answer))
        passes = cap + math.ceil(prompts * mean.prompt / STEP_TOKENS)
        passes += int((answers - at_once) * mean.answer / at_once)

        # Each layer adds up two outputs over the group, in a ring.
        sums = 2 * model.layers * (group > 1)
        activations = tokens * sums * model.hidden * work.width * 2 * (1 - 1 / group)
        gathers = (work.config.train.zero_stage == 3) * (1 if self.ranks_per_copy else passes)
        gathered = gathers * self.weights.total * (1 - 1 / work.hardware.ranks)

        one_pass = max(copy / rates.memory, model.layers * LAYER_SECONDS)
        attended = answers * mean.answer * (mean.prompt + mean.answer / 2) * cached_token
        seconds = (
            passes * (one_pass + sums * ALL_REDUCE_SECONDS)
            + 2 * model.parameters * copy / self.weights.total * tokens / rates.flops
            + attended / rates.memory
            + activations / self._link(within_node=work.hardware.ranks_per_node % group == 0)
            + gathered / self._link(within_node=work.hardware.nodes == 1)
            + judged * SCORING_SECONDS
        )
        if work.config.train.offload == "all":
            seconds += gathers * self.weights.total / work.hardware.ranks / rates.offload

        widest = 4 * model.hidden + 3 * model.mlp / group
        scratch = min(STEP_TOKENS, prompts * mean.prompt) * work.width * widest
        peak = added + cache * cached_token + scratch + 12 * sequences * model.vocabulary
        return Cost(gathered, activations, peak, seconds)

    def _link(self, *, within_node: bool) -> float:
        return self.rates.link_in_node if within_node else self.rates.link_between_nodes
