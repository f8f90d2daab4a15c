"""Shards in parallel, resuming, job arrays, and the filter in other people's engines."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
import tracemalloc

import pytest

from cruxtune import DecontamFilter
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.decontam import partition, scan
from cruxtune.decontam.processes import in_processes
from cruxtune.decontam.stage import decontaminate
from tests.decontam.corpus import ROWS, write_benchmark

CHATS = [
    {"id": name, "messages": [{"role": "user", "content": f"Run:\n```py\n{row['code']}\n```"}]}
    for name, row in ROWS.items()
]
KEPT = ["behaviour", "unrelated"]


@pytest.fixture
def options(tmp_path):
    return {"benchmarks": [write_benchmark(tmp_path / "toy.jsonl")]}


@pytest.fixture
def corpus(tmp_path):
    for number in range(4):
        write_jsonl(tmp_path / f"corpus/{number}.jsonl", (c | {"shard": number} for c in CHATS))
    return tmp_path / "corpus"


@pytest.fixture
def out(tmp_path):
    """Deep enough that no other test's scan lies beside it."""
    return tmp_path / "alone" / "out"


def assert_is_clean(out):
    rows = [c | {"shard": number} for number in range(4) for c in CHATS if c["id"] in KEPT]
    assert list(read_jsonl(out / "kept.jsonl")) == rows
    assert [row for file in sorted(out.glob("kept/*")) for row in read_jsonl(file)] == rows


def stamps(files):
    return {file: file.stat().st_mtime_ns for file in files}


def test_jobs_use_every_worker_and_keep_their_order():
    def work(job, _):
        time.sleep(0.05)
        return job, os.getpid()

    jobs, processes = zip(*in_processes(work, range(12), 3), strict=True)
    assert (jobs, len({*processes} - {os.getpid()})) == (tuple(range(12)), 3)


def test_a_long_job_does_not_hold_up_the_work_behind_it(tmp_path):
    def work(job, _):
        (tmp_path / str(job)).touch()
        deadline = time.monotonic() + 60
        while job == 0 and not (tmp_path / "11").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        return (tmp_path / "11").exists()

    assert next(in_processes(work, range(12), 2))


def test_a_worker_reads_a_shard_alone_only_if_the_others_have_enough_to_do():
    assert scan._read_by_workers(dict(enumerate([5, 5, 5, 5])), 2) == {0, 1}
    assert scan._read_by_workers(dict(enumerate([1, 90, 1, 1, 1])), 2) == {0, 2}


def test_a_worker_that_dies_is_an_error_and_not_a_hang():
    with pytest.raises(CruxtuneError, match="was killed"):
        list(in_processes(lambda *_: os._exit(9), range(4), 2))


STALLS_ON_SHARD_TWO = """
import sys, time
from cruxtune.decontam.examiner import Examiner
from cruxtune.decontam.stage import decontaminate

examine = Examiner.examine
Examiner.examine = lambda self, rows, *others: (
    time.sleep(300) if rows[0]["shard"] == 2 else examine(self, rows, *others)
)
decontaminate(sys.argv[1], sys.argv[2], benchmarks=sys.argv[3:], workers=2)
"""


def test_a_killed_scan_leaves_no_worker_and_resumes(corpus, options, out):
    command = [sys.executable, "-c", STALLS_ON_SHARD_TWO, corpus, out, *options["benchmarks"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        deadline = time.monotonic() + 200
        while len(done := list(out.glob("matches/*/text-*"))) < 3:
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
        process.communicate(timeout=100)  # The pipe stays open while any worker lives.
    before = stamps(done)
    decontaminate(corpus, out, workers=2, **options)
    assert stamps(done) == before
    assert_is_clean(out)


def test_finished_shards_are_neither_read_nor_written_again(corpus, options, out, monkeypatch):
    def stop_at_two(shard, *others):
        if shard.files[0].name == "2.jsonl":
            raise KeyboardInterrupt
        write_part(shard, *others)

    write_part = partition.write_part
    with monkeypatch.context() as patch:
        patch.setattr(partition, "write_part", stop_at_two)
        with pytest.raises(KeyboardInterrupt):
            decontaminate(corpus, out, workers=1, **options)
    (out / "kept/1.jsonl").unlink()
    before = stamps([out / "kept/0.jsonl"])
    with pytest.raises(InputError, match="other settings"):
        decontaminate(corpus, out, level="function", **options)
    monkeypatch.setattr(scan, "_blocks", None)
    decontaminate(corpus, out, workers=1, **options)
    assert stamps(before) == before
    assert_is_clean(out)


@pytest.mark.parametrize("source", ["", "0.jsonl"])
def test_the_tasks_of_an_array_share_the_scan(corpus, options, out, monkeypatch, source):
    monkeypatch.setattr(scan, "BLOCK_ROWS", 7 if source == "" else 2)
    for task in range(2):
        decontaminate(corpus / source, out, shard=(task, 2), workers=1, **options)
        assert len(list(out.glob("matches/*/text-*"))) == 2 * (task + 1)
    monkeypatch.setattr(scan, "Examiner", None)
    summary = decontaminate(corpus / source, out, workers=1, **options)
    assert summary["kept"] == summary["rows"] * len(KEPT) / len(CHATS)


def test_a_task_that_scanned_other_rows_or_fields_does_not_count(corpus, options, out, caplog):
    options |= {"out": out, "workers": 1}
    decontaminate(corpus, shard=(0, 2), fields=["id"], **options)
    assert "other benchmarks or fields" not in caplog.text
    later = (corpus / "1.jsonl").read_text()
    write_jsonl(corpus / "1.jsonl", [CHATS[-1]] * len(CHATS))
    decontaminate(corpus, shard=(1, 2), **options)
    (corpus / "1.jsonl").write_text(later)
    caplog.clear()
    decontaminate(corpus, **options)
    assert "holds a scan with other benchmarks or fields" in caplog.text
    assert_is_clean(out)


@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data[:-1],
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\n\n", 1),
        lambda data: data.replace(b"\n", b"", 1),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data + b"{oops\n",
        gzip.compress,
    ],
)
def test_a_shard_is_copied_unparsed_only_if_it_is_just_its_rows(corpus, options, out, edit):
    (corpus / "1.jsonl").write_bytes(edit((corpus / "1.jsonl").read_bytes()))
    decontaminate(corpus, out, workers=1, **options)
    kept = [(row["shard"], row["id"]) for row in read_jsonl(out / "kept.jsonl")]
    assert kept == [(number, name) for number in range(4) for name in KEPT]
    markers = [json.loads(file.read_text()) for file in out.glob("matches/*/shard-*")]
    assert sorted(is_plain for _, is_plain in markers) == [False, True, True, True]


