"""The process's one HTTP server, which leads each request to the attempt whose key it bears."""

import json
import os
import secrets
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

LARGEST_REQUEST = 32 * 2**20
IDLE_SECONDS = 120
"""After this, the connection of a client that was never closed gives its thread back."""


@dataclass(frozen=True)
class Response:
    status: int
    body: str
    content_type: str = "application/json"

    @classmethod
    def error(cls, status: int, message: str, code: str | None = None) -> "Response":
        error = {"message": message, "type": "invalid_request_error", "code": code}
        return cls(status, json.dumps({"error": error}))


Responder = Callable[[str, bytes], Response]
"""Answers a request's path and body."""

_responders: dict[str, Responder] = {}
_servers: dict[int, "_Server"] = {}
"""By process id, since a forked child has its parent's server without its thread."""
_starting = threading.Lock()


def open_route(responder: Responder) -> tuple[str, str]:
    """The address, and a new key whose requests go to `responder` until `close_route`."""
    with _starting:
        if os.getpid() not in _servers:
            server = _servers[os.getpid()] = _Server(("127.0.0.1", 0), _Handler)
            threading.Thread(target=server.serve_forever, name="bridge", daemon=True).start()
    key = f"jc-attempt-{secrets.token_hex(24)}"
    _responders[key] = responder
    return f"http://127.0.0.1:{_servers[os.getpid()].server_address[1]}/v1", key


def close_route(key: str) -> None:
    del _responders[key]


class _Server(socketserver.ThreadingTCPServer):
    """Not `HTTPServer`, which looks up this machine's name as it starts."""

    daemon_threads = True
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = IDLE_SECONDS
    wbufsize = -1  # Headers and body then leave in one packet.

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may give up.
            super().handle()

    def finish(self) -> None:
        with suppress(ConnectionError):
            super().finish()

    def do_POST(self) -> None:
        response = self._response()
        body = response.body.encode()
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Should-Retry", "false")  # We have already tried again where that helps.
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def handle_expect_100(self) -> bool:
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def log_message(self, *_: object, **__: object) -> None:
        pass

    def _response(self) -> Response:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or "Transfer-Encoding" in self.headers:
            self.close_connection = True
            return Response.error(411, "Send the request with a Content-Length.")
        if int(length) > LARGEST_REQUEST:
            self.close_connection = True
            return Response.error(413, f"A request may have {LARGEST_REQUEST:,} bytes at most.")
        body = self.rfile.read(int(length))
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if (responder := _responders.get(key)) is None:
            return Response.error(
                401,
                "This is not the key of an attempt that is under way. Make a client for each "
                "attempt, with api_key=attempt.api_key.",
                "invalid_api_key",
            )
        return responder(self.path.partition("?")[0], body)
