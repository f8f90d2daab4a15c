"""A rank that does many runs in one process group, since starting one takes far longer."""

import gc
import sys
import weakref
from pathlib import Path

import torch

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError, PausedError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.ranks import launched_ranks
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.eval_hooks.training.collectives import from_first_rank
from cruxtune.train import stage
from cruxtune.train.checkpoint import state, writer
from cruxtune.train.checkpoint.model_files import write_tensors
from cruxtune.train.distributed.launch import train
from cruxtune.train.distributed.process_group import process_group
from tests.train.runs import copy_at_step, easy_samples, make_run
from tests.train.stop_requests import flag_raised


def spoil_gradient(module, inputs, output):
    output.register_hook(lambda gradient: gradient / 0)


def write_to_a_full_disk(tensors, path):
    Path("/dev/full").write_bytes(b"0")


def do(root, name, job):
    folder = RunFolder(root / name)
    if "resumes" in job:
        from_first_rank(lambda: copy_at_step(RunFolder(root / job["resumes"]), 3, folder.root))
    else:
        from_first_rank(lambda: make_run(folder.root, easy_samples() if "easy" in job else None))
    notes, loaded = {}, []

    def load_and_weigh(*arguments, **options):
        notes["weights_left_over"] = sum(weight() is not None for weight in loaded)
        model = load_trainable(*arguments, **options)
        loaded.extend(map(weakref.ref, model.parameters()))
        parts = (getattr(parameter, "ds_tensor", parameter) for parameter in model.parameters())
        notes["held_after_loading"] = sum(part.numel() for part in parts)
        if job.get("spoil_gradient") and ranks.rank == 1:
            model.model.norm.register_forward_hook(spoil_gradient)
        return model

    if "stopped_in" in job:
        try:
            with flag_raised(folder, call=job["stopped_in"]):
                train(Config.model_validate(job["config"]), folder)
        except PausedError as pause:
            notes["pause"] = str(pause)
            from_first_rank(folder.stop_flag.unlink)

    stage.load_trainable = load_and_weigh
    is_full = job.get("full_disk") and ranks.rank == 1
    writer.write_tensors = write_to_a_full_disk if is_full else write_tensors
    try:
        train(Config.model_validate(job["config"]), folder)
    except CruxtuneError as error:
        notes["error"] = str(error)
    write_json(folder.root / f"rank-{ranks.rank}.json", notes)
    torch.distributed.barrier()  # The next job may copy this folder.


if __name__ == "__main__":
    root, ranks, load_trainable = Path(sys.argv[1]), launched_ranks(), stage.load_trainable
    state.SHARD_BYTES = 20_000
    with process_group(ranks, on_gpu=False, meeting_file=None, host=""):
        for name, job in read_json(root / "jobs.json").items():
            do(root, name, job)
            gc.collect()
            gc.freeze()  # Or each collection that DeepSpeed asks for would walk all the libraries.
