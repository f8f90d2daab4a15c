"""A release's stored folder: pack it, and work in a copy of it with no cluster and no hub."""

import io
import json
import os
import sys
import tarfile
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

from huggingface_hub import constants

ARCHIVE = "stored.tar.xz"
_NAMING_PATHS = (".csv", ".html", ".json", ".md", ".sbatch", ".tex", ".yaml")

# SLURM's programs, reduced to a queue that takes every job and is always empty.
_SLURM = {
    "sbatch": 'cat >/dev/null; [[ $* == *--test-only* ]] || { echo >>"$0.ids"; wc -l <"$0.ids"; }',
    "squeue": "",
    "scontrol": "",
    "scancel": "",
    "srun": 'while [[ $1 == --* ]]; do shift; done; exec "$@"',
}


@contextmanager
def working_in(folder):
    programs = folder.parent / "bin"
    programs.mkdir(exist_ok=True)
    for name, body in _SLURM.items():
        (programs / name).write_text(f"#!/bin/bash\n{body}\n")
        (programs / name).chmod(0o755)
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("CRUXTUNE_", "SLURM_"))}
    variables |= {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "CRUXTUNE_CACHE": str(folder.parent / "cache"),
        "CRUXTUNE_API_KEY": "unused",
        "CUDA_VISIBLE_DEVICES": "",
        "HF_HUB_OFFLINE": "1",
    }
    with (
        chdir(folder),
        patch.dict(os.environ, variables, clear=True),
        patch.object(constants, "HF_HUB_OFFLINE", True),
    ):
        yield


def _placeholders(folder):
    return {b"@PYTHON@": os.fsencode(sys.executable), b"@FOLDER@": os.fsencode(folder.resolve())}


def pack(folder, archive):
    """Write the files with no owner, no time and no path of this machine."""
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for path in sorted(folder.rglob("*")):
            entry = tar.gettarinfo(path, path.relative_to(folder))
            entry.uid = entry.gid = entry.mtime = 0
            entry.uname = entry.gname = ""
            content = path.read_bytes() if entry.isfile() else b""
            if path.name == "adapter_config.json":
                # Padded, since the checkpoint has a record of each file's size.
                base = json.dumps(str(folder.resolve() / "model")).encode()
                content = content.replace(base, b'"model"'.ljust(len(base)))
            for placeholder, real in _placeholders(folder).items():
                if path.suffix in _NAMING_PATHS:
                    content = content.replace(real, placeholder)
                if real in content:
                    raise ValueError(f"{path} names {real.decode()}, a path of this machine.")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    for path in (path for path in folder.rglob("*") if path.suffix in _NAMING_PATHS):
        for placeholder, real in _placeholders(folder).items():
            if placeholder in (content := path.read_bytes()):
                path.write_bytes(content.replace(placeholder, real))
    return folder


def read_json(path):
    return json.loads(Path(path).read_text())


def read_rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines() if line]


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
