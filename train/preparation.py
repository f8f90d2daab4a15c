"""The part of the train stage that needs no GPU."""

from cruxtune.core.config.tree import Config
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.starting_model import starting_model
from cruxtune.core.run_folder.token_budget import settle_steps
from cruxtune.train.data.dataset import prepare_examples
from cruxtune.train.lab.model import write_initial_model


def prepare_training(config: Config, folder: RunFolder) -> Config:
    """Write a lab model's initial weights and the examples, unless they are there.

    Return `config` with the model that training loads and the steps that it takes.
    """
    if config.model.from_scratch:
        write_initial_model(config, folder)
        config = config.model_copy(update={"model": starting_model(config, folder)})
    prepare_examples(config, folder)
    return settle_steps(config, folder)
