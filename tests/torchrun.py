"""Run a module of the tests on two CPU ranks."""

import os
import subprocess
import sys
from pathlib import Path


def on_two_ranks(module, *arguments):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run(
        [*torchrun, *meeting, "-m", module, *arguments],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "DS_ACCELERATOR": "cpu", "GLOO_SOCKET_IFNAME": "lo"},
        check=True,
    )