def test_memory_does_not_grow_with_the_corpus(options, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_ROWS", 40)
    peaks = []
    for count in (100, 1000):
        rows = ({"text": f"On day {n} it rained. " * 30} for n in range(count))
        write_jsonl(tmp_path / "rows.jsonl", rows)
        monkeypatch.setattr("cruxtune.io.file_types.json_rows.MAX_ROW_CHARS", 1000)
        tracemalloc.start()
        decontaminate(tmp_path / "rows.jsonl", tmp_path / f"{count}/a/b", workers=1, **options)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 200_000  # The rows take 700,000 bytes.


def test_datasets_filters_in_several_processes_and_caches_by_the_settings(options, tmp_path):
    from datasets import Dataset
    from datasets.fingerprint import Hasher

    Dataset.from_list(CHATS).save_to_disk(tmp_path / "chats")
    chats, keep = Dataset.load_from_disk(tmp_path / "chats"), DecontamFilter(**options)
    unused = Hasher.hash(keep.batch)
    assert list(chats.filter(keep)["id"]) == KEPT
    for name in ("numpy", "pandas", "arrow"):
        kept = chats.with_format(name).filter(keep.batch, batched=True)
        assert list(kept.with_format(None)["id"]) == KEPT
    first = chats.filter(keep.batch, batched=True, num_proc=2)
    assert list(first["id"]) == KEPT
    written = stamps(tmp_path.glob("chats/cache-*"))
    again = chats.filter(DecontamFilter(**options).batch, batched=True, num_proc=2)
    assert (again.cache_files, stamps(written)) == (first.cache_files, written)
    assert Hasher.hash(keep.batch) == unused
    strict = DecontamFilter(level="behaviour", **options)
    assert list(chats.filter(strict.batch, batched=True)["id"]) == ["unrelated"]
    with pytest.raises(InputError, match="Did you mean 'messages'"):
        chats.filter(DecontamFilter(fields=["mesages"], **options).batch, batched=True)
    write_jsonl(options["benchmarks"][0], [ROWS["unrelated"]])
    assert Hasher.hash(DecontamFilter(**options).batch) != unused


def test_the_filter_warns_of_a_row_that_it_examined_only_in_part(options, caplog, monkeypatch):
    monkeypatch.setattr("cruxtune.decontam.detector.MOST_PARSED", 10)
    assert DecontamFilter(**options)({"text": ROWS["canonical"]["code"]})
    assert "1 row(s) were too large or slow" in caplog.text


def test_a_datatrove_pipeline_drops_and_counts_by_level(options, tmp_path):
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    write_jsonl(tmp_path / "in/0.jsonl", (chat | {"text": "A chat."} for chat in CHATS))
    write_jsonl(tmp_path / "in/1.jsonl", ({"id": n, "text": r["code"]} for n, r in ROWS.items()))
    kept, gone = (JsonlWriter(str(tmp_path / name), compression=None) for name in ("kept", "gone"))
    steps = [
        JsonlReader(str(tmp_path / "in")),
        DecontamFilter(**options).datatrove_step(gone),
        kept,
    ]
    logs = tmp_path / "logs"
    LocalPipelineExecutor(steps, tasks=2, logging_dir=str(logs), start_method="fork").run()
    for task, field in enumerate(["messages[0].content", "text"]):
        assert [row["id"] for row in read_jsonl(tmp_path / f"kept/0000{task}.jsonl")] == KEPT
        dropped = read_jsonl(tmp_path / f"gone/0000{task}.jsonl")
        assert {row["metadata"]["decontam"]["field"] for row in dropped} == {field}
    assert "dropped_canonical" in json.loads((logs / "stats.json").read_text())[1]["stats"]
