"""The training arguments that fine-tuning and the reward have in common."""

from typing import Any, TypeVar

from transformers import TrainingArguments

from cruxtune.adapters.transformers import disable_data_parallel
from cruxtune.core.config.tree import Config
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.train.distributed.devices import gpus_per_node, uses_bf16
from cruxtune.train.distributed.zero import deepspeed_config

Arguments = TypeVar("Arguments", bound=TrainingArguments)


def run_arguments(
    kind: type[Arguments], config: Config, folder: RunFolder, *, rows: int = 1, **own: Any
) -> Arguments:
    """`rows` is the batch size that the libraries are told of. It sizes nothing."""
    train, bf16 = config.train, uses_bf16(config)
    arguments = kind(
        output_dir=str(folder.train),
        seed=config.seed,
        optim="adamw_torch_fused",
        weight_decay=train.weight_decay,
        max_grad_norm=train.max_grad_norm,
        use_cpu=not gpus_per_node(config.cluster),
        bf16=bf16,
        activation_checkpointing=train.gradient_checkpointing,
        deepspeed=deepspeed_config(train, bf16=bf16, rows=rows) if train.zero_stage else None,
        ddp_find_unused_parameters=False,
        ddp_broadcast_buffers=False,
        # The trainer's loop gets one item a step; `training_step` does the accumulating.
        per_device_train_batch_size=rows,
        save_steps=train.checkpoint_every,
        logging_steps=train.log_every,
        logging_nan_inf_filter=False,
        # The trainer writes this into the model's config, where generation would find it.
        use_cache=True,
        report_to="none",
        disable_tqdm=True,
        **own,
    )
    disable_data_parallel(arguments)
    return arguments
