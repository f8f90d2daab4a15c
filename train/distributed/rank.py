"""The entry point of a rank that `launch` spawned. It writes a failure to a file for `launch`."""

import ctypes
import logging
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from cruxtune.core.config.tree import Config
from cruxtune.core.errors import CruxtuneError, PausedError
from cruxtune.core.files import read_json, write_json
from cruxtune.core.garbage import skip_needless_collections
from cruxtune.core.ranks import launched_ranks
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.train.distributed.launch import INTERRUPTED, LOOPBACK, train_as_rank

PR_SET_PDEATHSIG = 1


def main(scratch: Path) -> int:
    job, ranks = read_json(scratch / "job.json"), launched_ranks()
    assert ranks is not None
    # However the launcher ends, the kernel ends this rank with it.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != job["launcher"]:
        return 1
    log = logging.getLogger("cruxtune")
    log.addHandler(logging.StreamHandler())
    log.setLevel(job["log_level"])
    log.propagate = False
    try:
        config, folder = Config.model_validate(job["config"]), RunFolder(Path(job["folder"]))
        train_as_rank(config, folder, ranks, scratch / "address.json", LOOPBACK)
    except KeyboardInterrupt:
        return INTERRUPTED
    except PausedError as error:
        _record_failure(scratch, ranks.rank, error)
        return error.exit_status
    except Exception as error:
        _record_failure(scratch, ranks.rank, error)
        # An orderly exit could wait for ever on ranks that are waiting for this one.
        os._exit(1)
    return 0


def _record_failure(scratch: Path, rank: int, error: Exception) -> None:
    if not isinstance(error, CruxtuneError):
        error = CruxtuneError(f"Rank {rank} failed.\n{''.join(traceback.format_exception(error))}")
    failure = {"time": time.monotonic(), "status": error.exit_status, "message": str(error)}
    write_json(scratch / f"failure-{rank}.json", failure)


if __name__ == "__main__":
    skip_needless_collections()
    sys.exit(main(Path(sys.argv[1])))
