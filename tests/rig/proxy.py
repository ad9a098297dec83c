"""An HTTP proxy in front of a real server. It records requests, and lets a test break some."""

import http.client
import http.server
import socket
import threading
import urllib.parse
from dataclasses import dataclass, field


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    connection: int

    def __post_init__(self):
        path, _, query = self.target.partition("?")
        self.key = urllib.parse.unquote(path).split("/", 2)[2:3]
        self.key = self.key[0] if self.key else ""
        self.query = dict(urllib.parse.parse_qsl(query, keep_blank_values=True))
        self.size = len(self.body)

    @property
    def kind(self):
        if "tagging" in self.query:
            return f"{self.method} TAGS"
        if "uploads" in self.query:
            return "CREATE" if self.method == "POST" else "LIST UPLOADS"
        if "x-amz-copy-source" in self.headers:
            return "COPY"
        if "uploadId" in self.query:
            return {"PUT": "PART", "POST": "COMPLETE", "DELETE": "ABORT"}[self.method]
        return "LIST" if self.method == "GET" and not self.key else self.method


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


HANG_UP = Reply(0)


def refusal(status, code, **headers):
    body = f"<Error><Code>{code}</Code><Message>said the test</Message></Error>"
    return Reply(status, body.encode(), {k.replace("_", "-"): v for k, v in headers.items()})


def flipped(body):
    """With one bit in the middle changed."""
    changed = bytearray(body)
    changed[len(body) // 2] ^= 1
    return bytes(changed)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        reply = HANG_UP
        if len(body) == length:
            request = Request(self.command, self.path, headers, body, self.client_address[1])
            reply = self.server.proxy.answer(request)
        if reply is HANG_UP:
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        self.send_response_only(reply.status)
        for name, value in {"content-length": len(reply.body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, address):
        """Clients hang up on purpose when they cancel a request."""


class Proxy:
    """`rule`, if set, sees each request first. It returns a Reply, or None to pass it on."""

    def __init__(self, upstream_port=None):
        self.upstream_port = upstream_port
        self.rule = None
        self.requests = []
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def forward(self, request):
        upstream = http.client.HTTPConnection("127.0.0.1", self.upstream_port)
        try:
            upstream.request(request.method, request.target, request.body, request.headers)
            response = upstream.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            for hop_by_hop in ("transfer-encoding", "connection"):
                headers.pop(hop_by_hop, None)
            return Reply(response.status, response.read(), headers)
        finally:
            upstream.close()

    def damage_reply(self, request):
        reply = self.forward(request)
        reply.body = flipped(reply.body)
        return reply

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return (self.rule and self.rule(request)) or self.forward(request)
        finally:
            request.body = b""
            with self._lock:
                self.in_flight -= 1

    def on(self, kind, action, times=None):
        """Answers requests of a kind with a Reply, or with what a function of the request gives."""
        earlier, left = self.rule, iter(range(times or 10**9))

        def rule(request):
            if request.kind == kind and next(left, None) is not None:
                return action(request) if callable(action) else action
            return earlier and earlier(request)

        self.rule = rule

    def seen(self, *kinds):
        return [request for request in self.requests if request.kind in kinds]

    def count(self, *kinds):
        return len(self.seen(*kinds))

    def bytes_sent(self):
        return sum(request.size for request in self.seen("PUT", "PART"))

    def forget(self):
        self.requests, self.most_in_flight = [], 0

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
