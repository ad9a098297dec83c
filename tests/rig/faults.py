"""A Proxy rule that breaks requests at random, in each way that a network or S3 can."""

import collections
import random
import threading
import time

from .proxy import HANG_UP, Reply, flipped, refusal


class Faults:
    def __init__(self, proxy, seed, share):
        self.proxy, self.share, self.count = proxy, share, collections.Counter()
        self._chance, self._lock, self._down_until = random.Random(seed), threading.Lock(), 0

    def _choices(self, request):
        choices = ["500", "503", "reset", "lost_reply", "cut_reply", "stall"]
        if request.kind in ("CREATE", "COMPLETE", "COPY"):
            choices += ["error_in_200"]
        if request.kind in ("PUT", "PART") and request.body:
            choices += ["flip_up"] * 2
        if request.kind == "GET" and "range" not in request.headers:
            choices += ["flip_down"] * 2
        return choices * 8 + ["outage"]

    def __call__(self, request):
        with self._lock:
            if time.monotonic() < self._down_until:
                return HANG_UP
            if self._chance.random() >= self.share:
                return None
            fault = self._chance.choice(self._choices(request))
            self.count[fault] += 1
        return getattr(self, f"_{fault}")(request)

    def _500(self, request):
        return refusal(500, "InternalError")

    def _503(self, request):
        return refusal(503, "SlowDown")

    def _error_in_200(self, request):
        return refusal(200, "InternalError")

    def _reset(self, request):
        return HANG_UP

    def _lost_reply(self, request):
        self.proxy.forward(request)
        return HANG_UP

    def _cut_reply(self, request):
        reply = self.proxy.forward(request)
        if not reply.body:
            return HANG_UP
        headers = {**reply.headers, "content-length": len(reply.body), "connection": "close"}
        return Reply(reply.status, reply.body[: len(reply.body) // 2], headers)

    def _stall(self, request):
        time.sleep(0.3)

    def _outage(self, request):
        self._down_until = time.monotonic() + 0.5
        return HANG_UP

    def _flip_up(self, request):
        request.body = flipped(request.body)

    def _flip_down(self, request):
        reply = self.proxy.forward(request)
        reply.body = flipped(reply.body) if reply.status == 200 else reply.body
        return reply
