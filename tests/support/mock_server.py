"""An OpenAI-compatible server on loopback, for faults and plumbing. Never take a result from it.

with MockServer(lambda prompt: "YES", faults=[429, "drop"]) as server:
    model = load_model("openai:mock", base_url=server.url)
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    """A reply with more than text. `logprobs` maps candidates for the first token to theirs."""

    content: object
    finish_reason: str = "stop"
    logprobs: dict | None = None
    message: dict = field(default_factory=dict)
    usage: dict = field(default_factory=dict)


def calling(name, arguments):
    """A reply that calls one tool."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": "call_mock", "type": "function", "function": function}
    return Answer(None, "tool_calls", message={"tool_calls": [call]})


@dataclass
class Raw:
    """Any status, with a body that is sent as JSON unless it is bytes."""

    status: int
    body: object = "scripted fault"
    headers: dict = field(default_factory=lambda: {"Retry-After-Ms": "1"})  # Spares the back-off.


class MockServer:
    """Serves any number of requests at once. Every attribute may be changed while it runs.

    Args:
        reply: An outcome, or a function that gives one for the text of all messages.
        faults: Outcomes for the first requests, one each. None stands for `reply`.
        latency: Seconds before each response.
        pages: The JSON, or an outcome, for a GET of each path.
        serve: In the place of `reply`: a function that gives an outcome for a request's body.

    An outcome is text, an `Answer`, a `Raw`, an HTTP status, or one of:
    "hang" (no response until the server closes), "drop" (the connection closes),
    "half" (it closes in the middle of the body) and "trickle" (a byte at a time, for ever).

    Attributes:
        url: For ``--base-url``.
        requests: The JSON body of every request, in order of arrival.
        keys: The bearer token of each.
        headers: The headers of each.
        most_at_once: The most requests that were open together.
    """

    def __init__(self, reply="OK", *, faults=(), latency=0.0, pages=None, serve=None):
        self.pages = pages or {}
        self.serve = serve
        self.reply = reply
        self.faults = deque(faults)
        self.latency = latency
        self.requests = []
        self.keys = []
        self.headers = []
        self.most_at_once = 0
        self._open = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def prompts(self):
        """The text of all messages, for each request."""
        return [_prompt(body) for body in self.requests]

    def _outcome(self, body, headers):
        with self._lock:
            self.requests.append(body)
            self.keys.append(headers.get("Authorization", "").removeprefix("Bearer "))
            self.headers.append(headers)
            self._open += 1
            self.most_at_once = max(self.most_at_once, self._open)
            outcome = self.faults.popleft() if self.faults else None
        if outcome is None and self.serve:
            outcome = self.serve(body)
        if outcome is None:
            outcome = self.reply(_prompt(body)) if callable(self.reply) else self.reply
        self._closed.wait(None if outcome == "hang" else self.latency)
        with self._lock:
            self._open -= 1
        return "drop" if self._closed.is_set() else outcome


def _prompt(body):
    return "\n".join(message["content"] or "" for message in body.get("messages", ()))


def _completion(answer, body):
    logprobs = None
    if answer.logprobs and body.get("logprobs"):
        top = [{"token": token, "logprob": value} for token, value in answer.logprobs.items()]
        logprobs = {"content": [{**max(top, key=lambda t: t["logprob"]), "top_logprobs": top}]}
    message = {"role": "assistant", "content": answer.content, **answer.message}
    usage = {
        "prompt_tokens": len(_prompt(body)) // 3 + 1,
        "completion_tokens": len(str(answer.content).split()),
    }
    return {
        "id": "mock",
        "object": "chat.completion",
        "created": 0,
        "model": body["model"],
        "choices": [
            {
                "index": 0,
                "message": message,
                "finish_reason": answer.finish_reason,
                "logprobs": logprobs,
            }
        ],
        "usage": usage | answer.usage,
    }


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A client may time out or be killed.
            super().handle()

    def do_GET(self):
        page = self.server.mock.pages.get(self.path, Raw(404, {"detail": "Not Found"}))
        self._respond(page if isinstance(page, Raw) else Raw(200, page))

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(data := self.rfile.read(length)) < length:
            raise ConnectionError
        body = json.loads(data)
        outcome = self.server.mock._outcome(body, self.headers)
        if self.path not in ("/v1/chat/completions", "/v1/embeddings", "/api/generate"):
            outcome = Raw(404, {"detail": "Not Found"})
        self.close_connection = outcome in ("drop", "half", "trickle")
        if outcome == "drop":
            return
        if outcome == "trickle":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
            while not self.server.mock._closed.wait(0.02):
                self.wfile.write(b" ")
            return
        if isinstance(outcome, int):
            outcome = Raw(outcome, {"error": {"message": "scripted fault"}})
        if not isinstance(outcome, Raw):
            answer = Answer(outcome) if isinstance(outcome, str) else outcome
            outcome = Raw(200, _completion(answer, body))
        self._respond(outcome)

    def _respond(self, outcome):
        data = outcome.body
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.send_response(outcome.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        for name, value in outcome.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if self.close_connection else data)

    def log_message(self, *arguments):
        pass
