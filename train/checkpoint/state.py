"""Save and restore weights and Adam's moments as whole fp32 tensors under their own names.

The files say nothing of ranks or ZeRO stages, so any set-up resumes from any other's, and the
weights load in plain transformers. All ranks share the writing, and none holds more than a shard.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from cruxtune.adapters.deepspeed import base_optimizer, full_numel, link_moments, master_partitions
from cruxtune.core.errors import InputError
from cruxtune.core.files import write_json
from cruxtune.core.ranks import Ranks
from cruxtune.train.checkpoint.checkpoints import SHARD_BYTES, flush_to_disk
from cruxtune.train.distributed import zero
from cruxtune.train.trainers.muon import Muon

MOMENTS = ("exp_avg", "exp_avg_sq")

Shard = dict[str, Any]
"""Parameters by the name that they have in a file."""


class TrainedState:
    """What training changes in `model` and in `optimizer`, a torch or a ZeRO optimiser."""

    def __init__(self, model: Any, optimizer: Any) -> None:
        self._model = model
        self._zero = None if isinstance(optimizer, torch.optim.AdamW) else optimizer
        self._adam = optimizer if self._zero is None else base_optimizer(optimizer)
        self._muon_matrices = optimizer.matrices if isinstance(optimizer, Muon) else set()
        self._is_adapter = isinstance(model, PeftModel)
        self._parameters = {
            # PEFT's files leave out the adapter's name.
            name.replace(".default.", ".") if self._is_adapter else name: parameter
            for name, parameter in model.named_parameters()
            if parameter.requires_grad
        }

    def save(self, folder: Path, ranks: Ranks) -> None:
        """Every rank must call this."""
        (folder / "optimizer").mkdir(parents=True, exist_ok=True)
        shards = list(_shards(self._parameters))
        if self._is_adapter:
            weights = {"adapter_model.safetensors": self._parameters}
        else:
            weights = {f"model-{n:05}.safetensors": shard for n, shard in enumerate(shards, 1)}
            if ranks.rank == 0:
                self._save_index(folder, weights)
        files: list[tuple[str, Shard, str | None]] = [(n, s, None) for n, s in weights.items()]
        files += [
            (f"optimizer/{moment}-{number:05}.safetensors", self._having(moment, shard), moment)
            for moment in MOMENTS
            for number, shard in enumerate(shards, 1)
        ]
        for first in range(0, len(files), ranks.world_size):
            self._save_one_each(folder, files[first : first + ranks.world_size], ranks.rank)

    def _moments(self, tensor: Tensor) -> Sequence[str]:
        return MOMENTS[:1] if tensor in self._muon_matrices else MOMENTS

    def _having(self, moment: str | None, shard: Shard) -> Shard:
        return {n: p for n, p in shard.items() if moment is None or moment in self._moments(p)}

    def _save_one_each(
        self, folder: Path, files: Sequence[tuple[str, Shard, str | None]], rank: int
    ) -> None:
        """Gather all of `files` before writing any, so that the ranks write side by side."""
        mine = {}
        for writer, (_, shard, moment) in enumerate(files):
            for name, parameter in shard.items():
                whole = self._read(parameter, moment)
                if writer == rank:
                    mine[name] = whole.detach().to("cpu", torch.float32).contiguous()
        if mine:
            _write(mine, folder / files[rank][0])

    def _save_index(self, folder: Path, weights: dict[str, Shard]) -> None:
        places = {name: file for file, shard in weights.items() for name in shard}
        stored = self._model.state_dict().keys()
        if buffers := {n: b.cpu() for n, b in self._model.named_buffers() if n in stored}:
            _write(buffers, folder / "model-buffers.safetensors")
            places |= dict.fromkeys(buffers, "model-buffers.safetensors")
        index = {"metadata": {}, "weight_map": places}
        write_json(folder / "model.safetensors.index.json", index)

    def _read(self, parameter: Any, moment: str | None) -> Tensor:
        if self._zero is not None:
            return zero.gather(parameter, moment)
        return self._unsharded(parameter, moment)

    def _unsharded(self, parameter: Any, moment: str | None) -> Tensor:
        tensor: Tensor = self._adam.state[parameter][moment] if moment else parameter.data
        return tensor

    def restore(self, folder: Path, *, moments: bool) -> None:
        for moment in (None, *MOMENTS) if moments else (None,):
            missing = self._having(moment, self._parameters)
            for file in folder.glob(f"optimizer/{moment}-*" if moment else "*.safetensors"):
                with safe_open(file, "pt") as tensors:
                    for name in missing.keys() & tensors.keys():
                        self._set(missing.pop(name), moment, tensors.get_tensor(name))
            if missing:
                raise InputError(
                    f"{folder} has no {moment or 'weights'} for {next(iter(missing))}, so it is "
                    "not of this model. Go back to the model that made it, or choose another --out."
                )

    def start_adam(self, step: int) -> None:
        """Make the moments, which Adam would put off until its first update. Call this first."""
        if self._zero is None:
            updated = list(self._parameters.values())
        else:
            updated = master_partitions(self._zero)
        for tensor in updated:
            self._adam.state[tensor] = {
                "step": torch.tensor(float(step), device=tensor.device),
                **{moment: torch.zeros_like(tensor) for moment in self._moments(tensor)},
            }
        if self._zero is not None:
            link_moments(self._zero)

    def _set(self, parameter: Any, moment: str | None, whole: Tensor) -> None:
        if self._zero is not None:
            zero.scatter(parameter, moment, whole)
        else:
            self._unsharded(parameter, moment).copy_(whole)


def _shards(parameters: Shard) -> Iterator[Shard]:
    shard: Shard = {}
    size = 0
    for name, parameter in parameters.items():
        shard[name] = parameter
        size += 4 * full_numel(parameter)
        if size >= SHARD_BYTES:
            yield shard
            shard, size = {}, 0
    if shard:
        yield shard


def _write(tensors: dict[str, Tensor], path: Path) -> None:
    save_file(tensors, path, metadata={"format": "pt"})
    flush_to_disk(path)
