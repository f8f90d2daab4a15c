import pytest

from cruxtune.core.gpus import GPUS, find_gpu


@pytest.mark.parametrize(
    ("name", "known_as"),
    [
        ("NVIDIA A100-SXM4-40GB", "A100 40 GB"),
        ("NVIDIA A100-SXM4-80GB", "A100 80 GB"),
        ("NVIDIA A100-PCIE-40GB", "A100 PCIe 40 GB"),
        ("NVIDIA A100 80GB PCIe", "A100 PCIe 80 GB"),
        ("a100_40gb_pcie", "A100 PCIe 40 GB"),
        ("a100_40g", "A100 40 GB"),
        ("NVIDIA H100 80GB HBM3", "H100"),
        ("nvidia_h100_nvl", "H100 NVL"),
        ("h100-nvlink", "H100"),
        ("NVIDIA GH200 480GB", "GH200"),
        ("NVIDIA GeForce RTX 4090", "RTX 4090"),
        ("rtxa6000", "RTX A6000"),
        ("NVIDIA RTX A4000", None),
        ("NVIDIA RTX A1000", None),
        ("NVIDIA A10G", None),
        ("NVIDIA GB200", None),
        ("NVIDIA GeForce RTX 4090 Laptop GPU", None),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", None),
        ("a100_3g.40gb", None),
        ("CPU", None),
    ],
)
def test_a_gpu_is_known_by_the_drivers_name_or_a_sites_and_not_by_a_likeness(name, known_as):
    assert getattr(find_gpu(name), "name", None) == known_as


def test_no_gpu_is_hidden_by_one_before_it():
    assert [find_gpu(gpu.name) for gpu in GPUS.values()] == list(GPUS.values())
