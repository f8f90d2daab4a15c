"""The config of a run."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from cruxtune.core.config.cluster import ClusterConfig
from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.decontam import DecontamConfig
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.plant import PlantConfig
from cruxtune.core.config.reward import RewardConfig
from cruxtune.core.config.section import OPERATIONAL, Section
from cruxtune.core.config.split import SplitConfig
from cruxtune.core.config.teacher import TeacherConfig
from cruxtune.core.config.tracking import WandbConfig
from cruxtune.core.config.train import TrainConfig


class Config(Section):
    """The settings of a run. These keys stand at the top level, outside any section."""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Seeds the order of examples, the random weights of an adapter or lab model, and sampling.

    The data has its own seeds: `data.seed`, `split.seed` and `plant.seed`.
    """
    benchmark: Annotated[str | None, OPERATIONAL] = None
    """The test set, as a file or a hub id. The option `--benchmark` sets this key.

    `null` takes the environment variable `CRUXTUNE_BENCHMARK`, or else CRUXEval from the hub. A
    resumed run may read the benchmark from another place, but the items must be the same.
    """
    allow_stand_in: Annotated[bool, OPERATIONAL] = False
    """Test on 200 generated functions if no benchmark is named and the hub cannot be reached.

    The terminal, the metrics and the report then say that the scores are on a stand-in.
    """
    workers: Annotated[PositiveInt | None, OPERATIONAL] = None
    """How many processes run and compare functions. `null` uses every available core."""

    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    plant: PlantConfig = PlantConfig()
    decontam: DecontamConfig = DecontamConfig()
    split: SplitConfig = SplitConfig()
    teacher: TeacherConfig = TeacherConfig()
    train: TrainConfig = TrainConfig()
    reward: RewardConfig = RewardConfig()
    eval: EvalConfig = EvalConfig()
    wandb: Annotated[WandbConfig, OPERATIONAL] = WandbConfig()
    cluster: Annotated[ClusterConfig, OPERATIONAL] = ClusterConfig()

    @property
    def last_step(self) -> int:
        """The reward's steps are numbered on from those of fine-tuning."""
        return self.train.max_steps + self.reward.steps

    @property
    def evaluation_steps(self) -> list[int]:
        """The end of fine-tuning is among them, so that the reward's own gain can be read off."""
        return sorted({*self.eval.steps(self.train.max_steps), *self.eval.steps(self.last_step)})

    @model_validator(mode="after")
    def _reward_needs_the_last_step(self) -> Self:
        if self.reward.steps and self.eval.patience:
            raise ValueError(
                "The reward begins at train.max_steps, which eval.patience may keep a run from "
                "reaching. Set eval.patience=null or reward.steps=0."
            )
        return self

    @model_validator(mode="after")
    def _chat_needs_a_template(self) -> Self:
        if self.model.from_scratch and self.train.chat:
            raise ValueError("A lab model has no chat template. Set train.chat=false.")
        return self

    @model_validator(mode="after")
    def _leaks_need_one_source(self) -> Self:
        if self.data.mix and (self.plant.share or self.split.leak_rate):
            key = "plant.share" if self.plant.share else "split.leak_rate"
            raise ValueError(
                f"{key} adds samples that belong to no source of data.mix, and so have no weight. "
                f"Set {key}=0, or data.mix=null for an experiment on leaks."
            )
        return self

    @model_validator(mode="after")
    def _reasoning_goes_with_a_teacher(self) -> Self:
        if self.train.prompt == "reasoning" and not self.teacher.model:
            raise ValueError("train.prompt=reasoning needs teacher.model, which writes it.")
        if self.teacher.model and self.train.prompt != "reasoning":
            raise ValueError(
                "A teacher is asked only for train.prompt=reasoning. Set that, or "
                "teacher.model=null."
            )
        return self

    @model_validator(mode="after")
    def _teacher_sees_no_benchmark(self) -> Self:
        leaks = {
            "plant.share": self.plant.share,
            "split.leak_rate": self.split.leak_rate,
            "split.control": self.split.control,
        }
        for key in (key for key, value in leaks.items() if value and self.teacher.model):
            raise ValueError(
                f"{key} can put benchmark functions in the train split, and a teacher is never "
                f"shown those. Leave out {key}, or train on another train.prompt."
            )
        return self

    @model_validator(mode="after")
    def _random_weights_are_all_trained(self) -> Self:
        if self.model.from_scratch and self.train.lora_rank:
            raise ValueError(
                "With model.from_scratch, a LoRA adapter would leave the random weights as they "
                "are. Set train.lora_rank=0."
            )
        return self
