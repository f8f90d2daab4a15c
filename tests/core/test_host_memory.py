import pytest

from cruxtune.core.host_memory import free_bytes, slurm_grant

V2 = {
    "proc/self/cgroup": "0::/slurm/job/task\n",
    "slurm/job/task/memory.max": "max\n",
    "slurm/job/task/memory.current": "100\n",
    "slurm/job/memory.max": "9000\n",
    "slurm/job/memory.current": "5000\n",
    "slurm/job/memory.stat": "anon 4000\nshmem 700\nactive_file 100\ninactive_file 200\n",
}
V1_IN_A_CONTAINER = {
    "proc/self/cgroup": "5:cpu,cpuacct:/\n4:memory:/docker/1f\n0::/\n",
    "memory/memory.limit_in_bytes": "9000\n",
    "memory/memory.usage_in_bytes": "5000\n",
    "memory/memory.stat": "inactive_file 1\ntotal_active_file 100\ntotal_inactive_file 200\n",
}


@pytest.mark.parametrize("files", [V2, V1_IN_A_CONTAINER])
def test_an_outer_cgroups_limit_counts_and_its_page_cache_is_free(tmp_path, files):
    assert free_bytes(tmp_path) > 10**6
    for name, text in files.items():
        path = tmp_path / (name if name.startswith("proc") else f"sys/fs/cgroup/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert free_bytes(tmp_path) == 4300


@pytest.mark.parametrize(
    ("variables", "gib"),
    [
        ({}, None),
        ({"SLURM_MEM_PER_NODE": "0"}, None),
        ({"SLURM_MEM_PER_NODE": "2048"}, 2),
        ({"SLURM_MEM_PER_CPU": "512", "SLURM_CPUS_ON_NODE": "8"}, 4),
        ({"SLURM_MEM_PER_GPU": "1024", "SLURM_GPUS_ON_NODE": "3"}, 3),
    ],
)
def test_slurms_grant_is_read_in_each_of_its_forms(monkeypatch, variables, gib):
    monkeypatch.setattr("os.environ", variables)
    assert slurm_grant() == (gib and gib * 2**30)
