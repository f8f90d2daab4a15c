"""TRL's private names: its telemetry, and the advantages and the loss of `GRPOTrainer`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from accelerate.utils import send_to_device
from torch import Tensor

if TYPE_CHECKING:
    from trl.trainer.grpo_trainer import GRPOTrainer
else:
    GRPOTrainer = object  # A run with no reward should not wait for that import.


class NoTelemetry:
    """A mixin that keeps a TRL trainer from reporting to the hub. List it before the trainer."""

    def _send_telemetry(self) -> None:
        pass


@contextmanager
def keeping_trained_dtype(model: torch.nn.Module) -> Iterator[None]:
    """On a quantised base, a new trainer casts the adapter to bf16, which loses small updates."""
    before = [(weight, weight.data) for weight in model.parameters() if weight.requires_grad]
    yield
    for weight, data in before:
        if weight.dtype != data.dtype:
            weight.data = data


def given_rewards(earned: list[float], **_: Any) -> list[float]:
    """The `reward_funcs` of a trainer with `GRPOSteps`, whose rewards are already known."""
    return earned


class GRPOSteps(GRPOTrainer):
    """A mixin with GRPO's two computations, for a trainer that samples and runs the model itself.

    List it before `GRPOTrainer`, and pass `reward_funcs=given_rewards`.
    """

    def group_advantages(
        self, prompts: list[list[int]], completions: list[list[int]], rewards: list[float]
    ) -> Tensor:
        """One for each completion. Every rank must call this, with equally many whole groups."""
        drawn = {"prompt_ids": prompts, "completion_ids": completions, "logprobs": None}
        self.rollout_func = lambda prompts, trainer: drawn
        rows = [{"prompt": "", "earned": reward} for reward in rewards]
        advantages: Tensor = self._generate_and_score_completions(rows)["advantages"]
        self.state.num_input_tokens_seen = 0  # TRL has counted each prompt once for each answer.
        return advantages

    def policy_loss(
        self, model: Any, tokens: Tensor, log_probs: Tensor, advantages: Tensor, step_tokens: int
    ) -> Tensor:
        """The loss of some sampled `tokens`, of which the step has `step_tokens` on all ranks.

        TRL takes them for one long completion in which each token has its own advantage.
        """
        self._log_probs, completion = log_probs[None], tokens[None]
        row = {
            "prompt_ids": completion[:, :0],
            "prompt_mask": completion[:, :0],
            "completion_ids": completion,
            "completion_mask": torch.ones_like(completion),
            "advantages": advantages[None],
            "num_items_in_batch": torch.tensor(float(step_tokens), device=tokens.device),
        }
        loss: Tensor = self._compute_loss(model, row)  # type: ignore[no-untyped-call]
        del self._log_probs
        return loss

    def discard_metrics(self) -> None:
        """Drop what TRL has measured in those two, which it would add to the next log."""
        self._metrics["train"].clear()

    def _prepare_inputs(self, generation_batch: Any) -> Any:
        """TRL would generate here, and transformers would round the advantages to bf16."""
        return send_to_device(generation_batch, self.args.device)

    def _get_per_token_logps_and_entropies(self, *_: Any, **__: Any) -> tuple[Tensor, Tensor, None]:
        """TRL would run the model here. The entropies would only be logged."""
        return self._log_probs, torch.zeros_like(self._log_probs), None
