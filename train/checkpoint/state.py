"""Save and restore weights and Adam's moments as whole fp32 tensors under their own names.

The files say nothing of ranks or ZeRO stages, so any set-up resumes from any other's, and the
weights load in plain transformers. The ranks take the files in turn, and so share the writing.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from safetensors import safe_open
from torch import Tensor

from cruxtune.adapters.deepspeed import base_optimizer, full_numel, link_moments, master_partitions
from cruxtune.core.errors import InputError
from cruxtune.core.files import write_json
from cruxtune.core.ranks import Ranks
from cruxtune.train.checkpoint.checkpoints import OPTIMIZER, SHARD_BYTES
from cruxtune.train.checkpoint.model_files import write_tensors
from cruxtune.train.distributed import zero
from cruxtune.train.trainers.muon import Muon

MOMENTS = ("exp_avg", "exp_avg_sq")

Shard = dict[str, Any]
"""Parameters by the name that they have in a file."""


@dataclass(frozen=True)
class TensorFile:
    """One file of a checkpoint: the weights of some parameters, or one of their moments."""

    name: str
    parameters: Shard
    moment: str | None = None
    dtype: torch.dtype = torch.float32

    @property
    def size(self) -> int:
        return self.dtype.itemsize * sum(map(full_numel, self.parameters.values()))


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

    def files(self, *, resumable: bool, bf16: bool) -> list[TensorFile]:
        """Without `resumable`, the weights alone, in the precision in which they are evaluated."""
        shards = list(enumerate(_shards(self._parameters), 1))
        if self._is_adapter:
            weights = [TensorFile("adapter_model.safetensors", self._parameters)]
        else:
            dtype = torch.bfloat16 if bf16 and not resumable else torch.float32
            weights = [TensorFile(f"model-{n:05}.safetensors", s, dtype=dtype) for n, s in shards]
        return weights + [
            TensorFile(f"{OPTIMIZER}/{moment}-{number:05}.safetensors", having, moment)
            for moment in (MOMENTS if resumable else ())
            for number, shard in shards
            if (having := self._having(moment, shard))
        ]

    def copy_to_host(
        self,
        files: Sequence[TensorFile],
        ranks: Ranks,
        take: Callable[[str, dict[str, Tensor]], None],
    ) -> None:
        """Hand `take` the name and a copy of each of this rank's files. All ranks must call it."""
        for first in range(0, len(files), ranks.world_size):
            turn = files[first : first + ranks.world_size]
            copies = {}
            # One tensor for each rank is gathered before any is copied, so all copy side by side.
            for names in zip_longest(*(file.parameters for file in turn)):
                own = None
                for rank, (file, name) in enumerate(zip(turn, names, strict=True)):
                    whole = self._read(file.parameters[name], file.moment) if name else None
                    own = whole if rank == ranks.rank else own
                if own is not None:
                    copy = own.detach().to("cpu", turn[ranks.rank].dtype, copy=True)
                    copies[names[ranks.rank]] = copy.contiguous()
            if copies:
                take(turn[ranks.rank].name, copies)

    def save_index(self, folder: Path, files: Sequence[TensorFile]) -> None:
        """Write the buffers, and the index that tells transformers where each tensor lies."""
        if self._is_adapter:
            return
        places = {name: file.name for file in files if not file.moment for name in file.parameters}
        stored = self._model.state_dict().keys()
        if buffers := {n: b.cpu() for n, b in self._model.named_buffers() if n in stored}:
            write_tensors(buffers, folder / "model-buffers.safetensors")
            places |= dict.fromkeys(buffers, "model-buffers.safetensors")
        index = {"metadata": {}, "weight_map": places}
        write_json(folder / "model.safetensors.index.json", index)

    def _moments(self, tensor: Tensor) -> Sequence[str]:
        return MOMENTS[:1] if tensor in self._muon_matrices else MOMENTS

    def _having(self, moment: str | None, shard: Shard) -> Shard:
        return {n: p for n, p in shard.items() if moment is None or moment in self._moments(p)}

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
            for file in folder.glob(f"{OPTIMIZER}/{moment}-*" if moment else "*.safetensors"):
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
