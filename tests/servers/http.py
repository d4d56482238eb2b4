"""A web service whose answers each test supplies."""

import json
import sys
from dataclasses import dataclass, field
from decimal import Decimal
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl

from streams.engine.contract import Connection


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    def json(self):
        return json.loads(self.body, parse_float=Decimal)


@dataclass
class Answer:
    body: object = b""  # Bytes, text, or a list or dict to send as JSON.
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = object()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_one(self):
        path, _, query = self.path.partition("?")
        size = int(self.headers.get("Content-Length", 0))
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, self.rfile.read(size))
        if len(request.body) < size:  # The client was killed.
            self.close_connection = True
            return
        self.server.requests.append(request)
        answer = self.server.answer(request)
        if answer is HANG_UP:
            self.close_connection = True
        else:
            self.send(answer if isinstance(answer, Answer) else Answer(answer))

    do_GET = do_POST = handle_one

    def send(self, answer):
        body = json.dumps(answer.body) if isinstance(answer.body, list | dict) else answer.body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(body), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class WebService(ThreadingHTTPServer):
    """Keeps each request, and answers it with `answer(request)`: an `Answer`, the body of one, or `HANG_UP`."""

    def __init__(self, answer=lambda request: [], tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer = answer
        self.requests = []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer_in_turn(self, *answers):
        """The last answer is repeated for ever."""
        waiting = list(answers)
        self.answer = lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]

    def connection(self, name="api", base="/v1", secrets=None, **options):
        return Connection(name, self.url + base, options, secrets or {})

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def server_close(self):
        self.shutdown()
        super().server_close()
