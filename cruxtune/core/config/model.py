"""The model to fine-tune or evaluate."""

from typing import Annotated, Literal

from pydantic import Field

from cruxtune.core.config.section import OPERATIONAL, Section

Dtype = Literal["auto", "bf16", "fp16", "fp32"]


class ModelConfig(Section):
    name: Annotated[str, Field(min_length=1)] = "HuggingFaceTB/SmolLM2-135M"
    """A hub id or a folder: a model, a LoRA adapter or a run's checkpoint."""
    revision: Annotated[str | None, OPERATIONAL] = None
    """A branch, tag or commit of a hub model. None takes `main`.

    A run is tied to the weights themselves, so pinning their commit resumes it if `main` moves.
    """
    attention: Annotated[str | None, OPERATIONAL] = None
    """A transformers attention back end, such as `flash_attention_2`. None takes its default."""
    trust_remote_code: Annotated[bool, OPERATIONAL] = False
    """Run the Python code that comes with the model, outside the sandbox."""
