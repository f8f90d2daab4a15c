"""What a job's tasks run: `python -m cruxtune.slurm.job JOB FOLDER [PART PARTS]`."""

import logging
import os
import signal
import socket
import sys
import threading
import traceback
from pathlib import Path

from cruxtune.core.errors import CruxtuneError, PausedError
from cruxtune.core.garbage import skip_needless_collections
from cruxtune.core.run_folder.layout import RunFolder, StudyFolder
from cruxtune.core.run_folder.study_index import read_index
from cruxtune.slurm.folder import JobFolder

log = logging.getLogger("cruxtune")

MODEL_JOBS = ("smoke", "recipe", "train", "evaluate")


def main(job: str, path: str, *share: str) -> int:
    folder = RunFolder(Path(path))
    _outlast_preemption(folder.stop_flag if job == "train" else None)
    # Inherited from a login shell, these would have all jobs meet at one port, or as one rank.
    for name in ("MASTER_ADDR", "MASTER_PORT", "RANK", "LOCAL_RANK", "WORLD_SIZE"):
        os.environ.pop(name, None)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        _work(job, folder, *map(int, share))
    except PausedError as pause:
        log.info("%s", pause)
        # The script requeues on this word. The flag alone would not do: when one rank fails, srun
        # sends the others SIGTERM, which they take for a preemption.
        with folder.stop_flag.open("a") as flag:
            flag.write("saved\n")
    except CruxtuneError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    except Exception:
        traceback.print_exc()
        return 1
    # Also after a pause, or srun would kill the ranks that are still closing their logs.
    return 0


def _outlast_preemption(stop_flag: Path | None) -> None:
    """Use the grace time, which SLURM announces with SIGTERM to every process of a task.

    Training saves and stops; other work goes on until SLURM requeues it. The signal is blocked
    rather than handled so that child processes, the sandbox's among them, survive it too.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})

    def await_signal() -> None:
        signal.sigwait({signal.SIGTERM})
        if stop_flag:
            stop_flag.touch()

    threading.Thread(target=await_signal, daemon=True).start()


def _work(job: str, folder: RunFolder, *share: int) -> None:
    # Imported only now, since a library's threads must start with SIGTERM blocked.
    from cruxtune.core.config.load import load_config
    from cruxtune.pipeline import encode, run, run_data_part, run_teacher_part

    if job in MODEL_JOBS or (job == "teacher" and not load_config(folder.config).teacher.endpoint):
        _check_gpus(job, JobFolder(folder.root).runs[0])
    match job:
        case "smoke":
            from cruxtune.slurm.smoke import smoke

            attempt = f"{os.environ['SLURM_JOB_ID']}-{os.environ.get('SLURM_RESTART_COUNT', 0)}"
            jobs = JobFolder(folder.root)
            smoke(jobs, jobs.root / f"smoke-{attempt}")
        case "data" | "recipe" if share:
            run_data_part(load_config(folder.config), folder, *share)
        case "data" | "merge" | "recipe":
            run(folder.config, folder.root, until="data")
        case "decontam" | "train":
            run(folder.config, folder.root, until=job)
        case "teacher":
            run_teacher_part(load_config(folder.config), folder, *share)
        case "verify":
            run(folder.config, folder.root, until="teacher")
        case "encode":
            encode(load_config(folder.config), folder)
        case "evaluate":
            from cruxtune.train.watch import watch

            watch(folder.root)
        case "report":
            _report(folder.root)


def _check_gpus(job: str, run: RunFolder) -> None:
    """On every node, before anything else."""
    from cruxtune.core.config.load import load_config
    from cruxtune.train.distributed.devices import check_driver, visible_gpus

    cluster = load_config(run.config).cluster
    check_driver(cluster)
    # Training counts its GPUs itself. These would load the model on the CPU.
    if job in ("recipe", "teacher", "evaluate") and cluster.gpus_per_node and not visible_gpus():
        raise CruxtuneError(
            f"The job asks for GPUs, but torch sees none on {socket.gethostname()}. Run `cruxtune "
            "doctor` there. A container must be given the GPUs, as by `apptainer exec --nv`."
        )


def _report(out: Path) -> None:
    from cruxtune.analysis.report import report
    from cruxtune.core.run_folder.stages import has_begun

    for run in read_index(StudyFolder(out)):
        if has_begun(run.folder.train):
            try:
                report(run.folder.root)
            except Exception:
                log.exception("Cannot draw the report of %s.", run.folder.root)
    log.info("Wrote %s", report(out))


if __name__ == "__main__":
    skip_needless_collections()
    if status := main(*sys.argv[1:]):
        # An orderly exit could wait for ranks that are waiting for this one.
        sys.stdout.flush()
        os._exit(status)
