"""HTTP servers on loopback, for the tests and the benchmarks."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote


@dataclass
class Reply:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None
    """Drop the connection after this many bytes of the body."""


class Server(ThreadingHTTPServer):
    """Answers each request with `self.answer(method, path, body)`."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def adjust(self, reply, headers):
        return reply

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Raise it in the server's thread, where it fails the test, unless the client has merely gone."""
        with suppress(ConnectionError):
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(self.command, unquote(self.path.partition("?")[0]), sent)
        reply = self.server.adjust(reply, self.headers)
        body = reply.body
        if isinstance(body, Path):
            size, body = body.stat().st_size, body.read_bytes() if self.command == "GET" else b""
        else:
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            size = len(body)
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": size,
            **reply.headers,
        }.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: reply.cut_at])
            self.close_connection |= reply.cut_at is not None

    do_GET = do_HEAD = do_POST = handle_any

    def log_message(self, *_):
        pass


class Files(Server):
    """Serves a folder. `downloads` lists what was fetched, and `cut_at` breaks off each download.

    `refusals` holds the statuses with which the next requests for a file's content are answered.
    """

    def __init__(self, folder):
        super().__init__()
        self.folder, self.downloads, self.cut_at = folder, [], None
        self.refusals, self.ranges = [], []

    def adjust(self, reply, headers):
        etag = reply.headers.get("ETag")
        if isinstance(reply.body, Path) and "Range" in headers and headers.get("If-Range", etag) == etag:
            start, whole = int(re.search(r"\d+", headers["Range"])[0]), reply.body.read_bytes()
            self.ranges.append(start)
            span = {"Content-Range": f"bytes {start}-{len(whole) - 1}/{len(whole)}"}
            return Reply(whole[start:], 206, reply.headers | span, reply.cut_at)
        return reply

    def answer(self, method, path, body):
        return self.file(method, self.folder, path.lstrip("/"), {})

    def file(self, method, folder, name, headers):
        if not (folder / name).is_file():
            return Reply(status=404, headers={"X-Error-Code": "EntryNotFound"})
        if method == "GET" and self.refusals:
            return Reply(status=self.refusals.pop(0), headers={"Retry-After": 7})
        if method == "GET":
            self.downloads.append(name)
        headers = {"ETag": f'"{(folder / name).stat().st_mtime_ns}"'} | headers
        return Reply(folder / name, headers=headers, cut_at=self.cut_at)
