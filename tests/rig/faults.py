"""A Proxy rule that breaks requests at random, in each way that a network or S3 can."""

import collections
import email.utils
import random
import threading
import time

from .listing_mock import page
from .proxy import HANG_UP, Reply, flipped, refusal


class Faults:
    def __init__(self, proxy, seed, share):
        self.proxy, self.share, self.count = proxy, share, collections.Counter()
        self._chance, self._lock, self._down_until = random.Random(seed), threading.Lock(), 0
        self._put_off = {}

    def _choices(self, request):
        choices = ["500", "503", "reset", "lost_reply", "cut_reply", "stall"]
        choices += ["expired_token", "clock_skew", "redirect"]
        if request.kind == "LIST":
            choices += ["empty_page"] * 2
        if request.kind in ("CREATE", "COMPLETE", "COPY"):
            choices += ["error_in_200"]
        if request.kind in ("PUT", "PART") and request.body:
            choices += ["flip_up"] * 2
        if request.kind == "GET":
            choices += ["flip_down"] * 2
        return choices * 8 + ["outage"]

    def __call__(self, request):
        return self._break(request) or self._forward(request)

    def _forward(self, request):
        return self.proxy.forward(self._meant_by(request))

    def _meant_by(self, request):
        """A token of ours stands for the request that got the empty page."""
        return self._put_off.get(request.query.get("continuation-token"), request)

    def _break(self, request):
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
        self._forward(request)
        return HANG_UP

    def _cut_reply(self, request):
        reply = self._forward(request)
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
        reply = self._forward(request)
        reply.body = flipped(reply.body) if reply.status in (200, 206) else reply.body
        return reply

    def _expired_token(self, request):
        return refusal(400, "ExpiredToken")

    def _clock_skew(self, request):
        """By less than the real server would mind."""
        now = time.time() + self._chance.uniform(-600, 600)
        return refusal(403, "RequestTimeTooSkewed", date=email.utils.formatdate(now, usegmt=True))

    def _redirect(self, request):
        region = f"eu-west-{self._chance.randrange(1000)}"
        return refusal(301, "PermanentRedirect", x_amz_bucket_region=region)

    def _empty_page(self, request):
        token = f"empty-{self._chance.getrandbits(64)}"
        self._put_off[token] = self._meant_by(request)
        return page(token=token)
