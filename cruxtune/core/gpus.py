"""Common GPUs, with the figures of their makers' data sheets."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    name: str
    memory_gib: float
    """As the driver reports it, which on some cards is less than the name says."""
    bf16_tflops: float
    """The peak without sparsity, with sums in fp32."""
    fp32_tflops: float
    memory_gb_per_s: float
    link_gb_per_s: float
    """NVLink's or PCIe's, in both directions together."""

    def peak_flops(self, *, bf16: bool) -> float:
        return 1e12 * (self.bf16_tflops if bf16 else self.fp32_tflops)


GPUS = {
    r"a100(?=.*pcie).*40": Gpu("A100 PCIe 40 GB", 40, 312, 19.5, 1555, 64),
    r"a100.*pcie": Gpu("A100 PCIe 80 GB", 80, 312, 19.5, 1935, 64),
    r"a100.*40": Gpu("A100 40 GB", 40, 312, 19.5, 1555, 600),
    r"a100(?!\d)": Gpu("A100 80 GB", 80, 312, 19.5, 2039, 600),
    r"h100.*pcie": Gpu("H100 PCIe", 80, 756, 51, 2000, 128),
    r"h100.*nvl(?!ink)": Gpu("H100 NVL", 93, 835, 60, 3900, 128),
    r"h100": Gpu("H100", 80, 989, 67, 3350, 900),
    r"gh200": Gpu("GH200", 95, 989, 67, 4000, 900),
    r"h200.*nvl(?!ink)": Gpu("H200 NVL", 140, 835, 60, 4800, 128),
    r"h200": Gpu("H200", 140, 989, 67, 4800, 900),
    r"(?<!g)b200": Gpu("B200", 179, 2250, 75, 7700, 1800),
    r"l40s": Gpu("L40S", 45, 362, 91.6, 864, 64),
    r"l40(?!\d)": Gpu("L40", 45, 181, 90.5, 864, 64),
    r"(?<![a-z])l4(?!\d)": Gpu("L4", 22, 121, 30.3, 300, 64),
    r"a40(?!\d)": Gpu("A40", 45, 150, 37.4, 696, 64),
    r"a10(?![\dg])": Gpu("A10", 22, 125, 31.2, 600, 64),
    r"a6000(?!.*ada)": Gpu("RTX A6000", 48, 155, 38.7, 768, 64),
    r"4090(?!.?d)": Gpu("RTX 4090", 24, 165, 82.6, 1008, 64),
    r"3090(?!.?ti)": Gpu("RTX 3090", 24, 71, 35.6, 936, 64),
}
"""By a pattern for the names that SLURM sites and the driver give them. The first match wins."""

_SLICE_OR_LAPTOP = re.compile(r"mig|\dg\.\d|laptop")


def find_gpu(name: str | None) -> Gpu | None:
    """The GPU that is called `name`, such as `h100` or `NVIDIA A100-SXM4-40GB`, if it is known."""
    name = (name or "").lower()
    if _SLICE_OR_LAPTOP.search(name):
        return None
    return next((gpu for pattern, gpu in GPUS.items() if re.search(pattern, name)), None)
