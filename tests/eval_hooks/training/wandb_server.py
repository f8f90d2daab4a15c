"""Just enough of wandb's server, on a loopback port, to take a run's history and resume it."""

import gzip
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.inference.servers import read_body


class WandbServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.down = False
        self.runs = set()
        self.history = []

    def answer(self, path, request):
        if path.endswith("file_stream"):
            chunk = request.get("files", {}).get("wandb-history.jsonl", {})
            self.history += map(json.loads, chunk.get("content", []))
            return {}
        project = {"name": "cruxtune", "entity": {"name": "team"}}
        if "upsertBucket" in request["query"]:
            name = request["variables"]["name"]
            self.runs |= {name} - {None}
            bucket = {"id": "1", "name": name, "project": project}
            return {"data": {"upsertBucket": {"bucket": bucket}}}
        if "createRunFiles" in request["query"]:
            return {"data": {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}}
        if "RunResumeStatus" in request["query"]:
            return {"data": {"model": {**project, "bucket": self._so_far() if self.runs else None}}}
        return {"data": {"viewer": {"id": "1", "entity": "team", "username": "someone"}}}

    def _so_far(self):
        return {
            "id": "1",
            "config": "{}",
            "wandbConfig": '{"t": {}}',
            "summaryMetrics": "{}",
            "eventsTail": "[]",
            "eventsLineCount": 0,
            "logLineCount": 0,
            "historyLineCount": len(self.history),
            "historyTail": json.dumps([json.dumps(row) for row in self.history[-1:]]),
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        if (body := read_body(self)) is None:
            return
        if self.server.down:
            self.send_error(503)
            return
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        reply = json.dumps(self.server.answer(self.path, json.loads(body))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass
