"""What a job makes of a node that cannot do its work."""

import re
import subprocess
from functools import partial
from pathlib import Path

import pytest
import torch

from cruxtune.core.config.load import load_config
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.doctor import doctor
from cruxtune.sandbox.pool import Sandbox
from cruxtune.slurm import job, smoke
from cruxtune.slurm.submit import submit
from cruxtune.train.distributed import devices
from cruxtune.train.distributed.launch import check_devices

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Give torch a build for CUDA 13.0, and the machine a GPU whose driver tells `version`."""

    def install(version):
        source, library = f"int cuDriverGetVersion(int *v) {{ *v = {version}; return 0; }}", "cu.so"
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / library]
        subprocess.run(command, input=source, text=True, check=True)
        monkeypatch.setattr(devices, "DRIVER_LIBRARY", str(tmp_path / library))
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)

    return install


@pytest.fixture
def run(tmp_path):
    submit("paper-34b", tmp_path / "run", dry_run=True)
    return RunFolder(tmp_path / "run")


@pytest.mark.parametrize("name", ["smoke", "recipe", "train", "evaluate"])
def test_a_job_names_an_old_driver_before_it_does_anything(run, driver, name):
    driver(12040)
    with pytest.raises(CruxtuneError, match=r"built for CUDA 13\.0, .* runs only CUDA 12\.4\."):
        job._work(name, run)
    assert not run.provenance.exists()


def test_doctor_gives_the_readmes_line_for_a_cuda_12_driver(driver):
    driver(12080)
    check = next(check for check in doctor() if check.name == "gpu")
    (line,) = re.findall(r"pip install torch[^`]+", check.fix)
    assert line in (CHECKOUT / "README.md").read_text()


@pytest.mark.parametrize(("version", "gpus"), [(11080, 0), (12090, 0), (13000, 1), (14010, 1)])
def test_a_gpu_counts_if_its_driver_is_of_the_builds_major_version_or_later(driver, version, gpus):
    driver(version)
    assert devices.visible_gpus() == gpus


def test_an_old_driver_stops_a_local_run_unless_it_asks_for_the_cpu(driver):
    driver(11080)
    with pytest.raises(CruxtuneError, match=r"CUDA 11\.8\. Have the driver updated"):
        check_devices(load_config("quickstart"))
    check_devices(load_config("quickstart", ["cluster.gpus_per_node=0"]))


@pytest.mark.parametrize("name", ["recipe", "evaluate"])
def test_a_job_that_sees_no_gpu_does_not_load_its_model_on_the_cpu(run, name, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(CruxtuneError, match="asks for GPUs, but torch sees none"):
        job._work(name, run)


def test_the_smoke_test_needs_the_full_sandbox_if_any_run_writes_code(monkeypatch):
    monkeypatch.setattr(smoke, "Sandbox", partial(Sandbox, forgo=["landlock", "seccomp"]))
    plain, writing = load_config(), load_config(overrides=["eval.code.benchmarks=mine.jsonl"])
    assert smoke.check_sandbox([plain]) == "basic"
    with pytest.raises(CruxtuneError, match="has only the basic one"):
        smoke.check_sandbox([plain, writing])
