"""What this machine can do, and the fix for what it cannot."""

import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from cruxtune.core.errors import CruxtuneError
from cruxtune.core.run_folder.provenance import package_versions
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.sandbox import guest
from cruxtune.sandbox.pool import Sandbox, available_cores
from cruxtune.train.distributed.devices import driver_mismatch

GIB = 1 << 30
QUICKSTART_MEMORY_GIB, QUICKSTART_DISK_GIB = 8, 2


@dataclass(frozen=True)
class Check:
    name: str
    found: str
    fix: str | None = None
    """What to do about it; None when all is well."""


def doctor(benchmark: str | Path | None = None) -> Iterator[Check]:
    versions = package_versions()
    missing = [name for name, version in versions.items() if version is None]
    yield Check("python", platform.python_version())
    yield Check(
        "packages",
        ", ".join(f"{name} {version}" for name, version in versions.items() if version),
        f"Install {', '.join(missing)}: run `make install`." if missing else None,
    )
    yield Check("cores", str(available_cores()))
    yield _room("memory", psutil.virtual_memory().available, QUICKSTART_MEMORY_GIB)
    yield _room("disk", shutil.disk_usage(Path.cwd()).free, QUICKSTART_DISK_GIB)
    if "torch" not in missing:
        yield _gpus()
    yield _sandbox()
    yield _benchmark(benchmark)


def _room(name: str, free: int, needed_gib: int) -> Check:
    fix = f"The quickstart may need {needed_gib} GiB. Free some."
    return Check(name, f"{free / GIB:.1f} GiB free", fix if free < needed_gib * GIB else None)


def _gpus() -> Check:
    import torch

    if mismatch := driver_mismatch():
        return Check("gpu", "a driver that is too old", mismatch)
    if torch.cuda.is_available():
        cards = [torch.cuda.get_device_properties(i) for i in range(torch.cuda.device_count())]
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
        found = (
            f"{len(cards)} x {cards[0].name}, {cards[0].total_memory / GIB:.0f} GiB, {precision}"
        )
        return Check("gpu", found)
    if shutil.which("nvidia-smi"):
        fix = "Install a CUDA build of torch that suits the driver, and check CUDA_VISIBLE_DEVICES."
        return Check("gpu", f"a driver, but no device that torch {torch.__version__} can use", fix)
    fix = "`quickstart` and `desk` run on the CPU. The others need GPUs"
    if built := torch.version.cuda:  # A login node has none, but its jobs run this torch.
        fix += f", whose driver runs CUDA {built.partition('.')[0]} or later"
    return Check("gpu", "none", f"{fix}.")


def _sandbox() -> Check:
    try:
        with Sandbox(1) as sandbox:
            (outcome,) = sandbox.map(guest.evaluate, [{"code": "import zlib", "expression": "1"}])
            found = f"{sandbox.level} ({', '.join([*sandbox.protections, 'resource limits'])})"
            full = sandbox.level == "full"
    except CruxtuneError as error:
        return Check("sandbox", "does not start", str(error))
    if outcome.status != "ok":
        return Check("sandbox", "cannot run a program", f"Try another Python: {outcome.detail}")
    fix = (
        "Hostile code could get out. For code that you do not trust, use Linux 5.13 or later "
        "with Landlock and seccomp enabled."
    )
    return Check("sandbox", found, None if full else fix)


def _benchmark(source: str | Path | None) -> Check:
    try:
        benchmark = load_benchmark(source)
    except CruxtuneError as error:
        return Check("benchmark", "not available", str(error))
    return Check("benchmark", f"{benchmark.name}, {len(benchmark.samples):,} items")
