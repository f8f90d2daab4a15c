"""The ranks' process group, in a process of its own since it changes the environment."""

import os
import subprocess
import sys

ONE_RANK = """
import pathlib, sys, torch
from torch import distributed
from cruxtune.core.ranks import Ranks
from cruxtune.train.distributed.process_group import process_group

with process_group(Ranks(), on_gpu=False, meeting_file=pathlib.Path(sys.argv[1]), host="127.0.0.1"):
    print(distributed.new_group([0])._get_backend(torch.device("cpu")).options._timeout)
    print(distributed.distributed_c10d._get_default_timeout("nccl"))
"""


def test_groups_that_a_library_makes_later_wait_as_long_as_ours(tmp_path):
    environment = {**os.environ, "CRUXTUNE_COLLECTIVE_TIMEOUT": "7200", "GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, "-c", ONE_RANK, tmp_path / "address.json"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.stdout.splitlines()[-2:] == ["2:00:00", "2:00:00"], done.stderr
