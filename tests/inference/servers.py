"""Servers of the tests' own on the loopback address."""

import json
import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2


def read_body(request):
    """None if the client hung up while sending, as one does that abandons a generation."""
    length = int(request.headers.get("Content-Length", 0))
    body = request.rfile.read(length)
    return body if len(body) == length else None


@contextmanager
def scripted_server(respond):
    """Yield an address and its requests. `respond(request)` gives (status, body, headers)."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if (body := read_body(self)) is None:
                return
            self.json = json.loads(body or "null")
            requests.append(self)
            if (response := respond(self)) is None:
                return  # The connection drops.
            status, content, *headers = response
            payload = (content if isinstance(content, str) else json.dumps(content)).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(payload), **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else payload)

        do_GET = do_HEAD = do_POST  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@contextmanager
def real_server(command, log):
    """Start `command` with a free `--port`, and yield its address once it is healthy."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    command = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    with log.open("w") as file:
        environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
        server = subprocess.Popen(command, stdout=file, stderr=file, env=environment)
    try:
        while not _is_up(address):
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        yield address
    finally:
        server.kill()  # llama.cpp's may never end on SIGTERM, if a request was abandoned.
        server.wait()


def _is_up(address):
    try:
        return httpx2.get(f"{address}/health").is_success
    except httpx2.TransportError:
        return False


@contextmanager
def closed_port():
    """An address that refuses connections: a port held, but not listened on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def completion(text, finish_reason="stop"):
    choice = {"text": text, "message": {"content": text}, "finish_reason": finish_reason}
    return 200, {"choices": [choice]}


def chat_reply(finish_reason="stop", **message):
    return 200, {"choices": [{"message": message, "finish_reason": finish_reason}]}
