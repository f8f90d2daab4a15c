import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from cruxtune.core.errors import InputError
from cruxtune.io.benchmarks import BenchmarkUnreachableError, load_benchmark
from tests.inference.servers import closed_port

CODE = "def f(n):\n    return n + 1"
ITEMS = [{"code": CODE, "input": str(n), "output": str(n + 1)} for n in range(3)]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_cruxeval_is_read_unchanged(public_data, cruxeval):
    rows = map(json.loads, (public_data / "cruxeval.jsonl").read_bytes().splitlines())
    assert [sample.to_row() for sample in cruxeval.samples] == list(rows)
    assert cruxeval.name == "cruxeval"


def test_code_alone_will_do_for_decontamination(public_data):
    path = public_data / "code-generation" / "HumanEval.jsonl.gz"
    benchmark = load_benchmark(path, code_only=True)
    assert (benchmark.name, len(benchmark.samples)) == ("HumanEval", 164)
    assert all(f"def {s.function_name}(" in s.code for s in benchmark.samples)
    with pytest.raises(InputError, match="Use it with --task code"):
        load_benchmark(path)


def test_missing_ids_are_numbered_and_repeated_ones_told_apart(tmp_path, caplog):
    path = tmp_path / "mine.v2.jsonl"
    path.write_text(jsonl([ITEMS[0], {**ITEMS[1], "id": "a"}, {**ITEMS[2], "id": "a"}]))
    benchmark = load_benchmark(path)
    assert [sample.id for sample in benchmark.samples] == ["sample_0", "a", "a#2"]
    assert benchmark.name == "mine.v2"
    assert "repeats 1 id" in caplog.text


@pytest.mark.parametrize("line", ["{oops\n", jsonl([{**ITEMS[0], "output": "two words"}])])
def test_one_bad_item_refuses_the_benchmark(tmp_path, line):
    (tmp_path / "mine.jsonl").write_text(jsonl(ITEMS) + line)
    with pytest.raises(InputError, match=r"mine\.jsonl, line 4"):
        load_benchmark(tmp_path / "mine.jsonl")


def test_a_missing_file_is_not_blamed_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("CRUXTUNE_BENCHMARK", str(tmp_path / "gone.jsonl"))
    with pytest.raises(InputError, match="does not exist") as caught:
        load_benchmark()
    assert not isinstance(caught.value, BenchmarkUnreachableError)


class MockHub(BaseHTTPRequestHandler):
    """As much of the hub's HTTP interface as `datasets` needs to load `someone/items`."""

    COMMIT = "a" * 40
    FILES = (("test.jsonl", jsonl(ITEMS).encode()), ("train.jsonl", jsonl(ITEMS[:1]).encode()))

    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), dict(self.FILES)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        listing = [{"type": "file", "path": n, "size": len(b), "oid": n} for n, b in self.FILES]
        if "/someone/items" not in path:
            self.reply(404, b"", "RepoNotFound")
        elif "/resolve/" in path and (body := files.get(path.rpartition("/")[2])):
            self.reply(200, body)
        elif path.endswith(f"/tree/{self.COMMIT}") or "/paths-info/" in path:
            self.reply(200, json.dumps(listing if "/tree/" in path else []).encode())
        elif "/resolve/" in path or "/tree/" in path:
            self.reply(404, b"", "EntryNotFound")
        else:
            self.reply(200, json.dumps({"id": "someone/items", "sha": self.COMMIT}).encode())

    do_HEAD = do_POST = do_GET  # noqa: N815

    def reply(self, status, body, error=""):
        self.send_response(status)
        self.send_header("X-Error-Code", error)
        self.send_header("X-Repo-Commit", self.COMMIT)
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


# The endpoint is read on import, so each client is a process. The dataset viewer is on a host of
# its own, which a test must not look for.
CLIENT = """
import sys, time, datasets
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.core.errors import InputError
datasets.config.USE_PARQUET_EXPORT = False
time.sleep = lambda _: None  # The pauses between the hub client's retries.
for source in sys.argv[1:]:
    try:
        benchmark = load_benchmark(source)
        print(benchmark.name, [sample.output for sample in benchmark.samples])
    except InputError as error:
        print(type(error).__name__, error)
"""


def ask_hub(address, home, *sources, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.upper().endswith("_PROXY")}
    environment = {k: v for k, v in environment.items() if not k.startswith("HF_")} | {
        "HF_ENDPOINT": address,
        "HF_HOME": str(home),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        **variables,
    }
    command = [sys.executable, "-c", CLIENT, *sources]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.slow
def test_the_hub_gives_its_test_split_and_the_cache_serves_when_it_is_gone(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        sources = ("someone/items", "someone/items:train", "someone/items:tset", "someone/other")
        address = f"http://127.0.0.1:{hub.server_port}"
        test, train, misspelt, unknown = ask_hub(address, tmp_path, *sources)
        hub.shutdown()
    assert (test, train) == ("items ['1', '2', '3']", "items:train ['1']")
    assert "Did you mean 'test'?" in misspelt
    assert unknown.startswith("BenchmarkUnreachableError")
    assert "doesn't exist on the Hub or cannot be accessed; check the id" in unknown

    for offline, cause in (("0", "Couldn't reach"), ("1", "OfflineModeIsEnabled")):
        with closed_port() as address:
            sources = ("someone/items", "someone/other")
            cached, uncached = ask_hub(address, tmp_path, *sources, HF_HUB_OFFLINE=offline)
        assert cached == test
        assert uncached.startswith("BenchmarkUnreachableError")
        assert cause in uncached
        assert "--benchmark" in uncached
