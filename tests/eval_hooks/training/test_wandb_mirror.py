"""Real wandb: offline, and online against a server of our own that works or is down."""

import json
import logging
import socket
import struct
import threading
from functools import partial

import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

from cruxtune.core.config.tracking import WandbConfig
from cruxtune.core.files import read_json, read_jsonl
from cruxtune.eval_hooks.training import wandb_mirror
from tests.eval_hooks.training import own_trainer
from tests.eval_hooks.training.own_trainer import (
    LEARNT,
    AtStep,
    KilledError,
    answers,
    fit,
    make_trainer,
)
from tests.eval_hooks.training.wandb_server import WandbServer
from tests.train.runs import save_model

pytestmark = pytest.mark.slow

OFFLINE = WandbConfig(mode="offline", table_rows=2)
ONLINE = WandbConfig(mode="online", table_rows=0)
SAVING = {"save_strategy": "steps", "save_steps": 3}

make_callback = partial(own_trainer.make_callback, every=4, heldout=(), max_new_tokens=3)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(autouse=True)
def dead_server(tmp_path, monkeypatch):
    """Point wandb at a port that we hold and that refuses connections, and away from home."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{port.getsockname()[1]}")
        for name in ("CACHE", "CONFIG", "DATA"):
            monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.delenv("WANDB_API_KEY", raising=False)
        yield
        wandb.teardown()


@pytest.fixture
def server(monkeypatch, dead_server):
    with WandbServer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.delenv("WANDB_MODE")
        yield server
        server.shutdown()


def records(path):
    """Read wandb's transaction log: LevelDB's blocks of chunks, after a 7-byte header."""
    data, position, pending = path.read_bytes(), 7, b""
    while position + 7 <= len(data):
        if (spare := -position % 32768) in range(1, 7):
            position += spare
            continue
        _, size, kind = struct.unpack_from("<IHB", data, position)
        pending += data[position + 7 : position + 7 + size]
        position += 7 + size
        if kind in (1, 4):  # A whole record, or its last chunk.
            yield Record.FromString(pending)
            pending = b""


def history(out):
    """What the newest wandb run holds, by step and name."""
    (path,) = (out / "wandb" / "latest-run").glob("*.wandb")
    entries = [
        ((record.history.step.num, item.key or ".".join(item.nested_key)), item.value_json)
        for record in records(path)
        for item in record.history.item
    ]
    assert len(dict(entries)) == len(entries)
    return {key: json.loads(value) for key, value in entries}


def recorded_losses(out):
    return [row["value"] for row in read_jsonl(out / "metrics.jsonl") if row["metric"] == "loss"]


def assert_same_numbers(out):
    expected = {}
    for row in read_jsonl(out / "metrics.jsonl"):
        name = "/".join(filter(None, (row["split"], row["task"], row["metric"])))
        expected[row["step"], name] = row["value"]
        if row["low"] is not None:
            expected |= {(row["step"], f"intervals/{name}/{e}"): row[e] for e in ("low", "high")}
    logged = {key: v for key, v in history(out).items() if not key[1].startswith(("_", "samples/"))}
    assert {(5, "train/loss"), (0, "train/input/echo_floor"), (5, "test/output/pass@1")} < {*logged}
    assert logged == expected


def stop_and_resume(model, out, config):
    """wandb has step 4 by then, but training goes back to the checkpoint of step 3."""
    first = make_callback(out, wandb=config)
    with pytest.raises(KilledError):
        fit(make_trainer(model, out, **SAVING), first, AtStep(4))
    first.on_train_end()  # What wandb does by itself when the process ends.
    fit(make_trainer(model, out, **SAVING), make_callback(out, wandb=config), resume=True)


def test_an_offline_run_holds_the_numbers_of_the_metrics_file_and_sample_tables(model, tmp_path):
    trainer = make_trainer(model, tmp_path, include_num_input_tokens_seen="all")
    fit(trainer, make_callback(tmp_path, wandb=OFFLINE))
    assert_same_numbers(tmp_path)

    path = history(tmp_path)[4, "samples/train/output.path"]
    table = read_json(tmp_path / "wandb" / "latest-run" / "files" / path)
    shown = [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
    given = answers(tmp_path, 4, "train-output")
    assert [(row["code"], row["answer"]) for row in shown] == [
        (sample.code, given[sample.id][0]) for sample in LEARNT[:2]
    ]


def test_a_restart_carries_on_the_same_run_with_each_step_once(model, tmp_path):
    stop_and_resume(model, tmp_path, OFFLINE)
    assert len({path.name for path in tmp_path.glob("wandb/offline-run-*/*.wandb")}) == 1
    assert_same_numbers(tmp_path)


@pytest.mark.parametrize("key", ["0" * 40, None], ids=["server down", "no account"])
def test_online_falls_back_to_offline(model, tmp_path, monkeypatch, caplog, key):
    monkeypatch.delenv("WANDB_MODE")
    if key:
        monkeypatch.setenv("WANDB_API_KEY", key)
    monkeypatch.setattr(wandb_mirror, "START_SECONDS", 2.0)
    with caplog.at_level(logging.WARNING, "cruxtune"):
        fit(make_trainer(model, tmp_path), make_callback(tmp_path, wandb=ONLINE))
    assert "wandb sync" in caplog.text
    assert_same_numbers(tmp_path)


def test_an_online_restart_sends_only_what_the_server_lacks(model, tmp_path, server):
    stop_and_resume(model, tmp_path, ONLINE)
    assert len(server.runs) == 1
    assert [row["_step"] for row in server.history] == [0, 1, 2, 3, 4, 5]
    assert [row["train/loss"] for row in server.history[1:]] == recorded_losses(tmp_path)


def test_training_ends_though_the_server_goes_down_midway(model, tmp_path, server, monkeypatch):
    def outage():
        server.down = True

    monkeypatch.setattr(wandb_mirror, "FINISH_SECONDS", 1.0)
    callback = make_callback(tmp_path, wandb=ONLINE)
    losses = fit(make_trainer(model, tmp_path), callback, AtStep(2, outage))
    assert len(server.runs) == 1
    assert 5 not in {row["_step"] for row in server.history}
    assert len(losses) == 5
    assert recorded_losses(tmp_path) == losses


def test_training_outlives_the_end_of_wandbs_own_process(model, tmp_path, caplog):
    with caplog.at_level(logging.WARNING, "cruxtune"):
        callback = make_callback(tmp_path, wandb=OFFLINE)
        losses = fit(make_trainer(model, tmp_path), callback, AtStep(2, wandb.teardown))
    assert caplog.text.count("wandb failed") == 1
    assert recorded_losses(tmp_path) == losses
    assert len(losses) == 5
