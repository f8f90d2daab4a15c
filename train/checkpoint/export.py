"""Turn a run's checkpoint into a model or an adapter that plain transformers loads."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from safetensors import safe_open

from cruxtune.core.config.load import load_config
from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.train import TrainConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_file
from cruxtune.core.run_folder import contamination
from cruxtune.core.run_folder.checksums import read_checksums, record_checksums
from cruxtune.core.run_folder.layout import SETTINGS, RunFolder
from cruxtune.core.run_folder.stages import run_stage
from cruxtune.eval_hooks.training.best_step import best_step, selection_split
from cruxtune.formats.lookup import ASKING_KEYS, DEFAULT_FORMAT, FROM_SCRATCH
from cruxtune.inference.chat.template import chat_template
from cruxtune.inference.chat.turns import end_of_turn
from cruxtune.train.checkpoint.checkpoints import (
    RECORD,
    follow_umask,
    is_whole,
    list_checkpoints,
    name_damaged,
    read_progress,
    weight_files,
    writing,
)
from cruxtune.train.distributed.devices import declare_device, gpus_per_node, visible_gpus

if TYPE_CHECKING:
    from transformers import PreTrainedModel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    folder: Path
    step: int
    kind: Literal["model", "adapter"]


def export(
    run: str | Path,
    out: str | Path,
    *,
    step: int | Literal["last", "best"] = "last",
    adapter: bool = False,
    fp32: bool = False,
) -> Exported:
    """`cruxtune.export`, for a run folder or one of its checkpoints."""
    run, out = Path(run), Path(out)
    if (run / RECORD).is_file():
        if step != "last":
            raise InputError(f"{run} is one checkpoint. Leave out --step, or name the run folder.")
        if not is_whole(run):
            raise InputError(f"{run} has files missing or cut short. Choose another checkpoint.")
        folder = RunFolder.of_checkpoint(run)
        step, checkpoint = read_progress(run).step, run
    else:
        folder = RunFolder(run)
        step, checkpoint = _choose(folder, step)
    if adapter and not (checkpoint / "adapter_config.json").exists():
        raise InputError(f"{run} trained all its weights, so it has no adapter. Drop --adapter.")
    if out.is_dir() and not (out / SETTINGS).exists() and any(out.glob("[!.]*")):
        raise InputError(f"{out} already holds other files. Choose another --out.")

    config = load_config(folder.config) if folder.config.exists() else Config()
    source = ModelConfig(name=str(checkpoint), trust_remote_code=config.model.trust_remote_code)
    weights = min(checkpoint.glob("*.safetensors"))
    if fp32 and _is_rounded(weights):
        raise InputError(
            f"{checkpoint} holds its weights in bf16 alone. Drop --fp32, or choose a step that "
            "was saved with the optimiser's state, such as the last."
        )
    settings = {"step": step, "weights": hash_file(weights), "adapter": adapter, "fp32": fp32}
    if config.train.prompt != DEFAULT_FORMAT:
        settings["train.prompt"] = config.train.prompt  # `evaluate` looks for it.
    if config.model.from_scratch:
        settings[FROM_SCRATCH] = True
    settings |= {key: value for key, value in config.essentials().items() if key in ASKING_KEYS}
    origin = contamination.of_model(checkpoint)

    def write() -> None:
        contamination.mark(out, origin)
        if adapter:
            _copy_adapter(checkpoint, out)
        else:
            bf16 = read_progress(checkpoint).bf16 and not fp32
            _write_model(source, out, config.train, bf16=bf16)
        record_checksums(out, [file.name for file in out.glob("*.safetensors")])

    run_stage(out, settings, write, files=read_checksums(out))
    if origin:
        contamination.mark(out, origin)  # An export of the first release has no mark yet.
        log.warning(contamination.warning(origin))
    return Exported(out, step, "adapter" if adapter else "model")


def _choose(folder: RunFolder, step: int | str) -> tuple[int, Path]:
    name_damaged(folder)
    found = list_checkpoints(folder)
    if not found:
        raise InputError(
            f"{folder.root} holds no checkpoint. Name the --out of a `cruxtune run` that has "
            "trained."
        )
    kept = f"It has the steps {', '.join(map(str, found))}: choose one with --step."
    if step == "best":
        best, split = best_step(folder), selection_split(folder)
        if best is None:
            raise InputError(f"{folder.root} has no {split} accuracy to choose by. {kept}")
        if best == 0:
            raise InputError(f"No step of {folder.root} beat the base model on {split}. {kept}")
        step = best
    if step == "last":
        step = max(found)
    if not isinstance(step, int) or step not in found:
        raise InputError(f"{folder.root} has no checkpoint of step {step}. {kept}")
    return step, found[step]


def _is_rounded(weights: Path) -> bool:
    with safe_open(weights, "numpy") as tensors:
        return bool(tensors.get_slice(tensors.keys()[0]).get_dtype() == "BF16")


def _copy_adapter(checkpoint: Path, out: Path) -> None:
    with writing(out):
        for name in weight_files(checkpoint):
            (out / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(checkpoint / name, out / name)


def _write_model(source: ModelConfig, out: Path, train: TrainConfig, *, bf16: bool) -> None:
    # Saving imports DeepSpeed, to see if the model is wrapped in it.
    declare_device(on_gpu=bool(visible_gpus()))
    from cruxtune.inference.models import choose_dtype, load_model, load_tokenizer
    from cruxtune.train.checkpoint.model_files import (
        add_end_of_turn,
        add_older_keys,
        save_tokenizer,
    )

    model = load_model(source, dtype=choose_dtype("bf16" if bf16 else "fp32"))
    tokenizer = load_tokenizer(source)
    with writing(out):
        model.save_pretrained(out, max_shard_size="5GB")
        for file in list(out.glob("*.safetensors")):
            follow_umask(file)
        add_older_keys(out / "config.json")
        save_tokenizer(tokenizer, out)
        if train.chat:
            add_end_of_turn(out, end_of_turn(chat_template(tokenizer, train.thinking)))


def load_checkpoint(config: Config, path: Path) -> "PreTrainedModel":
    """The model as it was at a checkpoint, on this machine's GPUs if it has any."""
    from cruxtune.inference.models import choose_dtype, load_model

    return load_model(
        config.model.saved_at(path),
        dtype=choose_dtype("bf16" if read_progress(path).bf16 else "fp32"),
        device_map="auto" if visible_gpus() and gpus_per_node(config.cluster) else None,
        merge_adapter=False,
    )
