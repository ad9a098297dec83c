"""A server as its clients see it: over HTTP or HTTPS, near or far."""

import contextlib
import re
import ssl
import subprocess
import urllib.request

from rig.common import BUILD, clean_environment, free_port

WAN_ROUND_TRIP_MS = 20
FAR_ROUND_TRIP_MS = 100
WAN_MB_PER_SECOND = 90
LONGEST_RUN_SECONDS = 100


@contextlib.contextmanager
def link(profile, port, round_trip_ms=WAN_ROUND_TRIP_MS, mb_per_second=WAN_MB_PER_SECOND):
    """Gives the port at which a server on `port` is reached under a profile."""
    if profile == "lan":
        yield port
        return
    round_trip_ms = FAR_ROUND_TRIP_MS if profile == "far" else round_trip_ms
    near = free_port()
    arguments = map(str, [near, port, round_trip_ms, mb_per_second])
    with subprocess.Popen([BUILD / "tests/relay", *arguments], stdout=subprocess.PIPE) as relay:
        try:
            assert relay.stdout.readline() == b"ready\n"
            yield near
        finally:
            relay.kill()


class Site:
    def __init__(self, server, profile, port, scratch, room=0):
        self.server, self.profile, self.port, self.scratch = server, profile, port, scratch
        self.room = room
        self.stack, self.patience = contextlib.ExitStack(), LONGEST_RUN_SECONDS
        self.url = f"{server.scheme}://127.0.0.1:{port}"
        self.tls = server.certificate and ssl.create_default_context(cafile=server.certificate)
        trust = ("AWS_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE") if self.tls else ()
        self.env = clean_environment(
            scratch,
            TMPDIR=str(scratch),
            AWS_REGION="us-east-1",
            **server.credentials,
            **{name: str(server.certificate) for name in trust},
        )

    def near(self):
        """The same server with no relay, for setting things up."""
        return Site(self.server, "lan", self.server.port, self.scratch)

    def __str__(self):
        return f"{self.profile} {self.server.scheme}"

    def requests(self):
        """How many the server has answered so far, by its own count."""
        handlers = [urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)]
        metrics = f"{self.server.url}/minio/metrics/v3/api/requests"
        with urllib.request.build_opener(*handlers).open(metrics) as reply:
            counts = re.findall(r"^minio_api_requests_total\S* (\S+)", reply.read().decode(), re.M)
        return round(sum(map(float, counts)))
