"""The model to fine-tune or evaluate."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from cruxtune.core.config.section import OPERATIONAL, Section

Dtype = Literal["auto", "bf16", "fp16", "fp32"]


class ShapeConfig(Section):
    """The size of the lab model that `model.from_scratch` makes. See docs/lab-model.md."""

    layers: Annotated[int, Field(ge=1, le=128)] = 4
    """How many transformer layers it has."""
    hidden: Annotated[int, Field(ge=2, le=8192)] = 128
    """The width of its hidden states."""
    heads: PositiveInt = 4
    """How many attention heads share that width. Each needs an even share."""
    mlp: Annotated[int, Field(ge=1, le=32768)] = 384
    """The width of its feed-forward layers."""
    vocabulary: Annotated[int, Field(ge=257, le=65536)] = 1024
    """The most tokens: 256 bytes, the stop token and the data's most frequent words."""

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.hidden % (2 * self.heads):
            raise ValueError(
                f"model.shape.hidden is {self.hidden}, which {self.heads} heads cannot share "
                "evenly. Make it a multiple of twice model.shape.heads"
            )
        return self


class ModelConfig(Section):
    """The model to fine-tune."""

    name: Annotated[str, Field(min_length=1)] = "HuggingFaceTB/SmolLM2-135M"
    """A hub id, or the folder of a model, a LoRA adapter or a run's checkpoint.

    An adapter is merged into its base model before training.
    """
    from_scratch: bool = False
    """Train a lab model from random weights, in place of `model.name`. Nothing is downloaded.

    It has the size of `model.shape`, and a tokenizer that is built from the training data.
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
    shape: ShapeConfig = ShapeConfig()

    @property
    def title(self) -> str:
        """What messages and reports call it."""
        shape = self.shape
        lab = f"Lab model ({shape.layers} layer{'s' * (shape.layers > 1)}, width {shape.hidden})"
        return lab if self.from_scratch else self.name

    def saved_at(self, folder: Path) -> "ModelConfig":
        """The model in `folder`, to be loaded as this one is."""
        trusted = self.trust_remote_code
        return ModelConfig(name=str(folder), attention=self.attention, trust_remote_code=trusted)

    @model_validator(mode="after")
    def _one_model(self) -> Self:
        if self.from_scratch and self.name != type(self).model_fields["name"].default:
            raise ValueError(
                f"model.from_scratch starts from random weights, so {self.name} would be ignored. "
                "Leave out model.name, or set model.from_scratch=false to fine-tune it"
            )
        if not self.from_scratch and self.shape != ShapeConfig():
            raise ValueError("model.shape is read only with model.from_scratch=true; set that too")
        return self
