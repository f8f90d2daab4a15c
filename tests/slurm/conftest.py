"""A private SLURM cluster."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

CLUSTER = Path(__file__).with_name("cluster.sh")
COMMANDS = ("sbatch", "scancel", "scontrol", "sinfo", "squeue")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """While it lasts, SLURM's commands on the PATH run on this cluster's login node."""
    search = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    needed = ("slurmctld", "slurmd", "munged", "sbatch", "ip", "pgrep")
    if missing := [name for name in needed if not shutil.which(name, path=search)]:
        pytest.skip(f"needs {', '.join(missing)}; see docs/slurm.md")
    if os.geteuid() or subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("needs root, to make the namespaces of a private SLURM cluster")

    home = tmp_path_factory.mktemp("cluster")
    for name in COMMANDS:
        login = ["env", f"PATH={os.environ['PATH']}", str(CLUSTER), "login", str(home), name]
        (home / name).write_text(f'#!/bin/sh\nexec {shlex.join(login)} "$@"\n')
        (home / name).chmod(0o755)
    subprocess.run([CLUSTER, "start", home], check=True)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", str(home), prepend=os.pathsep)
            yield home
    finally:
        subprocess.run([CLUSTER, "stop", home], check=True)


@pytest.fixture(scope="module")
def neighbour(cluster):
    """The name of a second cluster, whose jobs are seen only with `--clusters`."""
    if not shutil.which("slurmdbd", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("needs slurmdbd; see docs/slurm.md")
    done = subprocess.run([CLUSTER, "login", cluster, CLUSTER.with_name("neighbour.sh"), cluster])
    assert done.returncode == 0, (cluster / "neighbour.log").read_text()
    return "other"


@pytest.fixture(autouse=True)
def _no_real_site(monkeypatch):
    """With this config, SLURM's commands fail unless they go through the `cluster` fixture."""
    monkeypatch.setenv("SLURM_CONF", os.devnull)
    for name in ("CRUXTUNE_CLUSTER", "SBATCH_CLUSTERS", "SLURM_CLUSTERS"):
        monkeypatch.delenv(name, raising=False)
