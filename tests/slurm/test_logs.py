"""How a job ended, from logs as SLURM, torch and cruxtune write them."""

import pytest

from cruxtune.slurm.logs import read_ending

START = "Job started on node1 at Mon Jan  5 10:00:00 UTC 2026, after 0 requeues.\n"
STEP_KILLED = (
    "slurmstepd-node1: error: *** STEP 7.0 ON node1 CANCELLED AT 2026-01-05T10:01:00 ***\n"
)
JOB_KILLED = "slurmstepd-node1: error: *** JOB 7 ON node1 CANCELLED AT 2026-01-05T10:01:00{} ***\n"
NCCL = " 3: [rank3]: torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77\n"


@pytest.fixture
def ending(tmp_path):
    def ending(text):
        (tmp_path / "job.log").write_bytes((START + text).encode(errors="surrogateescape"))
        return read_ending(tmp_path / "job.log")

    return ending


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (JOB_KILLED.format(" DUE TO TIME LIMIT"), "It reached its time limit"),
        (JOB_KILLED.format(" DUE TO NODE FAILURE, SEE SLURMCTLD LOG"), "A node failed"),
        (NCCL + "slurmstepd: error: Detected 1 oom-kill event(s)\n", "Out of memory on the host"),
        ("srun: error: node2: task 1: Killed\n", "host is out of memory"),
        ("12: [rank12]: torch.OutOfMemoryError: CUDA out of memory.\n" + NCCL, "on a GPU"),
        (" 0: error: The GPU ran out of memory. Lower it.\n" + STEP_KILLED, "on a GPU"),
        (NCCL + STEP_KILLED, "NCCL failed"),
        (" 1: [E105] [Rank 1] Watchdog caught collective operation timeout: WorkNCCL", "NCCL fail"),
        ("0: OSError: [Errno 122] Disk quota exceeded\n", "quota is full"),
        ("0: error: The loss is not finite at step 9.\n" + NCCL, "The loss is not finite"),
        (
            "0: NCCL INFO Using IB\n0: Traceback:\n0:   File 'x'\n0: KeyError: 'a'\n",
            "KeyError: 'a'",
        ),
        ("/spool/job7/slurm_script: line 30: module: command not found\n", "module: command not"),
        ("0: \udcff odd bytes\nLmod has no such module\n", "ends: Lmod has no such module"),
        ("", "Its log names no cause."),
    ],
)
def test_the_first_cause_of_a_failure_is_named(ending, text, cause):
    found = ending(text)
    assert found.state == "failed"
    assert cause in found.cause


def test_what_ranks_say_as_they_are_cancelled_is_no_failure(ending):
    assert ending(JOB_KILLED.format("") + NCCL).state == "cancelled"


def test_only_the_last_attempt_counts(ending):
    first = NCCL + JOB_KILLED.format(" DUE TO PREEMPTION") + START
    assert ending(first + "Job finished.\n").state == "done"
    assert ending(first + "0: error: No such file.\n").cause == "No such file."
