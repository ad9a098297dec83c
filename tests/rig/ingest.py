"""Runs hourfs ingest from a partner's folder, and reads what it left."""

import json
import subprocess

from .common import HOURFS


class Ingest:
    def __init__(self, partner, bucket, endpoint, clock, env):
        self.partner, self.bucket, self.clock, self.env = partner, bucket, clock, env
        self.source, self.destination, self.endpoint = partner.url, bucket.url, endpoint

    def start(self, *options, hours_later=0, settle=0, **arguments):
        command = [HOURFS, "ingest", self.source, self.destination, *self.partner.options]
        command += ["--endpoint", self.endpoint, "--timezone", self.clock.zone(hours_later)]
        command += [] if settle is None else [f"--settle={settle}"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **arguments}
        return subprocess.Popen(
            [*command, "--json", *options], env=self.env, start_new_session=True, **pipes
        )

    def finish(self, run, status=0):
        """Gives the report, by each file's path in the source."""
        out, self.said = (text.decode(errors="replace") for text in run.communicate(timeout=150))
        assert run.returncode == status, self.said
        lines = [json.loads(line) for line in out.splitlines()]
        return {line["source"].partition(f"{self.partner.root}/")[2]: line for line in lines}

    def __call__(self, *options, status=0, **more):
        """Gives each file's outcome."""
        self.report = self.finish(self.start(*options, **more), status)
        return {path: line["outcome"] for path, line in self.report.items()}

    def landed(self):
        """Each object but our own, which must have been written once."""
        keys = [key for key in self.bucket.versions() if "_hourfs/" not in key]
        assert len(keys) == len(set(keys))
        return {key: self.bucket.get(key) for key in keys}

    def by_name(self):
        """The contents that have landed under each name, the oldest first."""
        found = {}
        for key, content in self.landed().items():
            found.setdefault(key.rpartition("/")[2], []).append(content)
        return found

    def leases(self):
        return self.bucket.keys("_hourfs/")
