"""transformers' private names: the attention back end, and parts of `Trainer` and its arguments."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transformers import PreTrainedConfig, PreTrainedTokenizerBase, Trainer, TrainingArguments
else:
    Trainer = object  # Generation uses this module too, and should not wait for that import.


def attention_backend(config: "PreTrainedConfig") -> str | None:
    """The name of the model's attention function, such as `sdpa` or `eager`."""
    name: str | None = config._attn_implementation
    return name


@contextmanager
def using_attention_backend(config: "PreTrainedConfig", name: str) -> Iterator[None]:
    """Switch to an attention function that is registered with `AttentionInterface`.

    This runs for each forward pass. The public `set_attn_implementation` would check the back end
    and walk all the model's modules every time.
    """
    before = config._attn_implementation
    config._attn_implementation = name
    try:
        yield
    finally:
        config._attn_implementation = before


def disable_data_parallel(arguments: "TrainingArguments") -> None:
    """A lone process that sees several GPUs would spread itself over them with `DataParallel`."""
    arguments._n_gpu = min(arguments.n_gpu, 1)


def unset_deepspeed() -> None:
    """Undo what arguments with `deepspeed=` set for the whole process.

    Left set, it would shard the next model that is loaded and put the next trainer on DeepSpeed.
    """
    from transformers.integrations.deepspeed import unset_hf_deepspeed_config

    unset_hf_deepspeed_config()
    os.environ.pop("ACCELERATE_USE_DEEPSPEED", None)


class TrainerHooks(Trainer):
    """A mixin that gives public names to private steps of `Trainer`. List it before the trainer."""

    def check_grad_norm(self, norm: Any) -> None:
        """Called before each `optimizer.step()`. `norm` can be None if DeepSpeed skips the step."""
        raise NotImplementedError

    def on_checkpoint_due(self) -> None:
        """Called on every rank, in place of all the trainer's own checkpointing."""
        raise NotImplementedError

    def replace_tokenizer(self, tokenizer: "PreTrainedTokenizerBase") -> None:
        """For the trainer and for its callbacks, which get theirs from a second reference."""
        self.processing_class = self.callback_handler.processing_class = tokenizer

    def _get_grad_norm(self, model: Any, grad_norm: Any = None) -> float:
        norm = super()._get_grad_norm(model, grad_norm)  # type: ignore[no-untyped-call]
        self.check_grad_norm(norm)
        return float(norm)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        self.on_checkpoint_due()
