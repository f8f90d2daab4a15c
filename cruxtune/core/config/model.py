"""The model to fine-tune or evaluate."""

from typing import Annotated, Literal

from pydantic import Field

from cruxtune.core.config.section import OPERATIONAL, Section

Dtype = Literal["auto", "bf16", "fp16", "fp32"]


class ModelConfig(Section):
    """The model to fine-tune."""

    name: Annotated[str, Field(min_length=1)] = "HuggingFaceTB/SmolLM2-135M"
    """A hub id, or the folder of a model, a LoRA adapter or a run's checkpoint.

    An adapter is merged into its base model before training.
    """
    revision: Annotated[str | None, OPERATIONAL] = None
    """A branch, tag or commit of a model on the hub. `null` takes `main`.

    A resumed run must start from the same weights. If `main` has moved since the run began, give
    the earlier commit here.
    """
    attention: Annotated[str | None, OPERATIONAL] = None
    """The transformers attention back end for training, such as `flash_attention_2`.

    `null` takes transformers' default. `train.shared_prefix` saves work only with `sdpa`.
    """
    trust_remote_code: Annotated[bool, OPERATIONAL] = False
    """Allow the Python code that comes with the model to run. It runs outside the sandbox."""
