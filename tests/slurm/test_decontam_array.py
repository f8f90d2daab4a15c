"""A corpus is scanned by a job array, as docs/corpora.md shows it."""

import shlex
import sys

import pytest

from cruxtune.core.files import read_jsonl
from cruxtune.decontam import scan
from cruxtune.decontam.stage import decontaminate
from tests.decontam.corpus import ROWS, write_benchmark, write_rows
from tests.slurm.jobs import slurm, wait_for_end

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cluster")]


def test_the_tasks_leave_nothing_for_the_merge_to_scan(tmp_path, monkeypatch):
    corpus, out = tmp_path / "corpus", tmp_path / "out"
    benchmark = write_benchmark(tmp_path / "toy.jsonl")
    for name, row in ROWS.items():
        write_rows(corpus / f"{name}.jsonl", {name: row})
    task = [sys.executable, "-m", "cruxtune", "decontam", corpus, "--benchmark", benchmark]
    line = f"{shlex.join(map(str, [*task, '--out', out]))} --shard $SLURM_ARRAY_TASK_ID/3"
    logs = f"--output={tmp_path}/%a.log"
    wait_for_end(slurm("sbatch", "--parsable", "--array=0-2", logs, f"--wrap={line}"))
    for number in range(3):
        assert f"Share {number}/3 is done" in (tmp_path / f"{number}.log").read_text()
    monkeypatch.setattr(scan, "Examiner", None)
    decontaminate(corpus, out, benchmarks=[benchmark], workers=1)
    assert [row["id"] for row in read_jsonl(out / "kept.jsonl")] == ["behaviour", "unrelated"]
